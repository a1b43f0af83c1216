//! What the connected role can do. A model's SQL runs only on one that can read the listed columns alone.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use sqlx::{AssertSqlSafe, PgConnection, Row};

use super::definers;
use crate::source::schema::{ColumnSchema, Schema, TableSchema};

const PROBLEMS_SHOWN: usize = 8;

/// The clauses that every query here starts with.
///
/// They name the team's relations, and every role whose rights this one has or can take on. What an
/// extension shows to everyone is left out, or no role could pass where one is installed.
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

/// Every column of the team's tables and views, table by table.
const COLUMNS: &str = "
    SELECT name, sql_name, attname::text AS column_name, quote_ident(attname) AS column_sql_name,
           format_type(atttypid, atttypmod) AS sql_type,
           EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND attnum = ANY (indkey)) AS is_key,
           has_column_privilege(c.oid, attnum, 'SELECT') AS is_granted
    FROM columns c WHERE relkind <> 'S' AND NOT relispartition AND oid NOT IN (SELECT * FROM extensions)
    ORDER BY name, attnum";

/// What the role can do beyond reading, in words for the admin.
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
    ORDER BY 1 DESC";

/// The columns that the role could read by taking on another role, and whether it can as it is.
const READABLE: &str = "
    SELECT name, attname::text AS column_name,
           has_column_privilege(c.oid, attnum, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE') AS is_usable
    FROM columns c
    WHERE EXISTS (SELECT FROM roles r WHERE has_column_privilege(r.oid, c.oid, attnum, 'SELECT'))
    ORDER BY name, attnum";

/// The database's name, and the schemas of the tables that `$1` names.
const DATABASE_AND_SCHEMAS: &str = "
    SELECT quote_ident(current_database()), string_agg(DISTINCT relnamespace::regnamespace::text, ', ')
    FROM relations WHERE name = ANY ($1)";

pub(super) async fn read_schema(connection: &mut PgConnection) -> Result<Schema> {
    let query = sqlx::query(scoped(COLUMNS)).persistent(false);
    let mut tables: Vec<TableSchema> = Vec::new();
    for row in query.fetch_all(connection).await? {
        let name: String = row.try_get("name")?;
        let column = ColumnSchema {
            name: row.try_get("column_name")?,
            sql_name: row.try_get("column_sql_name")?,
            sql_type: row.try_get("sql_type")?,
            is_key: row.try_get("is_key")?,
            is_granted: row.try_get("is_granted")?,
        };
        match tables.last_mut() {
            Some(table) if table.name == name => table.columns.push(column),
            _ => tables.push(TableSchema {
                name,
                sql_name: row.try_get("sql_name")?,
                columns: vec![column],
            }),
        }
    }
    Ok(Schema { tables })
}

/// Fails unless the role can read exactly `listed` and do nothing else. The error says how to make such a role.
pub(super) async fn check(connection: &mut PgConnection, listed: &Schema) -> Result<()> {
    let mut problems = powers(connection).await?;
    problems.extend(reading_problems(connection, listed).await?);
    if problems.is_empty() {
        return Ok(());
    }
    if problems.len() > PROBLEMS_SHOWN {
        let more = problems.len() - PROBLEMS_SHOWN;
        problems.truncate(PROBLEMS_SHOWN);
        problems.push(format!("and {more} more"));
    }
    bail!(
        "a `sql` tool needs a role that can read the listed columns and nothing else, and this is not one:\n  {}\n\
         Make one, with a password of your own, and put it in the source's URL:\n\n{}\n\
         A right that is granted to PUBLIC belongs to every role, and has to be revoked from PUBLIC.",
        problems.join("\n  "),
        sql_for_narrow_role(connection, listed).await?
    )
}

async fn powers(connection: &mut PgConnection) -> Result<Vec<String>> {
    let query = sqlx::query_scalar(scoped(POWERS)).persistent(false);
    let mut powers: Vec<String> = query.fetch_all(&mut *connection).await?;
    for function in definers::run_unnamed(connection).await? {
        powers.push(format!("it can use another role's rights by running {function} through an operator, cast or domain"));
    }
    // What the role is comes first, since it explains what the role can do.
    powers.sort_by_key(|power| !power.starts_with("it is"));
    Ok(powers)
}

/// The unlisted columns that the role can reach, and the listed ones that it cannot read.
async fn reading_problems(connection: &mut PgConnection, listed: &Schema) -> Result<Vec<String>> {
    let mut wanted = BTreeSet::new();
    for table in &listed.tables {
        for column in &table.columns {
            wanted.insert((table.name.as_str(), column.name.as_str()));
        }
    }

    let query = sqlx::query(scoped(READABLE)).persistent(false);
    let rows = query.fetch_all(connection).await?;
    let mut within_reach = BTreeSet::new();
    let mut usable = BTreeSet::new();
    for row in &rows {
        let table: &str = row.try_get("name")?;
        let column: &str = row.try_get("column_name")?;
        within_reach.insert((table, column));
        if row.try_get("is_usable")? {
            usable.insert((table, column));
        }
    }

    let mut problems = Vec::new();
    for (table, column) in within_reach.difference(&wanted) {
        problems.push(format!("it can read {table}.{column}, which is not listed"));
    }
    for (table, column) in wanted.difference(&usable) {
        problems.push(format!("it cannot read {table}.{column}"));
    }
    Ok(problems)
}

/// The statements that make a role which passes [`check`].
async fn sql_for_narrow_role(connection: &mut PgConnection, listed: &Schema) -> Result<String> {
    let names: Vec<&str> = listed
        .tables
        .iter()
        .map(|table| table.name.as_str())
        .collect();
    let (database, schemas): (String, String) = sqlx::query_as(scoped(DATABASE_AND_SCHEMAS))
        .bind(names)
        .persistent(false)
        .fetch_one(connection)
        .await?;
    let mut sql = format!(
        "CREATE ROLE onlooker_reader LOGIN PASSWORD 'change me';\n\
         ALTER ROLE onlooker_reader SET temp_file_limit = '1GB';\n\
         GRANT CONNECT ON DATABASE {database} TO onlooker_reader;\n\
         GRANT USAGE ON SCHEMA {schemas} TO onlooker_reader;\n"
    );
    for table in &listed.tables {
        let columns = table.column_list();
        let name = &table.sql_name;
        sql += &format!("GRANT SELECT ({columns}) ON {name} TO onlooker_reader;\n");
    }
    Ok(sql)
}

fn scoped(query: &str) -> AssertSqlSafe<String> {
    AssertSqlSafe(format!("{SCOPE} {query}"))
}
