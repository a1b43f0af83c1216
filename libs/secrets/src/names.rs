//! Tells a secret by the name that it goes under.

use text::words_of_name;

/// These mean a credential wherever they stand, also at the end of a longer word such as `dbpassword`.
const CREDENTIALS: [&str; 9] = [
    "cookie",
    "credential",
    "credentials",
    "passcode",
    "passphrase",
    "passwd",
    "password",
    "secret",
    "token",
];
/// These mean a credential in the name of a setting, but not of a column, where `sort_key` is none.
const SETTING_ENDINGS: [&str; 9] = [
    "auth",
    "authorization",
    "dsn",
    "key",
    "pass",
    "pat",
    "pwd",
    "sig",
    "signature",
];
/// In a column's name these count only as whole words, so that `shipping` is no PIN.
const COLUMN_WORDS: [&str; 18] = [
    "2fa", "cvc", "cvv", "digest", "dsn", "hash", "hashed", "iban", "jwt", "mfa", "otp", "pass",
    "pin", "pw", "pwd", "salt", "ssn", "totp",
];
/// In a column's name these count anywhere.
const COLUMN_PARTS: [&str; 3] = ["encrypted", "passport", "passw"];
/// In a column's name, any of the first words counts before any of the second.
const COLUMN_PAIRS: [(&str, &str); 7] = [
    (
        "api private access auth signing encryption session license ssh",
        "key",
    ),
    ("session tax national", "id"),
    ("card account", "num no"),
    ("credit", "card"),
    ("social", "security"),
    (
        "recovery backup reset verification security auth",
        "code answer stamp",
    ),
    ("webhook", "url"),
];
/// `true` or a date is shorter than this.
const LONG_VALUE_BYTES: usize = 12;
const AUTH_SCHEMES: [&str; 3] = ["basic", "bearer", "token"];

/// Whether a header, variable or option of this name is likely to hold a credential.
pub fn is_secret_setting(name: &str) -> bool {
    let has_secret_ending = |word: &str| {
        let mut endings = CREDENTIALS.iter().chain(&SETTING_ENDINGS);
        endings.any(|ending| word.ends_with(ending))
    };
    // `passWord` is one word, though it is written as two.
    let whole_name = name.to_lowercase();
    has_secret_ending(&whole_name)
        || words_of_name(name)
            .iter()
            .any(|word| has_secret_ending(word))
}

/// Whether a table or column of this name is likely to hold a credential, or a number such as a card's.
pub fn is_secret_column(name: &str) -> bool {
    let words: Vec<String> = words_of_name(name)
        .iter()
        .map(|word| text::fold(word))
        .collect();
    let has_word = words.iter().any(|word| {
        let unnumbered = word.trim_end_matches(|sign: char| sign.is_ascii_digit());
        COLUMN_WORDS.contains(&unnumbered)
    });
    // A secretary is no secret.
    let snake_case = words.join("_").replace("secreta", "");
    let mut parts = CREDENTIALS.iter().chain(&COLUMN_PARTS);
    has_word || parts.any(|part| snake_case.contains(part)) || has_secret_pair(&snake_case)
}

/// Whether the value of a header or variable is taken for a credential, whatever its name.
pub fn is_too_long_to_be_plain(value: &str) -> bool {
    value.len() >= LONG_VALUE_BYTES
}

/// The secrets in one HTTP header: its whole value, and the part after a scheme such as `Bearer`.
pub fn in_header(name: &str, value: &str) -> Vec<String> {
    if !is_secret_setting(name) && !is_too_long_to_be_plain(value) {
        return Vec::new();
    }
    let value = value.trim();
    let mut secrets = vec![value.to_owned()];
    if let Some((scheme, credential)) = value.split_once(' ')
        && (is_secret_setting(name) || AUTH_SCHEMES.contains(&scheme.to_lowercase().as_str()))
    {
        secrets.push(credential.trim().to_owned());
    }
    secrets
}

fn has_secret_pair(snake_case: &str) -> bool {
    COLUMN_PAIRS.iter().any(|(firsts, seconds)| {
        firsts.split(' ').any(|first| {
            seconds.split(' ').any(|second| {
                snake_case.contains(&format!("{first}{second}"))
                    || snake_case.contains(&format!("{first}_{second}"))
            })
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_column_is_told_by_its_name() {
        for name in [
            "password_hash",
            "PasswordHash",
            "APIKey",
            "pwd",
            "userPin",
            "SSN",
            "client_secret",
            "Card Number",
        ] {
            assert!(is_secret_column(name), "{name}");
        }
        for name in [
            "shipping",
            "Nickname",
            "passenger",
            "secretary",
            "hashtag",
            "keyword",
            "sort_key",
            "BillingPostalCode",
        ] {
            assert!(!is_secret_column(name), "{name}");
        }
    }

    #[test]
    fn a_secret_setting_is_told_by_its_name() {
        for name in [
            "GITHUB_TOKEN",
            "x-api-key",
            "apiKeyId",
            "PGPASSWORD",
            "--auth",
        ] {
            assert!(is_secret_setting(name), "{name}");
        }
        for name in ["GIT_AUTHOR", "PATH", "x-region", "MAX_TOKENS"] {
            assert!(!is_secret_setting(name), "{name}");
        }
    }

    #[test]
    fn a_long_header_is_secret_under_any_name() {
        assert_eq!(in_header("x-tenant", "a1b2c3d4e5f6g7"), ["a1b2c3d4e5f6g7"]);
        assert_eq!(in_header("Authorization", "Api-Key k"), ["Api-Key k", "k"]);
        assert!(in_header("x-region", "eu-west-1").is_empty());
    }
}
