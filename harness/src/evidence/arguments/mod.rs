//! What the model put into a call: filters that an answer may restate, and literals that prove nothing.

pub(super) mod sql;
mod sql_visitor;

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::{Map, Value};

use self::sql::{Literal, LiteralUse, QueryOutline, SelectedColumn};
use crate::evidence::check::search::FactSearch;
use crate::evidence::facts::{FactIndex, FactKind};
use crate::evidence::fields::{FieldHints, is_limit};
use crate::evidence::figure::{self, Figure, Meaning, PartialDate, Quantity, Unit};
use crate::evidence::fixed::{self, Fixed, ONE};
use crate::sql::is_select;

/// Factors that convert units, and so are nobody's invention.
const CONVERSION_FACTORS: [usize; 14] = [
    0, 1, 7, 12, 24, 60, 100, 365, 1000, 1024, 3600, 60_000, 86_400, 1_000_000,
];
/// A setting below this, such as the digits of `round`, is no invention either.
const SMALL_SETTING: Fixed = 7 * ONE;
/// A whole number up to this is common in any result, so its presence there is no sign of an echo.
const LARGEST_COMMON_NUMBER: Fixed = 100 * ONE;
/// How many levels of subqueries an invented column is followed through.
const MAX_SUBQUERY_DEPTH: usize = 4;

/// What the arguments of one call mean for the figures in its result.
#[derive(Default)]
pub struct CallArguments {
    /// The limits, thresholds, dates and ids that the call asks for.
    pub filters: FactIndex,
    /// Figures with no support that the result may hand back.
    pub invented: FactIndex,
    /// The unsupported literals that a query selects, as written.
    pub selected_literals: Vec<String>,
    /// The names that a query uses, in lower case.
    pub sql_names: Vec<String>,
    /// The text of its query, in lower case.
    pub sql: String,
    /// The columns that a query selects, since their names alone may not tell what they hold.
    columns: Vec<ResultColumn>,
    /// The query reads no column, and selects only invented figures.
    is_wholly_invented: bool,
    /// The arguments that cap the rows, by name.
    limits: Vec<(String, Value)>,
}

struct ResultColumn {
    name: String,
    /// `None` if the column is made from invented figures.
    hints: Option<FieldHints>,
}

impl CallArguments {
    /// `known` holds the facts from before the call. A figure that they support is no invention.
    pub fn read(arguments: &Value, known: FactSearch) -> Self {
        let mut call = Self::default();
        call.read_argument("", arguments, known);
        call.filters.sort();
        call.invented.sort();
        call
    }

    /// What a column of the result holds, or `None` if it vouches for nothing.
    pub fn column_hints(&self, name: &str) -> Option<FieldHints> {
        if self.is_wholly_invented {
            return None;
        }
        let selected = self
            .columns
            .iter()
            .find(|column| is_same_name(&column.name, name));
        match selected {
            Some(column) => column.hints,
            None if self.is_invented(without_repeat_number(name)) => None,
            None => Some(FieldHints::from_name(name)),
        }
    }

    fn is_invented(&self, name: &str) -> bool {
        self.columns
            .iter()
            .any(|column| column.hints.is_none() && is_same_name(&column.name, name))
    }

