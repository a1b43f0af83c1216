//! Reads the team's tables, with their comments and keys, from PostgreSQL's catalogue.

use std::collections::HashMap;

use anyhow::Result;
use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, PgConnection, Row};

use crate::source::schema::{ColumnSchema, ForeignKey, Schema, TableSchema};

/// The clauses that every query of the catalogue starts with.
///
/// They name the team's relations, and every role whose rights this one has or can take on. What an
/// extension shows to everyone is left out, or no role could pass where one is installed.
const SCOPE: &str = "
    WITH roles AS (SELECT * FROM pg_roles WHERE pg_has_role(oid, 'MEMBER')),
    schemas AS (SELECT * FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'),
    extensions AS (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e'),
    relations AS MATERIALIZED (
        SELECT c.oid, relname, relnamespace, relowner, relkind, relispartition, reltuples, relrowsecurity, nspname,
               c.oid::regclass::text AS sql_name,
               CASE WHEN pg_table_is_visible(c.oid) THEN '' ELSE nspname || '.' END || relname AS name
        FROM pg_class c JOIN schemas s ON s.oid = relnamespace
        WHERE relkind IN ('r', 'v', 'm', 'f', 'p', 'S')
            AND NOT (c.oid IN (SELECT * FROM extensions) AND has_table_privilege('public', c.oid, 'SELECT'))),
    columns AS (
        SELECT c.*, attname, attnum, atttypid, atttypmod, attnotnull, attgenerated
        FROM relations c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped)";

const TABLES: &str = r#"
    SELECT name, sql_name, nspname::text, relname::text, reltuples::bigint, row_security_active(oid), relrowsecurity,
           coalesce(obj_description(oid, 'pg_class'), '') AS comment,
           CASE WHEN relkind IN ('v', 'm') THEN pg_get_viewdef(oid) END AS view_sql
    FROM relations WHERE relkind <> 'S' AND NOT relispartition AND oid NOT IN (SELECT * FROM extensions)
    ORDER BY name COLLATE "C""#;

/// A column has the labels of an enum, also through a domain.
const COLUMNS: &str = "
    SELECT name, attname::text, quote_ident(attname), format_type(atttypid, atttypmod),
           coalesce(d.description, '') AS comment,
           coalesce(attnum = ANY (i.indkey), false) AS is_key,
           'timestamp'::regtype IN (t.oid, t.typbasetype) AS lacks_zone,
           has_column_privilege(c.oid, attnum, 'SELECT') AS is_granted, attnotnull,
           CASE WHEN attgenerated <> '' THEN (
               SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE (adrelid, adnum) = (c.oid, attnum))
               END AS generated_sql,
           CASE WHEN t.typcategory = 'E' THEN ARRAY(
               SELECT enumlabel::text FROM pg_enum WHERE enumtypid IN (t.oid, t.typbasetype) ORDER BY enumsortorder)
               ELSE '{}' END AS labels
    FROM columns c JOIN pg_type t ON t.oid = atttypid
        LEFT JOIN pg_index i ON indrelid = c.oid AND indisprimary
        LEFT JOIN pg_description d ON (objoid, classoid, objsubid) = (c.oid, 'pg_class'::regclass, attnum)
    WHERE NOT relispartition
    ORDER BY c.oid, attnum";

const FOREIGN_KEYS: &str = "
    SELECT own.name, target.name AS target_table,
           ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey)
                 ORDER BY array_position(conkey, attnum)) AS columns,
           ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = confrelid AND attnum = ANY (confkey)
                 ORDER BY array_position(confkey, attnum)) AS target_columns
    FROM pg_constraint JOIN relations own ON own.oid = conrelid JOIN relations target ON target.oid = confrelid
    WHERE contype = 'f' AND NOT target.relispartition
    ORDER BY conkey, conname";

/// The long names of types, and the short ones that mean the same.
const SHORT_TYPE_NAMES: [(&str, &str); 4] = [
    (" with time zone", "tz"),
    (" without time zone", ""),
    ("character varying", "varchar"),
    ("character(", "char("),
];

pub(super) fn scoped(query: &str) -> AssertSqlSafe<String> {
    AssertSqlSafe(format!("{SCOPE} {query}"))
}

pub(super) async fn rows(connection: &mut PgConnection, query: &str) -> Result<Vec<PgRow>> {
    Ok(sqlx::query(scoped(query))
        .persistent(false)
        .fetch_all(connection)
        .await?)
}

pub(super) async fn read_schema(connection: &mut PgConnection) -> Result<Schema> {
    let mut schema = Schema::default();
    let mut positions = HashMap::new();
    for row in rows(connection, TABLES).await? {
        let table = table(&row)?;
        positions.insert(table.name.clone(), schema.tables.len());
        schema.tables.push(table);
    }
    for row in rows(connection, COLUMNS).await? {
        if let Some(&at) = positions.get(row.try_get::<&str, _>("name")?) {
            schema.tables[at].columns.push(column(&row)?);
        }
    }
    for row in rows(connection, FOREIGN_KEYS).await? {
        if let Some(&at) = positions.get(row.try_get::<&str, _>("name")?) {
            schema.tables[at].foreign_keys.push(ForeignKey {
                columns: row.try_get("columns")?,
                target_table: row.try_get("target_table")?,
                target_columns: row.try_get("target_columns")?,
            });
        }
    }
    Ok(schema)
}

fn table(row: &PgRow) -> Result<TableSchema> {
    // The estimate is -1 until the table has been analysed.
    let estimate: i64 = row.try_get("reltuples")?;
    Ok(TableSchema {
        name: row.try_get("name")?,
        sql_name: row.try_get("sql_name")?,
        namespace: row.try_get("nspname")?,
        bare_name: row.try_get("relname")?,
        comment: row.try_get("comment")?,
        view_sql: row.try_get("view_sql")?,
        estimated_rows: estimate.try_into().ok(),
        has_row_security: row.try_get("row_security_active")?,
        enables_row_security: row.try_get("relrowsecurity")?,
        ..TableSchema::default()
    })
}

fn column(row: &PgRow) -> Result<ColumnSchema> {
    let mut sql_type: String = row.try_get("format_type")?;
    for (long, short) in SHORT_TYPE_NAMES {
        sql_type = sql_type.replace(long, short);
    }
    Ok(ColumnSchema {
        name: row.try_get("attname")?,
        sql_name: row.try_get("quote_ident")?,
        sql_type,
        comment: row.try_get("comment")?,
        labels: row.try_get("labels")?,
        is_key: row.try_get("is_key")?,
        is_granted: row.try_get("is_granted")?,
        lacks_zone: row.try_get("lacks_zone")?,
        is_not_null: row.try_get("attnotnull")?,
        generated_sql: row.try_get("generated_sql")?,
    })
}
