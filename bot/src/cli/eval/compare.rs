//! Whether an answer says what it should: a figure, a phrase, or the rows of a reference call.

use harness::evidence::{self, Evidence};
use harness::exchange::Exchange;
use harness::tools::{Lookup, LookupStatus};
use tabular::{CellRef, Table};

/// An answer cannot be expected to spell out more rows than this.
const MAX_STATED_ROWS: usize = 50;
const EXCERPT_CHARS: usize = 200;

/// Why the answer does not match the reference's result, if it does not.
///
/// It matches if it states each of the reference's values. It also matches if it rests on a lookup with the same rows,
/// since a right answer may round, or pick from its rows.
pub fn mismatch(exchange: &Exchange, reference: &Lookup) -> Option<String> {
    let shown = shown_text(exchange);
    let expected = table_of(reference);
    let gave_same_rows = |lookup: &Lookup| match (&expected, table_of(lookup)) {
        _ if lookup.status != LookupStatus::Ok => false,
        (Some(expected), Some(found)) => has_rows(&found, expected),
        _ => lookup.result == reference.result,
    };
    let is_stated = expected
        .as_ref()
        .is_some_and(|expected| states_all(&shown, expected));
    if is_stated
        || (exchange.lookups.iter().any(gave_same_rows)
            && draws_on(&shown, &exchange.question, reference))
    {
        return None;
    }
    let rows = expected.map_or_else(
        || reference.result.clone(),
        |table| serde_json::json!(table.rows).to_string(),
    );
    Some(format!(
        "does not match the reference, which gives {rows:.EXCERPT_CHARS$}"
    ))
}

fn table_of(lookup: &Lookup) -> Option<Table> {
    evidence::preview(lookup.as_result(), usize::MAX)
}

/// Whether `found` has the rows of `expected` in any order, with its columns under any names and perhaps more.
fn has_rows(found: &Table, expected: &Table) -> bool {
    let values =
        |table: &Table, column: usize| table.column(column).map(comparable).collect::<Vec<_>>();
    let sorted = |mut values: Vec<String>| {
        values.sort_unstable();
        values
    };
    let mut expected_rows = vec![String::new(); expected.rows.len()];
    let mut found_rows = vec![String::new(); found.rows.len()];
    for column in 0..expected.columns.len() {
        // Each column is matched together with those before it, so that values cannot pass in the wrong rows.
        let extended = |rows: &[String], values: Vec<String>| -> Vec<String> {
            rows.iter()
                .zip(values)
                .map(|(row, value)| format!("{row}\0{value}"))
                .collect()
        };
        expected_rows = extended(&expected_rows, values(expected, column));
        let wanted = sorted(expected_rows.clone());
        let mut candidates =
            (0..found.columns.len()).map(|other| extended(&found_rows, values(found, other)));
        match candidates.find(|rows| sorted(rows.clone()) == wanted) {
            Some(rows) => found_rows = rows,
            None => return false,
        }
    }
    true
}

/// Numbers are equal if they are to the cent, or below one to four decimals.
fn comparable(cell: CellRef<'_>) -> String {
    match cell
        .as_digits()
        .and_then(|digits| digits.parse::<f64>().ok())
    {
        Some(number) if number.abs() < 1.0 => format!("{number:.4}"),
        Some(number) if number.abs() < 1e13 => format!("{number:.2}"),
        _ => text::fold(&cell.to_string()),
    }
}

/// Whether the text has each of the table's numbers, or if it has none, each of its texts.
fn states_all(shown: &str, expected: &Table) -> bool {
    let numbers: Vec<&str> = expected
        .rows
        .cells()
        .filter_map(CellRef::as_digits)
        .collect();
    let texts: Vec<&str> = expected.rows.cells().filter_map(CellRef::as_text).collect();
    if expected.rows.len() > MAX_STATED_ROWS {
        false
    } else if numbers.is_empty() {
        !texts.is_empty() && texts.iter().all(|text| has_phrase(shown, text))
    } else {
        numbers.iter().all(|number| has_figure(shown, number)) && is_by_its_labels(shown, expected)
    }
}

