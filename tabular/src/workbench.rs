//! One SELECT over tables in memory, with exact decimals and text that compares as people read it.
//!
//! SQLite has only 64-bit floats. A decimal that no float holds is stood in for by a float beside it, which
//! sorts and compares as it should, and is swapped back for sums and in the result.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};
use rusqlite::Connection;
use rusqlite::functions::{Aggregate, Context, FunctionFlags, WindowAggregate};
use rusqlite::types::{Value, ValueRef};
use text::fold;

use crate::load::load_collated;
use crate::{Cell, Limits, QueryError, Reader, Table, in_memory};

const PURE: FunctionFlags = FunctionFlags::SQLITE_UTF8.union(FunctionFlags::SQLITE_DETERMINISTIC);
/// Stand-ins live outside SQLite's memory cap.
const MAX_STAND_INS: usize = 1_000_000;
const MAX_PATTERN_CHARS: usize = 500;

/// The decimals that floats stand in for, by the bits of the float.
#[derive(Clone, Default)]
pub struct Workbench(Arc<Mutex<HashMap<u64, BigDecimal>>>);

struct Sum {
    workbench: Workbench,
    of_nothing: Option<f64>,
}

/// A sum so far. A window's frame takes rows out again, so it keeps counts and not flags.
#[derive(Default)]
struct Total {
    sum: BigDecimal,
    addends: i64,
    decimal_addends: i64,
}

impl Workbench {
    pub fn select<'a>(
        tables: impl Iterator<Item = (&'a str, Table)>,
        sql: &str,
        limits: &Limits,
    ) -> Result<Table, QueryError> {
        let workbench = Self::default();
        let reader = workbench
            .open(tables)
            .map_err(|error| QueryError::Sql(error.to_string()))?;
        let mut table = reader.select(sql, &[], limits)?;
        for cell in table.rows.iter_mut().flatten() {
            let Cell::Number(number) = cell else { continue };
            let exact = number
                .as_f64()
                .filter(|_| number.is_f64())
                .and_then(|float| workbench.decimal(float));
            if let Some(exact) = exact.and_then(|exact| exact.to_plain_string().parse().ok()) {
                *number = exact;
            }
        }
        Ok(table)
    }

    fn open<'a>(&self, tables: impl Iterator<Item = (&'a str, Table)>) -> rusqlite::Result<Reader> {
        let connection = in_memory()?;
        connection.create_collation("folded", |a, b| {
            if a.is_ascii() && b.is_ascii() {
                return a
                    .bytes()
                    .map(|byte| byte.to_ascii_lowercase())
                    .cmp(b.bytes().map(|byte| byte.to_ascii_lowercase()));
            }
            unaccented(a).cmp(&unaccented(b))
        })?;
        for (name, mut table) in tables {
            for cell in table.rows.iter_mut().flatten() {
                let Cell::Number(number) = cell else { continue };
                if number.as_str().len() > f64::DIGITS as usize && number.as_str().contains('.') {
                    let float = parse(number.as_str()).and_then(|exact| self.float(exact));
                    *cell = float
                        .and_then(|float| format!("{float:e}").parse().ok())
                        .map_or(cell.clone(), Cell::Number);
                }
            }
            load_collated(&connection, name, &table, "folded")?;
        }
        self.add_functions(&connection)?;
        Reader::new(connection).map(Reader::with_raw_floats)
    }

    fn add_functions(&self, connection: &Connection) -> rusqlite::Result<()> {
        for (name, of_nothing) in [("sum", None), ("total", Some(0.0))] {
            let sum = Sum {
                workbench: self.clone(),
                of_nothing,
            };
            connection.create_window_function(name, 1, PURE, sum)?;
        }
        let workbench = self.clone();
        connection.create_scalar_function("round", 2, PURE, move |call| {
            let digits = call.get::<i64>(1)?.clamp(0, 30);
            let exact = workbench.read(call.get_raw(0))?;
            Ok(exact.and_then(|exact| {
                workbench.float(exact.with_scale_round(digits, RoundingMode::HalfUp))
            }))
        })?;
        connection.create_scalar_function("like", 2, PURE, |call| {
            let text = |at| match call.get_raw(at) {
                ValueRef::Text(text) => Some(
                    unaccented(&String::from_utf8_lossy(text))
                        .chars()
                        .collect::<Vec<_>>(),
                ),
                ValueRef::Integer(whole) => Some(whole.to_string().chars().collect()),
                ValueRef::Real(float) => Some(float.to_string().chars().collect()),
                _ => None,
            };
            match text(0).zip(text(1)) {
                Some((pattern, _)) if pattern.len() > MAX_PATTERN_CHARS => {
                    Err(failure("the LIKE pattern is too long"))
                }
                pair => Ok(pair.map(|(pattern, text)| like(&pattern, &text))),
            }
        })
    }

    fn stand_ins(&self) -> MutexGuard<'_, HashMap<u64, BigDecimal>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn float(&self, exact: BigDecimal) -> Option<f64> {
        let exact = exact.normalized();
        let mut float: f64 = exact
            .to_string()
            .parse()
            .ok()
            .filter(|float: &f64| float.is_finite())?;
        let mut stand_ins = self.stand_ins();
        if exact.digits() > f64::DIGITS.into() && stand_ins.len() < MAX_STAND_INS {
            // The float of a short decimal stands for that decimal.
            let short = format!("{float:.14e}");
            let is_below = parse(&short).is_some_and(|short| exact < short);
            let next = if is_below {
                f64::next_down
            } else {
                f64::next_up
            };
            if short.parse() == Ok(float) {
                float = next(float);
            }
            // Decimals that share their nearest float take the next free ones.
            for _ in 0..1000 {
                if *stand_ins
                    .entry(float.to_bits())
                    .or_insert_with(|| exact.clone())
                    == exact
                {
                    break;
                }
                float = next(float);
            }
        }
        Some(float)
    }

    /// What the float stands in for, or else its 15 true digits: `0.1 * 3` is `0.3`.
    fn decimal(&self, float: f64) -> Option<BigDecimal> {
        let known = self.stand_ins().get(&float.to_bits()).cloned();
        // Whole numbers are true up to 2^53, which has 16 digits.
        let decimals = if float.fract() == 0.0 && float.abs() <= 2_f64.powi(53) {
            15
        } else {
            14
        };
        known.or_else(|| Some(parse(&format!("{float:.decimals$e}"))?.normalized()))
    }

    fn read(&self, value: ValueRef) -> rusqlite::Result<Option<BigDecimal>> {
        match value {
            ValueRef::Null | ValueRef::Text(b"") => Ok(None),
            ValueRef::Integer(whole) => Ok(Some(whole.into())),
            ValueRef::Real(float) => Ok(self.decimal(float)),
            // SQLite would take `12 kg` as 12 and `n/a` as 0, and give a wrong total without a word.
            ValueRef::Text(text) | ValueRef::Blob(text) => {
                let text = String::from_utf8_lossy(&text[..text.len().min(200)]);
                parse(text.trim())
                    .map(Some)
                    .ok_or_else(|| failure(&format!("{text:?} is not a number; filter or CAST it")))
            }
        }
    }
}

