//! The figures of an answer that say something, and where each stands in it.

use std::ops::Range;

use crate::evidence::figure::words::{
    Sense, {self},
};
use crate::evidence::figure::{
    Figure, Meaning, Quantity, Unit, {self},
};
use crate::evidence::fixed::{
    Fixed, ONE, {self},
};

const IDIOMS: [&str; 4] = ["24/7", "24x7", "1:1", "50/50"];

#[derive(Default)]
pub struct Claims {
    pub all: Vec<Claim>,
    /// How many items each list and table has.
    pub list_lengths: Vec<i64>,
}

pub struct Claim {
    pub figure: Figure,
    pub supported: bool,
    pub operand: Option<Operand>,
    pub sentence: usize,
    pub line: usize,
    /// Lines of one list or table share a block.
    pub block: usize,
    /// How many figures follow on the line.
    pub place_from_end: usize,
    /// The words between its neighbours.
    pub context: Range<usize>,
    /// Whether a percentage is said to be a rise or a fall.
    pub trend: Option<Sense>,
}

/// A supported number, which others may be worked out from.
#[derive(Clone, Copy)]
pub struct Operand {
    pub written: Quantity,
    /// Its value before rounding.
    pub exact: Fixed,
    /// The sum of its column, or zero.
    pub total: Fixed,
    pub is_total: bool,
}

impl Claims {
    /// Reads a text that `figure::plain` has prepared.
    pub fn of(text: &str) -> Self {
        let english = figure::is_english(text);
        let mut claims = Self {
            all: Vec::new(),
            list_lengths: vec![0],
        };
        let (mut offset, mut numbered, mut was_item, mut in_sql) = (0, 0, false, false);
        let (mut previous, mut header) = ("", Vec::new());
        for (line, words) in text.split_inclusive('\n').enumerate() {
            let start = words.trim_start();
            let is_item = start.starts_with(['-', '•', '|'])
                || words.starts_with(' ')
                || starts_with_number(start);
            if is_item != was_item && !start.is_empty() {
                claims.list_lengths.push(0);
                was_item = is_item;
            }
            let is_rule = start.contains('|')
                && start.contains('-')
                && !start.contains(char::is_alphanumeric);
            if is_rule {
                header = previous.split('|').collect();
            }
            // A table's rule takes back the count of its header.
            let items = if is_rule {
                -1
            } else {
                i64::from(is_item && !start.is_empty())
            };
            claims
                .list_lengths
                .last_mut()
                .into_iter()
                .for_each(|length| *length += items);
            // A quoted query claims nothing. `plain` has left of its fences only `sql` and an empty line.
            in_sql = start.trim_end() == "sql" || (in_sql && !start.is_empty());
            if !in_sql {
                let mut figures = figure::scan(words, english);
                figures.retain(|figure| {
                    !is_idiom(words, figure) && !is_numbering(words, figure, &mut numbered)
                });
                if words.contains('|') {
                    apply_header(&header, words, &mut figures);
                }
                claims.add_line(line, words, offset, figures);
            }
            (previous, offset) = (words, offset + words.len());
        }
        claims.list_lengths.retain(|length| *length > 1);
        claims
    }

    fn add_line(&mut self, line: usize, words: &str, offset: usize, figures: Vec<Figure>) {
        let starts: Vec<_> = figures
            .iter()
            .map(|figure| figure.span.start)
            .chain([words.len()])
            .collect();
        let (mut sentence, mut done) = (self.all.last().map_or(0, |claim| claim.sentence), 0);
        for (place, mut figure) in figures.into_iter().enumerate() {
            sentence += usize::from(
                place == 0
                    || words
                        .get(done..figure.span.start)
                        .is_some_and(ends_sentence),
            );
            let context = offset + done..offset + starts[place + 1];
            let trend = trend(words, &figure);
            done = figure.span.end;
            figure.span = offset + figure.span.start..offset + figure.span.end;
            let (block, place_from_end) = (self.list_lengths.len(), starts.len() - place);
            self.all.push(Claim {
                figure,
                supported: false,
                operand: None,
                sentence,
                line,
                block,
                place_from_end,
                context,
                trend,
            });
        }
    }
}