/// Whether each row's numbers follow its first text, or each row's come before it, with no other row's text between.
fn is_by_its_labels(shown: &str, expected: &Table) -> bool {
    let rows: Vec<Vec<CellRef>> = expected
        .rows
        .iter()
        .map(|row| row.cells().collect())
        .collect();
    let label_of = |row: &Vec<CellRef>| row.iter().find_map(|cell| cell.as_text()).map(text::fold);
    let labels: Option<Vec<String>> = rows.iter().map(label_of).collect();
    let Some(labels) = labels.filter(|labels| labels.len() > 1) else {
        return true;
    };
    let shown = text::fold(shown);
    let mut mentions: Vec<(usize, &str)> = labels
        .iter()
        .flat_map(|label| shown.match_indices(label.as_str()))
        .collect();
    mentions.extend([(0, ""), (shown.len(), "")]);
    mentions.sort_unstable();
    mentions.dedup();
    // Each stretch lies between two mentions, and `side` picks the one that it belongs to.
    let holds = |side: usize| {
        rows.iter().zip(&labels).all(|(row, label)| {
            let own = mentions.windows(2).filter(|pair| pair[side].1 == label);
            let stretches: Vec<&str> = own.map(|pair| &shown[pair[0].0..pair[1].0]).collect();
            let mut numbers = row.iter().filter_map(|cell| cell.as_digits());
            numbers.all(|number| has_figure(&stretches.join("\n"), number))
        })
    };
    holds(0) || holds(1)
}

/// Whether the reference supports some figure of the text. One that states none must name the reference's first text.
fn draws_on(shown: &str, question: &str, reference: &Lookup) -> bool {
    let stated = unsupported(shown, question).len();
    if stated == 0 {
        return table_of(reference).is_none_or(|table| {
            let first_text = table.rows.cells().find_map(CellRef::as_text);
            // A count of 0 or 1 is often given in words.
            let is_small = |cell: CellRef| {
                cell.as_digits()
                    .is_none_or(|digits| ["0", "1"].contains(&digits))
            };
            first_text.map_or_else(
                || table.rows.cells().all(is_small),
                |text| has_phrase(shown, text),
            )
        });
    }
    let mut evidence = Evidence::default();
    evidence.given(question);
    evidence.add(reference.as_result());
    evidence.check(shown).unverified.len() < stated
}

/// The answer, and then each cell of its exhibits on a line of its own.
pub fn shown_text(exchange: &Exchange) -> String {
    let mut shown = exchange.answer.clone().unwrap_or_default();
    for exhibit in &exchange.exhibits {
        for cell in exhibit.table.rows.cells() {
            shown.push('\n');
            shown += &cell.to_string();
        }
    }
    shown
}

pub fn has_phrase(shown: &str, phrase: &str) -> bool {
    text::fold(shown).contains(&text::fold(phrase))
}

pub fn has_figure(shown: &str, figure: &str) -> bool {
    // What the figure check does not count as a figure can only be sought as it is written.
    if unsupported(figure, "").is_empty() {
        return has_phrase(shown, figure);
    }
    unsupported(figure, shown).is_empty()
}

/// The figures in `text` that `support` does not hold.
pub fn unsupported(text: &str, support: &str) -> Vec<String> {
    let mut evidence = Evidence::default();
    evidence.given(support);
    evidence.check(text).unverified
}

#[cfg(test)]
mod tests {
    use harness::tools::ToolRef;
    use serde_json::{Value, json};

    use super::*;

    fn lookup(rows: Value) -> Lookup {
        Lookup {
            status: LookupStatus::Ok,
            result: rows.to_string(),
            ..Lookup::new(ToolRef::from_columns("a".into(), "b".into()), json!({}))
        }
    }

    fn matches(answer: &str, rows: Value) -> bool {
        let exchange = Exchange {
            answer: Some(answer.into()),
            lookups: vec![lookup(rows)],
            ..Exchange::default()
        };
        let reference = lookup(
            json!([{"segment": "SMB", "net": 1603830.11}, {"segment": "Large", "net": 482959}]),
        );
        mismatch(&exchange, &reference).is_none()
    }

    #[test]
    fn an_answer_must_state_the_rows_or_rest_on_the_same_ones() {
        let same = json!([{"n": 482959.0, "kind": "Large", "more": 77}, {"n": 1603830.114, "kind": "SMB", "more": 88}]);
        let swapped = json!([{"n": 482959, "kind": "SMB"}, {"n": 1603830.11, "kind": "Large"}]);
        assert!(matches("SMB leads, with $1.6M.", same.clone()));
        assert!(matches(
            "SMB had $1,603,830.11, and Large $482,959.",
            json!([])
        ));
        assert!(matches(
            "$482,959 from Large, and $1,603,830.11 from SMB.",
            json!([])
        ));
        assert!(!matches(
            "SMB had $482,959, and Large $1,603,830.11.",
            swapped.clone()
        ));
        assert!(matches("SMB leads.", same.clone()));
        assert!(!matches("I could not work that out.", same.clone()));
        assert!(!matches("SMB leads, with 88.", same));
        assert!(!matches("Large leads, with $1.6M.", swapped));
    }
}
