//! The figures of an answer that say something, and where each stands in it.

use std::ops::Range;

use crate::evidence::figure::words::{self, Sense};
use crate::evidence::figure::{self, Figure, Meaning, Quantity, Unit};
use crate::evidence::fixed::{self, Fixed};

const IDIOMS: [&str; 4] = ["24/7", "24x7", "1:1", "50/50"];
/// What stands before the number of a time zone's offset.
const ZONE_PREFIXES: [&str; 3] = ["UTC+", "GMT+", "UTC−"];
/// The bases of rates, as in "per 1,000".
const RATE_BASES: [i64; 4] = [100, 1000, 10_000, 100_000];
/// The quarters, months, weeks and days.
pub const PERIODS_IN_A_YEAR: [i64; 4] = [4, 12, 52, 365];
/// What stands between a score and its scale, in several languages.
const OUT_OF: [&str; 9] = [
    "/", " / ", " out of ", " af ", " von ", " sur ", " de ", " su ", " av ",
];
const SCORE_SCALES: [i64; 3] = [5, 10, 100];
/// What may follow the number of a list's item. The last makes a digit into an emoji.
const NUMBERING_ENDS: [&str; 6] = [". ", ") ", ".\n", ": ", "、", "\u{fe0f}"];
/// An item's number has less than this many bytes of markup before it.
const MAX_MARKUP_BYTES: usize = 12;
/// A question mark further from a figure than this is not looked for.
const MAX_QUESTION_BYTES: usize = 200;
const MAX_HEADER_BYTES: usize = 100;

/// The claims of one text, in order.
#[derive(Default)]
pub struct Claims {
    pub all: Vec<Claim>,
    /// How many items each list and table has.
    pub list_lengths: Vec<i64>,
    /// The lines that are no quoted SQL.
    pub prose: Vec<Range<usize>>,
}

/// A figure that needs support, with its place in the text and what the check has found so far.
pub struct Claim {
    pub figure: Figure,
    pub supported: bool,
    pub operand: Option<Operand>,
    pub sentence: usize,
    pub line: usize,
    /// Lines of one list or table share a block.
    pub block: usize,
    /// How many figures follow on the line.
    pub figures_after: usize,
    /// The text between the figures on either side of it.
    pub context: Range<usize>,
    pub trend: Option<Trend>,
}

/// Whether a percentage is said to be a rise or a fall.
#[derive(Clone, Copy, PartialEq)]
pub enum Trend {
    Rise,
    Fall,
}

/// A supported number, which others may be worked out from.
#[derive(Clone, Copy)]
pub struct Operand {
    pub written: Quantity,
    /// Its value before rounding.
    pub exact: Fixed,
    /// The sum of its column, or zero.
    pub column_sum: Fixed,
    pub is_total: bool,
}

/// Reads a text into claims, a line at a time.
#[derive(Default)]
struct ClaimReader<'a> {
    claims: Vec<Claim>,
    prose: Vec<Range<usize>>,
    is_english: bool,
    /// Where the current line starts in the text.
    offset: usize,
    previous_line: &'a str,
    /// The cells of the latest table's header.
    header: Vec<&'a str>,
    /// The number of items in each block before the current one. A block of prose has none.
    earlier_blocks: Vec<i64>,
    items_in_block: i64,
    in_list: bool,
    in_sql: bool,
    /// The highest number so far that only numbers an item.
    last_numbering: i64,
}

impl Claims {
    /// Reads a text that `figure::normalize` has prepared.
    pub fn of(text: &str) -> Self {
        let mut reader = ClaimReader {
            is_english: figure::is_english(text),
            ..ClaimReader::default()
        };
        for (line_number, line) in text.split_inclusive('\n').enumerate() {
            reader.read_line(line_number, line);
        }
        let mut list_lengths = reader.earlier_blocks;
        list_lengths.push(reader.items_in_block);
        list_lengths.retain(|length| *length > 1);
        Self {
            all: reader.claims,
            prose: reader.prose,
            list_lengths,
        }
    }
}

impl<'a> ClaimReader<'a> {
    fn read_line(&mut self, line_number: usize, line: &'a str) {
        // A quoted query claims nothing. Without their backticks, its fences are `sql` and an empty line.
        match line.trim() {
            "" => self.in_sql = false,
            "sql" => self.in_sql = true,
            _ => {}
        }
        self.track_blocks(line);
        if !self.in_sql {
            self.prose.push(self.offset..self.offset + line.len());
            let mut figures = figure::scan(line, self.is_english);
            figures.retain(|figure| !is_idiom(line, figure) && !self.take_numbering(line, figure));
            if line.contains('|') {
                apply_header(&self.header, line, &mut figures);
            }
            self.add_claims(line_number, line, figures);
        }
        self.previous_line = line;
        self.offset += line.len();
    }

