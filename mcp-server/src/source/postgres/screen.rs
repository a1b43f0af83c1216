//! What READ ONLY and a narrow role still allow, and so must be refused before it runs.

use anyhow::{Result, bail, ensure};
use sqlx::PgConnection;

use super::definers;
use crate::source::lexer::{TokenKind, name, tokens};

/// Marks the error that [`with_row_cap`] provokes.
pub(super) const ROW_TOO_BIG: &str = "onlooker: row too big";

/// For each function among the names in `$1`, whether it must not be called and whether it is the team's own. `$2`
/// says whether a model wrote the SQL.
///
/// Volatile functions are the ones that may have effects: they lock, sleep, signal, change settings, or
/// reach files and other servers. An admin may still call the team's own, which READ ONLY restrains. A model
/// may not, nor those that run with their owner's rights or read a table that a string names.
const FUNCTIONS: &str = "
    SELECT p.proname::text,
           p.provolatile = 'v' AND (l.lanname IN ('internal', 'c') OR p.pronamespace = 'pg_catalog'::regnamespace)
           OR $2 AND (p.prosecdef
                      OR p.provolatile <> 'i' AND p.pronamespace <> 'pg_catalog'::regnamespace
                      OR p.proname ~ '_to_xml|_description$|^current_setting$|^txid_'),
           p.pronamespace <> 'pg_catalog'::regnamespace
    FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_language l ON l.oid = p.prolang
    WHERE p.proname = ANY ($1::name[])
      AND p.prorettype NOT IN ('trigger'::regtype, 'tsm_handler'::regtype)
      AND NOT (l.lanname IN ('internal', 'c')
               AND p.proname ~ '^(random|clock_timestamp|gen_random_uuid|unaccent|pg_.*_size)$')";

pub(super) async fn check_functions(
    connection: &mut PgConnection,
    sql: &str,
    is_untrusted: bool,
) -> Result<()> {
    let called = called_names(sql);
    if called.is_empty() {
        return Ok(());
    }
    // `TREAT(x AS f)` calls `f(x)`, and `called_names` would not see `f` there.
    ensure!(
        !called.iter().any(|name| name == "treat"),
        "TREAT is not allowed; use CAST"
    );
    let query = sqlx::query_as::<_, (String, bool, bool)>(FUNCTIONS)
        .bind(called)
        .bind(is_untrusted)
        .persistent(false);
    let mut own = Vec::new();
    for (name, is_unsafe, is_own) in query.fetch_all(&mut *connection).await? {
        ensure!(
            !is_unsafe,
            "the function {name} is not allowed, since it may do more than read"
        );
        if is_own && is_untrusted {
            own.push(name);
        }
    }
    if !own.is_empty()
        && let Some(name) = definers::among(connection, &own).await?
    {
        bail!("the function {name} is not allowed, since it may read with another role's rights");
    }
    Ok(())
}

/// Refuses the catalogue, a second statement, and the spellings that could hide a name from [`called_names`].
pub(super) fn check_text(sql: &str) -> Result<()> {
    ensure!(!sql.contains('\0'), "SQL cannot hold a NUL character");
    let has_backslash = sql.contains('\\');
    let mut open_parentheses = 0;
    let mut previous = "";
    for (kind, text) in tokens(sql) {
        ensure!(
            !uses_escapes(kind, text, previous, has_backslash),
            "write plain strings and names, without E'', U& or $"
        );
        ensure!(
            !name(kind, text).is_some_and(|name| is_catalogue(&name)),
            "only the listed tables may be read, and nothing that is named pg_…"
        );
        match text {
            "(" => open_parentheses += 1,
            ")" => open_parentheses -= 1,
            _ => {}
        }
        // A parenthesis too many would close the one that `with_row_cap` puts around the query.
        ensure!(
            open_parentheses >= 0 && text != ";",
            "only a single SELECT is allowed"
        );
        previous = text;
    }
    Ok(())
}

/// Wraps `select` so that the server fails at a row over `bytes`, which would otherwise be in our memory
/// before we could count it. The failure comes from casting the message to a boolean.
pub(super) fn with_row_cap(select: &str, bytes: usize) -> String {
    let size = "octet_length((r.*)::text)";
    format!(
        "SELECT * FROM (SELECT * FROM ({select}\n) r OFFSET 0) r \
         WHERE CASE WHEN {size} > {bytes} THEN ('{ROW_TOO_BIG} ' || {size})::boolean ELSE true END"
    )
}

/// Whether a token is, or may be, part of an `E''`, `U&` or `$` spelling. Without a backslash anywhere in
/// the query, an `E''` string means the same as a plain one.
fn uses_escapes(kind: TokenKind, text: &str, previous: &str, has_backslash: bool) -> bool {
    match kind {
        TokenKind::String => {
            let follows_e = text.starts_with(['e', 'E']) || previous.ends_with(['e', 'E']);
            previous == "&" || text.starts_with('$') || (follows_e && has_backslash)
        }
        TokenKind::QuotedName => previous == "&",
        _ => text == "$",
    }
}

fn is_catalogue(name: &str) -> bool {
    name.starts_with("pg_") || name == "information_schema"
}

