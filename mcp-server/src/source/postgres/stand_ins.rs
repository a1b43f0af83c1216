//! Puts a SELECT in the place of each listed table, so that a model's SQL sees only its listed columns and wanted rows.
//!
//! This keeps answers right, and the role's grants are the boundary. A WITH clause hides the table of its name
//! wherever the query uses it. It cannot hide a name with a schema before it, so those are replaced in the text.

use std::collections::HashSet;
use std::sync::Arc;

use tabular::quote;

use crate::source::dialect::SqlDialect;
use crate::source::lexer::{self, TokenKind};
use crate::source::listed_table::ListedTable;
use crate::source::schema::TableSchema;

/// A token that is no white space or comment.
struct Piece<'a> {
    kind: TokenKind,
    text: &'a str,
    /// Where it starts in the query.
    start: usize,
}

/// `select`, reading the stand-ins of the listed tables that it names.
pub(super) fn apply(select: &str, listed: &[Arc<ListedTable>]) -> String {
    let pieces = pieces(select);
    let tables = tables_named(&pieces, listed);
    // Only the inner clauses take the tables' names. So a subquery in a `where` means the stored tables.
    let mut outer = Vec::new();
    let mut inner = Vec::new();
    for (number, table) in tables.iter().enumerate() {
        let stored = &table.stored;
        let from = format!("{}.{}", quote(&stored.namespace), quote(&stored.bare_name));
        outer.push(clause(
            &stand_in(number),
            &table.select_from(&from, SqlDialect::Postgres),
        ));
        if stored.name == stored.bare_name {
            inner.push(clause(
                &quote(&stored.name),
                &format!("SELECT * FROM {}", stand_in(number)),
            ));
        }
    }
    with_clauses(
        &outer,
        with_clauses(&inner, without_schemas(select, &pieces, &tables)),
    )
}

/// The database checks the rights and policies of a stand-in even if it is not used, so a column that shares a table's
/// name must not count. A name counts wherever a table could stand, and that errs only towards too many.
fn tables_named<'a>(pieces: &[Piece<'_>], listed: &'a [Arc<ListedTable>]) -> Vec<&'a ListedTable> {
    let mut bare = HashSet::new();
    let mut with_schema = HashSet::new();
    for (at, could_be_table) in places_for_tables(pieces).into_iter().enumerate() {
        let Some(name) = lexer::name(pieces[at].kind, pieces[at].text) else {
            continue;
        };
        if at >= 2 && pieces[at - 1].text == "." {
            with_schema.extend(
                lexer::name(pieces[at - 2].kind, pieces[at - 2].text).map(|schema| (schema, name)),
            );
        } else if could_be_table {
            bare.insert(name);
        }
    }
    let is_named = |stored: &TableSchema| {
        (stored.name == stored.bare_name && bare.contains(&stored.name))
            || with_schema
                .iter()
                .any(|(schema, name)| *name == stored.bare_name && *schema == stored.namespace)
    };
    listed
        .iter()
        .map(Arc::as_ref)
        .filter(|table| is_named(&table.stored))
        .collect()
}

