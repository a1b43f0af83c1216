//! SQL's `sum`, `total` and `avg`, without rounding error.

use std::sync::Arc;

use bigdecimal::{BigDecimal, ToPrimitive};
use rusqlite::Result;
use rusqlite::functions::{Aggregate, Context, WindowAggregate};
use rusqlite::types::{Value, ValueRef};

use super::decimals::{Decimals, MAX_PLACES, NumericValue};

/// An aggregate and window function that adds decimals, not floats.
pub(super) struct ExactSum {
    pub decimals: Arc<Decimals>,
    pub kind: SumKind,
}

/// What is made of the sum.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SumKind {
    Sum,
    /// As `Sum`, but always a float, and 0 over no values.
    Total,
    Mean,
}

/// A sum so far. A window's frame takes rows out again, so it keeps counts and not flags.
#[derive(Default)]
pub(super) struct RunningSum {
    /// The short decimals, added as whole numbers, by their number of places.
    by_places: [i128; MAX_PLACES + 1],
    long: BigDecimal,
    inexact: CompensatedSum,
    addends: i64,
    inexact_addends: i64,
    /// Those that were not integers.
    decimal_addends: i64,
}

/// Adds floats, and keeps what each addition rounded away.
#[derive(Default)]
struct CompensatedSum {
    sum: f64,
    lost: f64,
}

impl ExactSum {
    /// Adds the call's argument if `sign` is 1, and takes it out again if it is -1.
    fn add(&self, call: &Context<'_>, running: &mut RunningSum, sign: i64) -> Result<()> {
        let value = call.get_raw(0);
        match self.decimals.operand(value)? {
            None => return Ok(()),
            Some(NumericValue::Short { digits, places }) => {
                running.by_places[places] += i128::from(digits) * i128::from(sign);
            }
            Some(NumericValue::Long(exact)) => running.long += exact * sign,
            Some(NumericValue::Inexact(float)) => {
                running.inexact.add(float * sign as f64);
                running.inexact_addends += sign;
            }
        }
        running.addends += sign;
        if !matches!(value, ValueRef::Integer(_)) {
            running.decimal_addends += sign;
        }
        Ok(())
    }

    fn result(&self, running: Option<&RunningSum>) -> Value {
        let Some(running) = running.filter(|running| running.addends > 0) else {
            return if self.kind == SumKind::Total {
                Value::Real(0.0)
            } else {
                Value::Null
            };
        };
        if self.kind == SumKind::Sum
            && running.decimal_addends == 0
            && let Some(whole) = running.by_places[0].to_i64()
        {
            return Value::Integer(whole);
        }
        let exact = running.exact_part();
        if self.kind != SumKind::Mean && running.inexact_addends == 0 {
            return self.decimals.float_for(&exact).into();
        }
        let Ok(mut float) = exact.to_string().parse::<f64>() else {
            return Value::Null;
        };
        if running.inexact_addends > 0 {
            float += running.inexact.value();
        }
        if self.kind == SumKind::Mean {
            float /= running.addends as f64;
        }
        Value::Real(float)
    }
}

impl RunningSum {
    fn exact_part(&self) -> BigDecimal {
        let mut sum = self.long.clone();
        for (places, &digits) in self.by_places.iter().enumerate() {
            if digits != 0 {
                sum += BigDecimal::new(digits.into(), places as i64);
            }
        }
        sum.normalized()
    }
}

impl CompensatedSum {
    fn add(&mut self, addend: f64) {
        let sum = self.sum + addend;
        if sum.is_finite() {
            self.lost += if self.sum.abs() >= addend.abs() {
                (self.sum - sum) + addend
            } else {
                (addend - sum) + self.sum
            };
        }
        self.sum = sum;
    }

    fn value(&self) -> f64 {
        self.sum + self.lost
    }
}

impl Aggregate<RunningSum, Value> for ExactSum {
    fn init(&self, _: &mut Context<'_>) -> Result<RunningSum> {
        Ok(RunningSum::default())
    }

    fn step(&self, call: &mut Context<'_>, running: &mut RunningSum) -> Result<()> {
        self.add(call, running, 1)
    }

    fn finalize(&self, _: &mut Context<'_>, running: Option<RunningSum>) -> Result<Value> {
        Ok(self.result(running.as_ref()))
    }
}

impl WindowAggregate<RunningSum, Value> for ExactSum {
    fn value(&self, running: Option<&mut RunningSum>) -> Result<Value> {
        Ok(self.result(running.as_deref()))
    }

    fn inverse(&self, call: &mut Context<'_>, running: &mut RunningSum) -> Result<()> {
        self.add(call, running, -1)
    }
}
