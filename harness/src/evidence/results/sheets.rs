//! Tables written as text, and numbers written as text.

use tabular::csv::likeliest_delimiter;
use tabular::numbers::{
    Decimal, {self},
};
use tabular::{Cell, Table};

use super::rows::{MAX_COLUMNS, MAX_TABLES};

/// Parts the text into its prose, and its Markdown and CSV tables.
pub fn split(text: &str) -> (String, Vec<Table>) {
    if let Some(table) = delimited(text) {
        return (String::new(), vec![table]);
    }
    let (mut prose, mut tables) = (String::new(), Vec::new());
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let is_break = |line: &&str| line.trim().is_empty() || line.starts_with("```");
    for block in lines.chunk_by(|a, b| is_break(a) == is_break(b)) {
        let untitled = usize::from(block[0].trim_end().ends_with(':') || block[0].starts_with('#'));
        let found = markdown(block).or_else(|| {
            Some((
                untitled..block.len(),
                delimited(&block[untitled..].concat())?,
            ))
        });
        let Some((taken, table)) = found.filter(|_| tables.len() < MAX_TABLES) else {
            prose.extend(block.iter().copied());
            continue;
        };
        tables.push(table);
        prose.extend(
            block[..taken.start]
                .iter()
                .chain(&["(table below)\n"])
                .chain(&block[taken.end..])
                .copied(),
        );
    }
    if tables.len() == 1 && prose.trim() == "(table below)" {
        prose.clear();
    }
    (prose, tables)
}

/// Turns each column whose text is all amounts, such as `$1,200.50`, into numbers that can be summed.
pub fn with_numbers(mut table: Table) -> Table {
    for column in 0..table.columns.len() {
        let Some(numbers) = amounts(&table, column) else {
            continue;
        };
        table
            .rows
            .iter_mut()
            .zip(numbers)
            .for_each(|(row, number)| row[column] = number);
    }
    table
}

/// The column as numbers, if it holds text and all of that is amounts with one decimal sign.
pub fn amounts(table: &Table, column: usize) -> Option<Vec<Cell>> {
    let cells = || table.rows.iter().map(|row| &row[column]);
    cells().find(|cell| matches!(cell, Cell::Text(_)))?;
    let read = |cell: &Cell, decimal| match cell {
        Cell::Text(text) if matches!(text.as_str(), "" | "-" | "—" | "NULL") => Some(Cell::Null),
        Cell::Text(text) => Some(Cell::Number(numbers::amount(text, decimal)?.number)),
        other => Some(other.clone()),
    };
    let numbers: Vec<_> = Decimal::ALL
        .into_iter()
        .find_map(|sign| cells().map(|cell| read(cell, sign)).collect())?;
    numbers
        .iter()
        .any(|cell| matches!(cell, Cell::Number(_)))
        .then_some(numbers)
}

fn markdown(lines: &[&str]) -> Option<(std::ops::Range<usize>, Table)> {
    let is_rule = |line: &&str| {
        line.contains('-')
            && line.contains(['|', '+'])
            && line.trim().bytes().all(|b| b"|-:+ ".contains(&b))
    };
    let header = lines
        .windows(2)
        .position(|pair| pair[0].contains('|') && is_rule(&pair[1]))?;
    let columns = Some(fields(lines[header])).filter(|columns| columns.len() <= MAX_COLUMNS)?;
    let rows = lines[header + 2..]
        .iter()
        .take_while(|line| line.contains('|'))
        .map(|line| fields(line));
    let rows: Vec<_> = rows.take_while(|row| row.len() == columns.len()).collect();
    let end = header + 2 + rows.len();
    // A ragged row would leave a table that passes for whole.
    (!lines.get(end).is_some_and(|line| line.contains('|')))
        .then(|| (header..end, table(columns, rows)))
}

fn fields(line: &str) -> Vec<String> {
    let line = line.trim().replace("\\|", "\0");
    let line = line.strip_prefix('|').unwrap_or(&line);
    let line = line.strip_suffix('|').unwrap_or(line);
    line.split('|')
        .map(|field| field.trim().replace('\0', "|"))
        .collect()
}

/// CSV, if every line has the header's width and the header reads like one. Prose has commas too.
fn delimited(text: &str) -> Option<Table> {
    let text = text.trim_matches(['\n', '\r']);
    let (first, _) = text.split_once('\n')?;
    // A table with bars is Markdown, and is read as that.
    let parts_header = |delimiter| delimiter != b'|' && first.as_bytes().contains(&delimiter);
    let delimiter = likeliest_delimiter(text, parts_header)?;
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .from_reader(text.as_bytes());
    let owned = |record: &csv::StringRecord| {
        record
            .iter()
            .map(|field| field.trim().to_owned())
            .collect::<Vec<_>>()
    };
    let columns = owned(reader.headers().ok()?);
    let is_name = |name: &String| {
        name.split(' ').count() <= 5
            && !name.contains(": ")
            && !name.ends_with('.')
            && !name.starts_with("- ")
    };
    if columns.len() > MAX_COLUMNS
        || !columns.iter().all(is_name)
        || (first.contains(", ") && first.contains(|sign: char| sign.is_ascii_digit()))
    {
        return None;
    }
    let rows = reader
        .records()
        .map(|record| record.map(|record| owned(&record)))
        .collect::<Result<_, _>>();
    Some(table(columns, rows.ok()?))
}

fn table(columns: Vec<String>, rows: Vec<Vec<String>>) -> Table {
    let cell = |text: String| {
        if text.is_empty() {
            Cell::Null
        } else {
            Cell::Text(text)
        }
    };
    Table {
        columns,
        rows: rows
            .into_iter()
            .map(|row| row.into_iter().map(cell).collect())
            .collect(),
        truncated: false,
    }
}
