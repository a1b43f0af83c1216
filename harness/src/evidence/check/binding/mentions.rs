//! Finds the names, figures and dates of a sentence in one table.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

use super::sentence::{Sentence, Token};
use super::table::{CellAddress, IndexedTable};
use crate::evidence::ItemOrigin;
use crate::evidence::check::claims::Claim;
use crate::evidence::check::search::{FactSearch, date_fits};
use crate::evidence::facts::{FactKind, FactPlace};
use crate::evidence::figure::words::{Cue, Sense};
use crate::evidence::figure::{self, Figure, Hedge, Meaning, PartialDate, YEARS};
use crate::evidence::fixed::{self, Fixed};

/// A part of a name picks out its row only with a word of this many letters.
const MIN_TELLING_LETTERS: usize = 4;
/// A whole number up to this may as well count rows, or anything else.
const MAX_SMALL_NUMBER: i64 = 12;

/// A run of words, with all the cells that it may mean.
#[derive(Default)]
pub struct Mention {
    pub kind: MentionKind,
    pub tokens: Range<usize>,
    pub span: Range<usize>,
    pub clause: usize,
    pub cells: Vec<CellAddress>,
    pub rows: BTreeSet<usize>,
    /// It surely means one of its cells. Only such a mention may accuse, but any may excuse.
    pub is_strong: bool,
    /// It is all of some cell, or all but its brackets.
    pub is_whole_cell: bool,
    /// The words beside it say that it was worked out, or is only what something is compared with.
    pub is_worked: bool,
    /// Something other than a cell or a column's sum supports it, such as the question.
    pub has_other_support: bool,
    /// The columns of this table that it is the sum of.
    pub sum_of: Vec<usize>,
    /// The index of its claim, if it is written in digits.
    pub claim: Option<usize>,
    /// Its value, if it is a bare whole number.
    pub whole: Option<i64>,
}

/// What a mention is written as.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum MentionKind {
    #[default]
    Name,
    Figure,
    NumberWord,
    Date,
}

/// One sentence, read against one table.
pub struct BoundSentence<'a> {
    pub table: &'a IndexedTable<'a>,
    pub sentence: &'a Sentence<'a>,
    pub claims: &'a [Claim],
    /// In the order of the text.
    pub mentions: Vec<Mention>,
}

impl Mention {
    pub fn picks_rows(&self) -> bool {
        self.is_strong && !self.is_worked && !self.rows.is_empty()
    }

    pub fn is_label(&self) -> bool {
        matches!(self.kind, MentionKind::Name | MentionKind::Date) || self.is_year()
    }

    pub fn is_year(&self) -> bool {
        self.span.len() == "2027".len() && self.whole.is_some_and(|number| YEARS.contains(&number))
    }

    pub fn is_small(&self) -> bool {
        self.whole.is_some_and(|number| number <= MAX_SMALL_NUMBER)
    }

    pub fn means(&self, row: usize, column: usize) -> bool {
        self.cells
            .binary_search(&CellAddress { row, column })
            .is_ok()
    }

    pub fn columns(&self) -> BTreeSet<usize> {
        self.cells.iter().map(|cell| cell.column).collect()
    }

    /// How many tokens lie between the two.
    pub fn distance(&self, other: &Self) -> usize {
        self.tokens
            .start
            .max(other.tokens.start)
            .saturating_sub(self.tokens.end.min(other.tokens.end))
    }

    fn lies_within(&self, other: &Self) -> bool {
        other.tokens.start <= self.tokens.start && self.tokens.end <= other.tokens.end
    }
}

