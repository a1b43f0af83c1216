//! Checks an answer's figures against the lookups behind it, and lets the model query and show their rows.
//!
//! - `results` reads each result into tables, a text for the model, and facts.
//! - `arguments` reads each call, so that a figure which the model wrote into it does not count as found.
//! - `declared` reads what notes and tools' definitions say of units.
//! - `check` compares an answer with the facts.
//! - `queries` runs the model's SQL over the tables.
//! - `paging` joins the pages of one result.
//!
//! `results` writes the `facts` that `check` reads. Both find figures with the scanner in `figure`.

mod arguments;
mod check;
mod declared;
mod facts;
mod fields;
mod figure;
mod fixed;
mod paging;
mod queries;
mod readable;
mod results;
mod tables;
#[cfg(test)]
mod tests;
mod verdict;

use std::collections::HashSet;
use std::time::Duration;

use jiff::tz::TimeZone;
use serde_json::Value;
use tabular::Table;

use self::arguments::CallArguments;
use self::check::claims::Claims;
use self::check::search::FactSearch;
use self::declared::DeclaredUnits;
use self::facts::FactIndex;
use self::fields::FieldHints;
use self::figure::{Figure, Meaning};
use self::paging::PageRun;
pub use self::paging::in_whole_runs;
pub use self::queries::{QUERY_TOOL, SHOW_TOOL};
pub use self::readable::readable;
pub use self::results::ToolResult;
use self::results::budget::{RoundBudget, prefix_within};
use self::results::pages::PagePlace;
use self::results::parse::ParsedResult;
use self::results::render::Rendering;
use self::results::{partial, stale};
use self::tables::{QueryableTable, table_names};
pub use self::verdict::{Contradiction, Verdict};
use crate::exhibit::Exhibit;

pub const GUIDANCE: &str = "Every figure in your answer is checked against the lookups, so copy figures from \
    results and never estimate. The rows of each result become a table (r1, r2, ...): get counts, totals and any \
    other arithmetic from results_query, not from your head. If a result is marked partial, fetch the rest or say \
    that it is partial. To give a table, a CSV file or a chart, call results_show, and do not retype its rows.";

/// How many words of a given text are tried as the name of a time zone.
const MAX_ZONE_CANDIDATES: usize = 8;
/// The date stamp has one date and one time.
const MOMENTS_PER_TEXT: usize = 2;
const MAX_GIVEN_MOMENTS: usize = 8;
/// How much of the question, and of the text around a table, is searched for names.
const MAX_CONTEXT_BYTES: usize = 1_000;

/// All that one question's answer may rest on.
#[derive(Default)]
pub struct Evidence {
    items: Vec<EvidenceItem>,
    tables: Vec<QueryableTable>,
    /// How many results of servers have become tables: `r1`, `r2` and so on.
    result_count: usize,
    /// How many results of queries have become tables: `q1`, `q2` and so on.
    query_count: usize,
    /// Figures that the model made up in any call so far. A later query that returns one does not prove it.
    invented: FactIndex,
    exhibits: Vec<ShownExhibit>,
    /// Tools whose result the model saw only the start of.
    cut_tools: Vec<String>,
    /// The latest dates and times that were given, the date stamp among them.
    given_moments: Vec<Meaning>,
    /// The time zones that were named, the date stamp's among them.
    zones: Vec<TimeZone>,
    page_runs: Vec<PageRun>,
    stale_results: Vec<StaleResult>,
    budget: RoundBudget,
    units: DeclaredUnits,
    /// The question that is being answered, whose names say which rows it is about.
    question: String,
}

/// A result whose server could not refresh its data.
struct StaleResult {
    tool: String,
    arguments: Value,
    age: Duration,
    /// It is from an earlier question.
    is_recalled: bool,
}

/// A result as the model gets it, with what the lookup's record says of it.
pub struct ResultForModel {
    /// At most 25,000 tokens. It says what was left out.
    pub text: String,
    /// The number of rows in the main table, if there is one.
    pub rows: Option<i64>,
    /// The result is not all that matched, or the text is not all of the result.
    pub partial: bool,
    /// Some of the result is neither in the text nor in a table.
    was_cut: bool,
}

