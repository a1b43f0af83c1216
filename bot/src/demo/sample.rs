//! Generates the demo's database.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use anyhow::Result;
use jiff::civil::Date;
use rusqlite::Connection;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::ValueRef;

/// Replaces the file whole, since another demo may be reading it.
pub fn generate(path: &Path, today: Date) -> Result<()> {
    let part = path.with_added_extension(std::process::id().to_string());
    let mut connection = Connection::open(&part)?;
    connection.create_scalar_function("dice", -1, FunctionFlags::SQLITE_DETERMINISTIC, dice)?;
    let transaction = connection.transaction()?;
    transaction.execute(
        "CREATE TEMP TABLE today AS SELECT ?1 AS day",
        [today.to_string()],
    )?;
    transaction.execute_batch(include_str!("sample.sql"))?;
    transaction.commit()?;
    drop(connection);
    Ok(std::fs::rename(part, path)?)
}

/// The SQL function `dice(sides, …)`: a roll from 0 that depends only on its other arguments.
fn dice(call: &mut Context) -> rusqlite::Result<u32> {
    let mut hasher = DefaultHasher::new();
    for index in 1..call.len() {
        match call.get_raw(index) {
            ValueRef::Integer(number) => number.hash(&mut hasher),
            other => other.as_bytes()?.hash(&mut hasher),
        }
    }
    Ok(hasher.finish() as u32 % call.get::<u32>(0)?)
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn the_sample_is_consistent_across_a_new_year() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lunch.sqlite");
        generate(&path, date(2027, 1, 2)).unwrap();
        let connection = Connection::open(path).unwrap();
        let one = |sql: &str| {
            connection
                .query_row(sql, [], |row| row.get::<_, String>(0))
                .unwrap()
        };
        let period = |name| {
            one(&format!(
                "SELECT first_day || ' ' || last_day FROM periods WHERE name = '{name}'"
            ))
        };

        assert_eq!(
            one("SELECT max(day) || ' ' || max(week) FROM orders"),
            "2027-01-02 2026-W53"
        );
        assert_eq!(period("this week"), "2026-12-28 2027-01-02");
        assert_eq!(period("last week"), "2026-12-21 2026-12-27");
        assert_eq!(period("last month"), "2026-12-01 2026-12-31");
        assert_eq!(period("yesterday"), "2027-01-01 2027-01-01");
        assert_eq!(period("january"), "2027-01-01 2027-01-02");
        let off_menu =
            "SELECT '' || count(*) FROM orders WHERE (week, dish_id) NOT IN (SELECT * FROM menus)";
        assert_eq!(one(off_menu), "0");
    }
}
