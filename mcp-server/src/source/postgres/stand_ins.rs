//! Puts a SELECT in the place of each listed table, so that a model's SQL sees only its listed columns and wanted rows.
//!
//! This keeps answers right, and the role's grants are the boundary. A WITH clause hides the table of its name
//! wherever the query uses it. It cannot hide a name with a schema before it, so those are replaced in the text.

use std::sync::Arc;

use tabular::{QueryError, quote};

use crate::source::dialect::SqlDialect;
use crate::source::lexer::{self, TokenKind};
use crate::source::listed_table::ListedTable;
use crate::source::schema::TableSchema;

/// PostgreSQL cuts a longer name to this length.
const MAX_NAME_BYTES: usize = 63;

/// A token that is no white space or comment.
struct Piece<'a> {
    kind: TokenKind,
    text: &'a str,
    /// Where it starts in the query.
    start: usize,
}

/// A name that stands where a table could.
struct TableReference {
    schema: Option<String>,
    name: String,
}

impl Piece<'_> {
    /// The name that PostgreSQL would look up, if it is one.
    fn name(&self) -> Option<String> {
        let mut name = lexer::name(self.kind, self.text)?;
        name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
        Some(name)
    }
}

impl TableReference {
    fn means(&self, stored: &TableSchema) -> bool {
        self.name == stored.bare_name
            && match &self.schema {
                Some(schema) => *schema == stored.namespace,
                None => stored.name == stored.bare_name,
            }
    }

    /// Whether it may mean the table that the configuration calls `key`, which need not exist.
    fn may_mean(&self, key: &str) -> bool {
        let bare_name = key.split_once('.').map_or(key, |(_, name)| name);
        self.name.eq_ignore_ascii_case(key) || self.name.eq_ignore_ascii_case(bare_name)
    }
}

/// `select`, reading the stand-ins of these tables.
pub(super) fn apply(select: &str, tables: &[&ListedTable]) -> String {
    let pieces = pieces(select);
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
        with_clauses(&inner, without_schemas(select, &pieces, tables)),
    )
}

/// The listed tables that `select` names. It fails for one of the `broken`, which would be read without its rules.
///
/// The database checks the rights and policies of a stand-in even if it is not used, so a column that shares a table's
/// name must not count. A name counts wherever a table could stand, and that errs only towards too many.
pub(super) fn tables_named<'a>(
    select: &str,
    listed: &'a [Arc<ListedTable>],
    broken: &[String],
) -> Result<Vec<&'a ListedTable>, QueryError> {
    let mut tables: Vec<&ListedTable> = Vec::new();
    for reference in references(&pieces(select)) {
        if let Some(table) = listed.iter().find(|table| reference.means(&table.stored)) {
            if tables
                .iter()
                .all(|other| other.stored.name != table.stored.name)
            {
                tables.push(table);
            }
        } else if let Some(key) = broken.iter().find(|key| reference.may_mean(key)) {
            return Err(QueryError::Sql(format!(
                "the listed table `{key}` cannot be read"
            )));
        }
    }
    Ok(tables)
}

/// The names that stand in `select` where a table could, without their schemas.
pub(super) fn table_names(select: &str) -> Vec<String> {
    references(&pieces(select))
        .into_iter()
        .map(|reference| reference.name)
        .collect()
}

fn references(pieces: &[Piece<'_>]) -> Vec<TableReference> {
    let mut references = Vec::new();
    for (mut at, could_be_table) in places_for_tables(pieces).into_iter().enumerate() {
        if !could_be_table {
            continue;
        }
        let mut schema = None;
        while is_before_dot(pieces, at) {
            schema = pieces[at].name();
            at += 2;
        }
        if let Some(name) = pieces.get(at).and_then(Piece::name) {
            references.push(TableReference { schema, name });
        }
    }
    references
}

fn is_before_dot(pieces: &[Piece<'_>], at: usize) -> bool {
    pieces.get(at + 1).is_some_and(|next| next.text == ".")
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
///
/// Two tables of one name cannot both keep it as their alias. So they go by their stand-ins' names, unless the query
/// also says `table.column`. In that case `schema.table.column` is left to fail, since it could reach the wrong one.
fn without_schemas(select: &str, pieces: &[Piece<'_>], tables: &[&ListedTable]) -> String {
    let places = places_for_tables(pieces);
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
        let has_column = is_before_dot(pieces, at + 2);
        let starts_with_database = places[at] && table_at(&pieces[at + 2..], tables).is_some();
        if start < copied || starts_with_database || !(has_column || places[first]) {
            continue;
        }

        let stored = &tables[number].stored;
        let has_namesake = tables.iter().any(|other| {
            other.stored.bare_name == stored.bare_name && other.stored.name != stored.name
        });
        let is_ambiguous = has_namesake && is_used_alone(pieces, &places, &stored.bare_name);
        if has_column && is_ambiguous {
            continue;
        }
        let name = &pieces[at + 2];
        let keeps_name = !has_namesake || is_ambiguous || stored.name == stored.bare_name;
        // `TABLE name` takes no alias.
        let is_whole_table = first > 0 && pieces[first - 1].text.eq_ignore_ascii_case("table");
        let has_alias = pieces.get(at + 3).is_some_and(starts_alias);
        rewritten += &select[copied..start];
        if has_column && keeps_name {
            rewritten += name.text;
        } else if !keeps_name || is_whole_table || has_alias {
            rewritten += &format!(" {} ", stand_in(number));
        } else {
            rewritten += &format!(" {} AS {}", stand_in(number), quote(&stored.bare_name));
        }
        copied = name.start + name.text.len();
    }
    rewritten + &select[copied..]
}

/// Whether the query refers to a table's row or columns by this name, with no schema before it.
fn is_used_alone(pieces: &[Piece<'_>], places: &[bool], name: &str) -> bool {
    (1..pieces.len()).any(|at| {
        pieces[at].name().is_some_and(|it| it == name)
            && pieces[at - 1].text != "."
            && (!places[at] || is_before_dot(pieces, at))
    })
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
    let schema = schema.name()?;
    let name = name.name()?;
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
            ..ListedTable::default()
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
