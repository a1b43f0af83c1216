//! Gives each column of a sheet its type, and reads its fields by it.

use super::Findings;
use super::date_survey::{DateFormat, DateSurvey};
use super::dates::DateOrder;
use super::file::LINE_BREAK;
use super::options::SheetError;
use crate::number_survey::{DecimalHint, NumberDoubt, NumberFormat, NumberSurvey, Sample};
use crate::numbers::{self, Decimal, is_blank_mark};
use crate::{CellRef, ColumnType};

/// After this many fields that are neither numbers nor dates, a column with hardly any of those is text.
const WORDS_TO_SETTLE: usize = 1_000;
const MAX_QUOTED_CHARS: usize = 60;

/// What has been seen of one column.
pub(super) struct ColumnSurvey {
    name: String,
    /// Whether the `text` option lists it.
    stays_text: bool,
    pub numbers: NumberSurvey,
    pub dates: DateSurvey,
    pub filled: usize,
    booleans: usize,
    /// Fields such as `#DIV/0!`.
    errors: Tally,
    /// The fields that are neither numbers, dates nor blank.
    strays: Tally,
    strays_with_digits: Tally,
    /// Strays such as `5k`.
    rough_amounts: usize,
    /// Strays such as `12B` and `0101`.
    codes: usize,
    has_leading_zero: bool,
}

/// How many fields of one kind there are, and the first.
#[derive(Default)]
struct Tally {
    count: usize,
    first: Option<Sample>,
}

/// One column of a sheet.
pub struct SheetColumn {
    pub name: String,
    pub column_type: ColumnType,
    reading: Reading,
}

enum Reading {
    Numbers(NumberFormat),
    Dates(DateFormat),
    Booleans,
    Text,
}

/// What the settings and the other columns say about how this one is written.
#[derive(Clone, Copy)]
pub(super) struct Conventions {
    pub decimal: DecimalHint,
    pub dates: Option<DateOrder>,
}

impl ColumnSurvey {
    pub fn new(name: &str, stays_text: bool) -> Self {
        Self {
            name: name.to_owned(),
            stays_text,
            numbers: NumberSurvey::default(),
            dates: DateSurvey::new(name),
            filled: 0,
            booleans: 0,
            errors: Tally::default(),
            strays: Tally::default(),
            strays_with_digits: Tally::default(),
            rough_amounts: 0,
            codes: 0,
            has_leading_zero: false,
        }
    }

    /// Notes a field. If it is a number, gives its value under each decimal mark.
    pub fn add(&mut self, field: &str, line: usize) -> Option<[f64; 2]> {
        if field.is_empty() {
            return None;
        }
        self.filled += 1;
        if self.is_settled_as_text() {
            self.strays.count += 1;
            return None;
        }
        // Whichever kind the column has had most of is tried first, since a miss is slow.
        if self.dates.count > self.numbers.count() && self.dates.add(field, line) {
            return None;
        }
        let values = self.numbers.add(field, line);
        if values.is_none() {
            self.add_other(field, line);
        }
        values
    }

    fn add_other(&mut self, field: &str, line: usize) {
        if is_blank_mark(field) {
            if field.starts_with('#') {
                self.errors.add(field, line);
            }
        } else if boolean(field).is_some() {
            self.booleans += 1;
        } else if !field.contains(|sign: char| sign.is_ascii_digit()) {
            self.strays.add(field, line);
        } else if !self.dates.add(field, line) {
            self.strays.add(field, line);
            self.strays_with_digits.add(field, line);
            if numbers::is_rough_amount(field) {
                self.rough_amounts += 1;
            } else if field
                .chars()
                .all(|sign| sign.is_ascii_alphanumeric() || "+-=\"".contains(sign))
            {
                self.codes += 1;
                if field.trim_start_matches(['=', '"']).starts_with('0') {
                    self.has_leading_zero = true;
                }
            }
        }
    }

    fn is_settled_as_text(&self) -> bool {
        let others = self.numbers.count() + self.dates.count + self.rough_amounts;
        self.stays_text || self.strays.count > WORDS_TO_SETTLE + 20 * others
    }

    pub fn is_mostly_numbers(&self) -> bool {
        let numbers = self.numbers.count();
        numbers > 0 && numbers >= self.strays.count + self.dates.count + self.booleans
    }

