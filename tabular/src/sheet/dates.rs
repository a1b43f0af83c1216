//! Dates as sheets format them, rewritten in ISO 8601 so that SQL can compare them.

use std::fmt;
use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use regex::{Captures, Regex};
use serde::Deserialize;

/// For each month, its names in English, German, French, Spanish, Italian, Portuguese, Dutch and the
/// Nordic languages, without accents. A name may be cut short.
const MONTHS: [&str; 12] = [
    "january januar janvier enero gennaio janeiro januari janner",
    "february februar fevrier febrero febbraio fevereiro februari",
    "march marz mrz mars marzo marco maart mrt marts",
    "april avril abril aprile",
    "may mai mayo maggio maio mei maj",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus augusti agust",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro desember",
];
/// Other names, such as CST and IST, stand for several zones, so their times are kept as they are written.
const ZONES: [(&str, &str); 13] = [
    ("Z", "Z"),
    ("UTC", "Z"),
    ("GMT", "Z"),
    ("EST", "-05:00"),
    ("EDT", "-04:00"),
    ("CDT", "-05:00"),
    ("MST", "-07:00"),
    ("MDT", "-06:00"),
    ("PST", "-08:00"),
    ("PDT", "-07:00"),
    ("CET", "+01:00"),
    ("CEST", "+02:00"),
    ("JST", "+09:00"),
];
const MAX_DATE_BYTES: usize = 80;
/// How far ahead a date with a two-digit year is taken to be, at most.
const YEARS_AHEAD: i16 = 30;

static TIME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x)
        (?:T|,?\s+(?:at\s+|-\s+)?) (?<hour>[0-9]{1,2}) : (?<minute>[0-9]{2})
        (?: :(?<second>[0-9]{2}) (?:[.,](?<fraction>[0-9]{1,9}))? )?
        \s* (?: (?<half>[aApP])\.?\s?[mM]\.? )?
        \s* (?<zone>[A-Z]{1,4})? \s* (?: (?<sign>[+-]) (?<hours>[0-9]{1,2}) :? (?<minutes>[0-9]{2})? )?
        (?:\s*\([^)]*\))? $";
    Regex::new(pattern).expect("the pattern is valid")
});
static WEEKDAY: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"^(?i-u:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+)|^[[:alpha:]]{2,10}\.?,\s+";
    Regex::new(pattern).expect("the pattern is valid")
});

/// What `01/02/03` starts with.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

/// A date as it is written, before its order is known.
pub(super) struct WrittenDate {
    parts: DateParts,
    /// With its zone, as it goes after the date.
    time: String,
}

enum DateParts {
    /// Nothing is in doubt.
    Known {
        year: Year,
        month: i8,
        day: Option<i8>,
    },
    Numbers {
        first: i8,
        second: i8,
        last: Year,
        mark: char,
    },
}

#[derive(Clone, Copy)]
enum Year {
    Full(i16),
    Short(i8),
}

/// A day, or a whole month.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct IsoDate {
    pub date: Date,
    is_whole_month: bool,
}

impl DateOrder {
    pub(super) const ALL: [Self; 3] = [Self::Dmy, Self::Mdy, Self::Ymd];
}

/// The last year that two digits may mean in this column. Nobody is born in the future.
pub(super) fn latest_year(column_name: &str) -> i16 {
    let is_about_birth =
        |word: &String| word.starts_with("birth") || word == "dob" || word == "born";
    let is_past = text::words_of_name(column_name).iter().any(is_about_birth);
    TimeZone::UTC.to_datetime(Timestamp::now()).year() + if is_past { 0 } else { YEARS_AHEAD }
}

/// Whether SQLite reads it as it stands, as it does `2024-02-01` and `2024-02-01T09:05:00Z`.
pub(super) fn is_iso(field: &str) -> bool {
    let has_shape = |text: &[u8], shape: &[u8]| {
        let fits = |(byte, wanted): (&u8, &u8)| {
            byte == wanted || (*wanted == b'0' && byte.is_ascii_digit())
        };
        text.len() == shape.len() && text.iter().zip(shape).all(fits)
    };
    let Some((date, time)) = field.as_bytes().split_at_checked("0000-00-00".len()) else {
        return false;
    };
    if !has_shape(date, b"0000-00-00") || date[5..7] > b"12"[..] || date[5..7] == *b"00" {
        return false;
    }
    let [b' ' | b'T', time @ ..] = time else {
        return time.is_empty();
    };
    let Some((clock, rest)) = time.split_at_checked("00:00:00".len()) else {
        return false;
    };
    let fraction = rest
        .iter()
        .take_while(|byte| byte.is_ascii_digit() || **byte == b'.')
        .count();
    let zone = &rest[fraction..];
    has_shape(clock, b"00:00:00")
        && (matches!(zone, [] | [b'Z']) || has_shape(zone, b"+00:00") || has_shape(zone, b"-00:00"))
}

impl WrittenDate {
    pub fn read(field: &str) -> Option<Self> {
        if field.len() > MAX_DATE_BYTES {
            return None;
        }
        let (day, time) = match field.contains(':').then(|| TIME.captures(field)) {
            None => (field, String::new()),
            Some(found) => {
                let found = found?;
                (&field[..found.get_match().start()], iso_time(&found)?)
            }
        };
        let parts = match numbers(day) {
            Some(parts) => parts,
            None => with_named_month(day).or_else(|| without_weekday(day))?,
        };
        Some(Self { parts, time })
    }

    pub fn time(&self) -> &str {
        &self.time
    }