    /// Starts a block at each change between prose and a list or a table, and counts the items.
    fn track_blocks(&mut self, line: &str) {
        let trimmed = line.trim_start();
        if trimmed.is_empty() {
            return;
        }
        let is_item = trimmed.starts_with(['-', '•', '|'])
            || line.starts_with(' ')
            || starts_with_item_number(trimmed);
        if is_item != self.in_list {
            self.earlier_blocks.push(self.items_in_block);
            self.items_in_block = 0;
            self.in_list = is_item;
        }
        if is_table_rule(trimmed) {
            // The line before was a header, and should not have counted as an item.
            self.header = self.previous_line.split('|').collect();
            self.items_in_block -= 1;
        } else if is_item {
            self.items_in_block += 1;
        }
    }

    fn add_claims(&mut self, line_number: usize, line: &str, figures: Vec<Figure>) {
        let starts: Vec<usize> = figures.iter().map(|figure| figure.span.start).collect();
        let mut sentence = self.claims.last().map_or(0, |claim| claim.sentence);
        let mut previous_end = 0;
        for (position, mut figure) in figures.into_iter().enumerate() {
            let gap = line.get(previous_end..figure.span.start);
            if position == 0 || gap.is_some_and(ends_sentence) {
                sentence += 1;
            }
            let next_start = starts.get(position + 1).copied().unwrap_or(line.len());
            let context = self.offset + previous_end..self.offset + next_start;
            let trend = trend_of(line, &figure);
            previous_end = figure.span.end;
            figure.span = self.offset + figure.span.start..self.offset + figure.span.end;
            self.claims.push(Claim {
                figure,
                supported: false,
                operand: None,
                sentence,
                line: line_number,
                block: self.earlier_blocks.len(),
                figures_after: starts.len() - position - 1,
                context,
                trend,
            });
        }
    }

    /// Whether the figure only numbers an item, as in `1.`, `(2)`, `[3]` or `| 4 |`. If so, it is noted, since
    /// such numbers must come in sequence.
    fn take_numbering(&mut self, line: &str, figure: &Figure) -> bool {
        let (before, rest) = line.split_at(figure.span.start);
        let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let Ok(number) = rest[..rest.len() - after.len()].parse::<i64>() else {
            return false;
        };
        let is_in_sequence = (1..=self.last_numbering + 1).contains(&number);
        let is_date = matches!(figure.meanings.first(), Some(Meaning::Date(_)));
        let has_unit = figure
            .quantities()
            .any(|quantity| quantity.unit != Unit::None);
        if !is_in_sequence || is_date || has_unit {
            return false;
        }

        let starts_line =
            before.len() < MAX_MARKUP_BYTES && before.chars().all(|c| " \t#>-|_".contains(c));
        let ends_as_numbering = NUMBERING_ENDS.iter().any(|end| after.starts_with(end));
        // A table's first column may hold data, so there the number must start a sequence or be its next.
        let is_rank_cell = before.contains('|')
            && after.trim_start_matches(['.', ' ']).starts_with('|')
            && (number == 1 || number > self.last_numbering);
        let is_numbering = is_inline_numbering(before, after)
            || (starts_line && (ends_as_numbering || is_rank_cell));
        if is_numbering {
            self.last_numbering = self.last_numbering.max(number);
        }
        is_numbering
    }
}

/// Whether a number between these is a footnote's `[1]`, or the `(2)` of a list within a sentence.
fn is_inline_numbering(before: &str, after: &str) -> bool {
    let is_footnote = before.ends_with('[') && after.starts_with(']');
    let opens_item = [": (", ", (", "and ("]
        .iter()
        .any(|start| before.ends_with(start));
    is_footnote || (opens_item && after.starts_with(") "))
}

/// Whether this is the line of dashes under a Markdown table's header.
fn is_table_rule(line: &str) -> bool {
    line.contains('|') && line.contains('-') && !line.contains(char::is_alphanumeric)
}

/// A header such as `Late (%)` or `Revenue ($k)` gives the unit or the scale of the bare numbers under it.
fn apply_header(header: &[&str], line: &str, figures: &mut [Figure]) {
    let mut column = 0;
    let mut previous_start = 0;
    for figure in figures {
        if let Some(gap) = line.get(previous_start..figure.span.start) {
            column += gap.matches('|').count();
        }
        previous_start = figure.span.start;

        let (Some(name), Some(bare)) = (header.get(column), figure.quantities().next()) else {
            continue;
        };
        if name.len() >= MAX_HEADER_BYTES || bare.unit != Unit::None {
            continue;
        }
        let header_words = name.split(|c: char| !c.is_alphabetic() && c != '%');
        for sense in header_words.flat_map(words::senses) {
            if let Some(quantity) = under_header_word(bare, *sense) {
                figure.meanings.push(Meaning::Number(quantity));
            }
        }
    }
}