impl<'a> BoundSentence<'a> {
    pub fn of(
        table: &'a IndexedTable<'a>,
        sentence: &'a Sentence<'a>,
        claims: &'a [Claim],
        search: FactSearch,
    ) -> Self {
        let mut bound = Self {
            table,
            sentence,
            claims,
            mentions: Vec::new(),
        };
        let span = sentence.span_of(0..sentence.tokens.len());
        let first_claim = claims.partition_point(|claim| claim.figure.span.end <= span.start);
        let mut figures = Vec::new();
        for index in (first_claim..claims.len())
            .take_while(|index| claims[*index].figure.span.start < span.end)
        {
            figures.extend(bound.figure(index, search));
        }
        // The digits of `Virginia 12` are part of a name, and a cell `11th` is a figure.
        let mut names = bound.names();
        names.retain(|name| {
            !figures
                .iter()
                .any(|figure| !figure.cells.is_empty() && name.lies_within(figure))
        });
        figures.retain(|figure| {
            !names
                .iter()
                .any(|name| name.is_strong && figure.lies_within(name))
        });
        bound.mentions = names;
        bound.mentions.append(&mut figures);
        for at in 0..sentence.tokens.len() {
            if !bound
                .mentions
                .iter()
                .any(|other| other.is_strong && other.tokens.contains(&at))
            {
                bound.mentions.extend(bound.spelt_out(at));
            }
        }
        bound.mentions.sort_by_key(|mention| mention.tokens.start);
        bound
    }

    /// The mentions that name rows, as opposed to stating their values.
    pub fn labels(&self) -> impl Iterator<Item = &Mention> + Clone {
        self.mentions
            .iter()
            .filter(|mention| mention.is_label() && mention.is_strong && !mention.rows.is_empty())
    }

    /// Whether it is one end of a range or a score, or half of "twenty-one".
    pub fn is_joined(&self, mention: &Mention) -> bool {
        [mention.tokens.start, mention.tokens.end].iter().any(|at| {
            self.sentence
                .tokens
                .get(*at)
                .is_some_and(|token| token.is_joined)
        })
    }

    /// Whether a name that is only part of a cell was likely meant as one.
    pub fn stands_out(&self, name: &Mention) -> bool {
        let is_own = |token: &Token| {
            (token.is_capital() || !self.sentence.uses_capitals)
                && !self.table.general_words.contains(&token.folded)
        };
        self.sentence.tokens[name.tokens.clone()].iter().any(is_own)
    }

    /// Whether some word of the sentence is in the column's heading.
    pub fn uses_heading(&self, column: usize) -> bool {
        self.sentence
            .tokens
            .iter()
            .any(|token| self.table.columns[column].is_named_by(token))
    }

    /// The numeric columns that a figure is said to be of, as in "50 vans" or "a crowd larger than 50".
    pub fn columns_beside(&self, figure: &Mention) -> Vec<usize> {
        let columns = self
            .table
            .columns_named_by(self.sentence.after(figure.tokens.end, 1));
        if !columns.is_empty() {
            return columns;
        }
        self.table
            .columns_named_by(self.sentence.before(figure.tokens.start, 4))
    }

    fn mention(
        &self,
        kind: MentionKind,
        tokens: Range<usize>,
        mut cells: Vec<CellAddress>,
    ) -> Mention {
        cells.sort_unstable();
        cells.dedup();
        Mention {
            kind,
            span: self.sentence.span_of(tokens.clone()),
            clause: self.sentence.tokens[tokens.start].clause,
            rows: cells.iter().map(|cell| cell.row).collect(),
            cells,
            tokens,
            ..Mention::default()
        }
    }

