//! Finds the functions that run with their owner's rights, and so can read what the role cannot.

use anyhow::Result;
use sqlx::{AssertSqlSafe, PgConnection};

/// Names each `SECURITY DEFINER` function, and each function or aggregate that may lead to one.
///
/// PostgreSQL does not record what a function's body calls, so its text is searched for their names. One that builds
/// SQL with EXECUTE may call any.
const DEFINERS: &str = r"
    WITH RECURSIVE own AS MATERIALIZED (
        SELECT oid, proname, prosecdef, lower(prosrc) AS body, regexp_split_to_array(lower(prosrc), '\W+') AS words
        FROM pg_catalog.pg_proc
        WHERE pronamespace::regnamespace::text NOT IN ('pg_catalog', 'information_schema')
            AND prorettype <> 'trigger'::regtype),
    definers AS (
        SELECT oid, proname FROM own WHERE prosecdef
        UNION
        SELECT caller.oid, caller.proname FROM definers called, own caller
        WHERE caller.words && ARRAY['execute', lower(called.proname)]
            OR called.proname ~ '\W' AND strpos(caller.body, called.proname) > 0
            OR (caller.oid, called.oid) IN (
                SELECT objid, refobjid FROM pg_catalog.pg_depend WHERE classid = 'pg_proc'::regclass))";

const NAMED: &str = "SELECT proname::text FROM definers WHERE proname = ANY ($1::name[]) LIMIT 1";

const UNNAMED: &str = "
    SELECT oid::regprocedure::text FROM definers d
    WHERE oid IN (
            SELECT oprcode FROM pg_operator
            UNION SELECT castfunc FROM pg_cast
            UNION SELECT refobjid FROM pg_depend JOIN pg_constraint c ON c.oid = objid
                WHERE classid = 'pg_constraint'::regclass AND contypid <> 0)
        AND EXISTS (
            SELECT FROM pg_roles r WHERE pg_has_role(r.oid, 'MEMBER') AND has_function_privilege(r.oid, d.oid, 'EXECUTE'))";

/// One of these names that may lead to a `SECURITY DEFINER` function.
pub(super) async fn among(
    connection: &mut PgConnection,
    names: &[String],
) -> Result<Option<String>> {
    let query = sqlx::query_scalar(AssertSqlSafe(format!("{DEFINERS} {NAMED}")));
    Ok(query
        .bind(names)
        .persistent(false)
        .fetch_optional(connection)
        .await?)
}

/// Those that the role can run without naming them, through an operator, a cast or a domain's check.
pub(super) async fn run_unnamed(connection: &mut PgConnection) -> Result<Vec<String>> {
    let query = sqlx::query_scalar(AssertSqlSafe(format!("{DEFINERS} {UNNAMED}")));
    Ok(query.persistent(false).fetch_all(connection).await?)
}