    /// The JSON without the fields that only repeat the call's limit.
    pub fn without_echoed_limits<'a>(&self, value: &'a Value) -> Cow<'a, Value> {
        let Value::Object(object) = value else {
            return Cow::Borrowed(value);
        };
        if self.limits.is_empty() {
            return Cow::Borrowed(value);
        }
        let mut kept = Map::new();
        for (key, inner) in object {
            let is_echo = self
                .limits
                .iter()
                .any(|(name, limit)| name == key && limit == inner);
            if !is_echo {
                kept.insert(key.clone(), self.without_echoed_limits(inner).into_owned());
            }
        }
        Cow::Owned(kept.into())
    }

    fn read_argument(&mut self, name: &str, value: &Value, known: FactSearch) {
        // A `count` in the result may be a true count that happens to equal the limit.
        if value.is_number() && is_limit(name) && name != "count" {
            self.limits.push((name.to_owned(), value.clone()));
        }
        match value {
            Value::Object(object) => {
                for (name, inner) in object {
                    self.read_argument(name, inner, known);
                }
            }
            Value::Array(items) => {
                for item in items {
                    self.read_argument(name, item, known);
                }
            }
            Value::String(text) if is_select(text) => {
                self.sql = text.to_lowercase();
                self.read_query(QueryOutline::read(text), known);
            }
            Value::String(text) => self.read_filter(name, text, Some(known)),
            Value::Number(number) => self.read_filter(name, number.as_str(), Some(known)),
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// `known` is given where the server may repeat the argument in its result. A query's WHERE is never repeated.
    fn read_filter(&mut self, name: &str, text: &str, known: Option<FactSearch>) {
        let hints = FieldHints::from_name(name);
        for figure in figure::scan(text, true) {
            for meaning in &figure.meanings {
                match meaning {
                    Meaning::Number(quantity)
                        if !hints.is_label && !figure::may_be_year(quantity.value) =>
                    {
                        self.filters
                            .add_number(quantity.value, hints, FactKind::Filter, 0);
                        if !is_limit(name) {
                            self.read_threshold(*quantity, &figure, known);
                        }
                    }
                    Meaning::Date(date) => self.read_date_filter(*date),
                    _ => self.filters.add_meaning(meaning, FieldHints::LABEL),
                }
            }
        }
    }

    /// A small whole number may name something, as in "zone 3", and one in the result is likely the result's own.
    /// Any other number that nothing supports is invented: the result proves nothing by repeating it.
    fn read_threshold(&mut self, quantity: Quantity, figure: &Figure, known: Option<FactSearch>) {
        let no_hints = FieldHints::default();
        if quantity.value <= LARGEST_COMMON_NUMBER && quantity.step >= ONE {
            self.filters
                .add_number(quantity.value, no_hints, FactKind::Label, 0);
        } else if known.is_some_and(|known| !known.supports(figure)) {
            self.invented
                .add_number(quantity.value, no_hints, FactKind::Value, 0);
        }
    }

    /// The first of a month also supports the day before, since "before 1 April" is "up to 31 March".
    fn read_date_filter(&mut self, date: PartialDate) {
        if date.day == Some(1)
            && let Some(first) = date.to_date()
            && let Ok(day_before) = first.yesterday()
        {
            self.filters.add_date(day_before.into());
        }
        self.filters.add_date(date);
    }

    fn read_query(&mut self, query: QueryOutline, known: FactSearch) {
        for (column, literal) in &query.filters {
            self.read_filter(column, literal, None);
        }
        self.filters.sort();

        let first_new = self.columns.len();
        for selected in &query.selected {
            let is_invented = self.note_invented_literals(selected, known);
            self.columns.push(ResultColumn {
                name: selected.name.clone(),
                hints: (!is_invented).then(|| inherited_hints(selected)),
            });
        }
        for _ in 0..MAX_SUBQUERY_DEPTH {
            self.spread_invention(&query.selected, first_new);
        }

        let reads_a_column = query
            .selected
            .iter()
            .any(|selected| !selected.inputs.is_empty());
        self.is_wholly_invented =
            !reads_a_column && self.columns.iter().all(|column| column.hints.is_none());
        self.sql_names = query.names;
    }

    /// What is worked out from an invented column is invented too. `selected` are the columns from `first` on.
    fn spread_invention(&mut self, selected: &[SelectedColumn], first: usize) {
        let invented: HashSet<String> = self
            .columns
            .iter()
            .filter(|column| column.hints.is_none())
            .map(|column| column.name.to_lowercase())
            .collect();
        for (selected, column) in selected.iter().zip(&mut self.columns[first..]) {
            if selected
                .inputs
                .iter()
                .any(|input| invented.contains(&input.to_lowercase()))
            {
                column.hints = None;
            }
        }
    }

    /// Notes the column's unsupported literals. Returns whether its values are made from them.
    fn note_invented_literals(&mut self, selected: &SelectedColumn, known: FactSearch) -> bool {
        let mut is_invented = false;
        for literal in &selected.literals {
            let number = fixed::parse(&literal.text);
            if is_harmless(literal, number, selected) {
                continue;
            }
            let is_number = number.is_some();
            for figure in figure::scan(&literal.text, is_number) {
                if known.supports(&figure) || (!is_number && self.is_band_bound(&figure)) {
                    continue;
                }
                self.invented.add_figure(&figure, FieldHints::default());
                self.selected_literals
                    .push(literal.text[figure.span].to_owned());
                if is_number
                    && (selected.inputs.is_empty() || literal.used_as == LiteralUse::Addend)
                {
                    is_invented = true;
                }
            }
        }
        is_invented
    }

    /// A query may name a band after its bounds, as in `CASE WHEN age < 20 THEN '0-19'`. Each bound is zero, or
    /// within one of a filter.
    fn is_band_bound(&self, figure: &Figure) -> bool {
        figure.quantities().any(|Quantity { value, .. }| {
            value == 0 || !self.filters.between(value - ONE, value + ONE).is_empty()
        })
    }
}

/// Whether the literal cannot bring a made-up figure into the result. `number` is its value, if it is a number.
fn is_harmless(literal: &Literal, number: Option<Fixed>, selected: &SelectedColumn) -> bool {
    match literal.used_as {
        // A factor or setting that is applied to real data gives real data.
        LiteralUse::Setting if !selected.inputs.is_empty() => true,
        LiteralUse::Setting => {
            number.is_some_and(|number| number < SMALL_SETTING || is_conversion_factor(number))
        }
        // Queries count with 0 and 1, as in `sum(CASE WHEN late THEN 1 ELSE 0 END)`.
        LiteralUse::Alone | LiteralUse::Addend => matches!(number, Some(0 | ONE)),
    }
}

fn is_conversion_factor(number: Fixed) -> bool {
    CONVERSION_FACTORS
        .iter()
        .any(|factor| fixed::from_count(*factor) == number)
}

/// A column keeps the unit of its inputs unless it rescales them: `sum(total_cents) AS total` is still in cents,
/// and `total_cents / 100.0` is not.
fn inherited_hints(selected: &SelectedColumn) -> FieldHints {
    let is_plain_name = selected
        .name
        .chars()
        .all(|c| c.is_alphanumeric() || matches!(c, '_' | ' '));
    let mut hints = if is_plain_name {
        FieldHints::from_name(&selected.name)
    } else {
        FieldHints::default()
    };
    if hints.unit == Unit::None && !selected.rescales {
        hints.unit = selected
            .inputs
            .iter()
            .map(|input| FieldHints::from_name(input).unit)
            .find(|unit| *unit != Unit::None)
            .unwrap_or_default();
    }
    hints
}

/// A column without an alias is named by its expression, which the parser may have spaced in another way.
fn is_same_name(one: &str, other: &str) -> bool {
    let letters = |name| {
        str::chars(name)
            .filter(|letter| !letter.is_whitespace())
            .flat_map(char::to_lowercase)
    };
    letters(one).eq(letters(other))
}

/// A second column named `total`, in any case, comes back as `total_2` or `total:1`.
fn without_repeat_number(name: &str) -> &str {
    match name.rsplit_once(['_', ':']) {
        Some((base, number)) if number.parse::<usize>().is_ok() => base,
        _ => name,
    }
}
