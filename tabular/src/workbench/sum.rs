//! SQL's `sum` and `total`, without rounding error.

use bigdecimal::{BigDecimal, ToPrimitive};
use rusqlite::Result;
use rusqlite::functions::{Aggregate, Context, WindowAggregate};
use rusqlite::types::{Value, ValueRef};

use super::decimals::StandIns;

/// An aggregate and window function that adds decimals, not floats.
pub(super) struct ExactSum {
    pub stand_ins: StandIns,
    /// The result over no values: null for `sum`, and 0.0 for `total`, which always gives a float.
    pub when_empty: Option<f64>,
}

/// A sum so far. A window's frame takes rows out again, so it keeps counts and not flags.
#[derive(Default)]
pub(super) struct RunningSum {
    sum: BigDecimal,
    addends: i64,
    decimal_addends: i64,
}

impl ExactSum {
    /// Adds the call's argument if `sign` is 1, and takes it out again if it is -1.
    fn add(&self, call: &Context<'_>, running: &mut RunningSum, sign: i64) -> Result<()> {
        let value = call.get_raw(0);
        if let Some(addend) = self.stand_ins.read(value)? {
            running.sum += addend * sign;
            running.addends += sign;
            if !matches!(value, ValueRef::Integer(_)) {
                running.decimal_addends += sign;
            }
        }
        Ok(())
    }

    fn result(&self, running: Option<&RunningSum>) -> Value {
        let Some(running) = running.filter(|running| running.addends > 0) else {
            return self.when_empty.into();
        };
        let is_whole = running.decimal_addends == 0 && self.when_empty.is_none();
        match running.sum.to_i64() {
            Some(whole) if is_whole => Value::Integer(whole),
            _ => self.stand_ins.float_for(running.sum.clone()).into(),
        }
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
