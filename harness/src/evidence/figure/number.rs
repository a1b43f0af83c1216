//! Numbers with their separators, scales, units and hedges.

use tabular::numbers::{
    Decimal, {self},
};

use super::words::{
    Sense, Word, is_space, {self},
};
use super::{Day, Dimension, Figure, Hedge, Meaning, Quantity, Reader, Unit};
use crate::evidence::fixed::{
    Fixed, ONE, {self},
};

/// A value and the worth of its last digit.
type Digits = (Fixed, Fixed);

/// What follows the digits, read one way.
#[derive(Clone, Copy)]
struct Suffix {
    power: u32,
    unit: Unit,
}

impl Reader<'_> {
    /// The number whose first digit is at `at`. Nothing before `floor` belongs to it.
    pub(super) fn number(&self, floor: usize, at: usize) -> Figure {
        let end = self.numeral_end(at);
        let numeral = &self.text[at..end];
        let bare_point =
            at > floor && self.byte(at - 1) == b'.' && self.byte(at.wrapping_sub(2)) == b' ';
        let start = if bare_point { at - 1 } else { at };
        let readings = self.readings(&self.text[start..end]);
        let lead = words::before_stop(self.text, start);
        let money = lead.edge >= floor
            && lead.is(Sense::Unit(Unit::Money))
            && lead.text.chars().count() <= 3;
        let signed = money && !lead.text.contains(char::is_alphabetic);
        let percent = lead.edge >= floor && lead.text == "%" && lead.edge + 1 == start;
        let unit = if money {
            Unit::Money
        } else if percent {
            Unit::Percent
        } else {
            Unit::None
        };
        let (suffixes, suffix_end) = self.suffixes(end, unit);

        let mut figure = Figure::new(
            if signed { lead.edge } else { start }..suffix_end,
            Vec::new(),
        );
        figure.hedge = self.hedge(if money { lead.edge } else { start }, suffix_end);
        if let Some((place, end)) = self.ordinal(at, end).filter(|_| !money) {
            figure.meanings.push(Meaning::Ordinal(place));
            figure.span.end = end;
        }
        figure.meanings.extend(combine(&readings, &suffixes));
        if readings.is_empty() || numeral.contains(' ') {
            let separator =
                |sign: char| is_space(sign) || (readings.is_empty() && !sign.is_ascii_digit());
            figure.parts = self.pieces(at, end, separator);
        } else if figure.meanings.is_empty() {
            // Too large to reckon with.
            figure
                .meanings
                .push(Meaning::Name(self.text[at..suffix_end].to_lowercase()));
        }
        figure
    }

    /// The numbers between the separators.
    pub(super) fn pieces(
        &self,
        start: usize,
        end: usize,
        separator: impl Fn(char) -> bool,
    ) -> Vec<Figure> {
        let piece = |numeral: &str| {
            let mut meanings = combine(
                &self.readings(numeral),
                &[Suffix {
                    power: 0,
                    unit: Unit::None,
                }],
            );
            if meanings.is_empty() {
                meanings.push(Meaning::Name(numeral.to_owned()));
            }
            Figure::new(start..end, meanings)
        };
        self.text[start..end]
            .split(separator)
            .filter(|numeral| !numeral.is_empty())
            .map(piece)
            .collect()
    }

    /// Joins `1 h 35 min` into one figure, and lets the ends of a range share a unit or a month.
    pub(super) fn join_neighbours(&self, figures: Vec<Figure>) -> Vec<Figure> {
        let mut joined: Vec<Figure> = Vec::with_capacity(figures.len());
        for mut figure in figures {
            let Some(last) = joined.last_mut() else {
                joined.push(figure);
                continue;
            };
            let gap = self
                .text
                .get(last.span.end..figure.span.start)
                .filter(|gap| gap.len() < 10);
            let gap = gap.map(|gap| gap.trim_matches([' ', '.']));
            let ranged = gap.is_some_and(|gap| words::senses(gap).contains(&Sense::Range));
            let adjacent = matches!(
                gap,
                Some("" | "," | "and" | "og" | "und" | "et" | "y" | "e" | "en" | "och")
            );
            let is_clock = self.text[last.span.start..figure.span.end].contains(':');
            if let Some(whole) =
                compound(last, &figure, gap == Some("")).filter(|_| adjacent && !is_clock)
            {
                let first =
                    std::mem::replace(last, Figure::new(0..0, vec![Meaning::Number(whole)]));
                (last.span, last.hedge) = (first.span.start..figure.span.end, first.hedge);
                last.parts = vec![first, figure];
                continue;
            }
            if ranged || gap == Some(",") {
                self.share(last, &mut figure, ranged);
            }
            joined.push(figure);
        }
        joined
    }

    fn share(&self, first: &mut Figure, second: &mut Figure, ranged: bool) {
        let on = |day: i64, of: Day| {
            Meaning::Date(Day {
                day: Some(day as i8),
                ..of
            })
        };
        match (first.meanings.first(), second.meanings.first()) {
            (_, Some(&Meaning::Date(of @ Day { day: Some(_), .. }))) => {
                first
                    .meanings
                    .extend(first.small(31).map(|day| on(day, of)));
            }
            (Some(&Meaning::Date(of @ Day { day: Some(_), .. })), _) => {
                second
                    .meanings
                    .extend(second.small(31).map(|day| on(day, of)));
            }
            (_, Some(Meaning::Time(_))) if ranged => {
                let hours = first
                    .small(24)
                    .into_iter()
                    .flat_map(|hour| [hour % 24, (hour + 12) % 24]);
                let clock = |hour| {
                    Meaning::Time(super::Clock {
                        hour: hour as i8,
                        minute: 0,
                        second: None,
                    })
                };
                first.meanings.extend(hours.map(clock));
            }
            (Some(Meaning::Number(_)), Some(Meaning::Number(_))) if ranged => {
                let bare = self.byte(first.span.end - 1).is_ascii_digit();
                let digits =
                    (second.span.start..second.span.end).find(|at| self.byte(*at).is_ascii_digit());
                if let Some(at) = digits.filter(|_| bare) {
                    let readings: Vec<_> = first
                        .quantities()
                        .map(|first| (first.value, first.step))
                        .collect();
                    first.meanings.extend(combine(
                        &readings,
                        &self.suffixes(self.numeral_end(at), Unit::None).0,
                    ));
                }
                // `2025-26`
                if let (Some(year @ 1900..), Some(short)) = (first.small(2100), second.small(99)) {
                    let value = Fixed::from(year / 100 * 100 + short) * ONE;
                    second.meanings.push(Meaning::Number(Quantity {
                        value,
                        step: ONE,
                        unit: Unit::None,
                    }));
                }
                if second.hedge == Hedge::None {
                    second.hedge = first.hedge;
                }
            }
            _ => {}
        }
    }

    fn numeral_end(&self, at: usize) -> usize {
        let mut end = self.digits_end(at);
        let mut may_group = end - at <= 3 && self.byte(at) != b'0';
        while let Some(sign) = self.text[end..].chars().next() {
            let next = end + sign.len_utf8();
            let group_end = self.digits_end(next);
            match sign {
                '.' | ',' if group_end > next => may_group = false,
                _ if may_group
                    && group_end - next == 3
                    && (is_space(sign) || matches!(sign, '\'' | '’')) => {}
                _ => break,
            }
            end = group_end;
        }
        let exponent = end + 1 + usize::from(matches!(self.byte(end + 1), b'-' | b'+'));
        let scientific = self.byte(end) | 0x20 == b'e' && self.text[at..end].contains('.');
        if scientific && self.byte(exponent).is_ascii_digit() {
            self.digits_end(exponent)
        } else {
            end
        }
    }

    /// `1.234` is a thousand and more in one country, and little over one in the next.
    fn readings(&self, numeral: &str) -> Vec<Digits> {
        if numeral.contains(['e', 'E']) {
            return fixed::parse(numeral)
                .map(|value| (value, 1))
                .into_iter()
                .collect();
        }
        let point = read(numeral, Decimal::Point);
        let comma = read(numeral, Decimal::Comma);
        match (point, comma) {
            (Some(point), Some(comma)) if point != comma && !self.english => {
                // Nobody writes twelve as `12.000`, nor twelve and a half as `12,500`.
                let padding = if numeral.contains(',') {
                    ONE / 100
                } else {
                    ONE
                };
                [point, comma]
                    .into_iter()
                    .filter(|(value, step)| *step == ONE || value % padding != 0)
                    .collect()
            }
            _ => point.or(comma).into_iter().collect(),
        }
    }

    /// Each way to read the scale and unit after the digits, and where they end.
    fn suffixes(&self, end: usize, unit: Unit) -> (Vec<Suffix>, usize) {
        let hyphen = self.byte(end) == b'-' && self.byte(end + 1).is_ascii_alphabetic();
        let word = words::after(self.text, end + usize::from(hyphen));
        let units = |word: Word| {
            word.units()
                .filter(move |found| unit != Unit::Money || *found == unit)
        };
        let mut suffixes = Vec::new();
        for sense in word.senses {
            let Sense::Scale(mut power) = *sense else {
                continue;
            };
            let mut next = words::after(
                self.text,
                word.edge + usize::from(self.byte(word.edge) == b'.'),
            );
            if power == 3 && next.senses == [Sense::Scale(6)] {
                power += 6;
                next = words::after(self.text, next.edge);
            }
            suffixes.push(Suffix {
                power,
                unit: units(next).next().unwrap_or(unit),
            });
        }
        suffixes.extend(
            units(word)
                .map(|unit| Suffix { power: 0, unit })
                .filter(|found| {
                    // `mkr` is millions of crowns, never crowns.
                    let only_scales = found.unit == Unit::Money || word.text == "M";
                    !only_scales
                        || !word
                            .senses
                            .iter()
                            .any(|sense| matches!(sense, Sense::Scale(_)))
                }),
        );
        if matches!(word.text, "per" | "pour" | "por")
            && words::after(self.text, word.edge).text.contains("ent")
        {
            suffixes.push(Suffix {
                power: 0,
                unit: Unit::Percent,
            });
        }
        // Short words mean other things too: `5 ma`, `3 go`, `2 second helpings`.
        let spaced = word.edge - word.text.len() > end;
        let doubtful = matches!(
            word.text,
            "ma" | "mi" | "mia" | "bin" | "go" | "mo" | "d" | "t" | "c" | "b"
        );
        if suffixes.is_empty() || (spaced && doubtful) {
            suffixes.push(Suffix { power: 0, unit });
            return (suffixes, end);
        }
        (suffixes, word.edge)
    }

    /// `3rd`, `#3`, `3. sæti`: the place, and where it ends.
    fn ordinal(&self, at: usize, end: usize) -> Option<(i64, usize)> {
        let place = self.text[at..end]
            .parse()
            .ok()
            .filter(|place| *place <= 100)?;
        let word = words::after(self.text, end);
        if word.is(Sense::Ordinal) && word.edge - word.text.len() == end {
            return Some((place, word.edge));
        }
        let dotted = !self.english && word.text == "." && self.byte(end + 1) == b' ';
        let dotted = dotted
            && words::after(self.text, end + 1)
                .text
                .starts_with(char::is_lowercase);
        (dotted || words::before_stop(self.text, at).is(Sense::Place)).then_some((place, end))
    }

    fn hedge(&self, start: usize, end: usize) -> Hedge {
        let of = |word: Word| {
            let mut hedges = word.senses.iter().filter_map(|sense| match sense {
                Sense::Hedge(hedge) => Some(*hedge),
                _ => None,
            });
            hedges.next()
        };
        let mut lead = words::before_stop(self.text, start);
        // `up 5%` is no hedge, and `up to 5%` is.
        let needs_filler = matches!(
            lead.text,
            "+" | "up" | "Up" | "plus" | "higher" | "lower" | "close" | "some"
        );
        for _ in 0..2 {
            if lead.is(Sense::Filler) || matches!(lead.text, "-" | "−" | "'" | "=" | "þ" | "b") {
                lead = words::before_stop(self.text, lead.edge);
            }
        }
        let mut tail = words::after(self.text, end);
        let trailing = tail.is(Sense::Range) || !tail.text.starts_with(words::is_letter);
        // `the 5 biggest`, but not `50 last week`.
        let ranks =
            !trailing && !matches!(tail.text, "last" | "next" | "first" | "past" | "previous");
        if tail.is(Sense::Range) {
            tail = words::after(self.text, tail.edge);
        }
        let leading = of(lead).filter(|_| !needs_filler);
        leading
            .or(of(tail).filter(|hedge| {
                if *hedge == Hedge::Rank {
                    ranks
                } else {
                    trailing
                }
            }))
            .unwrap_or_default()
    }
}