impl ResultForModel {
    /// Text that is no data.
    pub fn of_text(text: String) -> Self {
        Self {
            text,
            rows: None,
            partial: false,
            was_cut: false,
        }
    }
}

/// One text or result that may support figures.
struct EvidenceItem {
    facts: FactIndex,
    origin: ItemOrigin,
    /// The tools whose partial results it is made from.
    partial_tools: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum ItemOrigin {
    /// A question, the date stamp, the instructions or an earlier answer.
    Given,
    /// The result of a server's tool.
    Server,
    /// The result of the model's own SQL, in which any value may be a count or a total.
    Query,
}

/// An exhibit that will go under the answer, with what is needed to check it.
struct ShownExhibit {
    exhibit: Exhibit,
    /// The figures that the model wrote into the query.
    literals: Vec<String>,
    /// The tools whose partial results it is made from.
    partial_tools: Vec<String>,
}

/// A result on its way into the evidence.
struct IncomingResult<'a> {
    tool: &'a str,
    parsed: ParsedResult,
    /// The SQL name for its main table.
    table_name: String,
    origin: ItemOrigin,
    /// Why it is not all that matched, in words for the model.
    partial_reason: Option<&'a str>,
    partial_tools: Vec<String>,
}

impl Evidence {
    /// Takes text that supports figures: a question, the date stamp, the instructions.
    pub fn given(&mut self, text: &str) {
        if let Some(zone) = named_zone(text)
            && !self.zones.contains(&zone)
        {
            self.zones.push(zone);
        }

        let figures = figure::scan(&figure::normalize(text), false);
        let moments = figures
            .iter()
            .filter_map(|figure| figure.meanings.first())
            .filter(|meaning| matches!(meaning, Meaning::Date(_) | Meaning::Time(_)))
            .take(MOMENTS_PER_TEXT);
        self.given_moments.extend(moments.cloned());
        let excess = self.given_moments.len().saturating_sub(MAX_GIVEN_MOMENTS);
        self.given_moments.drain(..excess);

        self.add_given(figures.iter());
    }

    /// Takes the question that the answer will be to.
    pub fn asked(&mut self, question: &str) {
        self.given(question);
        self.question =
            figure::normalize(&question[..question.floor_char_boundary(MAX_CONTEXT_BYTES)])
                .into_owned();
    }

    /// Takes what the team's notes or instructions say of units.
    pub fn declare_for_all(&mut self, text: &str) {
        self.units.read(None, text);
    }

    /// Takes what a tool's definition says of units, before any of its results.
    pub fn declare(&mut self, tool: &str, description: &str, output_schema: &Value) {
        self.units.read(Some(tool), description);
        self.units.read_schema(tool, output_schema);
    }

    /// An earlier answer's checked figures stay supported. Its flagged ones do not.
    pub fn earlier_answer(&mut self, answer: &str, unverified: &[String]) {
        let text = figure::normalize(answer);
        let was_flagged = |figure: &Figure| {
            let written = &text[figure.span.clone()];
            unverified.iter().any(|flagged| flagged == written)
        };
        let claims = Claims::of(&text).all;
        let figures = claims.iter().map(|claim| &claim.figure);
        self.add_given(figures.filter(|figure| !was_flagged(figure)));
    }

    /// Takes a successful lookup from earlier in the conversation, and describes the tables that it became.
    pub fn recall(&mut self, result: ToolResult) -> Option<String> {
        let first_new = self.tables.len();
        self.add_server_result(result, true);
        self.describe_tables_from(first_new, result.tool)
    }

    /// Takes a successful result of this question, in call order.
    pub fn add(&mut self, result: ToolResult) -> ResultForModel {
        let for_model = self.add_server_result(result, false);
        if for_model.was_cut {
            self.cut_tools.push(result.tool.to_owned());
        }
        for_model
    }

