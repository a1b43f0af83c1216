//! Checks an answer's figures against the lookups behind it, and lets the model query and show their rows.
//!
//! - `results` reads each result into tables, a view for the model, and facts.
//! - `arguments` reads each call, so that a figure which the model wrote into it does not count as found.
//! - `check` compares an answer with the facts.
//! - `queries` runs the model's SQL over the tables.
//!
//! The first and third meet in `facts`, and share the parser in `figure`.

mod arguments;
mod check;
mod facts;
mod fields;
mod figure;
mod fixed;
#[cfg(test)]
mod labelled;
mod queries;
mod results;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use jiff::tz::TimeZone;
use tabular::Table;

use self::arguments::Call;
use self::check::support::Support;
use self::facts::Facts;
use self::fields::Field;
use self::figure::Meaning;
pub use self::queries::{QUERY_TOOL, SHOW_TOOL};
pub use self::results::ToolResult;
use self::results::rows::Content;
use self::results::view::View;
use crate::exhibit::Exhibit;

pub const GUIDANCE: &str = "Every figure in your answer is checked against the lookups, so copy figures from \
    results and never estimate. The rows of each result become a table (r1, r2, ...): get counts, totals and any \
    other arithmetic from results_query, not from your head. If a result is marked partial, fetch the rest or say \
    that it is partial. To give a table, a CSV file or a chart, call results_show, and do not retype its rows.";

/// All that one question's answer may rest on.
#[derive(Default)]
pub struct Evidence {
    sources: Vec<Source>,
    tables: Vec<Stored>,
    /// How many results of servers, and of `results_query`, have become tables.
    results: usize,
    queries: usize,
    /// Literals that the model had handed back, which a later query must not launder.
    invented: Facts,
    shown: Vec<Shown>,
    /// Tools whose result the model saw only the start of.
    cut: Vec<String>,
    /// The dates and times that were given, the date stamp among them.
    today: Vec<Meaning>,
    /// The time zones that were named, the date stamp's among them.
    zones: Vec<TimeZone>,
}

pub struct Seen {
    /// What the model sees: at most 25,000 tokens, saying what it did not see.
    pub text: String,
    pub rows: Option<i64>,
    pub partial: bool,
}

#[derive(Debug)]
pub struct Verdict {
    pub unverified: Vec<String>,
    /// Tools whose partial or cut result the answer counts, totals or rests on.
    pub truncated: Vec<String>,
    pub states_figures: bool,
}

#[derive(Default)]
struct Source {
    facts: Facts,
    /// It is a result, not something that was given.
    looked_up: bool,
    /// The tools whose partial results it is made from.
    rests_on: Vec<String>,
    /// Any of its values may be a count or a total.
    computed: bool,
}

struct Stored {
    name: String,
    table: Table,
    rests_on: Vec<String>,
    /// For one page of a longer result: the tool, and whether more pages follow.
    page: Option<(String, bool)>,
}

struct Shown {
    exhibit: Exhibit,
    /// The figures that the model wrote into the query.
    literals: Vec<String>,
    rests_on: Vec<String>,
}

impl Evidence {
    /// Takes text that supports figures: a question, the date stamp, the instructions.
    pub fn given(&mut self, text: &str) {
        let is_zone = |word: &&str| {
            word.contains('/')
                && word.starts_with(char::is_uppercase)
                && !word.contains(char::is_numeric)
        };
        let words =
            text.split(|sign: char| !(sign.is_alphanumeric() || matches!(sign, '/' | '_' | '-')));
        let zone = words
            .filter(is_zone)
            .take(8)
            .find_map(|name| TimeZone::get(name).ok());
        self.zones
            .extend(zone.filter(|zone| !self.zones.contains(zone)));
        let figures = figure::scan(&figure::plain(text), false);
        let moments = figures.iter().filter_map(|figure| figure.meanings.first());
        self.today.extend(
            moments
                .filter(|meaning| matches!(meaning, Meaning::Date(_) | Meaning::Time(_)))
                .take(2)
                .cloned(),
        );
        self.today.drain(..self.today.len().saturating_sub(8));
        self.trust(figures.iter());
    }

    /// An earlier answer's checked figures stay supported. Its flagged ones do not.
    pub fn earlier_answer(&mut self, answer: &str, unverified: &[String]) {
        let text = figure::plain(answer);
        let claims = check::claims::Claims::of(&text).all;
        let figures = claims.iter().map(|claim| &claim.figure);
        self.trust(figures.filter(|figure| {
            !unverified
                .iter()
                .any(|flagged| *flagged == text[figure.span.clone()])
        }));
    }

    /// Takes a successful lookup from earlier in the conversation, and describes the tables that it became.
    pub fn recall(&mut self, result: ToolResult) -> Option<String> {
        let known = self.tables.len();
        self.add_result(result, &Call::read(result.arguments, self.support()));
        self.describe_tables_from(known, result.tool)
    }

