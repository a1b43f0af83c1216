//! What READ ONLY and a narrow role still allow, and so must be refused before it runs.

use anyhow::{Result, bail, ensure};
use sqlx::PgConnection;

use crate::source::lexer::{TokenKind, tokens};

pub(super) const ROW_TOO_BIG: &str = "onlooker: row too big";

/// Volatile functions are the ones that may have effects: they lock, sleep, signal, change settings, or
/// reach files and other servers. An admin may still call the team's own, which READ ONLY restrains. A model
/// (`$2`) may not, nor those that run with their owner's rights or read a table that a string names.
const UNSAFE_FUNCTION: &str = "
    SELECT p.proname::text
    FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_language l ON l.oid = p.prolang
    WHERE p.proname = ANY ($1::name[])
      AND p.prorettype NOT IN ('trigger'::regtype, 'tsm_handler'::regtype)
      AND NOT (l.lanname IN ('internal', 'c')
               AND p.proname ~ '^(random|clock_timestamp|gen_random_uuid|unaccent|pg_.*_size)$')
      AND (p.provolatile = 'v' AND (l.lanname IN ('internal', 'c') OR p.pronamespace = 'pg_catalog'::regnamespace)
           OR $2 AND (p.prosecdef
                      OR p.provolatile <> 'i' AND p.pronamespace <> 'pg_catalog'::regnamespace
                      OR p.proname ~ '_to_xml|_description$|^current_setting$|^txid_'))
    LIMIT 1";

pub(super) async fn check_functions(
    connection: &mut PgConnection,
    sql: &str,
    untrusted: bool,
) -> Result<()> {
    let called = called_names(sql);
    if called.is_empty() {
        return Ok(());
    }
    // `TREAT(x AS f)` calls `f(x)`.
    ensure!(
        !called.iter().any(|name| name == "treat"),
        "TREAT is not allowed; use CAST"
    );
    let query = sqlx::query_scalar::<_, String>(UNSAFE_FUNCTION)
        .bind(called)
        .bind(untrusted)
        .persistent(false);
    match query.fetch_optional(connection).await? {
        Some(name) => bail!("the function {name} is not allowed, since it may do more than read"),
        None => Ok(()),
    }
}

/// Refuses the catalogue, and the spellings that could hide a name from [`called_names`].
pub(super) fn check_text(sql: &str) -> Result<()> {
    ensure!(!sql.contains('\0'), "SQL cannot hold a NUL character");
    let (mut depth, mut previous, has_backslash) = (0_i32, "", sql.contains('\\'));
    for (token, text) in tokens(sql) {
        let escaped = match token {
            TokenKind::String if previous == "&" || text.starts_with('$') => true,
            TokenKind::String => {
                has_backslash && (text.starts_with(['e', 'E']) || previous.ends_with(['e', 'E']))
            }
            TokenKind::QuotedName => previous == "&",
            _ => text == "$",
        };
        ensure!(
            !escaped,
            "write plain strings and names, without E'', U& or $"
        );
        let catalogue = name(token, text)
            .is_some_and(|name| name.starts_with("pg_") || name == "information_schema");
        ensure!(
            !catalogue,
            "only the listed tables may be read, and nothing that is named pg_…"
        );
        depth += i32::from(text == "(") - i32::from(text == ")");
        ensure!(depth >= 0 && text != ";", "only a single SELECT is allowed");
        previous = text;
    }
    Ok(())
}

/// `select`, failing on the server at a row over `bytes`, which would be in our memory before we could count it.
pub(super) fn with_row_cap(select: &str, bytes: usize) -> String {
    let size = "octet_length((r.*)::text)";
    format!(
        "SELECT * FROM (SELECT * FROM ({select}\n) r OFFSET 0) r \
         WHERE CASE WHEN {size} > {bytes} THEN ('{ROW_TOO_BIG} ' || {size})::boolean ELSE true END"
    )
}

/// The names before a parenthesis or after a dot, since `(x).f` also calls `f`.
fn called_names(sql: &str) -> Vec<String> {
    let pieces: Vec<_> = tokens(sql)
        .filter(|(token, _)| *token != TokenKind::Blank)
        .collect();
    let called = |pair: &[(TokenKind, &str)]| match *pair {
        [(token, text), (_, "(")] | [(_, "."), (token, text)] => name(token, text),
        _ => None,
    };
    pieces.windows(2).filter_map(called).collect()
}

fn name(token: TokenKind, text: &str) -> Option<String> {
    match token {
        TokenKind::Word => Some(text.to_ascii_lowercase()),
        TokenKind::Parameter => Some(text[1..].to_ascii_lowercase()),
        TokenKind::QuotedName => Some(text[1..].strip_suffix('"')?.replace("\"\"", "\"")),
        _ => None,
    }
}
