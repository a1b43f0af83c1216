//! Whether a call is a verified one, but for white space, dates and the values that may vary.
//!
//! SQL is compared token by token, so a value can only ever be replaced by another value, and never by more SQL.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value};
use sqlparser::dialect::GenericDialect;
use sqlparser::tokenizer::{Token, Tokenizer, Whitespace};

use super::VerifiedLookup;

/// A day with any time, a month, an ISO week or a quarter.
const DATE: &str = r"(?-u)\b(?:19|20)\d\d-(?:(?:0\d|1[0-2])(?<day>-[0-3]\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?)?|(?<week>W[0-5]\d)|(?<quarter>Q[1-4]))\b";
/// What stands for any date of each form. These are dates themselves, so no other text can pass for one.
const ANY_DATE: [(&str, &str); 3] = [
    ("day", "2000-01-01"),
    ("week", "2000-W01"),
    ("quarter", "2000-Q1"),
];
const ANY_MONTH: &str = "2000-01";

static DATES: LazyLock<Regex> = LazyLock::new(|| Regex::new(DATE).expect("a valid pattern"));

/// One comparison of two calls, with what may differ beside white space.
#[derive(Default)]
struct Leeway<'a> {
    dates: bool,
    values: &'a [String],
    /// What the given call has for each date and value that was met so far.
    replacements: HashMap<String, String>,
}

impl VerifiedLookup {
    /// `arguments` are those of a call to its tool.
    pub fn is_matched_by(&self, arguments: &Value) -> bool {
        let mut leeway = Leeway {
            dates: true,
            values: &self.vary,
            replacements: HashMap::new(),
        };
        leeway.allows(&self.arguments, arguments)
    }
}

/// Whether they differ only in white space.
pub fn are_same_arguments(one: &Value, other: &Value) -> bool {
    Leeway::default().allows(one, other)
}

impl Leeway<'_> {
    fn allows(&mut self, known: &Value, given: &Value) -> bool {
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
            (Value::String(known), Value::String(given)) if self.varies(known) => {
                self.allows_value(known, given)
            }
            (Value::String(known), Value::String(given)) => self.allows_words(known, given),
            (Value::Number(_), Value::Number(_)) | (Value::Bool(_), Value::Bool(_)) => {
                self.allows_value(&known.to_string(), &given.to_string())
            }
            _ => known == given,
        }
    }

    /// Models write null for a parameter that they mean to leave out.
    fn allows_fields(&mut self, known: &Map<String, Value>, given: &Map<String, Value>) -> bool {
        let field =
            |fields: &Map<String, Value>, name: &str| fields.get(name).cloned().unwrap_or_default();
        known
            .keys()
            .chain(given.keys())
            .all(|name| self.allows(&field(known, name), &field(given, name)))
    }

    fn allows_sql(&mut self, known: &str, given: &str) -> bool {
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
                        self.allows_value(known, given)
                    }
                    (known, given) => known == given,
                })
    }

    fn allows_literal(&mut self, known: &str, given: &str) -> bool {
        // In some engines a backslash escapes the closing quote, and what follows would be SQL.
        if given.contains('\\') {
            return known == given;
        }
        // The value may stand in a pattern, as in `'%SMB%'`.
        let value = known.trim_matches('%');
        let unescaped = value.replace("''", "'");
        if !self.varies(&unescaped) {
            return self.allows_dates(known, given);
        }
        in_place_of(value, known, given).is_some_and(|other| {
            (other == value || !other.contains('%'))
                && self.allows_value(&unescaped, &other.replace("''", "'"))
        })
    }

    /// Text that is not SQL may be a query in some other language, so there one word is only replaced by one word.
    fn allows_words(&mut self, known: &str, given: &str) -> bool {
        let known_words: Vec<&str> = known.split_whitespace().collect();
        let given_words: Vec<&str> = given.split_whitespace().collect();
        if self.allows_dates(&known_words.join(" "), &given_words.join(" ")) {
            return true;
        }
        known_words.len() == given_words.len()
            && known_words
                .iter()
                .zip(given_words)
                .all(|(known, given)| self.allows_word(known, given))
    }

    fn allows_word(&mut self, known: &str, given: &str) -> bool {
        let value = known.trim_matches(['"', '\'']);
        if !self.varies(value) {
            return self.allows_dates(known, given);
        }
        let is_plain = |word: &str| {
            word.starts_with(char::is_alphanumeric)
                && word
                    .chars()
                    .all(|c| c.is_alphanumeric() || "_-.".contains(c))
        };
        in_place_of(value, known, given).is_some_and(|other| {
            (other == value || is_plain(other)) && self.allows_value(value, other)
        })
    }

    fn allows_value(&mut self, known: &str, given: &str) -> bool {
        if self.varies(known) {
            !given.is_empty() && self.is_replaced_throughout(known, given)
        } else {
            known == given
        }
    }

    /// Whether they are the same but for their dates. A month cannot stand for a day, since it compares otherwise.
    fn allows_dates(&mut self, known: &str, given: &str) -> bool {
        if !self.dates {
            return known == given;
        }
        let mut pairs = DATES.find_iter(known).zip(DATES.find_iter(given));
        with_any_dates(known) == with_any_dates(given)
            && pairs
                .all(|(known, given)| self.is_replaced_throughout(known.as_str(), given.as_str()))
    }

    /// What stands twice must change alike. November's invoices less December's refunds are no net revenue.
    fn is_replaced_throughout(&mut self, known: &str, given: &str) -> bool {
        self.replacements
            .entry(known.to_owned())
            .or_insert_with(|| given.to_owned())
            == given
    }

    fn varies(&self, value: &str) -> bool {
        self.values.iter().any(|other| other == value)
    }
}

/// What `given` has where `known` has `value`, if all around that is the same.
fn in_place_of<'a>(value: &str, known: &str, given: &'a str) -> Option<&'a str> {
    let (before, after) = known.split_once(value)?;
    given.strip_prefix(before)?.strip_suffix(after)
}

fn with_any_dates(text: &str) -> Cow<'_, str> {
    DATES.replace_all(text, |date: &Captures| {
        let form = ANY_DATE
            .iter()
            .find(|(group, _)| date.name(group).is_some());
        form.map_or(ANY_MONTH, |(_, any)| any)
    })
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
            ("2026-12-01", "2026-12"),
            ("%Apex%", "%%"),
            ("%Apex%", "%A%x%"),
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
        assert!(!with("query", json!("kind = kind AND day > 2026-12-01")));
        assert!(!with(
            "query",
            json!("kind = \"a\"OR\"b\" AND day > 2026-12-01")
        ));
    }

    #[test]
    fn what_stands_twice_must_change_in_both_places() {
        let net = |first: (&str, &str), second: (&str, &str)| {
            let part = |(day, kind)| {
                format!("(SELECT sum(a) FROM t WHERE day >= '{day}' AND kind = '{kind}')")
            };
            json!({"sql": format!("SELECT {} - {}", part(first), part(second))})
        };
        let known = ("2026-12-01", "SMB");
        for other in [("2026-11-01", "SMB"), ("2026-12-01", "Large")] {
            assert!(matches(net(known, known), net(other, other)));
            assert!(!matches(net(known, known), net(other, known)));
        }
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
            let stays_inside = !value.is_empty() && !value.replace("''", "").contains(['\'', '\\']);

            prop_assert_eq!(matches_sql("SMB", &value), stays_inside, "{}", value);
        }
    }
}
