//! What the connected role can do. A model's SQL runs only on one that can read the listed columns alone.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use sqlx::{PgConnection, Row};

use super::catalogue::{rows, scoped};
use super::definers;
use super::grants::{self, TableGrant};
use crate::fault::ToolFault;
use crate::source::lexer::Mentions;
use crate::source::listed_table::ListedTable;

const PROBLEMS_SHOWN: usize = 8;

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

/// The columns that the role could read by taking on another role, whether it can as it is, and whether any role can.
const READABLE: &str = "
    SELECT name, sql_name, attname::text AS column_name,
           has_column_privilege(c.oid, attnum, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE') AS is_usable,
           has_column_privilege('public', c.oid, attnum, 'SELECT') AS is_public
    FROM columns c
    WHERE EXISTS (SELECT FROM roles r WHERE has_column_privilege(r.oid, c.oid, attnum, 'SELECT'))
    ORDER BY name, attnum";

/// Whether the role can read a column of the table `$1` that is not among `$2`.
const READS_MORE: &str = "
    SELECT EXISTS (SELECT FROM pg_attribute WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped
        AND attname <> ALL ($2::name[]) AND has_column_privilege(attrelid, attnum, 'SELECT'))";

/// How the columns that the role can read differ from those that it should.
#[derive(Default)]
struct ReadingProblems {
    /// In words for the admin.
    lines: Vec<String>,
    /// The SQL names of the tables whose grants to this role must change.
    tables: BTreeSet<String>,
    /// The SQL names of the tables of which PUBLIC can read too much.
    public_tables: BTreeSet<String>,
}

/// Fails unless the role can read exactly `listed` and do nothing else. The error says how to get such a role.
pub(super) async fn check(
    connection: &mut PgConnection,
    listed: &[Arc<ListedTable>],
    source_name: &str,
) -> Result<()> {
    let wanted = wanted_grants(listed);
    let powers = powers(connection).await?;
    let reading = reading_problems(connection, &wanted).await?;
    let mut problems = [powers.as_slice(), &reading.lines].concat();
    if problems.is_empty() {
        return Ok(());
    }
    if problems.len() > PROBLEMS_SHOWN {
        let more = problems.len() - PROBLEMS_SHOWN;
        problems.truncate(PROBLEMS_SHOWN);
        problems.push(format!("and {more} more"));
    }

    let mut advice = format!(
        "a `sql` tool needs a role that can read the listed columns and nothing else, and this is not one:\n  {}\n",
        problems.join("\n  ")
    );
    let from_public = grants::revoked_from_public(connection, &reading.public_tables).await?;
    if !from_public.is_empty() {
        advice += &format!(
            "Every role has what PUBLIC has. See that no other program relies on these rights, and revoke them:\n\n{from_public}\n"
        );
    }
    // A role with powers belongs to some other program, and must be left as it is.
    if powers.is_empty() && !reading.tables.is_empty() {
        let mended = grants::for_this_role(connection, &reading.tables, &wanted).await?;
        advice += &format!("If nothing else uses this role, correct its grants:\n\n{mended}\n");
    }
    let created = grants::for_new_role(connection, source_name, &wanted).await?;
    advice += &format!(
        "To make a new role, with a password of your own, for the source's URL:\n\n{created}"
    );
    Err(ToolFault::new(
        "the database role's grants do not match the tool's listed columns",
        advice,
    )
    .into())
}

/// Whether the grants alone keep a query to the listed columns of these tables, as they are at this moment.
pub(super) async fn reads_only_listed(
    connection: &mut PgConnection,
    tables: &[&ListedTable],
) -> Result<bool> {
    for table in tables {
        let listed: Vec<&str> = table
            .columns
            .iter()
            .map(|column| column.stored.name.as_str())
            .collect();
        let query = sqlx::query_scalar(READS_MORE)
            .bind(&table.stored.sql_name)
            .bind(listed)
            .persistent(false);
        if query.fetch_one(&mut *connection).await? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The listed columns, and those that a `where` names, since the role is what reads them.
fn wanted_grants(listed: &[Arc<ListedTable>]) -> Vec<TableGrant<'_>> {
    let mut filters = Vec::new();
    for table in listed {
        if let Some(filter) = &table.filter {
            filters.push((table, Mentions::new(filter)));
        }
    }
    let mut wanted = Vec::new();
    for table in listed {
        let is_for_a_filter = |name: &str| {
            filters.iter().any(|(owner, filter)| {
                filter.has(name) && (Arc::ptr_eq(owner, table) || table.is_mentioned_in(filter))
            })
        };
        let mut columns: Vec<_> = table.columns.iter().map(|column| &column.stored).collect();
        columns.extend(
            table
                .unlisted_columns()
                .filter(|column| is_for_a_filter(&column.name)),
        );
        wanted.push(TableGrant { table, columns });
    }
    wanted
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
async fn reading_problems(
    connection: &mut PgConnection,
    wanted: &[TableGrant<'_>],
) -> Result<ReadingProblems> {
    let by_table: HashMap<&str, &TableGrant> = wanted
        .iter()
        .map(|grant| (grant.table.stored.name.as_str(), grant))
        .collect();
    let mut problems = ReadingProblems::default();
    let mut usable = HashSet::new();
    let rows = rows(connection, READABLE).await?;
    for row in &rows {
        let table: &str = row.try_get("name")?;
        let column: &str = row.try_get("column_name")?;
        if row.try_get("is_usable")? {
            usable.insert((table, column));
        }
        if by_table
            .get(table)
            .is_some_and(|grant| grant.allows(column))
        {
            continue;
        }
        problems
            .lines
            .push(format!("it can read {table}.{column}, which is not listed"));
        problems.tables.insert(row.try_get("sql_name")?);
        if row.try_get("is_public")? {
            problems.public_tables.insert(row.try_get("sql_name")?);
        }
    }
    for TableGrant { table, .. } in wanted {
        let name = table.stored.name.as_str();
        for column in &table.columns {
            if !usable.contains(&(name, column.stored.name.as_str())) {
                problems
                    .lines
                    .push(format!("it cannot read {name}.{}", column.stored.name));
                problems.tables.insert(table.stored.sql_name.clone());
            }
        }
    }
    Ok(problems)
}