    pub fn settle(
        self,
        conventions: Conventions,
        findings: &mut Findings,
    ) -> Result<SheetColumn, SheetError> {
        let numbers = self.numbers.count();
        let (column_type, reading) = if self.stays_text {
            (ColumnType::Text, Reading::Text)
        } else if self.is_mostly_numbers() {
            self.as_numbers(conventions.decimal, findings)?
        } else if self.dates.count > 0
            && self.dates.count >= self.strays.count + numbers + self.booleans
        {
            self.as_dates(conventions.dates, findings)?
        } else if self.booleans > 0 && self.strays.count + numbers + self.dates.count == 0 {
            (ColumnType::Integer, Reading::Booleans)
        } else {
            (self.text_type(findings), Reading::Text)
        };
        Ok(SheetColumn {
            name: self.name,
            column_type,
            reading,
        })
    }

    fn as_numbers(
        &self,
        hint: DecimalHint,
        findings: &mut Findings,
    ) -> Result<(ColumnType, Reading), SheetError> {
        if self.codes > 0 && (self.has_leading_zero || self.numbers.is_all_bare_digits()) {
            return Ok((self.text_type(findings), Reading::Text));
        }
        let format = match self.numbers.settle(&self.name, hint) {
            Ok(format) => format,
            Err(doubt) => return Ok((self.type_despite(doubt, findings)?, Reading::Text)),
        };
        if let Some(error) = &self.errors.first {
            findings.note(
                error.line,
                self.about(error, "counts as empty, as do others like it"),
            );
        }
        let has_text = self.strays.count + self.dates.count + self.booleans > 0;
        if let Some(stray) = &self.strays.first {
            let problem =
                "is not a number, as most there are; it stays text, and a sum over it is refused";
            findings.note(stray.line, self.about(stray, problem));
        } else if has_text || self.numbers.has_percentages_among_others() {
            let name = &self.name;
            findings.note_on_sheet(format!(
                "column `{name}` has values of two kinds, and those of the rarer stay text"
            ));
        }
        let column_type = match format.column_type {
            plain if !has_text && !self.numbers.has_percentages_among_others() => plain,
            ColumnType::Real => ColumnType::RealWithText,
            _ => ColumnType::Mixed,
        };
        Ok((column_type, Reading::Numbers(format)))
    }

    /// The kind of text that a column of numbers stays, unless the doubt is for a person to settle.
    fn type_despite(
        &self,
        doubt: NumberDoubt,
        findings: &mut Findings,
    ) -> Result<ColumnType, SheetError> {
        let name = &self.name;
        match doubt {
            NumberDoubt::EitherMark(sample) => {
                let read = |decimal| {
                    numbers::amount(&sample.field, decimal).map(|amount| amount.number.to_string())
                };
                let readings: Vec<String> = Decimal::ALL.into_iter().filter_map(read).collect();
                let problem = format!(
                    r#"may be {}; set `decimal` to "." or ",""#,
                    readings.join(" or ")
                );
                Err(findings.error(sample.line, self.about(&sample, &problem)))
            }
            NumberDoubt::BothMarks(sample) => {
                let problem = "has a decimal comma, where others have a point; correct it, or list the column in `text`";
                Err(findings.error(sample.line, self.about(&sample, problem)))
            }
            NumberDoubt::TwoUnits(sample) => {
                let problem =
                    "is in another unit than others, so the column stays text and cannot be summed";
                findings.note(sample.line, self.about(&sample, problem));
                Ok(ColumnType::AmountsAsText)
            }
            NumberDoubt::Keys => {
                findings.note_on_sheet(format!(
                    "column `{name}` stays text, so that `1.1` and `1.10` are told apart"
                ));
                Ok(ColumnType::Keys)
            }
            NumberDoubt::Codes | NumberDoubt::MaybeCodes => {
                findings.note_on_sheet(format!(
                    "column `{name}` stays text, since its numbers look like codes"
                ));
                if doubt == NumberDoubt::MaybeCodes {
                    return Ok(ColumnType::AmountsAsText);
                }
                Ok(ColumnType::Text)
            }
        }
    }