    /// Each longest run of words that stands in some cell.
    fn names(&self) -> Vec<Mention> {
        let tokens = &self.sentence.tokens;
        let mut names = Vec::new();
        let mut at = 0;
        while at < tokens.len() {
            let places = self.table.word_places.get(&tokens[at].folded);
            let singular = || {
                self.table
                    .word_places
                    .get(tokens[at].folded.strip_suffix('s')?)
            };
            let places = places.or_else(singular).map_or(&[][..], Vec::as_slice);
            let run_of = |&(name, position): &(usize, usize)| {
                let pairs = self.table.names[name].words[position..]
                    .iter()
                    .zip(&tokens[at..]);
                pairs
                    .take_while(|(word, token)| {
                        **word == token.folded || token.folded.strip_suffix('s') == Some(word)
                    })
                    .count()
            };
            let length = places.iter().map(run_of).max().unwrap_or(0);
            let run = &tokens[at..at + length];
            if run.iter().all(|token| token.stem.is_empty()) {
                at += 1;
                continue;
            }
            let found: Vec<_> = places
                .iter()
                .filter(|place| run_of(place) == length)
                .map(|(name, _)| &self.table.names[*name])
                .collect();
            let cells = found.iter().map(|name| name.address).collect();
            names.push(Mention {
                is_whole_cell: found.iter().any(|name| length >= name.main_words),
                is_worked: self
                    .sentence
                    .before(at, 1)
                    .iter()
                    .any(|token| token.is(Cue::Beside)),
                is_strong: found
                    .iter()
                    .any(|name| self.is_telling(run, name.main_words)),
                ..self.mention(MentionKind::Name, at..at + length, cells)
            });
            at += length;
        }
        names
    }

    /// Whether these words of a cell that has `cell_words` can hardly mean anything else.
    fn is_telling(&self, run: &[Token], cell_words: usize) -> bool {
        let has_long_word = run.iter().any(|token| {
            token
                .folded
                .chars()
                .filter(char::is_ascii_alphabetic)
                .count()
                >= MIN_TELLING_LETTERS
        });
        let is_enough = run.len() >= cell_words || (2 * run.len() >= cell_words && has_long_word);
        let stands_out = !self.sentence.uses_capitals
            || run
                .iter()
                .any(|token| token.is_capital() || figure::has_digit(&token.folded));
        let is_own = |token: &Token| {
            !token.stem.is_empty() && !self.table.general_words.contains(&token.folded)
        };
        is_enough && stands_out && run.iter().any(is_own)
    }

    fn figure(&self, index: usize, search: FactSearch) -> Option<Mention> {
        let figure = &self.claims[index].figure;
        let tokens =
            Some(self.sentence.tokens_in(&figure.span)).filter(|tokens| !tokens.is_empty())?;
        let mut cells = Vec::new();
        let mut sum_of = Vec::new();
        let mut has_other_support = false;
        for found in figure
            .quantities()
            .flat_map(|written| search.matches(written, figure.hedge))
        {
            match found
                .fact
                .place
                .filter(|_| found.item.origin != ItemOrigin::Given)
            {
                Some(FactPlace { table, row, column })
                    if usize::from(table) == self.table.number =>
                {
                    match row {
                        Some(row) => cells.push(CellAddress {
                            row: row.into(),
                            column: column.into(),
                        }),
                        None => sum_of.push(column.into()),
                    }
                }
                Some(_) if found.fact.kind != FactKind::Sum => {}
                _ => has_other_support = true,
            }
        }
        let whole = figure.whole_up_to(i64::from(i32::MAX));
        let mut kind = MentionKind::Figure;
        let mut is_part_of_year = false;
        for meaning in &figure.meanings {
            if let Meaning::Date(written) = meaning {
                kind = MentionKind::Date;
                cells.extend(self.cells_dated(|known| date_fits(known, *written)));
            } else if let Meaning::Identifier(name) = meaning
                && let Some(months) = months_of(name)
            {
                kind = MentionKind::Date;
                is_part_of_year = true;
                cells.extend(self.cells_dated(|known| months.contains(&known.month)));
            }
        }
        cells.extend(
            self.cells_dated(|known| whole.is_some() && known.year.map(i64::from) == whole),
        );
        let is_general = self
            .table
            .general_words
            .contains(&self.sentence.tokens[tokens.start].folded)
            && kind == MentionKind::Figure;
        let mut mention = Mention {
            span: figure.span.clone(),
            // A team's quarters may not be the calendar's, so they never accuse.
            is_strong: !is_general && !may_be_season(figure) && !is_part_of_year,
            is_whole_cell: is_part_of_year,
            has_other_support,
            sum_of,
            claim: Some(index),
            whole,
            ..self.mention(kind, tokens, cells)
        };
        mention.is_worked = figure.hedge != Hedge::None || self.is_worked(&mention);
        Some(mention)
    }