/// For each piece, whether it starts an item of a FROM clause.
fn places_for_tables(pieces: &[Piece<'_>]) -> Vec<bool> {
    let mut places = Vec::new();
    let mut is_in_from = false;
    // What `is_in_from` was at each parenthesis that is still open.
    let mut outside = Vec::new();
    let mut previous = String::new();
    for piece in pieces {
        places.push(
            is_in_from && ["from", "join", "table", "only", ",", "("].contains(&previous.as_str()),
        );
        let word = piece.text.to_ascii_lowercase();
        match word.as_str() {
            "(" => outside.push(is_in_from),
            ")" => is_in_from = outside.pop().unwrap_or(true),
            "from" | "join" | "table" => is_in_from = true,
            // After a dot, even these are the names of columns.
            "select" | "where" | "group" | "order" if previous != "." => is_in_from = false,
            _ => {}
        }
        previous = word;
    }
    places
}

fn stand_in(number: usize) -> String {
    format!("\"listed table {number}\"")
}

/// Without NOT MATERIALIZED, a table that is used twice would be read whole, and its indexes ignored.
fn clause(name: &str, select: &str) -> String {
    format!("{name} AS NOT MATERIALIZED ({select})")
}

fn with_clauses(clauses: &[String], select: String) -> String {
    if clauses.is_empty() {
        return select;
    }
    format!("WITH {} SELECT * FROM ({select}\n) r", clauses.join(", "))
}

/// Replaces each `schema.table` by its stand-in, and each `schema.table.column` by `table.column`.
fn without_schemas(select: &str, pieces: &[Piece<'_>], tables: &[&ListedTable]) -> String {
    let mut rewritten = String::new();
    let mut copied = 0;
    for at in 0..pieces.len() {
        let Some(number) = table_at(&pieces[at..], tables) else {
            continue;
        };
        // The database's name may stand before the schema's.
        let has_database = at >= 2 && pieces[at - 1].text == ".";
        let first = if has_database { at - 2 } else { at };
        let start = pieces[first].start;
        if start < copied {
            continue;
        }
        let name = &pieces[at + 2];
        rewritten += &select[copied..start];
        // `TABLE name` takes no alias.
        let is_whole_table = first > 0 && pieces[first - 1].text.eq_ignore_ascii_case("table");
        match pieces.get(at + 3) {
            Some(next) if next.text == "." => rewritten += name.text,
            next if is_whole_table || next.is_some_and(starts_alias) => {
                rewritten += &format!(" {} ", stand_in(number))
            }
            _ => {
                rewritten += &format!(
                    " {} AS {}",
                    stand_in(number),
                    quote(&tables[number].stored.bare_name)
                )
            }
        }
        copied = name.start + name.text.len();
    }
    rewritten + &select[copied..]
}

fn pieces(select: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut start = 0;
    for (kind, text) in lexer::tokens(select) {
        if kind != TokenKind::Blank {
            pieces.push(Piece { kind, text, start });
        }
        start += text.len();
    }
    pieces
}

/// The position of the table whose schema and name these pieces start with.
fn table_at(pieces: &[Piece<'_>], tables: &[&ListedTable]) -> Option<usize> {
    let [schema, dot, name, rest @ ..] = pieces else {
        return None;
    };
    let is_call = rest.first().is_some_and(|next| next.text == "(");
    if dot.text != "." || is_call {
        return None;
    }
    let schema = lexer::name(schema.kind, schema.text)?;
    let name = lexer::name(name.kind, name.text)?;
    tables
        .iter()
        .position(|table| table.stored.namespace == schema && table.stored.bare_name == name)
}

fn starts_alias(piece: &Piece<'_>) -> bool {
    match piece.kind {
        TokenKind::QuotedName => true,
        TokenKind::Word => {
            piece.text.eq_ignore_ascii_case("as") || !SqlDialect::Postgres.is_reserved(piece.text)
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn rewritten(select: &str) -> String {
        let stored = TableSchema {
            namespace: "billing".into(),
            bare_name: "bill".into(),
            ..TableSchema::default()
        };
        let table = ListedTable {
            stored,
            columns: Vec::new(),
            has_star: false,
            filter: None,
            note: String::new(),
            foreign_keys: Vec::new(),
        };
        let words: Vec<String> = without_schemas(select, &pieces(select), &[&table])
            .split_whitespace()
            .map(str::to_owned)
            .collect();
        words.join(" ").replace(&stand_in(0), "T")
    }

    #[test]
    fn a_name_with_its_schema_becomes_the_stand_in() {
        for (select, expected) in [
            ("FROM billing.bill", r#"FROM T AS "bill""#),
            (
                "FROM billing.bill b, shop.billing.bill AS c",
                "FROM T b, T AS c",
            ),
            (
                r#"FROM "billing" . /* x */ BILL LEFT JOIN x"#,
                r#"FROM T AS "bill" LEFT JOIN x"#,
            ),
            (
                "SELECT billing.bill.total, billing.bill.*",
                "SELECT bill.total, bill.*",
            ),
            (
                "SELECT 'billing.bill', billing.bill(1), billing.bills",
                "SELECT 'billing.bill', billing.bill(1), billing.bills",
            ),
        ] {
            assert_eq!(rewritten(select), expected);
        }
    }

    #[test]
    fn a_table_is_told_from_a_column_of_its_name() {
        let select = "SELECT no, (SELECT no FROM t1, t2) FROM (t3 JOIN ONLY (t4) ON x.where = no), (TABLE t5) s, t6 \
                      WHERE no IN (no) GROUP BY 1, no UNION SELECT no FROM t7 ORDER BY 1, no";
        let pieces = pieces(select);
        let places = pieces
            .iter()
            .zip(places_for_tables(&pieces))
            .filter(|(_, is_place)| *is_place);
        let names: Vec<&str> = places
            .map(|(piece, _)| piece.text)
            .filter(|text| text.len() == 2)
            .collect();
        assert_eq!(names, ["t1", "t2", "t3", "t4", "t5", "t6", "t7"]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_spelling_keeps_the_schema(
            schema in "billing|BILLING|\"billing\"",
            name in "bill|Bill|\"bill\"",
            gap in r"( |\n|/\*x\*/|--x\n){0,2}",
            after in r"| b| AS b|\)|, x| WHERE 1|\.total",
        ) {
            let select = rewritten(&format!("SELECT 1 FROM {schema}{gap}.{gap}{name}{after}"));
            prop_assert!(!select.to_lowercase().contains("billing"), "{}", select);
        }
    }
}
