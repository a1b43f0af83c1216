//! Documents, held as lines of text: listed, searched, and read by range.

mod load;
pub(crate) mod pdf;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use regex::RegexBuilder;
use tabular::{Cell, Limits, QueryError, Table};

pub(crate) use self::load::DocumentLoader;
use crate::age::ToolOutput;
use crate::live::Live;
use crate::params::{Arguments, Param, Params};

const DEFAULT_HITS: usize = 20;
const MAX_HITS: usize = 100;
const DEFAULT_LINES: usize = 200;
const MAX_LINES: usize = 1_000;
const MAX_WORDS: usize = 16;
const MAX_REGEX_BYTES: usize = 1 << 20;
/// A longer line is split, so that a hit or a range has a bounded size.
const MAX_LINE_BYTES: usize = 1_000;

#[derive(Default)]
pub(crate) struct Library {
    documents: Vec<Document>,
    by_id: HashMap<String, usize>,
    /// Names, each with the reason.
    skipped: Vec<(String, String)>,
}

struct Document {
    id: String,
    name: String,
    lines: Vec<Line>,
}

struct Line {
    text: Box<str>,
    folded: Box<str>,
}

/// A line that a search found: the lower the rank, the better.
struct Hit<'a> {
    rank: f32,
    document: &'a Document,
    line: usize,
}

#[derive(Clone, Copy)]
pub(crate) enum DocumentAction {
    List,
    Search,
    Read,
}

impl DocumentAction {
    pub const ALL: [Self; 3] = [Self::List, Self::Search, Self::Read];

    pub fn name(self) -> &'static str {
        match self {
            Self::List => "list",
            Self::Search => "search",
            Self::Read => "read",
        }
    }

    pub fn note(self) -> &'static str {
        match self {
            Self::List => {
                "Lists the documents with their ids, and any that were skipped with the reason."
            }
            Self::Search => {
                "Finds lines by `words` (best match first) or by `regex`. Read around a hit for its context."
            }
            Self::Read => "Reads a range of one document's lines.",
        }
    }

    pub fn params(self) -> Params {
        let optional = |description| Param {
            optional: true,
            ..Param::text(description)
        };
        match self {
            Self::List => Params::default(),
            Self::Search => Params::of([
                (
                    "words",
                    optional("A few words; case and accents do not matter"),
                ),
                (
                    "regex",
                    optional("A regular expression, matched against each line, ignoring case"),
                ),
                ("id", optional("Search only this document")),
                (
                    "limit",
                    Param::count("How many lines at most", DEFAULT_HITS, Some(MAX_HITS)),
                ),
            ]),
            Self::Read => Params::of([
                (
                    "id",
                    Param::text("The document's id, from a list or a search"),
                ),
                ("from_line", Param::count("The first line", 1, None)),
                (
                    "lines",
                    Param::count("How many lines", DEFAULT_LINES, Some(MAX_LINES)),
                ),
            ]),
        }
    }

    pub async fn run(
        self,
        live: &Live<Library>,
        arguments: &Arguments,
        limits: &Limits,
    ) -> Result<ToolOutput> {
        let (library, age) = live.get().await?;
        let value = match self {
            Self::List => library.list(),
            Self::Read => library.read(arguments)?,
            Self::Search => {
                let (library, arguments, limits) =
                    (Arc::clone(&library), arguments.clone(), *limits);
                tokio::task::spawn_blocking(move || library.search(&arguments, &limits)).await??
            }
        };
        Ok(ToolOutput {
            value,
            age: Some(age),
        })
    }
}

impl Library {
    fn add(&mut self, name: String, text: &str) {
        let slug = text::fold(&name).replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let id = (std::iter::once(slug.clone())
            .chain((2..).map(|count| format!("{slug}-{count}"))))
        .find(|id| !self.by_id.contains_key(id))
        .unwrap_or(slug);
        let line = |text: &str| Line {
            text: text.into(),
            folded: text::fold(text).into(),
        };
        let lines = text
            .lines()
            .flat_map(|line| line.split('\r'))
            .flat_map(wrapped)
            .map(line)
            .collect();
        self.by_id.insert(id.clone(), self.documents.len());
        self.documents.push(Document { id, name, lines });
    }

    fn document(&self, id: &str) -> Result<&Document> {
        self.by_id
            .get(id)
            .map(|&at| &self.documents[at])
            .context("no document has that id; list them to see the ids")
    }

    fn list(&self) -> Table {
        let read = |document: &Document| {
            vec![
                text(&document.id),
                text(&document.name),
                count(document.lines.len()),
                Cell::Null,
            ]
        };
        let skipped = |(name, reason): &(String, String)| {
            vec![Cell::Null, text(name), Cell::Null, text(reason)]
        };
        let rows = self
            .documents
            .iter()
            .map(read)
            .chain(self.skipped.iter().map(skipped))
            .collect();
        table(&["id", "name", "lines", "skipped"], rows, false)
    }

    fn read(&self, arguments: &Arguments) -> Result<Table> {
        let lines = &self
            .document(&arguments.text("id").unwrap_or_default())?
            .lines;
        let first = arguments.count("from_line");
        ensure!(
            first <= lines.len(),
            "the document has only {} lines",
            lines.len()
        );
        let range = (first..)
            .zip(&lines[first - 1..])
            .take(arguments.count("lines"));
        Ok(table(
            &["line", "text"],
            range
                .map(|(number, line)| vec![count(number), text(&line.text)])
                .collect(),
            false,
        ))
    }

