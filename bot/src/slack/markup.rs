//! Slack's markup in what people write.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Matches `<@USER>`, `<#CHANNEL|label>`, `<!here>` and `<URL|label>`. A target has no spaces, since a command's text
/// may come unescaped, and `a < b and c > d` is no markup.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"<([@#!]?)([^<>| \n]+)(?:\|([^<>]*))?>").expect("a valid pattern")
});

pub fn mentions(text: &str, user: &str) -> bool {
    text.split("<@").skip(1).any(|rest| {
        rest.strip_prefix(user)
            .is_some_and(|rest| rest.starts_with(['>', '|']))
    })
}

/// A message as its author typed it, without the mention of the bot.
pub fn plain_text(text: &str, me: &str) -> String {
    let typed = MARKUP.replace_all(text, |found: &Captures| as_typed(found, me));
    typed
        .replace("&lt;", "<")
        .replace("&gt;", ">")
        .replace("&amp;", "&")
        .trim()
        .to_owned()
}

/// What was typed to make one match of [`MARKUP`].
fn as_typed(found: &Captures, me: &str) -> String {
    let sign = &found[1];
    let target = &found[2];
    let label = found
        .get(3)
        .map(|label| label.as_str())
        .filter(|label| !label.is_empty());
    match (sign, label) {
        ("@", _) if target == me => String::new(),
        ("", Some(label)) if !target.ends_with(label) => format!("{label} ({target})"),
        ("" | "!", Some(label)) => label.to_owned(),
        ("!", None) => format!("@{target}"),
        (sign, label) => format!("{sign}{}", label.unwrap_or(target)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_becomes_what_was_typed() {
        let text = "<@U0BOT> is <mailto:a@b.is|a@b.is> in <#C1|sales> &lt; <@U2>'s <https://x.is/p|plan> &amp;amp; <!here>?";
        assert_eq!(
            plain_text(text, "U0BOT"),
            "is a@b.is in #sales < @U2's plan (https://x.is/p) &amp; @here?"
        );
        assert!(mentions(text, "U0BOT") && !mentions(text, "U0"));
    }
}