    fn as_dates(
        &self,
        order: Option<DateOrder>,
        findings: &mut Findings,
    ) -> Result<(ColumnType, Reading), SheetError> {
        let unreadable = self.strays_with_digits.count + self.numbers.count();
        // With this many that are not dates, the others are codes that happen to look like dates.
        if unreadable * 3 > self.dates.count {
            return Ok((self.text_type(findings), Reading::Text));
        }
        if let Some(sample) = self
            .strays_with_digits
            .first
            .as_ref()
            .or(self.numbers.first())
        {
            let problem =
                "is not a date, as the others are; correct it, or list the column in `text`";
            return Err(findings.error(sample.line, self.about(sample, problem)));
        }
        let format = match self.dates.settle(order) {
            Ok(format) => format,
            Err((sample, problem)) => {
                return Err(findings.error(sample.line, self.about(&sample, &problem)));
            }
        };
        if let Some(word) = &self.strays.first {
            findings.note(
                word.line,
                self.about(
                    word,
                    "is no date, and counts as empty, as do others like it",
                ),
            );
        }
        Ok((ColumnType::Text, Reading::Dates(format)))
    }

    /// Says so if a good part of the column is amounts or dates.
    fn text_type(&self, findings: &mut Findings) -> ColumnType {
        let amounts = self.numbers.count() + self.rough_amounts;
        let is_notable =
            (amounts + self.dates.count) * 4 >= self.filled && amounts + self.dates.count > 0;
        if is_notable
            && !self.has_leading_zero
            && let Some(sample) = self.strays.first.as_ref().or(self.numbers.first())
        {
            findings.note(
                sample.line,
                self.about(sample, "is not like the others, so the column stays text"),
            );
        }
        let are_amounts = is_notable
            && amounts > self.dates.count
            && self.codes == 0
            && !self.numbers.has_long_with_plus();
        if are_amounts {
            ColumnType::AmountsAsText
        } else {
            ColumnType::Text
        }
    }

    fn about(&self, sample: &Sample, problem: &str) -> String {
        let field: String = sample.field.chars().take(MAX_QUOTED_CHARS).collect();
        format!("`{field}` in column `{}` {problem}", self.name)
    }
}

impl Tally {
    fn add(&mut self, field: &str, line: usize) {
        self.count += 1;
        self.first.get_or_insert_with(|| Sample {
            line,
            field: field.to_owned(),
        });
    }
}

impl SheetColumn {
    /// What the column holds, in a word or two for a model.
    pub fn description(&self) -> String {
        match &self.reading {
            Reading::Numbers(NumberFormat {
                unit: Some(unit), ..
            }) => format!("number in {unit}"),
            Reading::Numbers(_) => "number".into(),
            Reading::Dates(_) => "date".into(),
            Reading::Booleans => "boolean".into(),
            Reading::Text => "text".into(),
        }
    }

    /// The field's value, which may be written to `scratch`.
    pub(super) fn cell<'a>(&self, field: &'a str, scratch: &'a mut String) -> CellRef<'a> {
        if field.is_empty() {
            return CellRef::Null;
        }
        match &self.reading {
            Reading::Numbers(format) => match format.digits(field, scratch) {
                Some(digits) => CellRef::Number(digits),
                None if is_blank_mark(field) => CellRef::Null,
                None => CellRef::Text(field),
            },
            Reading::Dates(format) => format
                .iso(field, scratch)
                .map_or(CellRef::Null, CellRef::Text),
            Reading::Booleans => boolean(field).map_or(CellRef::Null, CellRef::Bool),
            Reading::Text => CellRef::Text(plain_text(field, scratch)),
        }
    }
}

fn boolean(field: &str) -> Option<bool> {
    if field.eq_ignore_ascii_case("true") {
        Some(true)
    } else {
        field.eq_ignore_ascii_case("false").then_some(false)
    }
}

fn plain_text<'a>(field: &'a str, scratch: &'a mut String) -> &'a str {
    // Exports write `="007"` to stop Excel from dropping the zeros.
    let field = field
        .strip_prefix("=\"")
        .and_then(|rest| rest.strip_suffix('"'))
        .unwrap_or(field);
    if field.bytes().all(|byte| byte != b'\r' && byte.is_ascii()) {
        return field;
    }
    *scratch = field.replace("\r\n", "\n").replace(LINE_BREAK, "\n");
    scratch
}
