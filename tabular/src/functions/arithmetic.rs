//! SQL's arithmetic operators as functions, which refuse text and leave no rounding error in short decimals.

use rusqlite::types::Value;
use rusqlite::{Connection, Result};

use super::PURE;
use super::decimals::{number_in, places_for_15_digits, power_of_ten, without_rounding_error};

/// How far, for its size, a few steps of float arithmetic may take a number from its decimal.
const ROUNDING_ERROR: f64 = 4.0 * f64::EPSILON;

/// One of SQL's arithmetic operators.
#[derive(Clone, Copy)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

const BY_SIGN: [(&str, Operator); 5] = [
    ("+", Operator::Add),
    ("-", Operator::Subtract),
    ("*", Operator::Multiply),
    ("/", Operator::Divide),
    ("%", Operator::Remainder),
];

pub(super) fn install(connection: &Connection) -> Result<()> {
    for (_, operator) in BY_SIGN {
        connection.create_scalar_function(operator.function(), 2, PURE, move |call| {
            let left = number_in(call.get_raw(0))?;
            let right = number_in(call.get_raw(1))?;
            Ok(operator.apply(&left, &right))
        })?;
    }
    Ok(())
}

impl Operator {
    pub fn of(sign: &str) -> Option<Self> {
        let found = BY_SIGN.iter().find(|(listed, _)| *listed == sign);
        found.map(|(_, operator)| *operator)
    }

    pub fn function(self) -> &'static str {
        match self {
            Self::Add => "checked_add",
            Self::Subtract => "checked_sub",
            Self::Multiply => "checked_mul",
            Self::Divide => "checked_div",
            Self::Remainder => "checked_rem",
        }
    }

    /// As in SQLite, integers give an integer unless it overflows, and division by zero gives null.
    fn apply(self, left: &Value, right: &Value) -> Value {
        if let (Value::Integer(left), Value::Integer(right)) = (left, right)
            && let Some(whole) = self.on_integers(*left, *right)
        {
            return Value::Integer(whole);
        }
        match (as_float(left), as_float(right)) {
            (Some(left), Some(right)) => self.on_floats(left, right).into(),
            _ => Value::Null,
        }
    }

    fn on_integers(self, left: i64, right: i64) -> Option<i64> {
        match self {
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            Self::Multiply => left.checked_mul(right),
            Self::Divide => left.checked_div(right),
            Self::Remainder => (right != 0).then(|| left.wrapping_rem(right)),
        }
    }

    fn on_floats(self, left: f64, right: f64) -> Option<f64> {
        match self {
            Self::Add => Some(decimal_sum(left, right)),
            Self::Subtract => Some(decimal_sum(left, -right)),
            Self::Multiply => Some(without_rounding_error(left * right)),
            Self::Divide => (right != 0.0).then(|| without_rounding_error(left / right)),
            // SQLite's `%` drops the fractions first.
            Self::Remainder => Some(self.on_integers(left as i64, right as i64)? as f64),
        }
    }
}

fn as_float(value: &Value) -> Option<f64> {
    match *value {
        Value::Integer(whole) => Some(whole as f64),
        Value::Real(float) => Some(float),
        _ => None,
    }
}

/// Adds two short decimals as whole numbers. Rounding the floats' sum would not do, since the error of
/// `100.10 - 100.00` is in its thirteenth digit.
fn decimal_sum(left: f64, right: f64) -> f64 {
    let Some(places) = places_for_15_digits(left.abs().max(right.abs())) else {
        return left + right;
    };
    let scale = power_of_ten(places);
    match (scaled_digits(left, scale), scaled_digits(right, scale)) {
        (Some(left), Some(right)) => (left + right) / scale,
        _ => left + right,
    }
}

/// The float times `scale`, if that is a whole number but for rounding error.
fn scaled_digits(float: f64, scale: f64) -> Option<f64> {
    let digits = (float * scale).round();
    let error = (digits / scale - float).abs();
    let is_short = digits as i64 % 100 == 0 && error <= float.abs() * ROUNDING_ERROR;
    (error == 0.0 || is_short).then_some(digits)
}