    fn search(&self, arguments: &Arguments, limits: &Limits) -> Result<Table> {
        let given = |name| arguments.text(name).filter(|text| !text.is_empty());
        let documents = match given("id") {
            Some(id) => std::slice::from_ref(self.document(&id)?),
            None => &self.documents,
        };
        let limit = arguments.count("limit");
        let hits = match (given("words"), given("regex")) {
            (Some(words), None) => by_words(documents, &words),
            (None, Some(regex)) => by_regex(documents, &regex, limit + 1, limits)?,
            _ => bail!("give either `words` or `regex`"),
        };
        let row = |hit: &Hit<'_>| {
            vec![
                text(&hit.document.id),
                count(hit.line + 1),
                text(&hit.document.lines[hit.line].text),
            ]
        };
        Ok(table(
            &["id", "line", "text"],
            hits.iter().take(limit).map(row).collect(),
            hits.len() > limit,
        ))
    }
}

/// Lines with words that start with those given. A rare word counts for more, and one on a neighbouring
/// line for half, since sentences wrap.
fn by_words<'a>(documents: &'a [Document], words: &str) -> Vec<Hit<'a>> {
    let folded = text::fold(words);
    let words: Vec<&str> = folded
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .take(MAX_WORDS)
        .collect();
    let present = |line: &Line| {
        let starts_word =
            |(at, _): (usize, _)| !line.folded[..at].ends_with(|c: char| c.is_ascii_alphanumeric());
        let has = |word: &str| {
            line.folded.contains(word) && line.folded.match_indices(word).any(starts_word)
        };
        words.iter().enumerate().fold(0_u16, |found, (bit, word)| {
            found | u16::from(has(word)) << bit
        })
    };
    let found: Vec<Vec<u16>> = documents
        .iter()
        .map(|document| document.lines.iter().map(present).collect())
        .collect();
    let lines = found.iter().map(Vec::len).sum::<usize>() as f32;
    let rarity = |bit| {
        (1.0 + lines
            / found
                .iter()
                .flatten()
                .filter(|set| *set >> bit & 1 == 1)
                .count()
                .max(1) as f32)
            .ln()
    };
    let weights: Vec<f32> = (0..words.len()).map(rarity).collect();
    let weight = |set: u16| {
        (0..weights.len())
            .filter(|bit| set >> bit & 1 == 1)
            .map(|bit| weights[bit])
            .sum::<f32>()
    };

    let mut hits = Vec::new();
    for (document, sets) in documents.iter().zip(&found) {
        for line in (0..sets.len()).filter(|&line| sets[line] != 0) {
            let near = sets[line.saturating_sub(1)..sets.len().min(line + 2)]
                .iter()
                .fold(0, |all, set| all | set);
            hits.push(Hit {
                rank: -weight(sets[line]) - weight(near),
                document,
                line,
            });
        }
    }
    hits.sort_by(|a, b| a.rank.total_cmp(&b.rank));
    let half_of_best = hits.first().map_or(0.0, |best| best.rank / 2.0);
    hits.retain(|hit| hit.rank <= half_of_best);
    hits
}

fn by_regex<'a>(
    documents: &'a [Document],
    regex: &str,
    most: usize,
    limits: &Limits,
) -> Result<Vec<Hit<'a>>> {
    let regex = RegexBuilder::new(regex)
        .case_insensitive(true)
        .size_limit(MAX_REGEX_BYTES)
        .build()?;
    let (started, mut hits) = (Instant::now(), Vec::new());
    for (document, line) in documents
        .iter()
        .flat_map(|document| (0..document.lines.len()).map(move |at| (document, at)))
    {
        ensure!(
            started.elapsed() < limits.time,
            QueryError::Time(limits.time)
        );
        if regex.is_match(&document.lines[line].text) {
            hits.push(Hit {
                rank: 0.0,
                document,
                line,
            });
        }
        if hits.len() == most {
            break;
        }
    }
    Ok(hits)
}

/// `line` in pieces of at most [`MAX_LINE_BYTES`], split after a space where there is one.
fn wrapped(line: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(line);
    std::iter::from_fn(move || {
        let line = rest.take()?;
        if line.len() <= MAX_LINE_BYTES {
            return Some(line);
        }
        let most = line.floor_char_boundary(MAX_LINE_BYTES);
        let (piece, after) = line.split_at(line[..most].rfind(' ').map_or(most, |space| space + 1));
        rest = Some(after);
        Some(piece)
    })
}

fn table(columns: &[&str], rows: Vec<Vec<Cell>>, truncated: bool) -> Table {
    Table {
        columns: columns.iter().map(|name| name.to_string()).collect(),
        rows,
        truncated,
    }
}

fn text(text: &str) -> Cell {
    Cell::Text(text.to_owned())
}

fn count(count: usize) -> Cell {
    Cell::Number(count.into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn wrapping_loses_nothing(line in "([að€]{0,900} ){0,4}") {
            prop_assert!(wrapped(&line).all(|piece| piece.len() <= MAX_LINE_BYTES));
            prop_assert_eq!(wrapped(&line).collect::<String>(), line);
        }
    }
}
