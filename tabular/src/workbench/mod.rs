//! One SELECT over tables in memory, with exact decimals and text that compares as people read it.

mod decimals;
mod folding;
mod sum;

use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;

use self::decimals::StandIns;
use self::sum::ExactSum;
use crate::load::load_collated;
use crate::{Cell, Limits, QueryError, ReadOnlyConnection, Table, in_memory};

const PURE: FunctionFlags = FunctionFlags::SQLITE_UTF8.union(FunctionFlags::SQLITE_DETERMINISTIC);
const FOLDED_COLLATION: &str = "folded";

/// A database in memory that lasts for one query.
pub struct Workbench {
    connection: ReadOnlyConnection,
    stand_ins: StandIns,
}

impl Workbench {
    /// Runs `sql` over `tables`, each of which is given with its name. This blocks.
    pub fn select<'a>(
        tables: impl Iterator<Item = (&'a str, Table)>,
        sql: &str,
        limits: &Limits,
    ) -> Result<Table, QueryError> {
        let workbench = Self::open(tables).map_err(|error| QueryError::Sql(error.to_string()))?;
        let mut table = workbench.connection.select(sql, &[], limits)?;
        for cell in table.rows.iter_mut().flatten() {
            if let Cell::Number(number) = cell {
                workbench.stand_ins.restore(number);
            }
        }
        Ok(table)
    }

    fn open<'a>(tables: impl Iterator<Item = (&'a str, Table)>) -> rusqlite::Result<Self> {
        let stand_ins = StandIns::default();
        let connection = in_memory()?;
        connection.create_collation(FOLDED_COLLATION, folding::compare)?;
        for (name, mut table) in tables {
            for cell in table.rows.iter_mut().flatten() {
                if let Cell::Number(number) = cell {
                    stand_ins.replace_if_long(number);
                }
            }
            load_collated(&connection, name, &table, FOLDED_COLLATION)?;
        }
        replace_functions(&connection, &stand_ins)?;
        Ok(Self {
            connection: ReadOnlyConnection::new(connection)?.with_raw_floats(),
            stand_ins,
        })
    }
}

fn replace_functions(connection: &Connection, stand_ins: &StandIns) -> rusqlite::Result<()> {
    for (name, when_empty) in [("sum", None), ("total", Some(0.0))] {
        let sum = ExactSum {
            stand_ins: stand_ins.clone(),
            when_empty,
        };
        connection.create_window_function(name, 1, PURE, sum)?;
    }
    let stand_ins = stand_ins.clone();
    connection.create_scalar_function("round", 2, PURE, move |call| {
        stand_ins.round(call.get_raw(0), call.get(1)?)
    })?;
    connection.create_scalar_function("like", 2, PURE, |call| {
        folding::like(call.get_raw(0), call.get_raw(1))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The result of `sql` as JSON, where the table `t` has one column, `n`.
    fn select(rows: &str, sql: &str) -> String {
        let table = Table {
            columns: vec!["n".into()],
            rows: serde_json::from_str(rows).unwrap(),
            truncated: false,
        };
        let result = Workbench::select([("t", table)].into_iter(), sql, &Limits::default());
        json!(result.unwrap().rows).to_string()
    }

    #[test]
    fn the_workbench_gets_every_digit_too() {
        let rows = "[[123456789012345678901234567]]";
        assert_eq!(select(rows, "SELECT n FROM t"), rows);
    }

    #[test]
    fn the_workbench_tells_a_long_decimal_from_the_short_one_beside_it() {
        let rows = "[[1.000000000000000001], [1.0], [0.999999999999999999]]";
        assert_eq!(
            select(rows, "SELECT n FROM t ORDER BY n"),
            "[[0.999999999999999999],[1],[1.000000000000000001]]"
        );
    }

    #[test]
    fn the_workbench_sums_a_window_exactly() {
        let sql = "SELECT sum(n) OVER (ORDER BY n ROWS 1 PRECEDING) FROM t";
        assert_eq!(select("[[0.1], [0.2], [0.4]]", sql), "[[0.1],[0.3],[0.6]]");
    }
}