    /// Describes each table from the index `known` on, for the model to query.
    fn describe_tables_from(&self, known: usize, tool: &str) -> Option<String> {
        let describe = |stored: &Stored| {
            let Stored {
                name,
                table,
                rests_on,
                ..
            } = stored;
            let columns: String = table
                .columns
                .join(", ")
                .chars()
                .filter(|sign| !sign.is_control())
                .take(400)
                .collect();
            let partial = if rests_on.is_empty() { "" } else { ", partial" };
            format!(
                "{name} ({columns}): {}{partial}",
                results::view::count_rows(table.rows.len())
            )
        };
        let tables: Vec<_> = self.tables[known..].iter().map(describe).collect();
        (!tables.is_empty()).then(|| format!("{}, from {tool}", tables.join("; ")))
    }

    /// Takes a successful result of this question, in call order.
    pub fn add(&mut self, result: ToolResult) -> Seen {
        let (seen, cut) = self.add_result(result, &Call::read(result.arguments, self.support()));
        self.cut.extend(cut.then(|| result.tool.to_owned()));
        seen
    }

    /// Checks the answer, and what the model wrote into its exhibits.
    pub fn check(&self, answer: &str) -> Verdict {
        let mut verdict = self.check_text(answer);
        for shown in &self.shown {
            verdict.unverified.extend(self.unverified_in(shown));
            verdict.truncated.extend_from_slice(&shown.rests_on);
        }
        verdict.truncated.extend_from_slice(&self.cut);
        for list in [&mut verdict.unverified, &mut verdict.truncated] {
            let mut seen = HashSet::new();
            list.retain(|item| seen.insert(item.clone()));
        }
        verdict
    }

    pub fn exhibits(&self) -> Vec<Exhibit> {
        self.shown
            .iter()
            .map(|shown| shown.exhibit.clone())
            .collect()
    }

    fn unverified_in(&self, shown: &Shown) -> impl Iterator<Item = String> {
        shown
            .literals
            .iter()
            .chain([&shown.exhibit.title])
            .flat_map(|text| self.check_text(text).unverified)
    }

    fn support(&self) -> Support<'_> {
        Support {
            sources: &self.sources,
            zones: &self.zones,
        }
    }

    fn trust<'a>(&mut self, figures: impl Iterator<Item = &'a figure::Figure>) {
        let mut facts = Facts::default();
        figures.for_each(|figure| facts.add_figure(figure, Field::default()));
        facts.seal();
        self.sources.push(Source {
            facts,
            ..Source::default()
        });
    }

    /// Also returns whether the model saw only the start of the result.
    fn add_result(&mut self, result: ToolResult, call: &Call) -> (Seen, bool) {
        let content = Content::of(result);
        let more = results::partial::reason(&content, result.arguments);
        let later =
            results::partial::is_later_page(result.arguments).then_some("it is a later page");
        let why = more.as_deref().or(later);
        self.results += usize::from(!content.tables.is_empty());
        let source = Source {
            looked_up: true,
            rests_on: why.map(|_| result.tool.to_owned()).into_iter().collect(),
            ..Source::default()
        };
        let known = self.tables.len();
        let (seen, cut) = self.keep(content, &format!("r{}", self.results), why, call, source);
        if let Some(main) = self.tables.get_mut(known).filter(|_| why.is_some()) {
            main.page = Some((result.tool.to_owned(), more.is_some()));
        }
        (seen, cut)
    }

    /// Records the content's facts and tables, the first of them under `name`.
    fn keep(
        &mut self,
        content: Content,
        name: &str,
        partial: Option<&str>,
        call: &Call,
        mut source: Source,
    ) -> (Seen, bool) {
        let names = content.tables.iter().enumerate().map(|(at, rows)| {
            match fields::parts(&rows.path).pop() {
                _ if at == 0 => name.to_owned(),
                key => format!("{name}_{}", key.unwrap_or_else(|| (at + 1).to_string())),
            }
        });
        let names = tabular::unique_names(&names.collect::<Vec<_>>());
        let View {
            text,
            mut facts,
            invented,
            cut,
            ..
        } = View::of(&content, &names, partial, call);
        self.invented.absorb(&call.invented);
        self.invented.absorb(&invented);
        facts.remove(if source.computed {
            &self.invented
        } else {
            &call.invented
        });
        facts.absorb(&call.filters);
        let rows = content
            .tables
            .first()
            .filter(|rows| !rows.is_record())
            .map(|rows| rows.table.rows.len() as i64);
        for (rows, name) in content.tables.into_iter().zip(names) {
            self.tables.push(Stored {
                name,
                table: rows.table,
                rests_on: source.rests_on.clone(),
                page: None,
            });
        }
        source.facts = facts;
        self.sources.push(source);
        (
            Seen {
                text,
                rows,
                partial: partial.is_some() || cut,
            },
            cut,
        )
    }
}

/// The user message for the one repair round.
pub fn correction(unverified: &[String]) -> String {
    format!(
        "The host's check found no support in the lookups for these figures: {}. Look each up, work it out with \
         {QUERY_TOOL}, correct it or leave it out. If one is in something that you showed, call {SHOW_TOOL} again. Then give the whole answer again, in the asker's language, without mentioning this check.",
        unverified[..unverified.len().min(50)].join("; ")
    )
}

/// The first rows of a lookup's main table.
pub fn preview(result: ToolResult, rows: usize) -> Option<Table> {
    let mut table = Content::of(result).tables.into_iter().next()?.table;
    table.truncated = table.rows.len() > rows;
    table.rows.truncate(rows);
    Some(table)
}
