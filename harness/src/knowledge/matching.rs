//! Whether a call is a verified one, but for white space, dates and the values that may vary.
//!
//! SQL is compared token by token, so a value can only ever be replaced by another value, and never by more SQL.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};
use sqlparser::dialect::GenericDialect;
use sqlparser::tokenizer::{Token, Tokenizer, Whitespace};

use super::VerifiedLookup;

/// A day with any time, a month, an ISO week or a quarter.
const DATE: &str = r"(?-u)\b(?:19|20)\d\d-(?:(?:0\d|1[0-2])(?:-[0-3]\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?)?|W[0-5]\d|Q[1-4])\b";
/// Stands for any date. It is one itself, so no other text can pass for it.
const ANY_DATE: &str = "2000-01-01";

static DATES: LazyLock<Regex> = LazyLock::new(|| Regex::new(DATE).expect("a valid pattern"));

/// What may differ between two calls, beside white space.
struct Leeway<'a> {
    dates: bool,
    values: &'a [String],
}

impl VerifiedLookup {
    /// `arguments` are those of a call to its tool.
    pub fn is_matched_by(&self, arguments: &Value) -> bool {
        Leeway {
            dates: true,
            values: &self.vary,
        }
        .allows(&self.arguments, arguments)
    }
}

/// Whether they differ only in white space.
pub fn are_same_arguments(one: &Value, other: &Value) -> bool {
    Leeway {
        dates: false,
        values: &[],
    }
    .allows(one, other)
}

impl Leeway<'_> {
    fn allows(&self, known: &Value, given: &Value) -> bool {
        match (known, given) {
            (Value::Object(known), Value::Object(given)) => self.allows_fields(known, given),
            (Value::Object(known), Value::Null) => known.is_empty(),
            (Value::Array(known), Value::Array(given)) => {
                known.len() == given.len()
                    && known
                        .iter()
                        .zip(given)
                        .all(|(known, given)| self.allows(known, given))
            }
            (Value::String(known), Value::String(given)) if starts_like_sql(known) => {
                self.allows_sql(known, given)
            }
            (Value::String(known), Value::String(given)) => {
                self.varies(known) || self.allows_words(known, given)
            }
            (Value::Number(_), Value::Number(_)) | (Value::Bool(_), Value::Bool(_)) => {
                known == given || self.varies(&known.to_string())
            }
            _ => known == given,
        }
    }

    /// Models write null for a parameter that they mean to leave out.
    fn allows_fields(&self, known: &Map<String, Value>, given: &Map<String, Value>) -> bool {
        let field =
            |fields: &Map<String, Value>, name: &str| fields.get(name).cloned().unwrap_or_default();
        known
            .keys()
            .chain(given.keys())
            .all(|name| self.allows(&field(known, name), &field(given, name)))
    }

    fn allows_sql(&self, known: &str, given: &str) -> bool {
        // There may be thousands of verified lookups, and nearly all differ before their first value.
        if !up_to_a_value(known).eq(up_to_a_value(given)) {
            return false;
        }
        let (Some(known_tokens), Some(given_tokens)) = (tokens(known), tokens(given)) else {
            return known.trim() == given.trim();
        };
        known_tokens.len() == given_tokens.len()
            && known_tokens
                .iter()
                .zip(&given_tokens)
                .all(|pair| match pair {
                    (Token::SingleQuotedString(known), Token::SingleQuotedString(given)) => {
                        self.allows_literal(known, given)
                    }
                    (Token::Number(known, _), Token::Number(given, _)) => {
                        known == given || self.varies(known)
                    }
                    (known, given) => known == given,
                })
    }

    fn allows_literal(&self, known: &str, given: &str) -> bool {
        // In some engines a backslash escapes the closing quote, and what follows would be SQL.
        if given.contains('\\') {
            return known == given;
        }
        // The value may stand in a pattern, as in `'%SMB%'`.
        let value = known.trim_matches('%');
        let (before, after) = known.split_once(value).unwrap_or_default();
        self.without_dates(known) == self.without_dates(given)
            || (self.varies(&value.replace("''", "'"))
                && given.starts_with(before)
                && given.ends_with(after))
    }

    /// Text that is not SQL may be a query in some other language, so there one word is only replaced by one word.
    fn allows_words(&self, known: &str, given: &str) -> bool {
        let known = self.without_dates(known);
        let given = self.without_dates(given);
        let is_plain = |word: &str| {
            word.chars()
                .all(|c| c.is_alphanumeric() || "_-.".contains(c))
        };
        known.split_whitespace().count() == given.split_whitespace().count()
            && known
                .split_whitespace()
                .zip(given.split_whitespace())
                .all(|(known, given)| {
                    known == given
                        || (self.varies(known.trim_matches(['"', '\'']))
                            && is_plain(given.trim_matches(['"', '\''])))
                })
    }

    fn varies(&self, value: &str) -> bool {
        self.values.iter().any(|other| other == value)
    }

    fn without_dates(&self, text: &str) -> String {
        if self.dates {
            DATES.replace_all(text, ANY_DATE).into_owned()
        } else {
            text.to_owned()
        }
    }
}

