//! The `documents` kind of tool, which gives three tools: to list, to search, and to read a range.

use anyhow::{Result, bail, ensure};
use strum::{Display, EnumIter};
use tabular::{Cell, QueryLimits, Table};

use crate::found::FoundRows;
use crate::live::Live;
use crate::params::{Arguments, Param, Params};
use crate::source::documents::{Document, Library, search};

const DEFAULT_HITS: usize = 20;
const MAX_HITS: usize = 100;
const DEFAULT_LINES: usize = 200;
const MAX_LINES: usize = 1_000;

/// One of the three tools over a source's documents.
pub(super) struct DocumentTool {
    pub library: Live<Library>,
    pub action: DocumentAction,
}

/// What a [`DocumentTool`] does. The tool's name starts with this, in lower case.
#[derive(Clone, Copy, Display, EnumIter)]
#[strum(serialize_all = "lowercase")]
pub(super) enum DocumentAction {
    List,
    Search,
    Read,
}

impl DocumentAction {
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
        match self {
            Self::List => Params::default(),
            Self::Search => {
                let words = Param::optional_text("A few words; case and accents do not matter");
                let regex = Param::optional_text(
                    "A regular expression, matched against each line, ignoring case",
                );
                let id = Param::optional_text("Search only this document");
                let limit = Param::count("How many lines at most", DEFAULT_HITS, Some(MAX_HITS));
                Params::of([
                    ("words", words),
                    ("regex", regex),
                    ("id", id),
                    ("limit", limit),
                ])
            }
            Self::Read => {
                let id = Param::text("The document's id, from a list or a search");
                let from_line = Param::count("The first line", 1, None);
                let lines = Param::count("How many lines", DEFAULT_LINES, Some(MAX_LINES));
                Params::of([("id", id), ("from_line", from_line), ("lines", lines)])
            }
        }
    }
}

impl DocumentTool {
    pub fn is_loaded(&self) -> bool {
        self.library.is_loaded()
    }

    pub async fn run(&self, arguments: &Arguments, limits: &QueryLimits) -> Result<FoundRows> {
        let (library, age) = self.library.get().await?;
        let table = match self.action {
            DocumentAction::List => list(&library),
            DocumentAction::Read => read(&library, arguments)?,
            DocumentAction::Search => {
                let arguments = arguments.clone();
                let limits = *limits;
                tokio::task::spawn_blocking(move || search(&library, &arguments, &limits)).await??
            }
        };
        Ok(FoundRows::aged(table, Some(age)))
    }
}

fn list(library: &Library) -> Table {
    let mut table = empty_table(&["id", "name", "lines", "skipped"]);
    for Document { id, name, lines } in library.documents() {
        let row = vec![text(id), text(name), number(lines.len()), Cell::Null];
        table.rows.push_owned(&row);
    }
    for file in library.skipped() {
        let row = vec![Cell::Null, text(&file.name), Cell::Null, text(&file.reason)];
        table.rows.push_owned(&row);
    }
    table
}

fn read(library: &Library, arguments: &Arguments) -> Result<Table> {
    let id = arguments.text("id").unwrap_or_default();
    let lines = &library.document(&id)?.lines;
    let first = arguments.count("from_line");
    ensure!(
        first <= lines.len(),
        "the document has only {} lines",
        lines.len()
    );
    let range = lines[first - 1..].iter().take(arguments.count("lines"));
    let mut table = empty_table(&["line", "text"]);
    for (line_number, line) in (first..).zip(range) {
        table
            .rows
            .push_owned(&[number(line_number), text(&line.text)]);
    }
    Ok(table)
}

fn search(library: &Library, arguments: &Arguments, limits: &QueryLimits) -> Result<Table> {
    let non_empty = |name| arguments.text(name).filter(|text| !text.is_empty());
    let documents = match non_empty("id") {
        Some(id) => std::slice::from_ref(library.document(&id)?),
        None => library.documents(),
    };
    let limit = arguments.count("limit");
    let hits = match (non_empty("words"), non_empty("regex")) {
        (Some(words), None) => search::by_words(documents, &words),
        // One hit more than the limit shows whether any was left out.
        (None, Some(regex)) => search::by_regex(documents, &regex, limit + 1, limits.time)?,
        _ => bail!("give either `words` or `regex`"),
    };
    let mut table = empty_table(&["id", "line", "text"]);
    table.truncated = hits.len() > limit;
    for hit in hits.iter().take(limit) {
        let line = &hit.document.lines[hit.line];
        let row = vec![
            text(&hit.document.id),
            number(hit.line + 1),
            text(&line.text),
        ];
        table.rows.push_owned(&row);
    }
    Ok(table)
}

fn empty_table(columns: &[&str]) -> Table {
    Table {
        columns: columns.iter().map(|name| name.to_string()).collect(),
        ..Table::default()
    }
}

fn text(text: &str) -> Cell {
    Cell::Text(text.to_owned())
}

fn number(number: usize) -> Cell {
    Cell::Number(number.into())
}