fn read(numeral: &str, decimal: Decimal) -> Option<Digits> {
    let digits = numbers::ungroup(numeral, decimal)?;
    let decimals = digits
        .split_once('.')
        .map_or(0, |(_, fraction)| fraction.len());
    Some((
        fixed::parse(&digits)?,
        ONE / 10_i128.pow(decimals.min(12) as u32),
    ))
}

fn combine(readings: &[Digits], suffixes: &[Suffix]) -> Vec<Meaning> {
    let quantity = |(value, step): Digits, Suffix { power, unit }: Suffix| {
        let factor = 10_i128.pow(power);
        Some(Meaning::Number(Quantity {
            value: fixed::scale(value, factor)?,
            step: step * factor,
            unit,
        }))
    };
    (readings.iter().flat_map(|digits| {
        suffixes
            .iter()
            .filter_map(move |suffix| quantity(*digits, *suffix))
    }))
    .collect()
}

/// `1 h` and `35 min`, or `120万` and `4000`, as one quantity.
fn compound(first: &Figure, second: &Figure, touching: bool) -> Option<Quantity> {
    let time = |figure: &Figure| {
        figure
            .quantities()
            .find_map(|quantity| match quantity.unit {
                Unit::Measure(Dimension::Time, size) => Some((quantity, size)),
                _ => None,
            })
    };
    if let (Some((large, large_size)), Some((small, size))) = (time(first), time(second)) {
        let factor = Some(i128::from(large_size / size)).filter(|factor| *factor > 1)?;
        return Some(Quantity {
            value: fixed::scale(large.value, factor)? + small.value,
            ..small
        });
    }
    let (large, small) = (first.quantities().next()?, second.quantities().next()?);
    let continues = touching && first.span.end == second.span.start && small.value < large.step;
    continues.then_some(Quantity {
        value: large.value + small.value,
        ..small
    })
}
