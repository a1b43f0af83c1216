//! Takes the power out of untrusted text.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use url::Url;

/// Shows nothing, but ends a mention, an address or a run of markup.
pub const BREAK: char = '\u{200b}';

/// Whatever some platform might turn into a link: anything with a scheme, an email address, a bare domain.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    let rest = r#"(?:[^\s<>]*[^\s<>.,;:!?)\]'"`*])?"#;
    // Without the bound, the search for an @ would read on to the end from each domain in a run of them.
    let domain = r"(?:[A-Za-z0-9._+-]{1,64}@)?(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,}(?-u:\b)";
    Regex::new(&format!("{SCHEME}{rest}|{domain}(?:/{rest})?")).expect("a valid pattern")
});
static SCHEMES: LazyLock<Regex> = LazyLock::new(|| Regex::new(SCHEME).expect("a valid pattern"));
const SCHEME: &str = "(?:[A-Za-z][A-Za-z0-9+]*)?://+";

/// Text without escape codes, or marks that reorder what is around them.
pub fn inert(text: &str) -> Cow<'_, str> {
    let is_dropped = |c| matches!(c, '\r' | '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_replaced = |c: char| {
        (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{2028}' | '\u{2029}')
    };
    if !text.contains(|c| is_dropped(c) || is_replaced(c)) {
        return text.into();
    }
    text.chars()
        .filter(|&c| !is_dropped(c))
        .map(|c| if is_replaced(c) { '\u{fffd}' } else { c })
        .collect()
}

/// A short name for a thread, with no ping and no link.
pub fn thread_title(question: &str) -> String {
    let title = summary(question, 96);
    if title.is_empty() {
        "…".into()
    } else {
        title
    }
}

/// The start of a text on one line, for places where not even a code span can hold an address.
pub fn summary(text: &str, limit: usize) -> String {
    let start: String = text.chars().take(limit * 4).collect();
    let start = one_line(&start);
    let defang = |(piece, is_address): (&str, bool)| match is_address {
        true => without_scheme(piece).replace('.', &format!(".{BREAK}")),
        false => piece.to_owned(),
    };
    let line = unpinged(
        &split_addresses(&start)
            .into_iter()
            .map(defang)
            .collect::<String>(),
    );
    let mut size = 0;
    let cut = line.char_indices().find(|(_, c)| {
        size += c.len_utf16();
        size > limit
    });
    match cut {
        Some((end, _)) => format!("{}…", line[..end].trim_end()),
        None => line,
    }
}

pub fn one_line(text: &str) -> String {
    inert(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The text in pieces, each with whether it is an address.
pub fn split_addresses(text: &str) -> Vec<(&str, bool)> {
    let mut pieces = Vec::new();
    let mut end = 0;
    // Most text has none, and never pays for compiling the pattern.
    let may_hold_one = text
        .as_bytes()
        .windows(2)
        .any(|pair| pair == b":/" || (pair[0] == b'.' && pair[1].is_ascii_alphabetic()));
    for found in may_hold_one
        .then(|| ADDRESS.find_iter(text))
        .into_iter()
        .flatten()
    {
        pieces.extend([(&text[end..found.start()], false), (found.as_str(), true)]);
        end = found.end();
    }
    pieces.push((&text[end..], false));
    pieces.retain(|(piece, _)| !piece.is_empty());
    pieces
}

/// The address as it may be linked, if it is on one of the hosts. `*.example.com` matches subdomains.
pub fn trusted(address: &str, hosts: &[String]) -> Option<String> {
    let url = Url::parse(address).ok()?;
    let host = url.host_str()?;
    let is_listed = hosts
        .iter()
        .map(|listed| listed.to_lowercase())
        .any(|listed| match listed.strip_prefix("*.") {
            Some(parent) => host
                .strip_suffix(parent)
                .is_some_and(|child| child.ends_with('.')),
            None => host == listed,
        });
    let is_plain = matches!(url.scheme(), "http" | "https")
        && url.username().is_empty()
        && url.password().is_none();
    let (scheme, rest) = url
        .as_str()
        .split_once("://")
        .filter(|_| is_listed && is_plain)?;
    // Nothing in it may end the link's markup, or start a second address or a mention.
    let encode = |c: char| {
        if "|()[]<>`*@\\".contains(c) {
            format!("%{:02X}", c as u8)
        } else {
            c.to_string()
        }
    };
    Some(format!(
        "{scheme}://{}",
        rest.replace("://", "%3A//")
            .chars()
            .map(encode)
            .collect::<String>()
    ))
}

fn without_scheme(address: &str) -> Cow<'_, str> {
    if address.contains("://") {
        SCHEMES.replace_all(address, "")
    } else {
        address.into()
    }
}

/// For code, cells and files: only addresses on the hosts keep their scheme, and nothing pings.
pub fn unlinked(text: &str, hosts: &[String]) -> String {
    let pieces = split_addresses(text)
        .into_iter()
        .map(|(piece, is_address)| {
            is_address
                .then(|| trusted(piece, hosts))
                .flatten()
                .map_or_else(|| without_scheme(piece), Cow::from)
        });
    unpinged(&pieces.collect::<String>())
}

pub fn unpinged(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        safe.push(c);
        let rest = &text[at + c.len_utf8()..];
        let starts_mention = match c {
            '@' => ["everyone", "here", "channel"]
                .iter()
                .any(|crowd| rest.starts_with(crowd)),
            '<' => rest.starts_with(['@', '!', '#']),
            _ => false,
        };
        if starts_mention {
            safe.push(BREAK);
        }
    }
    safe
}

/// A code block that nothing in `text` can close.
pub fn fenced(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest_run + 1));
    if text.is_empty() {
        String::new()
    } else {
        format!("{fence}\n{text}\n{fence}\n")
    }
}