/// A header such as `Late (%)` or `Revenue ($k)` gives the unit of the numbers under it.
fn apply_header(header: &[&str], line: &str, figures: &mut [Figure]) {
    let (mut column, mut counted) = (0, 0);
    for figure in figures {
        column += line
            .get(counted..figure.span.start)
            .map_or(0, |gap| gap.matches('|').count());
        counted = figure.span.start;
        let Some(name) = header.get(column).filter(|name| name.len() < 100) else {
            continue;
        };
        let Some(bare) = figure
            .quantities()
            .next()
            .filter(|quantity| quantity.unit == Unit::None)
        else {
            continue;
        };
        let senses = name
            .split(|sign: char| !sign.is_alphabetic() && sign != '%')
            .flat_map(words::senses);
        figure.meanings.extend(
            senses
                .filter_map(|sense| match *sense {
                    Sense::Unit(unit @ (Unit::Percent | Unit::Measure(..))) => {
                        Some(Quantity { unit, ..bare })
                    }
                    Sense::Scale(power) => {
                        let scaled = |value| fixed::scale(value, 10_i128.pow(power));
                        Some(Quantity {
                            value: scaled(bare.value)?,
                            step: scaled(bare.step)?,
                            ..bare
                        })
                    }
                    _ => None,
                })
                .map(Meaning::Number),
        );
    }
}

fn trend(line: &str, figure: &Figure) -> Option<Sense> {
    figure
        .quantities()
        .find(|quantity| quantity.unit == Unit::Percent)?;
    let lead = words::before(line, figure.span.start);
    match lead.text {
        "+" => Some(Sense::Rise),
        "-" | "−"
            if lead.edge + lead.text.len() == figure.span.start
                && !line[..lead.edge].ends_with(char::is_numeric) =>
        {
            Some(Sense::Fall)
        }
        _ => [
            words::after(line, figure.span.end),
            lead,
            words::before(line, lead.edge),
        ]
        .iter()
        .find_map(|word| {
            [Sense::Rise, Sense::Fall]
                .into_iter()
                .find(|sense| word.is(*sense))
        }),
    }
}

/// `24/7`, `UTC+1`, `per 1,000`, and the scale of `4.6/5` or `4.6 out of 5`.
fn is_idiom(line: &str, figure: &Figure) -> bool {
    let head = &line[..figure.span.start];
    let is_one_of = |bases: &[Fixed]| {
        figure
            .quantities()
            .any(|found| bases.iter().any(|base| base * ONE == found.value))
    };
    let score = [
        "/", " / ", " out of ", " af ", " von ", " sur ", " de ", " su ", " av ",
    ]
    .iter()
    .find_map(|word| head.strip_suffix(word));
    let is_decimal = |score: &str| {
        score
            .trim_end_matches(|sign: char| sign.is_ascii_digit())
            .ends_with(['.', ','])
    };
    IDIOMS.contains(&&line[figure.span.clone()])
        || ["UTC+", "GMT+", "UTC−"]
            .iter()
            .any(|zone| head.ends_with(zone))
        || (head.ends_with(" per ") && is_one_of(&[100, 1000, 10_000, 100_000]))
        || (score.is_some_and(is_decimal) && is_one_of(&[5, 10, 100]))
}

fn starts_with_number(line: &str) -> bool {
    let rest = line.trim_start_matches(|sign: char| sign.is_ascii_digit());
    (1..=3).contains(&(line.len() - rest.len()))
        && (rest.starts_with(". ") || rest.starts_with(") "))
}

fn ends_sentence(gap: &str) -> bool {
    let mut next = gap.split(['.', '!', '?']).skip(1);
    gap.contains('。')
        || next.any(|next| {
            next.strip_prefix(' ')
                .is_some_and(|next| !next.starts_with(char::is_lowercase))
        })
}

/// `1.`, `(2)`, `[3]` or `| 4 |`, in sequence. `last` is the highest such number so far.
fn is_numbering(line: &str, figure: &Figure, last: &mut i64) -> bool {
    let digits = line[figure.span.start..]
        .split(|sign: char| !sign.is_ascii_digit())
        .next()
        .unwrap_or_default();
    let Some(number) = digits
        .parse()
        .ok()
        .filter(|number| (1..=*last + 1).contains(number))
    else {
        return false;
    };
    let (head, tail) = (
        &line[..figure.span.start],
        &line[figure.span.start + digits.len()..],
    );
    let leads = head.len() < 12 && head.chars().all(|sign| " \t#>-|_".contains(sign));
    let closes = [". ", ") ", ".\n", ": ", "、", "\u{fe0f}"]
        .iter()
        .any(|mark| tail.starts_with(mark));
    let is_cell = head.contains('|')
        && tail.trim_start_matches(['.', ' ']).starts_with('|')
        && (number == 1 || number > *last);
    let inline = (head.ends_with('[') && tail.starts_with(']'))
        || ((head.ends_with(": (") || head.ends_with(", (") || head.ends_with("and ("))
            && tail.starts_with(") "));
    let is_date = matches!(figure.meanings.first(), Some(Meaning::Date(_)));
    let has_unit = figure
        .quantities()
        .any(|quantity| quantity.unit != Unit::None);
    let numbers = !is_date && !has_unit && (inline || (leads && (closes || is_cell)));
    if numbers {
        *last = number.max(*last);
    }
    numbers
}
