//! What `init` knows of each table and column, and whether it will be offered.

use regex::Regex;

use crate::source::schema::{ColumnSchema, TableSchema, TypeFamily};

/// One table of the database.
pub(super) struct PlannedTable {
    pub stored: TableSchema,
    pub columns: Vec<PlannedColumn>,
    /// How many rows were sampled.
    pub sampled_rows: usize,
    /// Why none were, if that could not be done.
    pub sampling_error: Option<String>,
    pub currencies: Currencies,
}

/// What a table's currency columns hold.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Currencies {
    NoColumn,
    /// The smallest unit of each is a hundredth.
    Hundredths,
    /// That is not so, or could not be told.
    Other,
}

/// What is done about a column that seems to mark deleted rows.
pub(super) enum Deletion {
    /// Only the rows that meet this condition are shown.
    LiveRows(String),
    Doubtful,
}

/// One column of a [`PlannedTable`].
pub(super) struct PlannedColumn {
    pub stored: ColumnSchema,
    /// Its sampled values as text, without the nulls.
    pub values: Vec<String>,
    /// Whether it is part of a primary or foreign key.
    pub is_in_key: bool,
    /// Whether it joins tables, with or without a declared key.
    pub is_id: bool,
    pub deletion: Option<Deletion>,
    pub left_out: Option<Reason>,
}

/// Why something is left out. Each reads after "Left out, since".
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumIter)]
pub(super) enum Reason {
    #[strum(to_string = "they look secret")]
    Secret,
    #[strum(to_string = "they look personal")]
    Personal,
    #[strum(to_string = "they belong to a framework")]
    Framework,
    #[strum(to_string = "they cannot be read")]
    Unreadable,
    #[strum(to_string = "this database role may not read them")]
    NotGranted,
    #[strum(to_string = "you excluded them")]
    Excluded,
}

impl PlannedTable {
    pub fn offered(&self) -> impl Iterator<Item = &PlannedColumn> {
        self.columns
            .iter()
            .filter(|column| column.left_out.is_none())
    }

    pub fn is_offered(&self) -> bool {
        self.offered().next().is_some()
    }

    pub fn leave_out(&mut self, reason: Reason) {
        for column in &mut self.columns {
            column.left_out = Some(reason);
        }
    }

    /// The words of its name, in the singular.
    pub fn words(&self) -> Vec<String> {
        words(&self.stored.bare_name)
            .iter()
            .map(|word| singular(word))
            .collect()
    }

    /// Whether it has a column with one of these names, which are in snake case.
    pub fn has_column(&self, names: &str) -> bool {
        self.columns
            .iter()
            .any(|column| is_among(names, &column.words().join("_")))
    }
}

impl PlannedColumn {
    pub fn words(&self) -> Vec<String> {
        words(&self.stored.name)
    }

    /// The family of its type, or of its values where it has no type.
    pub fn family(&self) -> TypeFamily {
        let are_numbers =
            !self.values.is_empty() && self.values.iter().all(|value| value.parse::<f64>().is_ok());
        match self.stored.family() {
            TypeFamily::Untyped if are_numbers => TypeFamily::Number,
            TypeFamily::Untyped => TypeFamily::Text,
            family => family,
        }
    }
}

/// The words of a name in plain lower case, without the numbers of `address1` and `address2`.
pub(super) fn words(name: &str) -> Vec<String> {
    let plain = |word: &String| match text::fold(word) {
        word if word == "last4" => word,
        word => word
            .trim_end_matches(|c: char| c.is_ascii_digit())
            .to_owned(),
    };
    text::words_of_name(name)
        .iter()
        .map(plain)
        .filter(|word| !word.is_empty())
        .collect()
}

pub(super) fn singular(word: &str) -> String {
    if let Some(stem) = word.strip_suffix("ies") {
        format!("{stem}y")
    } else if word.ends_with("sses") || word.ends_with("ches") {
        word[..word.len() - "es".len()].to_owned()
    } else if word.ends_with("ss") {
        word.to_owned()
    } else {
        word.strip_suffix('s').unwrap_or(word).to_owned()
    }
}

/// Whether `word` is one of the words of `list`.
pub(super) fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

/// Whether any of `words` is one of the words of `list`.
pub(super) fn has_any(list: &str, words: &[String]) -> bool {
    words.iter().any(|word| is_among(list, word))
}

/// Whether the last of `words` is one of the words of `list`.
pub(super) fn ends_in(list: &str, words: &[String]) -> bool {
    words.last().is_some_and(|word| is_among(list, word))
}

pub(super) fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}