    /// Checks the answer, and what the model wrote into its exhibits.
    pub fn check(&self, answer: &str) -> Verdict {
        let mut verdict = self.check_text(answer);
        for shown in &self.exhibits {
            verdict.unverified.extend(self.unverified_in(shown));
            verdict.truncated.extend_from_slice(&shown.partial_tools);
        }
        verdict.truncated.extend_from_slice(&self.cut_tools);
        let uses_results = verdict.states_figures || !self.exhibits.is_empty();
        for StaleResult {
            tool,
            age,
            is_recalled,
            ..
        } in &self.stale_results
        {
            if (uses_results || !is_recalled)
                && verdict.stale.iter().all(|(known, _)| known != tool)
            {
                verdict.stale.push((tool.clone(), *age));
            }
        }
        remove_repeats(&mut verdict.unverified);
        remove_repeats(&mut verdict.truncated);
        verdict
    }

    /// Shares `tokens` among the next `results` that the model is shown.
    pub fn start_round(&mut self, tokens: usize, results: usize) {
        self.budget = RoundBudget::new(tokens, results);
    }

    /// Cuts the text of a failed lookup to its share of the round.
    pub fn fit_text(&mut self, text: &str) -> String {
        let fitted = prefix_within(text, self.budget.for_next());
        self.budget.spend(fitted);
        fitted.to_owned()
    }

    pub fn exhibits(&self) -> Vec<Exhibit> {
        self.exhibits
            .iter()
            .map(|shown| shown.exhibit.clone())
            .collect()
    }

    /// Describes each table from the index `first` on, for the model to query.
    fn describe_tables_from(&self, first: usize, tool: &str) -> Option<String> {
        let descriptions: Vec<_> = self.tables[first..]
            .iter()
            .map(QueryableTable::describe)
            .collect();
        if descriptions.is_empty() {
            return None;
        }
        Some(format!("{}, from {tool}", descriptions.join("; ")))
    }

    fn unverified_in(&self, shown: &ShownExhibit) -> impl Iterator<Item = String> {
        shown
            .literals
            .iter()
            .chain([&shown.exhibit.title])
            .flat_map(|text| self.check_text(text).unverified)
    }

