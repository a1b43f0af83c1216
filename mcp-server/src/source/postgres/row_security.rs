//! Keeps row-level security from passing for an empty table.

use anyhow::{Result, anyhow, ensure};
use sqlx::{AssertSqlSafe, PgConnection, Row};

/// The tables whose policies apply to this transaction's query, which holds a lock on each relation that it reads. `$1`
/// has the names of the relations in its text.
///
/// `reads` follows views from those relations, and from the ones that policies read. A view reads with its owner's
/// rights. What only a policy reads is left out, and what neither accounts for is read by a function.
const GUARDED_TABLES: &str = "
    WITH RECURSIVE locked AS MATERIALIZED (
        SELECT * FROM pg_class WHERE oid IN (SELECT relation FROM pg_locks WHERE pid = pg_backend_pid())),
    me AS (SELECT oid FROM pg_roles WHERE rolname = current_user),
    reads (root, relation, reader, is_named) AS (
        SELECT c.oid, c.oid, me.oid, true FROM locked c, me WHERE relname = ANY ($1::name[])
        UNION SELECT refobjid, refobjid, me.oid, false FROM me, pg_policy p
            JOIN pg_depend ON classid = 'pg_policy'::regclass AND objid = p.oid AND refclassid = 'pg_class'::regclass
            WHERE polrelid IN (SELECT oid FROM locked)
        UNION SELECT root, refobjid,
                CASE WHEN reloptions::text ~* 'security_invoker=(t|on|y|1)' THEN me.oid ELSE relowner END, is_named
            FROM me, reads JOIN locked v ON v.oid = relation AND relkind = 'v'
                JOIN pg_rewrite w ON ev_class = v.oid
                JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = w.oid
                    AND refclassid = 'pg_class'::regclass),
    wanted AS (
        SELECT root, relation, reader FROM reads WHERE is_named
        UNION SELECT c.oid, c.oid, me.oid FROM locked c, me
            WHERE NOT relispartition AND c.oid NOT IN (SELECT relation FROM reads))
    SELECT probed::regclass::text AS name, probed <> c.oid AS is_view, has_policy, shows_all,
           NOT (relkind = 'r' AND relhassubclass) AND pg_relation_size(c.oid) = 0
               AND NOT EXISTS (SELECT FROM pg_partition_tree(c.oid) WHERE pg_relation_size(relid) > 0) AS is_empty
    FROM me, wanted JOIN locked c ON c.oid = relation JOIN pg_roles r ON r.oid = reader,
        LATERAL (SELECT CASE WHEN reader = me.oid AND has_any_column_privilege(c.oid, 'SELECT')
            THEN c.oid ELSE root END AS probed) probe,
        LATERAL (
            SELECT coalesce(bool_or(polpermissive), false) AS has_policy,
                   coalesce(bool_and(polpermissive) AND bool_or(pg_get_expr(polqual, polrelid) = 'true'), false)
                       AS shows_all
            FROM pg_policy WHERE polrelid = c.oid AND polcmd IN ('r', '*') AND EXISTS (
                SELECT FROM unnest(polroles) id
                WHERE CASE WHEN id = 0 THEN true ELSE pg_has_role(reader, id, 'USAGE') END)) policies
    WHERE relrowsecurity AND NOT rolsuper AND NOT rolbypassrls
        AND (relforcerowsecurity OR NOT pg_has_role(reader, relowner, 'USAGE'))
        AND has_any_column_privilege(probed, 'SELECT')
    ORDER BY 1";

/// What a model must be told of a query that policies apply to, if they can hide anything. It fails if they hide a
/// whole table. `names` are those that stand in the query where a table could.
pub(super) async fn note_on_open_query(
    connection: &mut PgConnection,
    names: &[String],
) -> Result<Option<String>> {
    // The planner guesses high for a recursive query, and would spend far longer compiling it than running it.
    sqlx::raw_sql("SET LOCAL jit = off")
        .execute(&mut *connection)
        .await?;
    let query = sqlx::query(GUARDED_TABLES).bind(names).persistent(false);
    let tables = query.fetch_all(&mut *connection).await?;
    if tables.is_empty() {
        return Ok(Some(note_on("what this query reads")));
    }
    let mut guarded = Vec::new();
    for table in tables {
        if table.try_get("shows_all")? {
            continue;
        }
        let name: String = table.try_get("name")?;
        // A table that takes no room has no rows to hide.
        if !table.try_get::<bool, _>("is_empty")? {
            // A view that counts has a row even if it reads none, so a probe alone would not do.
            let shows_rows = table.try_get("has_policy")? && has_rows(connection, &name).await?;
            ensure!(shows_rows, all_hidden(&name, table.try_get("is_view")?));
        }
        if !guarded.contains(&name) {
            guarded.push(name);
        }
    }
    if guarded.is_empty() {
        return Ok(None);
    }
    Ok(Some(note_on(&guarded.join(", "))))
}

async fn has_rows(connection: &mut PgConnection, name: &str) -> Result<bool> {
    sqlx::query_scalar(AssertSqlSafe(format!("SELECT EXISTS (SELECT FROM {name})")))
        .persistent(false)
        .fetch_one(connection)
        .await
        .map_err(|error| failing_policy(&error))
}

fn all_hidden(name: &str, is_view: bool) -> String {
    if is_view {
        format!(
            "row-level security may hide every row that the view {name} reads, so no count or total of it can be \
             trusted; an admin must see that a policy lets the view's owner read its tables"
        )
    } else {
        format!(
            "row-level security hides every row of {name} from this database role, so no count or total of it \
             would be true; an admin must create a policy that lets the role read it"
        )
    }
}

fn note_on(tables: &str) -> String {
    format!(
        "Row-level security applies to {tables}, so some rows may be hidden. Say so with any count or total."
    )
}

/// A policy that reads a setting of the team's application fails for any other program.
pub(super) fn failing_policy(cause: &dyn std::fmt::Display) -> anyhow::Error {
    anyhow!("a row-level security policy fails for this database role: {cause}")
}
