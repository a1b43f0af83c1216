//! How each engine's SQL differs, where the server writes SQL or tells a model how to.

use tabular::{AS_NUMBER, quote};

/// The words that PostgreSQL takes for a name only in quotes.
const POSTGRES_RESERVED: &str = "all analyse analyze and any array as asc asymmetric authorization binary both case \
    cast check collate collation column concurrently constraint create cross current_catalog current_date \
    current_role current_schema current_time current_timestamp current_user default deferrable desc distinct do else \
    end except false fetch for foreign freeze from full grant group having ilike in initially inner intersect into is \
    isnull join lateral leading left like limit localtime localtimestamp natural not notnull null offset on only or \
    order outer overlaps placing primary references returning right select session_user similar some symmetric \
    system_user table tablesample then to trailing true union unique user using variadic verbose when where window with";

/// The SQL of one engine.
#[derive(Clone, Copy, PartialEq, strum::Display)]
pub(crate) enum SqlDialect {
    #[strum(to_string = "PostgreSQL")]
    Postgres,
    #[strum(to_string = "SQLite")]
    Sqlite,
}

impl SqlDialect {
    /// What a model would otherwise get wrong.
    pub fn advice(self, zone: &str) -> String {
        match self {
            Self::Postgres => format!(
                "The session's time zone is {zone}, so dates need no conversion. GROUP BY every column that you select."
            ),
            Self::Sqlite => format!(
                "'localtime' is {zone}: today is date('now', 'localtime'), and date(t, 'localtime') is the day of a time \
                 that is stored in UTC."
            ),
        }
    }

    /// `name`, quoted only if it must be.
    pub fn sql_name(self, name: &str) -> String {
        let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let would_be_folded = self == Self::Postgres && name.contains(char::is_uppercase);
        if is_plain && !would_be_folded && !self.is_reserved(name) {
            name.to_owned()
        } else {
            quote(name)
        }
    }

    pub fn is_reserved(self, word: &str) -> bool {
        match self {
            Self::Postgres => POSTGRES_RESERVED
                .split(' ')
                .any(|reserved| reserved.eq_ignore_ascii_case(word)),
            // SAFETY: the pointer and length are those of `word`, which is only read.
            Self::Sqlite => unsafe {
                rusqlite::ffi::sqlite3_keyword_check(word.as_ptr().cast(), word.len() as i32) != 0
            },
        }
    }

    /// An expression for `column` with its decimal point moved left by `places`.
    pub fn in_major_units(self, column: &str, places: u8) -> String {
        match self {
            // A product keeps exactly that many decimals, where a quotient would get sixteen.
            Self::Postgres => format!("{column}::numeric * 1e-{places}"),
            // The cast makes it compare as a number with a quoted one too.
            Self::Sqlite => format!("CAST({AS_NUMBER}({column}) / 1e{places} AS REAL)"),
        }
    }
}
