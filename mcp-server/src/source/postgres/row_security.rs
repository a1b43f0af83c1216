//! Keeps row-level security from passing for an empty table.

use anyhow::{Result, anyhow, bail};
use sqlx::{AssertSqlSafe, PgConnection};

/// The tables whose policies apply to this transaction's query, which holds a lock on each table that it reads.
/// One that takes no room has no rows to hide.
const GUARDED_TABLES: &str = "
    SELECT oid::regclass::text, relkind = 'r' AND pg_relation_size(oid) = 0
    FROM pg_catalog.pg_class
    WHERE oid IN (SELECT relation FROM pg_catalog.pg_locks WHERE pid = pg_backend_pid())
        AND relrowsecurity AND row_security_active(oid) AND has_any_column_privilege(oid, 'SELECT')
    ORDER BY 1";

/// What a model must be told of a query that policies apply to. It fails if they hide a whole table.
pub(super) async fn note_on_open_query(connection: &mut PgConnection) -> Result<String> {
    let query = sqlx::query_as::<_, (String, bool)>(GUARDED_TABLES).persistent(false);
    let mut names = Vec::new();
    for (name, is_empty) in query.fetch_all(&mut *connection).await? {
        let probe =
            sqlx::query_scalar(AssertSqlSafe(format!("SELECT EXISTS (SELECT FROM {name})")));
        let shows_rows: bool = probe
            .persistent(false)
            .fetch_one(&mut *connection)
            .await
            .map_err(|error| failing_policy(&error))?;
        if !shows_rows && !is_empty {
            bail!(
                "row-level security hides every row of {name} from this database role, so no count or total of it \
                 would be true; an admin must create a policy that lets the role read it"
            );
        }
        names.push(name);
    }
    // A view reads with its owner's rights, and then the table is not the role's to name.
    let tables = if names.is_empty() {
        "what this query reads".to_owned()
    } else {
        names.join(", ")
    };
    Ok(format!(
        "Row-level security applies to {tables}, so some rows may be hidden. Say so with any count or total."
    ))
}

/// A policy that reads a setting of the team's application fails for any other program.
pub(super) fn failing_policy(cause: &dyn std::fmt::Display) -> anyhow::Error {
    anyhow!("a row-level security policy fails for this database role: {cause}")
}
