//! One SELECT over tables in memory, with text that compares as people read it.

mod folding;

use std::sync::Arc;

use crate::functions::PURE;
use crate::load::load_collated;
use crate::{Cell, LoadedValues, QueryError, QueryLimits, ReadOnlyConnection, Table, in_memory};

const FOLDED_COLLATION: &str = "folded";

/// A database in memory that lasts for one query.
pub struct Workbench(ReadOnlyConnection);

impl Workbench {
    /// Runs `sql` over `tables`, each of which is given with its name. This blocks.
    pub fn select<'a>(
        tables: impl Iterator<Item = (&'a str, Table)>,
        sql: &str,
        limits: &QueryLimits,
    ) -> Result<Table, QueryError> {
        let workbench = Self::open(tables).map_err(|error| QueryError::Sql(error.to_string()))?;
        let mut table = workbench.0.select(sql, &[], limits)?;
        table.replace_cells(|_, cell| {
            Ok::<_, QueryError>(cell.as_digits().and_then(written_plainly))
        })?;
        Ok(table)
    }

    fn open<'a>(tables: impl Iterator<Item = (&'a str, Table)>) -> rusqlite::Result<Self> {
        let connection = in_memory()?;
        connection.create_collation(FOLDED_COLLATION, folding::compare)?;
        let mut loaded = LoadedValues::default();
        for (name, table) in tables {
            let collation = |at| {
                if folding::suits(table.column(at)) {
                    FOLDED_COLLATION
                } else {
                    "binary"
                }
            };
            load_collated(&connection, name, &table, &mut loaded, collation)?;
        }
        for arity in [2, 3] {
            connection.create_scalar_function("like", arity, PURE, |call| folding::like(call))?;
        }
        ReadOnlyConnection::new(connection, vec![Arc::new(loaded)]).map(Self)
    }
}

/// These rows are shown to people, so a float loses its `.0` or its exponent.
fn written_plainly(digits: &str) -> Option<Cell> {
    if !digits.ends_with(".0") && !digits.contains('e') {
        return None;
    }
    Some(Cell::Number(
        digits.parse::<f64>().ok()?.to_string().parse().ok()?,
    ))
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
        let result = Workbench::select([("t", table)].into_iter(), sql, &QueryLimits::default());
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
    fn names_match_loosely_unless_that_would_merge_two() {
        let count = |rows, sql| {
            select(
                rows,
                &format!("SELECT count(DISTINCT n) FROM t WHERE {sql}"),
            )
        };
        assert_eq!(count(r#"[["Þór"], ["Bo"]]"#, "n = 'thor'"), "[[1]]");
        assert_eq!(count(r#"[["Jón"], ["Jon"]]"#, "n LIKE 'jon'"), "[[2]]");
        assert_eq!(count(r#"[["001A6Vm9r"]]"#, "n = '001A6Vm9R'"), "[[0]]");
        assert_eq!(
            count(r#"[["5% Þ"], ["5x Þ"]]"#, "n LIKE '5!% th' ESCAPE '!'"),
            "[[1]]"
        );
    }

    #[test]
    fn the_workbench_sums_a_window_exactly() {
        let sql = "SELECT sum(n) OVER (ORDER BY n ROWS 1 PRECEDING) FROM t";
        assert_eq!(select("[[0.1], [0.2], [0.4]]", sql), "[[0.1],[0.3],[0.6]]");
    }
}
