//! Text in which nothing can hide.

use std::sync::LazyLock;

use regex::{Captures, Regex};

static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u{2800}--[ \n]]")
        .expect("a valid pattern")
});

/// The text with each control or invisible character as its JSON escape, so a reviewer sees all of it.
pub fn visible(text: &str) -> String {
    let escape = |found: &Captures| -> String {
        found[0]
            .encode_utf16()
            .map(|unit| format!("\\u{unit:04x}"))
            .collect()
    };
    INVISIBLE.replace_all(text, escape).into_owned()
}

/// The text without what a reader would not see but a model would. The joiners of Persian and of emoji stay.
pub fn without_hidden(text: &str) -> String {
    static HIDDEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"[\p{Cc}\p{Co}\p{Default_Ignorable_Code_Point}--[\n\t\u{200c}\u{200d}\u{fe0f}]]",
        )
        .expect("a valid pattern")
    });
    HIDDEN.replace_all(text, "").into_owned()
}
