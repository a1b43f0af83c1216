//! Writes the statements that give a role just what a `sql` tool needs. An admin runs them.

use std::collections::BTreeSet;

use anyhow::Result;
use sqlx::{PgConnection, Row};

use super::catalogue::rows;
use crate::source::dialect::SqlDialect;
use crate::source::listed_table::ListedTable;
use crate::source::schema::ColumnSchema;

/// The source that `init` writes, whose name says nothing of its audience.
const FIRST_SOURCE: &str = "main";
/// With its prefix and a number, a role's name then stays within PostgreSQL's 63 bytes.
const MAX_NAME_CHARS: usize = 48;

const NAMES: &str = "
    SELECT quote_ident(current_database()) AS database, quote_ident(current_user) AS role,
           ARRAY(SELECT rolname::text FROM pg_roles) AS taken";

/// What PUBLIC can do beyond reading.
const PUBLIC_POWERS: &str = "
    SELECT 'CREATE ON SCHEMA ' || quote_ident(nspname) FROM schemas WHERE has_schema_privilege('public', oid, 'CREATE')
    UNION SELECT 'CREATE ON DATABASE ' || quote_ident(current_database())
        WHERE has_database_privilege('public', current_database(), 'CREATE')
    UNION SELECT 'ALL ON ' || sql_name FROM relations
        WHERE CASE WHEN relkind = 'S' THEN has_sequence_privilege('public', oid, 'USAGE, UPDATE')
            ELSE has_table_privilege('public', oid, 'DELETE, TRUNCATE, TRIGGER')
                OR has_any_column_privilege('public', oid, 'INSERT, UPDATE') END";

/// The columns of one table that the role is to read.
pub(super) struct TableGrant<'a> {
    pub table: &'a ListedTable,
    pub columns: Vec<&'a ColumnSchema>,
}

impl TableGrant<'_> {
    pub fn allows(&self, column: &str) -> bool {
        self.table.has_star || self.columns.iter().any(|granted| granted.name == column)
    }

    fn statement(&self, role: &str) -> String {
        // Nothing is known to be needed of a broken table.
        if self.columns.is_empty() {
            return String::new();
        }
        let columns: Vec<&str> = self
            .columns
            .iter()
            .map(|column| column.sql_name.as_str())
            .collect();
        format!(
            "GRANT SELECT ({}) ON {} TO {role};\n",
            columns.join(", "),
            self.table.stored.sql_name
        )
    }
}

/// Takes from PUBLIC its powers, and its right to read these tables.
pub(super) async fn revoked_from_public(
    connection: &mut PgConnection,
    tables: &BTreeSet<String>,
) -> Result<String> {
    let mut rights: BTreeSet<String> = tables
        .iter()
        .map(|table| format!("ALL ON {table}"))
        .collect();
    for row in rows(connection, PUBLIC_POWERS).await? {
        rights.insert(row.try_get(0)?);
    }
    Ok(rights
        .iter()
        .map(|right| format!("REVOKE {right} FROM PUBLIC;\n"))
        .collect())
}

/// Corrects the connected role's grants on these tables.
pub(super) async fn for_this_role(
    connection: &mut PgConnection,
    tables: &BTreeSet<String>,
    wanted: &[TableGrant<'_>],
) -> Result<String> {
    let role: String = rows(connection, NAMES).await?[0].try_get("role")?;
    let mut sql = usage_of_schemas(wanted, &role);
    for table in tables {
        sql += &format!("REVOKE ALL ON {table} FROM {role};\n");
        if let Some(grant) = wanted
            .iter()
            .find(|grant| grant.table.stored.sql_name == *table)
        {
            sql += &grant.statement(&role);
        }
    }
    Ok(sql)
}

pub(super) async fn for_new_role(
    connection: &mut PgConnection,
    source_name: &str,
    wanted: &[TableGrant<'_>],
) -> Result<String> {
    let names = &rows(connection, NAMES).await?[0];
    let database: &str = names.try_get("database")?;
    let role = free_role_name(source_name, &names.try_get::<Vec<String>, _>("taken")?);
    let mut sql = format!(
        "CREATE ROLE {role} LOGIN PASSWORD 'change me';\n\
         ALTER ROLE {role} SET temp_file_limit = '1GB';\n\
         GRANT CONNECT ON DATABASE {database} TO {role};\n"
    );
    sql += &usage_of_schemas(wanted, &role);
    for grant in wanted {
        sql += &grant.statement(&role);
    }
    Ok(sql)
}

fn usage_of_schemas(wanted: &[TableGrant<'_>], role: &str) -> String {
    let schemas: BTreeSet<String> = wanted
        .iter()
        .map(|grant| SqlDialect::Postgres.sql_name(&grant.table.stored.namespace))
        .collect();
    format!(
        "GRANT USAGE ON SCHEMA {} TO {role};\n",
        Vec::from_iter(schemas).join(", ")
    )
}

/// Roles are shared by all of a server's databases, so the name must differ from those of other installations too.
fn free_role_name(source_name: &str, taken: &[String]) -> String {
    let audience = match source_name {
        FIRST_SOURCE => "reader".to_owned(),
        name => text::fold(name).replace(|c: char| !c.is_ascii_alphanumeric(), "_"),
    };
    let stem = format!("onlooker_{audience:.MAX_NAME_CHARS$}");
    let mut name = stem.clone();
    let mut number = 1;
    while taken.contains(&name) {
        number += 1;
        name = format!("{stem}_{number}");
    }
    name
}