/// The names before a parenthesis or after a dot, since `(x).f` also calls `f`.
fn called_names(sql: &str) -> Vec<String> {
    let pieces: Vec<_> = tokens(sql)
        .filter(|(kind, _)| *kind != TokenKind::Blank)
        .collect();
    let called = |pair: &[(TokenKind, &str)]| match *pair {
        [(kind, text), (_, "(")] | [(_, "."), (kind, text)] => name(kind, text),
        _ => None,
    };
    pieces.windows(2).filter_map(called).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[track_caller]
    fn assert_refused(queries: &[&str], cause: &str) {
        for sql in queries {
            let error = check_text(sql).expect_err(sql).to_string();
            assert!(error.contains(cause), "{sql}: {error}");
        }
    }

    #[test]
    fn ordinary_sql_passes() {
        for sql in [
            "SELECT name, count(*) FROM customer WHERE (a OR b) AND c & 1 = 1 GROUP BY 1",
            "SELECT 'pg_user; $1 )', \"a;b\" -- pg_user; )",
            "SELECT /* /* ; */ pg_user */ jpg_size",
            "SELECT date'2024-01-01', E'plain'",
            r"SELECT name ~ '\d+' FROM customer",
        ] {
            check_text(sql).expect(sql);
        }
    }

    #[test]
    fn the_catalogue_is_refused() {
        let queries = [
            "SELECT * FROM pg_user",
            "SELECT * FROM PG_Catalog.x",
            "SELECT * FROM \"pg_user\"",
            "SELECT * FROM Information_Schema.tables",
            "SELECT list[:pg_backend_pid()]",
            "SELECT 1 -- a comment ends at a carriage return\rFROM pg_user",
        ];
        assert_refused(&queries, "only the listed tables");
    }

    #[test]
    fn a_spelling_with_escapes_is_refused() {
        let queries = [
            r#"SELECT U&"\0070g_sleep"(1)"#,
            r"SELECT u&'\0061'",
            r"SELECT E'\''",
            r"SELECT date'\'",
            "SELECT E'a'\n'\\''",
            "SELECT $$a$$",
            "SELECT $tag$a",
            "SELECT $1",
            "SELECT a$b",
        ];
        assert_refused(&queries, "plain strings and names");
    }

    #[test]
    fn leaving_the_one_select_is_refused() {
        let queries = ["SELECT 1; SELECT 2", "SELECT 1) r, (SELECT 2"];
        assert_refused(&queries, "a single SELECT");
        assert_refused(&["SELECT '\0'"], "NUL");
    }

    #[test]
    fn each_way_to_call_a_function_is_seen() {
        for (sql, expected) in [
            ("SELECT f(g(x), y)", &["f", "g"][..]),
            ("SELECT LOWER /* ( */ \n (x)", &["lower"]),
            (r#"SELECT "Odd ""name"(x)"#, &[r#"Odd "name"#]),
            ("SELECT t.f, t . \"G\"", &["f", "G"]),
            ("SELECT 1 + (x).f", &["f"]),
            ("SELECT list[:f(x)]", &["f"]),
            ("SELECT Ðað(x)", &["Ðað"]),
            ("SELECT 'f(x)', f -- g(x)", &[]),
            ("SELECT t.\"never closed", &[]),
        ] {
            assert_eq!(called_names(sql), expected, "{sql}");
        }
    }

    /// White space and comments, which hold the signs that could put a lexer out of step.
    fn blanks() -> impl Strategy<Value = String> {
        r#"([ \t\n\r\x0c]|--[a'"(;$/*]{0,5}[\n\r]|/\*[a'"(;$-]{0,5}(/\* \*/)? \*/){0,3}"#
    }

    /// A plain string or a quoted name that holds such signs.
    fn quoted() -> impl Strategy<Value = String> {
        r#"'([a"();$/*\\.-]|''|pg_){0,8}'|"a([a'();$/*\\.-]|""|pg_){0,8}""#
    }

    /// `name` in one of the ways that PostgreSQL takes for it.
    fn spellings(name: &str) -> impl Strategy<Value = String> + use<> {
        prop::sample::select(vec![
            name.to_owned(),
            name.to_uppercase(),
            format!("\"{name}\""),
        ])
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn nothing_hides_a_call(before in quoted(), gap in blanks(), name in spellings("set_config")) {
            for call in [format!("{name}{gap}(x)"), format!("(x){gap}.{gap}{name}")] {
                let sql = format!("SELECT {before},{gap}{call}");
                prop_assert!(check_text(&sql).is_ok(), "{sql}");
                prop_assert_eq!(called_names(&sql), ["set_config"], "{}", sql);
            }
        }

        #[test]
        fn nothing_hides_the_catalogue(before in quoted(), gap in blanks(), name in spellings("pg_user")) {
            let sql = format!("SELECT {before}{gap} FROM {gap}{name}");
            prop_assert!(check_text(&sql).is_err(), "{sql}");
        }

        #[test]
        fn any_text_is_refused_or_stays_in_its_parentheses(sql in r#"[aeð1$&:.'"()\\/*; \n-]{0,12}"#) {
            called_names(&sql);
            if check_text(&sql).is_ok() {
                let wrapped = format!("SELECT * FROM ({sql}\n");
                let count = |sign| tokens(&wrapped).filter(|(_, text)| *text == sign).count();
                prop_assert!(count("(") > count(")") && count(";") == 0, "{sql}");
            }
        }
    }
}