impl Sum {
    /// Adds the call's argument to the total if `direction` is 1, and takes it out again if it is -1.
    fn count(&self, call: &Context<'_>, total: &mut Total, direction: i64) -> rusqlite::Result<()> {
        let value = call.get_raw(0);
        if let Some(addend) = self.workbench.read(value)? {
            total.sum += addend * direction;
            total.addends += direction;
            if !matches!(value, ValueRef::Integer(_)) {
                total.decimal_addends += direction;
            }
        }
        Ok(())
    }

    fn result(&self, total: Option<&Total>) -> Value {
        let Some(total) = total.filter(|total| total.addends > 0) else {
            return self.of_nothing.into();
        };
        let is_whole = total.decimal_addends == 0 && self.of_nothing.is_none();
        match total.sum.to_i64() {
            Some(whole) if is_whole => Value::Integer(whole),
            _ => self.workbench.float(total.sum.clone()).into(),
        }
    }
}

impl Aggregate<Total, Value> for Sum {
    fn init(&self, _: &mut Context<'_>) -> rusqlite::Result<Total> {
        Ok(Total::default())
    }

    fn step(&self, call: &mut Context<'_>, total: &mut Total) -> rusqlite::Result<()> {
        self.count(call, total, 1)
    }

    fn finalize(&self, _: &mut Context<'_>, total: Option<Total>) -> rusqlite::Result<Value> {
        Ok(self.result(total.as_ref()))
    }
}

impl WindowAggregate<Total, Value> for Sum {
    fn value(&self, total: Option<&mut Total>) -> rusqlite::Result<Value> {
        Ok(self.result(total.as_deref()))
    }

    fn inverse(&self, call: &mut Context<'_>, total: &mut Total) -> rusqlite::Result<()> {
        self.count(call, total, -1)
    }
}

/// Refuses `1e999999999`, whose sum with 1 would fill the memory.
fn parse(text: &str) -> Option<BigDecimal> {
    let exact: BigDecimal = Some(text).filter(|text| text.len() < 200)?.parse().ok()?;
    (exact.fractional_digit_count().abs() < 400).then_some(exact)
}

fn failure(message: &str) -> rusqlite::Error {
    rusqlite::Error::UserFunctionError(message.into())
}

/// Folds Latin letters only: in other scripts, different words would be spelt alike.
fn unaccented(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '\u{c0}'..='\u{24f}' | '\u{1e00}'..='\u{1eff}' => {
                folded += &fold(letter.encode_utf8(&mut [0; 4]))
            }
            '\u{300}'..='\u{36f}' => {}
            _ => folded.extend(letter.to_lowercase()),
        }
    }
    folded
}

fn like(pattern: &[char], text: &[char]) -> bool {
    let (mut p, mut t, mut retry) = (0, 0, None);
    while t < text.len() {
        match (pattern.get(p), retry) {
            (Some('%'), _) => (p, retry) = (p + 1, Some((p + 1, t))),
            (Some(sign), _) if *sign == '_' || *sign == text[t] => (p, t) = (p + 1, t + 1),
            (_, Some((after, from))) => (p, t, retry) = (after, from + 1, Some((after, from + 1))),
            (_, None) => return false,
        }
    }
    pattern[p..].iter().all(|sign| *sign == '%')
}