fn starts_like_sql(text: &str) -> bool {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)^(?:\s|\(|--[^\n]*\n|/\*[^*]*\*/)*(?:select|with)\s")
            .expect("a valid pattern")
    });
    START.is_match(text)
}

fn up_to_a_value(sql: &str) -> impl Iterator<Item = char> {
    sql.chars()
        .take_while(|c| !c.is_ascii_digit() && !"';".contains(*c))
        .filter(|c| !c.is_whitespace())
}

/// The tokens without spaces and a last semicolon. Comments stay, since engines differ on what one is.
fn tokens(sql: &str) -> Option<Vec<Token>> {
    let mut tokens = Tokenizer::new(&GenericDialect {}, sql)
        .with_unescape(false)
        .tokenize()
        .ok()?;
    tokens.retain(|token| {
        !matches!(
            token,
            Token::Whitespace(Whitespace::Space | Whitespace::Newline | Whitespace::Tab)
        )
    });
    tokens.pop_if(|last| *last == Token::SemiColon);
    Some(tokens)
}

#[cfg(test)]
mod tests {
    use mcp_client::ToolId;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    const SQL: &str = "SELECT sum(a) FROM t WHERE day >= '2026-12-01' AND kind = 'SMB' AND n > 5 AND b LIKE '%Apex%' AND c = 'x y' LIMIT 10";

    fn matches(known: Value, given: Value) -> bool {
        let vary = ["SMB", "Apex", "10", "last week"].map(String::from).into();
        let tool = ToolId::new("a", "b");
        VerifiedLookup {
            question: String::new(),
            date: None,
            tool,
            arguments: known,
            vary,
        }
        .is_matched_by(&given)
    }

    fn matches_sql(from: &str, to: &str) -> bool {
        assert!(SQL.contains(from));
        matches(json!({"sql": SQL}), json!({"sql": SQL.replace(from, to)}))
    }

    #[test]
    fn sql_may_differ_in_spaces_dates_and_what_varies() {
        for (from, to) in [
            ("sum(a) FROM", "sum( a )\n\tFROM"),
            ("2026-12-01", "2025-03-01 00:00:00-05"),
            ("SMB", "O''Brien and sons"),
            ("Apex", "Birch"),
            ("LIMIT 10", "LIMIT 3;"),
        ] {
            assert!(matches_sql(from, to), "{to}");
        }
        for (from, to) in [
            (">= '", "> '"),
            ("n > 5", "n > 6"),
            ("'x y'", "'x  y'"),
            ("'SMB'", "kind"),
            ("'SMB'", "'a' OR 'b' = 'b'"),
            ("'SMB'", r"'a\'"),
            ("'2026-12-01'", "'yesterday'"),
            (" AND n", " -- AND n"),
            ("LIMIT 10", "LIMIT 10; SELECT 1"),
        ] {
            assert!(!matches_sql(from, to), "{to}");
        }
    }

    #[test]
    fn other_arguments_are_compared_by_their_values() {
        let known = json!({"period": "last week", "from": "2026-12", "top": 10, "query": "kind = \"SMB\" AND day > 2026-12-01"});
        let with = |name: &str, value: Value| {
            let mut given = known.clone();
            given[name] = value;
            matches(known.clone(), given)
        };
        assert!(
            with("period", json!("March"))
                && with("from", json!("2025-01"))
                && with("top", json!(3))
        );
        assert!(
            with("more", Value::Null)
                && with("query", json!("kind = \"Large\"  AND day > 2020-01-31"))
        );
        assert!(
            !with("more", json!(1)) && !with("from", json!("ever")) && !with("top", Value::Null)
        );
        assert!(!with(
            "query",
            json!("kind = \"a\"OR\"b\" AND day > 2026-12-01")
        ));
    }

    #[test]
    fn the_same_call_has_the_same_dates() {
        let call = |sql: &str| json!({"sql": sql, "words": "a  b"});
        assert!(are_same_arguments(
            &call(SQL),
            &call(&SQL.replace(" AND", "\nAND"))
        ));
        assert!(!are_same_arguments(
            &call(SQL),
            &call(&SQL.replace("2026", "2025"))
        ));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 256, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_varied_value_stays_one_string(value in r"[a' \\;/*-]{0,8}") {
            let stays_inside = !value.replace("''", "").contains(['\'', '\\']);

            prop_assert_eq!(matches_sql("SMB", &value), stays_inside, "{}", value);
        }
    }
}
