//! What the connected role can do. A model's SQL runs only on one that can read the listed columns alone.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use sqlx::{AssertSqlSafe, PgConnection};

use crate::source::schema::{Column, Relation, Schema};

const PROBLEMS_SHOWN: usize = 8;

/// The team's relations, and every role whose rights this one has or can take on. What an extension shows to
/// everyone is left out, or no role could pass where one is installed.
const SCOPE: &str = "
    WITH roles AS (SELECT * FROM pg_roles WHERE pg_has_role(oid, 'MEMBER')),
    schemas AS (SELECT * FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'),
    extensions AS (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e'),
    relations AS (
        SELECT c.*, c.oid::regclass::text AS sql_name,
               CASE WHEN pg_table_is_visible(c.oid) THEN '' ELSE nspname || '.' END || relname AS name
        FROM pg_class c JOIN schemas s ON s.oid = relnamespace
        WHERE relkind IN ('r', 'v', 'm', 'f', 'p', 'S')
            AND NOT (c.oid IN (SELECT * FROM extensions) AND has_table_privilege('public', c.oid, 'SELECT'))),
    columns AS (
        SELECT c.*, attname, attnum, atttypid, atttypmod
        FROM relations c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped)";

const COLUMNS: &str = "
    SELECT name, sql_name, attname::text, quote_ident(attname), format_type(atttypid, atttypmod),
           EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND attnum = ANY (indkey)),
           has_column_privilege(c.oid, attnum, 'SELECT')
    FROM columns c WHERE relkind <> 'S' AND NOT relispartition AND oid NOT IN (SELECT * FROM extensions)
    ORDER BY name, attnum";

const POWERS: &str = "
    SELECT 'it is a superuser' FROM roles WHERE rolsuper
    UNION SELECT 'it can create roles or databases, or replicate' FROM roles
        WHERE rolcreaterole OR rolcreatedb OR rolreplication
    UNION SELECT 'it is a member of ' || rolname FROM roles
        WHERE rolname ~ '^pg_' AND NOT EXISTS (SELECT FROM roles WHERE rolsuper)
    UNION SELECT 'it can create schemas' FROM roles WHERE has_database_privilege(oid, current_database(), 'CREATE')
    UNION SELECT 'it can create tables in ' || nspname FROM roles r, schemas s
        WHERE has_schema_privilege(r.oid, s.oid, 'CREATE')
    UNION SELECT 'it can write to ' || name FROM roles r, relations c
        WHERE relowner = r.oid OR CASE WHEN relkind = 'S' THEN has_sequence_privilege(r.oid, c.oid, 'USAGE, UPDATE')
            ELSE has_table_privilege(r.oid, c.oid, 'DELETE, TRUNCATE, TRIGGER')
                OR has_any_column_privilege(r.oid, c.oid, 'INSERT, UPDATE') END
    UNION SELECT 'it can run ' || p.oid::regprocedure || ' with its owner''s rights, through an operator or cast'
        FROM roles r, pg_proc p
        WHERE prosecdef AND has_function_privilege(r.oid, p.oid, 'EXECUTE')
            AND p.oid IN (SELECT oprcode FROM pg_operator UNION SELECT castfunc FROM pg_cast)
    ORDER BY 1 DESC";

const READABLE: &str = "
    SELECT name, attname::text, has_column_privilege(c.oid, attnum, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE')
    FROM columns c
    WHERE EXISTS (SELECT FROM roles r WHERE has_column_privilege(r.oid, c.oid, attnum, 'SELECT'))
    ORDER BY name, attnum";

const PLACES: &str = "
    SELECT quote_ident(current_database()), string_agg(DISTINCT relnamespace::regnamespace::text, ', ')
    FROM relations WHERE name = ANY ($1)";

pub(super) async fn read_schema(connection: &mut PgConnection) -> Result<Schema> {
    let rows: Vec<(String, String, String, String, String, bool, bool)> =
        sqlx::query_as(scoped(COLUMNS))
            .persistent(false)
            .fetch_all(connection)
            .await?;
    let relations = rows.chunk_by(|a, b| a.0 == b.0).map(|rows| Relation {
        name: rows[0].0.clone(),
        sql_name: rows[0].1.clone(),
        columns: (rows.iter().cloned())
            .map(|(_, _, name, sql_name, kind, is_key, is_granted)| Column {
                name,
                sql_name,
                kind,
                is_key,
                is_granted,
            })
            .collect(),
    });
    Ok(Schema(relations.collect()))
}

pub(super) async fn check(connection: &mut PgConnection, listed: &Schema) -> Result<()> {
    let mut problems: Vec<String> = sqlx::query_scalar(scoped(POWERS))
        .persistent(false)
        .fetch_all(&mut *connection)
        .await?;
    problems.sort_by_key(|problem| !problem.starts_with("it is"));
    let readable: Vec<(String, String, bool)> = sqlx::query_as(scoped(READABLE))
        .persistent(false)
        .fetch_all(&mut *connection)
        .await?;
    let wanted: BTreeSet<(&String, &String)> = listed
        .0
        .iter()
        .flat_map(|table| {
            table
                .columns
                .iter()
                .map(|column| (&table.name, &column.name))
        })
        .collect();
    let within_reach: BTreeSet<_> = readable
        .iter()
        .map(|(table, column, _)| (table, column))
        .collect();
    let usable = readable
        .iter()
        .filter(|(.., directly)| *directly)
        .map(|(table, column, _)| (table, column))
        .collect();
    for (table, column) in within_reach.difference(&wanted) {
        problems.push(format!("it can read {table}.{column}, which is not listed"));
    }
    problems.extend(
        wanted
            .difference(&usable)
            .map(|(table, column)| format!("it cannot read {table}.{column}")),
    );
    if problems.is_empty() {
        return Ok(());
    }
    if problems.len() > PROBLEMS_SHOWN {
        let more = problems.drain(PROBLEMS_SHOWN..).count();
        problems.push(format!("and {more} more"));
    }
    bail!(
        "a `sql` tool needs a role that can read the listed columns and nothing else, and this is not one:\n  {}\n\
         Make one, with a password of your own, and put it in the source's URL:\n\n{}\n\
         A right that is granted to PUBLIC belongs to every role, and has to be revoked from PUBLIC.",
        problems.join("\n  "),
        grants(connection, listed).await?
    )
}

async fn grants(connection: &mut PgConnection, listed: &Schema) -> Result<String> {
    let names: Vec<&str> = listed.0.iter().map(|table| table.name.as_str()).collect();
    let (database, schemas): (String, String) = sqlx::query_as(scoped(PLACES))
        .bind(names)
        .persistent(false)
        .fetch_one(connection)
        .await?;
    let grant = |table: &Relation| {
        format!(
            "GRANT SELECT ({}) ON {} TO onlooker_reader;\n",
            table.column_list(),
            table.sql_name
        )
    };
    Ok(format!(
        "CREATE ROLE onlooker_reader LOGIN PASSWORD 'change me';\n\
         ALTER ROLE onlooker_reader SET temp_file_limit = '1GB';\n\
         GRANT CONNECT ON DATABASE {database} TO onlooker_reader;\n\
         GRANT USAGE ON SCHEMA {schemas} TO onlooker_reader;\n{}",
        listed.0.iter().map(grant).collect::<String>()
    ))
}

fn scoped(query: &str) -> AssertSqlSafe<String> {
    AssertSqlSafe(format!("{SCOPE} {query}"))
}