    /// A month, a half of the year or a number, in words.
    fn spelt_out(&self, at: usize) -> Option<Mention> {
        let token = &self.sentence.tokens[at];
        let half = match self.sentence.after(at, 2) {
            [which, half] if half.folded == "half" && which.folded == "first" => months_of("h1"),
            [which, half] if half.folded == "half" && which.folded == "second" => months_of("h2"),
            _ => None,
        };
        let mut mention = if let Some(months) = half {
            let cells = self.cells_dated(|known| months.contains(&known.month));
            Mention {
                is_whole_cell: true,
                ..self.mention(MentionKind::Date, at..at + 2, cells)
            }
        } else if let Some(month) = token.word.month() {
            let is_a_month = token.is_capital()
                || !(self.sentence.uses_capitals || token.word.is(Sense::Doubtful));
            let cells = self.cells_dated(|known| is_a_month && known.month == month);
            Mention {
                is_strong: is_a_month,
                ..self.mention(MentionKind::Date, at..at + 1, cells)
            }
        } else {
            let number = token.word.senses.iter().find_map(|sense| match sense {
                Sense::Number(number) => Some(*number),
                _ => None,
            })?;
            let cells = self.cells_equal_to(fixed::from_whole(number));
            Mention {
                whole: Some(number),
                ..self.mention(MentionKind::NumberWord, at..at + 1, cells)
            }
        };
        mention.is_worked = self.is_worked(&mention);
        Some(mention)
    }

    fn is_worked(&self, mention: &Mention) -> bool {
        let before = self.sentence.before(mention.tokens.start, 2);
        let after = self.sentence.after(mention.tokens.end, 2);

        let opens_range = matches!(after, [first, second] if first.is(Cue::Baseline) && figure::has_digit(&second.folded));
        if opens_range || self.is_joined(mention) {
            return true;
        }
        if mention.is_label() {
            return before.last().is_some_and(|token| token.is(Cue::Baseline));
        }
        let is_a_part =
            mention.is_small() && after.first().is_some_and(|token| token.folded == "of");
        // "28% of the $910,200" gives the whole that a share is of.
        let is_a_whole = before
            .iter()
            .any(|token| token.folded == "of" && token.gap.contains('%'));
        is_a_part
            || is_a_whole
            || before.iter().any(|token| token.is(Cue::WorkedBefore))
            || after
                .iter()
                .any(|token| token.gap.is_empty() && token.is(Cue::WorkedAfter))
    }

    fn cells_dated(&self, fits: impl Fn(PartialDate) -> bool) -> Vec<CellAddress> {
        self.table
            .dates
            .iter()
            .filter(|(date, _)| fits(*date))
            .map(|(_, cell)| *cell)
            .collect()
    }

    fn cells_equal_to(&self, value: Fixed) -> Vec<CellAddress> {
        let mut cells = Vec::new();
        for (column, indexed) in self.table.columns.iter().enumerate() {
            let rows = (0..indexed.values.len()).filter(|row| indexed.values[*row] == Some(value));
            cells.extend(rows.map(|row| CellAddress { row, column }));
        }
        cells
    }
}

/// `2007-08` is read as a month, and more likely means two years.
fn may_be_season(figure: &Figure) -> bool {
    matches!(figure.meanings.first(), Some(Meaning::Date(date)) if date.next_year_of_season().is_some())
}

/// The months of a calendar quarter or half, such as `q3`.
fn months_of(name: &str) -> Option<RangeInclusive<i8>> {
    let (length, number) = match name.as_bytes() {
        [b'q', number @ b'1'..=b'4'] => (3, number - b'0'),
        [b'h', number @ b'1'..=b'2'] => (6, number - b'0'),
        _ => return None,
    };
    let last = length * number as i8;
    Some(last - length + 1..=last)
}