    /// The date under this order, if there is one.
    pub fn date(&self, order: DateOrder, latest_year: i16) -> Option<IsoDate> {
        let (year, month, day) = match self.parts {
            DateParts::Known { year, month, day } => (year, month, day),
            DateParts::Numbers {
                first,
                second,
                last,
                mark,
            } => match (order, last) {
                (DateOrder::Ymd, Year::Short(day)) => (Year::Short(first), second, Some(day)),
                (DateOrder::Ymd, Year::Full(_)) => return None,
                // Nobody puts the month first with dots.
                (DateOrder::Mdy, _) if mark != '.' => (last, first, Some(second)),
                _ => (last, second, Some(first)),
            },
        };
        let year = match year {
            Year::Full(year) => year,
            Year::Short(digits) => latest_year - (latest_year - i16::from(digits)).rem_euclid(100),
        };
        let date = Date::new(year, month, day.unwrap_or(1)).ok()?;
        Some(IsoDate {
            date,
            is_whole_month: day.is_none(),
        })
    }

    /// Whether the year may come first, as in `24-03-15`. With other marks that is too rare to ask about.
    pub fn may_start_with_year(&self) -> bool {
        matches!(
            self.parts,
            DateParts::Numbers {
                last: Year::Short(_),
                mark: '-',
                ..
            }
        )
    }
}

impl fmt::Display for IsoDate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_whole_month {
            write!(f, "{}", self.date.strftime("%Y-%m"))
        } else {
            self.date.fmt(f)
        }
    }
}

fn iso_time(found: &Captures) -> Option<String> {
    let number = |name| {
        found
            .name(name)
            .map_or(Some(0), |digits| digits.as_str().parse::<i8>().ok())
    };
    let mut hour = number("hour")?;
    if let Some(half) = found.name("half") {
        if hour > 12 {
            return None;
        }
        hour = hour % 12
            + if half.as_str().eq_ignore_ascii_case("p") {
                12
            } else {
                0
            };
    }
    let mut time = format!(
        " {}",
        Time::new(hour, number("minute")?, number("second")?, 0).ok()?
    );
    if let Some(fraction) = found.name("fraction") {
        time = format!("{time}.{}", fraction.as_str());
    }
    if let Some(sign) = found.name("sign") {
        time = format!(
            "{time}{}{:02}:{:02}",
            sign.as_str(),
            number("hours")?,
            number("minutes")?
        );
    } else if let Some(zone) = found.name("zone")
        && let Some((_, offset)) = ZONES.iter().find(|(name, _)| *name == zone.as_str())
    {
        time += offset;
    }
    Some(time)
}

/// Reads `2024/2/1`, `1.2.2024`, `1/2/24` or `2024年2月1日`.
fn numbers(text: &str) -> Option<DateParts> {
    let mark = text
        .chars()
        .find(|sign| !sign.is_ascii_digit())
        .filter(|mark| "/.-年".contains(*mark))?;
    let text = text.trim_end_matches(['.', '日']);
    let mut parts = text.split([mark, '月']).map(str::trim_start);
    let [first, second, last] = [parts.next()?, parts.next()?, parts.next()?];
    if parts.next().is_some() {
        return None;
    }
    if first.len() == 4 {
        return Some(DateParts::Known {
            year: year(first)?,
            month: small(second)?,
            day: Some(small(last)?),
        });
    }
    // Without its zeros, `1.2.10` is more likely a version.
    if last.len() == 2 && mark != '/' && (first.len() < 2 || second.len() < 2) {
        return None;
    }
    Some(DateParts::Numbers {
        first: small(first)?,
        second: small(second)?,
        last: year(last)?,
        mark,
    })
}

/// Reads `1 Feb 2024`, `February 1st, 2024`, `01-Feb-24`, `1. März 2024`, `2024-Feb-01` or `Feb 2024`.
fn with_named_month(text: &str) -> Option<DateParts> {
    let is_separator = |sign: char| sign.is_whitespace() || ",./-".contains(sign);
    let mut month = None;
    let mut numbers = Vec::new();
    for word in text
        .split(is_separator)
        .filter(|word| !["", "de", "of"].contains(word))
    {
        if word.starts_with(|sign: char| sign.is_ascii_digit()) {
            let ordinal = ["st", "nd", "rd", "th", "er"]
                .iter()
                .find_map(|ending| word.strip_suffix(ending));
            numbers.push(ordinal.unwrap_or(word));
        } else if month.replace(month_named(word)?).is_some() {
            return None;
        }
    }
    let (year_digits, day) = match numbers[..] {
        [year] if year.len() == 4 => (year, None),
        [year, day] if year.len() == 4 => (year, Some(small(day)?)),
        [day, year] => (year, Some(small(day)?)),
        _ => return None,
    };
    Some(DateParts::Known {
        year: year(year_digits)?,
        month: month?,
        day,
    })
}

fn without_weekday(text: &str) -> Option<DateParts> {
    let rest = &text[WEEKDAY.find(text)?.end()..];
    numbers(rest).or_else(|| with_named_month(rest))
}

fn month_named(word: &str) -> Option<i8> {
    let word = text::fold(word);
    if word.len() < 3 {
        return None;
    }
    let is_named = |names: &&str| names.split(' ').any(|name| name.starts_with(&word));
    let first = MONTHS.iter().position(is_named)?;
    // In French, `jui` could be June or July.
    (MONTHS.iter().rposition(is_named) == Some(first)).then_some(first as i8 + 1)
}

fn small(digits: &str) -> Option<i8> {
    let is_small = digits.len() <= 2 && digits.bytes().all(|byte| byte.is_ascii_digit());
    if is_small { digits.parse().ok() } else { None }
}

fn year(digits: &str) -> Option<Year> {
    match digits.len() {
        2 => small(digits).map(Year::Short),
        4 => digits
            .parse()
            .ok()
            .filter(|year| *year >= 1000)
            .map(Year::Full),
        _ => None,
    }
}