fn under_header_word(bare: Quantity, sense: Sense) -> Option<Quantity> {
    match sense {
        Sense::Unit(unit @ (Unit::Percent | Unit::Measure(..))) => Some(Quantity { unit, ..bare }),
        Sense::Scale(power) => {
            let factor = 10_i128.pow(power);
            Some(Quantity {
                value: fixed::scale(bare.value, factor)?,
                step: fixed::scale(bare.step, factor)?,
                unit: bare.unit,
            })
        }
        _ => None,
    }
}

/// Reads a percentage's direction from its sign, from the word after it, or from the two words before it.
fn trend_of(line: &str, figure: &Figure) -> Option<Trend> {
    if !figure
        .quantities()
        .any(|quantity| quantity.unit == Unit::Percent)
    {
        return None;
    }
    let previous = words::before(line, figure.span.start);
    if previous.text == "+" {
        return Some(Trend::Rise);
    }
    // A dash is a minus only if it touches the figure, and does not end a range such as "10-15%".
    if matches!(previous.text, "-" | "−")
        && previous.end() == figure.span.start
        && !line[..previous.start].ends_with(char::is_numeric)
    {
        return Some(Trend::Fall);
    }
    let next = words::after(line, figure.span.end);
    for word in [next, previous, words::before(line, previous.start)] {
        if word.is(Sense::Rise) {
            return Some(Trend::Rise);
        }
        if word.is(Sense::Fall) {
            return Some(Trend::Fall);
        }
    }
    None
}

/// Whether the figure is a fixed phrase: "24/7", "UTC+1", "per 1,000", "12 × MRR", or the scale of "4.6 out of 5".
fn is_idiom(line: &str, figure: &Figure) -> bool {
    let before = &line[..figure.span.start];
    let is_one_of = |numbers: &[i64]| {
        figure.quantities().any(|quantity| {
            numbers
                .iter()
                .any(|number| fixed::from_whole(*number) == quantity.value)
        })
    };
    IDIOMS.contains(&&line[figure.span.clone()])
        || ZONE_PREFIXES.iter().any(|prefix| before.ends_with(prefix))
        || (before.ends_with(" per ") && is_one_of(&RATE_BASES))
        || (is_a_factor(line, figure) && is_one_of(&PERIODS_IN_A_YEAR))
        || offers_a_period(line, figure)
        || (ends_with_score(before) && is_one_of(&SCORE_SCALES))
}

/// Whether the text ends as "4.6 out of " does. A score has decimals, since "4 out of 5" may be two counts.
fn ends_with_score(text: &str) -> bool {
    let Some(score) = OUT_OF.iter().find_map(|words| text.strip_suffix(words)) else {
        return false;
    };
    score
        .trim_end_matches(|c: char| c.is_ascii_digit())
        .ends_with(['.', ','])
}

fn starts_with_item_number(line: &str) -> bool {
    let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let digits = line.len() - rest.len();
    (1..=3).contains(&digits) && (rest.starts_with(". ") || rest.starts_with(") "))
}

/// Whether a sentence ends in this text. A full stop before a lower-case word only ends an abbreviation.
pub fn ends_sentence(text: &str) -> bool {
    let starts_sentence = |after_stop: &str| {
        after_stop
            .strip_prefix(' ')
            .is_some_and(|next| !next.starts_with(char::is_lowercase))
    };
    text.contains('。') || text.split(['.', '!', '?']).skip(1).any(starts_sentence)
}

/// Whether a sign of multiplication stands apart beside it. Without the space, `12x` is a finding.
fn is_a_factor(line: &str, figure: &Figure) -> bool {
    let rest = line[figure.span.start..].trim_start_matches(|c: char| c.is_ascii_digit());
    [" x ", " × "]
        .iter()
        .any(|sign| rest.starts_with(sign) || line[..figure.span.start].ends_with(sign))
}

/// Whether it is a choice in a question back, such as "Do you mean the last 7 days?" or "Shall I list the top 5?".
fn offers_a_period(line: &str, figure: &Figure) -> bool {
    let rest =
        &line[figure.span.end..line.floor_char_boundary(figure.span.end + MAX_QUESTION_BYTES)];
    let is_in_question = rest.find(['.', '!', '?']).is_some_and(|end| {
        rest[end..].starts_with('?') && !rest[end + 1..].starts_with(['"', '”'])
    });
    let is_period = |meaning: &Meaning| match meaning {
        Meaning::Number(quantity) => {
            quantity.unit == figure::DAY
                || (quantity.unit == Unit::None && figure::may_be_year(quantity.value))
        }
        Meaning::Date(_) => true,
        _ => false,
    };
    is_in_question && (figure.hedge == figure::Hedge::Rank || figure.meanings.iter().any(is_period))
}