    fn search(&self) -> FactSearch<'_> {
        FactSearch {
            items: &self.items,
            zones: &self.zones,
        }
    }

    fn add_given<'a>(&mut self, figures: impl Iterator<Item = &'a Figure>) {
        let mut facts = FactIndex::default();
        for figure in figures {
            facts.add_figure(figure, FieldHints::default());
        }
        facts.sort();
        self.items.push(EvidenceItem {
            facts,
            origin: ItemOrigin::Given,
            partial_tools: Vec::new(),
        });
    }

    fn add_server_result(&mut self, result: ToolResult, is_recalled: bool) -> ResultForModel {
        let arguments = CallArguments::read(result.arguments, self.search());
        let parsed = ParsedResult::of(result);
        let mut table_name = None;
        if !parsed.tables.is_empty() {
            self.result_count += 1;
            table_name = Some(format!("r{}", self.result_count));
        }
        self.note_staleness(result, stale::age(&parsed), is_recalled);

        let more_rows_reason = partial::more_rows_reason(&parsed, result.arguments);
        let has_more = more_rows_reason.is_some();
        let may_be_page = has_more || !self.page_runs.is_empty();
        let place = may_be_page.then(|| PagePlace::of(&parsed, result.arguments));
        let run = place
            .as_ref()
            .and_then(|place| self.run_before(result.tool, place));
        let partial_reason = match &more_rows_reason {
            Some(reason) => Some(reason.as_str()),
            None if run.is_some() => {
                Some("it is the last page, so query it together with those before it")
            }
            None if partial::is_later_page(result.arguments) => Some("it is a later page"),
            None => None,
        };
        let has_rows = parsed.main_row_count().is_some();
        let incoming = IncomingResult {
            tool: result.tool,
            parsed,
            table_name: table_name.clone().unwrap_or_default(),
            origin: ItemOrigin::Server,
            partial_reason,
            partial_tools: partial_reason
                .iter()
                .map(|_| result.tool.to_owned())
                .collect(),
        };
        let mut for_model = self.keep(incoming, &arguments);

        if let Some(place) = place
            && (run.is_some() || (has_more && place.is_first()))
        {
            let run = self.note_page(result.tool, place, run, table_name.filter(|_| has_rows));
            if !has_more {
                self.finish_run(run);
                for_model.partial = for_model.was_cut;
            }
        }
        for_model
    }

    /// A result takes the place of a recalled one only if it comes from the same call.
    fn note_staleness(&mut self, result: ToolResult, age: Option<Duration>, is_recalled: bool) {
        self.stale_results.retain(|earlier| {
            let is_same_call =
                earlier.tool == result.tool && earlier.arguments == *result.arguments;
            !(earlier.is_recalled && is_same_call)
        });
        if let Some(age) = age {
            self.stale_results.push(StaleResult {
                tool: result.tool.into(),
                arguments: result.arguments.clone(),
                age,
                is_recalled,
            });
        }
    }

    /// Keeps a result's facts and tables.
    fn keep(&mut self, incoming: IncomingResult, arguments: &CallArguments) -> ResultForModel {
        let parsed = incoming.parsed;
        let names = table_names(&parsed, &incoming.table_name);
        let rendering = Rendering::of(
            &parsed,
            &names,
            self.tables.len(),
            incoming.partial_reason,
            arguments,
            self.budget.for_next(),
        );
        self.budget.spend(&rendering.text);
        self.invented.absorb(&arguments.invented);
        self.invented.absorb(&rendering.invented);

        // A server can only repeat this call's inventions. A query can also read those of earlier calls.
        let mut facts = rendering.facts;
        if incoming.origin == ItemOrigin::Query {
            facts.remove(&self.invented);
        } else {
            facts.remove(&arguments.invented);
        }
        facts.absorb(&arguments.filters);

        let rows = parsed.main_row_count().map(|count| count as i64);
        let surroundings = parsed.surroundings(MAX_CONTEXT_BYTES);
        for (found, name) in parsed.tables.into_iter().zip(names) {
            self.units.apply(
                incoming.tool,
                &arguments.sql,
                self.tables.len(),
                &found.table,
                &mut facts,
            );
            self.tables.push(QueryableTable {
                name,
                result: self.items.len(),
                surroundings: surroundings.clone(),
                table: found.table,
                partial_tools: incoming.partial_tools.clone(),
            });
        }
        self.items.push(EvidenceItem {
            facts,
            origin: incoming.origin,
            partial_tools: incoming.partial_tools,
        });
        ResultForModel {
            text: rendering.text,
            rows,
            partial: incoming.partial_reason.is_some() || rendering.was_cut,
            was_cut: rendering.was_cut,
        }
    }
}

/// The first rows of a lookup's main table.
pub fn preview(result: ToolResult, rows: usize) -> Option<Table> {
    let mut table = ParsedResult::of(result).into_main_table()?;
    table.truncated = table.rows.len() > rows;
    table.rows.truncate(rows);
    Some(table)
}

/// The first time zone that the text names, such as `Europe/Berlin`.
fn named_zone(text: &str) -> Option<TimeZone> {
    let looks_like_zone = |word: &str| {
        word.contains('/')
            && word.starts_with(char::is_uppercase)
            && !word.contains(char::is_numeric)
    };
    text.split(|c: char| !(c.is_alphanumeric() || matches!(c, '/' | '_' | '-')))
        .filter(|word| looks_like_zone(word))
        .take(MAX_ZONE_CANDIDATES)
        .find_map(|name| TimeZone::get(name).ok())
}

fn remove_repeats(list: &mut Vec<String>) {
    let mut seen = HashSet::new();
    list.retain(|item| seen.insert(item.clone()));
}
