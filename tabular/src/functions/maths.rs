//! SQLite's maths functions. The bundled SQLite has its own only with a build flag, which `cargo install`
//! from a URL would not pass.

use std::f64::consts::PI;

use rusqlite::functions::Context;
use rusqlite::types::Value;
use rusqlite::{Connection, Result};

use super::decimals::{number_in, without_rounding_error};
use super::{PURE, failure};

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

/// These give an integer back as it is.
const TO_WHOLE: [(&str, Unary); 4] = [
    ("ceil", f64::ceil),
    ("ceiling", f64::ceil),
    ("floor", f64::floor),
    ("trunc", f64::trunc),
];

const UNARY: [(&str, Unary); 20] = [
    ("acos", f64::acos),
    ("acosh", f64::acosh),
    ("asin", f64::asin),
    ("asinh", f64::asinh),
    ("atan", f64::atan),
    ("atanh", f64::atanh),
    ("cos", f64::cos),
    ("cosh", f64::cosh),
    ("degrees", f64::to_degrees),
    ("exp", f64::exp),
    ("ln", f64::ln),
    ("log", f64::log10),
    ("log10", f64::log10),
    ("log2", f64::log2),
    ("radians", f64::to_radians),
    ("sin", f64::sin),
    ("sinh", f64::sinh),
    ("sqrt", f64::sqrt),
    ("tan", f64::tan),
    ("tanh", f64::tanh),
];

const BINARY: [(&str, Binary); 5] = [
    ("atan2", f64::atan2),
    ("log", |base, x| x.log(base)),
    ("mod", |x, y| x % y),
    ("pow", f64::powf),
    ("power", f64::powf),
];

pub(super) fn install(connection: &Connection) -> Result<()> {
    for (name, function) in TO_WHOLE {
        connection.create_scalar_function(name, 1, PURE, move |call| {
            Ok(match number_in(call.get_raw(0))? {
                Value::Real(float) => Value::Real(function(without_rounding_error(float))),
                other => other,
            })
        })?;
    }
    for (name, function) in UNARY {
        connection.create_scalar_function(name, 1, PURE, move |call| {
            Ok(float_argument(call, 0)?.map(function).and_then(finite))
        })?;
    }
    for (name, function) in BINARY {
        connection.create_scalar_function(name, 2, PURE, move |call| {
            let arguments = float_argument(call, 0)?.zip(float_argument(call, 1)?);
            Ok(arguments.map(|(x, y)| function(x, y)).and_then(finite))
        })?;
    }
    connection.create_scalar_function("pi", 0, PURE, |_| Ok(PI))?;
    connection.create_scalar_function("abs", 1, PURE, |call| absolute(call))
}

pub(super) fn float_argument(call: &Context<'_>, at: usize) -> Result<Option<f64>> {
    Ok(match number_in(call.get_raw(at))? {
        Value::Integer(whole) => Some(whole as f64),
        Value::Real(float) => Some(float),
        _ => None,
    })
}

fn absolute(call: &Context<'_>) -> Result<Value> {
    match number_in(call.get_raw(0))? {
        Value::Integer(whole) => {
            let size = whole
                .checked_abs()
                .ok_or_else(|| failure("integer overflow".into()))?;
            Ok(Value::Integer(size))
        }
        Value::Real(float) => Ok(Value::Real(float.abs())),
        other => Ok(other),
    }
}

/// Outside its domain a function gives null.
fn finite(float: f64) -> Option<f64> {
    float.is_finite().then_some(float)
}
