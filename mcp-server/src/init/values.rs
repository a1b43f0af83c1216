//! Tells secret and personal values by their looks.

use std::sync::LazyLock;

use regex::Regex;

use super::plan::regex;

/// One value of these is enough to leave a column out: a password's hash, a known kind of token or key, a URL with a
/// password or token in it, a password written into a text, or HTTP's credentials.
const SECRET: &str = r"(?x-u)
    ^\$(?:2[aby]|argon2\w*|scrypt|pbkdf2[\w-]*|[156y])\$ | ^(?:pbkdf2|scrypt|argon2|bcrypt)\w*[$:]
  | \b(?:[sr]k_(?:live|test)_|sk-|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abpr]-|shpat_|AIza|ya29\.)[\w-]{12}
  | \bAKIA[0-9A-Z]{16} | \beyJ[\w-]{10,}\.[\w-]{10} | -----BEGIN\ [A-Z\ ]*PRIVATE
  | \w://[\w.%-]*:[!-.0-?A-~]+@ | hooks\.slack\.com/ | discord\.com/api/webhooks/
  | (?i:\bauthorization[\x22:=\ ]{1,4}(?:basic|bearer|token)\ )
  | ^(?:Basic\ [\w+/]{11,}|Bearer\ [\w.~+/-]{7,})[A-Z\d=][\w.~+/=-]*$
  | (?i:[?&](?:token|key|api_?key|secret|signature|sig|access_token)=[\w%-]{8})
  | (?i:\b(?:password|passwd|pwd|secret|api_?key)\ ?=\ ?[!-~]{4})";

/// An email address, a phone number, a US social security number or an IBAN anywhere, or a whole IP address.
const PERSONAL: &str = r"(?x-u)
    [\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[A-Za-z]{2,}
  | (?:^|[\s(:])\+\d{1,3}[\ .-]?\(?\d{2,4}\)?[\ .-]?\d{3,4}[\ .-]?\d{1,4}\b | \(\d{3}\)\ ?\d{3}-\d{4} | (?:^|\s)\d{3}-\d{3}-\d{4}(?:$|[\s.,])
  | (?:^|\s)\d{3}-\d\d-\d{4}(?:$|[\s.,])
  | ^[A-Z]{2}\d\d\ ?[A-Z\d]{4}(?:\ ?\d{4}){2,}[\ A-Z\d]*$
  | ^(?:\d{1,3}\.){3}\d{1,3}(?:/\d+)?$";

static SECRET_VALUE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(SECRET).expect("a valid pattern"));
static PERSONAL_VALUE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(PERSONAL).expect("a valid pattern"));
/// A name in JSON or YAML, and the first sign of its value.
static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)(?:"([\w -]{1,60})\\?"\s*:|^\s*:?(\w{1,60}):[ \t])\s*(\S)"#)
        .expect("a valid pattern")
});
/// Letters and digits with no sign of words, after an optional prefix such as `tok_`.
static RANDOM_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:[A-Za-z]+[_-])*([A-Za-z0-9+/]{24,}|[A-Za-z0-9_-]{40,})=*$")
        .expect("a valid pattern")
});

/// An unbroken run of signs that has a digit, or a long one in capitals.
static CODE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"[A-Za-z0-9]{8}[0-9][A-Za-z0-9]{3}|[0-9][A-Za-z0-9]{11}|[A-Z]{16}"));

/// Whether it is a code that a machine made, where `dark_mode` or `PROJ-12` is a name that a person gave.
pub(super) fn is_code(value: &str) -> bool {
    CODE.is_match(value)
}

pub(super) fn is_secret(value: &str) -> bool {
    SECRET_VALUE.is_match(value)
}

pub(super) fn is_personal(value: &str) -> bool {
    PERSONAL_VALUE.is_match(value) || is_card_number(value)
}

/// Whether it could be a hash or a token. So could an id, which only its column can tell.
pub(super) fn is_random(value: &str) -> bool {
    let Some(found) = RANDOM_TEXT.captures(value) else {
        return false;
    };
    let signs = found[1].as_bytes();
    let changes = signs
        .windows(2)
        .filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit())
        .count();
    changes >= 5
}

/// The names of the fields in a value that is JSON or YAML, and whether each holds a number or a flag.
pub(super) fn fields(value: &str) -> impl Iterator<Item = (&str, bool)> {
    let is_structured = value.trim_start().starts_with(['{', '[', '"']) || value.starts_with("---");
    FIELD
        .captures_iter(if is_structured { value } else { "" })
        .filter_map(|found| {
            let name = found.get(1).or(found.get(2))?.as_str();
            Some((
                name,
                found[3].starts_with(|c: char| c.is_ascii_digit() || "tf-".contains(c)),
            ))
        })
}

/// A card's number starts with 3 to 6, and passes the Luhn check.
fn is_card_number(value: &str) -> bool {
    let digits: Option<Vec<u32>> = value
        .chars()
        .filter(|c| !" -".contains(*c))
        .map(|c| c.to_digit(10))
        .collect();
    let Some(digits @ [3..=6, ..]) = digits.as_deref() else {
        return false;
    };
    let mut sum = 0;
    for (at, digit) in digits.iter().rev().enumerate() {
        let weighted = if at % 2 == 1 { digit * 2 } else { *digit };
        sum += weighted / 10 + weighted % 10;
    }
    (15..=16).contains(&digits.len()) && sum % 10 == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_told_by_their_looks() {
        for value in [
            "$2b$12$abcdefghijk",
            "pbkdf2_sha256$600000$x",
            "postgres://app:hunter2@db/x",
            "Server=db;Password=hunter2",
            "Basic YWRtaW46aHVudGVyMg==",
            "Authorization: Bearer 9f8e7d6c",
        ] {
            assert!(is_secret(value), "{value}");
        }
        for value in [
            "mail ann@example.com today",
            "+354 555 1234",
            "(212) 555-0100",
            "900-12-3456",
            "4242 4242 4242 4242",
            "192.0.2.1",
        ] {
            assert!(is_personal(value), "{value}");
        }
        assert!(is_random("tok_5f4dcc3b5aa765d61d8327deb882cf99"));
        for value in [
            "2026-01-02 10:00:00+01",
            "INV-126235",
            "I forgot my password",
            "https://example.com:8080/a@b",
            "123e4567-e89b-12d3-a456-426614174000",
            "SomeVeryLongClassNameOfAJob2",
            "1700000000123456",
            "+12.5",
            "Basic Subscription",
            "Bearer securities",
        ] {
            assert!(
                !is_secret(value) && !is_personal(value) && !is_random(value),
                "{value}"
            );
        }
    }

    #[test]
    fn the_fields_of_json_and_yaml_are_found() {
        assert_eq!(
            Vec::from_iter(fields(r#"{"a": {"b c": 1}}"#)),
            [("a", false), ("b c", true)]
        );
        assert_eq!(
            Vec::from_iter(fields("---\n:password: x")),
            [("password", false)]
        );
        assert_eq!(fields("Note: call back").count(), 0);
    }
}
