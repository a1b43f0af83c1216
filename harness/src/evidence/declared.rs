//! What a note, a tool's description or its output schema says of a field's unit.

use serde_json::Value;
use tabular::{CellRef, Table};

use super::facts::{FactIndex, NumberFact};
use super::fixed::{self, Fixed};
use super::results::amounts::column_sum;

const MINOR_UNITS: [&str; 3] = ["cents", "pence", "minor units"];
const MAJOR_UNITS: [&str; 4] = ["dollars", "euros", "major units", "whole units"];
/// A field's name stands at most this many words before its unit, as in "`amt` is always in US cents".
const MAX_WORDS_BETWEEN: usize = 8;
const MAX_SENTENCE_BYTES: usize = 200;

/// The statements about units that this question has seen.
#[derive(Default)]
pub struct DeclaredUnits(Vec<Declaration>);

struct Declaration {
    /// None if it holds for every tool.
    tool: Option<String>,
    /// The words before the unit that may be a field's name.
    fields: Vec<String>,
    is_minor: bool,
}

impl DeclaredUnits {
    pub fn read(&mut self, tool: Option<&str>, text: &str) {
        let text = text.to_lowercase();
        let units = MINOR_UNITS
            .map(|unit| (unit, true))
            .into_iter()
            .chain(MAJOR_UNITS.map(|unit| (unit, false)));
        for (unit, is_minor) in units {
            for (at, _) in text.match_indices(unit) {
                // `total_cents` names itself, "percents" is no unit, and "not in cents" declares none.
                let is_denied = text[..at]
                    .rsplit(' ')
                    .take(3)
                    .any(|word| matches!(word, "not" | "without" | "no" | "never"));
                if !is_denied && !text[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_') {
                    self.0.push(Declaration {
                        tool: tool.map(str::to_owned),
                        fields: names_before(&text[..at]),
                        is_minor,
                    });
                }
            }
        }
    }

    /// Reads the description of each property, at any depth.
    pub fn read_schema(&mut self, tool: &str, schema: &Value) {
        for (key, inner) in schema.as_object().into_iter().flatten() {
            if let Some(description) = inner["description"].as_str() {
                let first_new = self.0.len();
                self.read(Some(tool), description);
                for declaration in &mut self.0[first_new..] {
                    declaration.fields = vec![key.to_lowercase()];
                }
            }
            self.read_schema(tool, inner);
        }
    }

    /// Turns the facts of each column that is declared to be in cents. `sql` is the call's, in lower case.
    pub fn apply(
        &self,
        tool: &str,
        sql: &str,
        number: usize,
        table: &Table,
        facts: &mut FactIndex,
    ) {
        let own = || {
            self.0
                .iter()
                .filter(|said| said.tool.as_ref().is_none_or(|other| other == tool))
        };
        for (column, heading) in table.columns.iter().enumerate() {
            let heading = heading.to_lowercase();
            let of_column = || own().filter(|said| said.fields.contains(&heading));
            let is_declared = of_column().any(|said| said.is_minor);
            // `sum(amt) AS total` may be this column.
            let may_be_made_of_one = own()
                .filter(|said| said.is_minor)
                .flat_map(|said| &said.fields)
                .any(|field| sql.contains(&format!("{field})")));
            if !is_declared && !may_be_made_of_one {
                continue;
            }
            let Some(values) = whole_values(table, column) else {
                continue;
            };
            let is_meant = |fact: &NumberFact| match fact.place {
                Some(place) => {
                    usize::from(place.table) == number && usize::from(place.column) == column
                }
                None => values.binary_search(&fact.value).is_ok(),
            };
            // The query, or the server, may have divided it already.
            let is_sure = is_declared
                && !sql.contains('/')
                && !sql.contains("0.01")
                && of_column().all(|said| said.is_minor);
            facts.read_as_cents(is_meant, is_sure);
        }
    }
}

/// The names in backticks in the last sentence of `head`, or else its last few words.
fn names_before(head: &str) -> Vec<String> {
    let start = head.floor_char_boundary(head.len().saturating_sub(MAX_SENTENCE_BYTES));
    let sentence = head[start..]
        .rsplit(['\n', ';'])
        .next()
        .and_then(|line| line.rsplit(". ").next())
        .unwrap_or_default();
    let quoted: Vec<&str> = sentence.split('`').skip(1).step_by(2).collect();
    if !quoted.is_empty() {
        return quoted
            .iter()
            .filter_map(|name| name.rsplit('.').next())
            .map(str::to_owned)
            .collect();
    }
    let clause = sentence.rsplit(',').next().unwrap_or_default();
    let words = clause
        .rsplit(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty());
    words.take(MAX_WORDS_BETWEEN).map(str::to_owned).collect()
}

/// The column's values without signs, and its sum, in order. None if any has a fraction, which cents do not.
fn whole_values(table: &Table, column: usize) -> Option<Vec<Fixed>> {
    let mut values = Vec::from_iter(column_sum(table, column));
    for digits in table.column(column).filter_map(CellRef::as_digits) {
        values.push(
            fixed::parse(digits)
                .filter(|_| !digits.contains('.'))?
                .abs(),
        );
    }
    values.sort_unstable();
    Some(values)
}
