//! Splits SQL as PostgreSQL does, far enough to tell names and `:parameters` from strings and comments.

/// What a piece of SQL is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TokenKind {
    Word,
    QuotedName,
    Parameter,
    String,
    /// White space or a comment.
    Blank,
    /// Any other single character, digits included.
    Symbol,
}

/// Every piece of `sql`, in order. What is never closed runs to the end.
pub(crate) fn tokens(sql: &str) -> impl Iterator<Item = (TokenKind, &str)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let (before, rest) = sql.split_at(at);
        let (kind, length) = next_token(rest, before)?;
        at += length;
        Some((kind, &rest[..length]))
    })
}

/// The names of the `:parameters` in `sql`.
pub(crate) fn parameters(sql: &str) -> Vec<&str> {
    tokens(sql)
        .filter(|(kind, _)| *kind == TokenKind::Parameter)
        .map(|(_, text)| &text[1..])
        .collect()
}

/// `sql` without the semicolons and comments that end it, fit to go in parentheses.
pub(crate) fn without_ending(sql: &str) -> &str {
    let mut at = 0;
    let mut end = 0;
    for (kind, text) in tokens(sql) {
        at += text.len();
        if kind != TokenKind::Blank && text != ";" {
            end = at;
        }
    }
    &sql[..end]
}

/// The name that PostgreSQL would look up for a token, if it is one.
pub(crate) fn name(kind: TokenKind, text: &str) -> Option<String> {
    match kind {
        TokenKind::Word => Some(text.to_ascii_lowercase()),
        // To PostgreSQL this is a colon and then a name, as in the slice `list[:f(x)]`.
        TokenKind::Parameter => Some(text[1..].to_ascii_lowercase()),
        TokenKind::QuotedName => Some(text[1..].strip_suffix('"')?.replace("\"\"", "\"")),
        _ => None,
    }
}

/// Tells which names a text may hold, however it quotes them. It errs towards yes: a word in a string counts too.
pub(crate) struct Mentions(String);

impl Mentions {
    pub fn new(text: &str) -> Self {
        Self(text.to_lowercase().replace("\"\"", "\"").replace("''", "'"))
    }

    pub fn has(&self, name: &str) -> bool {
        let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
        self.0
            .match_indices(&name.to_lowercase())
            .any(|(at, found)| {
                !self.0[..at].ends_with(is_in_word)
                    && !self.0[at + found.len()..].starts_with(is_in_word)
            })
    }
}

/// The kind and length of the token that `rest` starts with.
fn next_token(rest: &str, before: &str) -> Option<(TokenKind, usize)> {
    let first = rest.chars().next()?;
    let after = &rest[first.len_utf8()..];
    Some(match first {
        '\'' => (TokenKind::String, quoted_length(rest, false)),
        'e' | 'E' if after.starts_with('\'') => (TokenKind::String, 1 + quoted_length(after, true)),
        '"' => (TokenKind::QuotedName, quoted_length(rest, false)),
        '-' if after.starts_with('-') => (TokenKind::Blank, line_length(rest)),
        '/' if after.starts_with('*') => (TokenKind::Blank, block_comment_length(rest)),
        '$' if after[word_length(after)..].starts_with('$') => {
            (TokenKind::String, dollar_quoted_length(rest))
        }
        ':' if is_parameter_colon(before, after) => (TokenKind::Parameter, 1 + word_length(after)),
        _ if starts_word(first) => (TokenKind::Word, word_length(rest)),
        ' ' | '\t'..='\r' => (TokenKind::Blank, 1),
        _ => (TokenKind::Symbol, 1),
    })
}

fn starts_word(c: char) -> bool {
    c.is_ascii_alphabetic() || c == '_' || !c.is_ascii()
}

/// A colon starts no parameter in a cast such as `x::text`, or in a slice such as `list[a:b]`.
fn is_parameter_colon(before: &str, after: &str) -> bool {
    after.starts_with(starts_word) && !before.ends_with(|c: char| c == ':' || c.is_alphanumeric())
}

fn word_length(text: &str) -> usize {
    text.find(|c: char| !starts_word(c) && !c.is_ascii_digit())
        .unwrap_or(text.len())
}

fn line_length(text: &str) -> usize {
    text.find(['\n', '\r']).unwrap_or(text.len())
}

/// `text` starts with the opening quote. A doubled quote stands for one, and does not close it.
fn quoted_length(text: &str, has_backslash_escapes: bool) -> usize {
    let bytes = text.as_bytes();
    let quote = bytes[0];
    let mut at = 1;
    while let Some(&byte) = bytes.get(at) {
        let is_doubled_quote = byte == quote && bytes.get(at + 1) == Some(&quote);
        if is_doubled_quote || (has_backslash_escapes && byte == b'\\') {
            at += 2;
        } else if byte == quote {
            return at + 1;
        } else {
            at += 1;
        }
    }
    text.len()
}

/// `text` starts with a `$tag$`, and the string ends at the same tag.
fn dollar_quoted_length(text: &str) -> usize {
    let (tag, body) = text.split_at(word_length(&text[1..]) + "$$".len());
    match body.find(tag) {
        Some(body_length) => tag.len() + body_length + tag.len(),
        None => text.len(),
    }
}

/// Block comments nest.
fn block_comment_length(text: &str) -> usize {
    let mut depth = 0;
    let mut at = 0;
    while let Some(pair) = text.as_bytes().get(at..at + 2) {
        match pair {
            b"/*" => {
                depth += 1;
                at += 2;
            }
            b"*/" => {
                depth -= 1;
                at += 2;
                if depth == 0 {
                    return at;
                }
            }
            _ => at += 1,
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_real_parameters_are_found() {
        let sql = r#"SELECT :a::text, ':b''', ":c", E'\':d', $x$ :e $x$, l[i:j] /* /* :f */ :g */, :h; -- :i"#;
        assert_eq!(parameters(sql), ["a", "h"]);
        assert!(without_ending(sql).ends_with(", :h"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_pieces_make_up_the_whole(sql in r#"[aeð1$:'"\\/*; \n-]{0,40}"#) {
            prop_assert_eq!(tokens(&sql).map(|(_, text)| text).collect::<String>(), sql);
        }
    }
}
