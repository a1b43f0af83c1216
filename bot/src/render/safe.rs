//! Makes untrusted text safe to show: it cannot ping anyone, become a link or control a terminal.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use url::Url;

/// The zero-width space. It shows nothing, but ends a mention, an address or a run of markup.
pub const BREAK: char = '\u{200b}';
/// It leaves room for an ellipsis within the 100 characters that Discord allows.
const THREAD_TITLE_CHARS: usize = 96;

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
    if !text.contains(|c| is_dropped(c) || is_replaced(c)) {
        return text.into();
    }
    text.chars()
        .filter(|&c| !is_dropped(c))
        .map(|c| if is_replaced(c) { '\u{fffd}' } else { c })
        .collect()
}

/// A carriage return, or a mark that sets the direction of text.
fn is_dropped(c: char) -> bool {
    matches!(
        c,
        '\r' | '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    )
}

/// A control character other than a newline or tab, or Unicode's own line or paragraph separator.
fn is_replaced(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{2028}' | '\u{2029}')
}

/// A short name for a thread, with no ping and no link.
pub fn thread_title(question: &str) -> String {
    let title = summary(question, THREAD_TITLE_CHARS);
    if title.is_empty() {
        "…".into()
    } else {
        title
    }
}

/// The start of a text on one line, for places where not even a code span can hold an address.
pub fn summary(text: &str, limit: usize) -> String {
    // More than the limit is read, since spaces and schemes are about to be taken out.
    let start: String = text.chars().take(limit * 4).collect();
    let mut line = String::new();
    for (piece, is_address) in split_addresses(&one_line(&start)) {
        if is_address {
            line += &without_scheme(piece).replace('.', &format!(".{BREAK}"));
        } else {
            line += piece;
        }
    }
    let line = unpinged(&line);
    let mut size = 0;
    for (end, c) in line.char_indices() {
        size += c.len_utf16();
        if size > limit {
            return format!("{}…", line[..end].trim_end());
        }
    }
    line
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
    if may_hold_one {
        for found in ADDRESS
            .find_iter(text)
            .filter(|found| !is_file_name(found.as_str()))
        {
            pieces.push((&text[end..found.start()], false));
            pieces.push((found.as_str(), true));
            end = found.end();
        }
    }
    pieces.push((&text[end..], false));
    pieces.retain(|(piece, _)| !piece.is_empty());
    pieces
}

/// The address as it may be linked, if it is on one of the hosts.
pub fn trusted(address: &str, hosts: &[String]) -> Option<String> {
    let url = Url::parse(address).ok()?;
    let host = url.host_str()?;
    let is_listed = hosts.iter().any(|listed| matches_host(listed, host));
    let is_plain = matches!(url.scheme(), "http" | "https")
        && url.username().is_empty()
        && url.password().is_none();
    if !is_listed || !is_plain {
        return None;
    }
    let (scheme, rest) = url.as_str().split_once("://")?;
    // Nothing in it may end the link's markup, or start a second address or a mention.
    let mut encoded = format!("{scheme}://");
    for c in rest.replace("://", "%3A//").chars() {
        if "|()[]<>`*@\\".contains(c) {
            encoded += &format!("%{:02X}", c as u8);
        } else {
            encoded.push(c);
        }
    }
    Some(encoded)
}

/// An entry such as `*.example.com` matches that domain's subdomains.
fn matches_host(listed: &str, host: &str) -> bool {
    let listed = listed.to_lowercase();
    match listed.strip_prefix("*.") {
        Some(parent) => host
            .strip_suffix(parent)
            .is_some_and(|child| child.ends_with('.')),
        None => host == listed,
    }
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
    let mut safe = String::with_capacity(text.len());
    for (piece, is_address) in split_addresses(text) {
        if is_address && let Some(url) = trusted(piece, hosts) {
            safe += &url;
        } else {
            safe += &without_scheme(piece);
        }
    }
    unpinged(&safe)
}

/// The text with a [`BREAK`] in each mention, so that it notifies nobody.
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

/// None of these endings is a top-level domain, as `.md` and `.zip` are.
fn is_file_name(word: &str) -> bool {
    const ENDINGS: [&str; 9] = [
        "csv", "doc", "docx", "json", "pdf", "pptx", "txt", "xls", "xlsx",
    ];
    word.split_once('.')
        .is_some_and(|(stem, ending)| ENDINGS.contains(&ending) && !stem.contains([':', '/', '@']))
}
