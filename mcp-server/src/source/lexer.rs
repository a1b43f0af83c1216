//! Splits SQL as PostgreSQL does, far enough to tell names and `:parameters` from strings and comments.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TokenKind {
    Word,
    QuotedName,
    Parameter,
    String,
    /// White space or a comment.
    Blank,
    Symbol,
}

/// Every piece of `sql`, in order. What is never closed runs to the end.
pub(crate) fn tokens(sql: &str) -> impl Iterator<Item = (TokenKind, &str)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let (before, rest) = sql.split_at(at);
        let (token, length) = next(rest, before)?;
        at += length;
        Some((token, &rest[..length]))
    })
}

/// The names of the `:parameters` in `sql`.
pub(crate) fn parameters(sql: &str) -> Vec<&str> {
    tokens(sql)
        .filter(|(token, _)| *token == TokenKind::Parameter)
        .map(|(_, text)| &text[1..])
        .collect()
}

/// `sql` without the semicolons and comments that end it, fit to go in parentheses.
pub(crate) fn without_ending(sql: &str) -> &str {
    let (mut at, mut end) = (0, 0);
    for (token, text) in tokens(sql) {
        at += text.len();
        if token != TokenKind::Blank && text != ";" {
            end = at;
        }
    }
    &sql[..end]
}

fn next(rest: &str, before: &str) -> Option<(TokenKind, usize)> {
    let first = rest.chars().next()?;
    let after = &rest[first.len_utf8()..];
    Some(match first {
        '\'' => (TokenKind::String, quoted(rest, 0, false)),
        'e' | 'E' if after.starts_with('\'') => (TokenKind::String, quoted(rest, 1, true)),
        '"' => (TokenKind::QuotedName, quoted(rest, 0, false)),
        '-' if after.starts_with('-') => (
            TokenKind::Blank,
            rest.find(['\n', '\r']).unwrap_or(rest.len()),
        ),
        '/' if after.starts_with('*') => (TokenKind::Blank, comment(rest)),
        '$' if after[word(after)..].starts_with('$') => {
            let (tag, body) = rest.split_at(word(after) + 2);
            (
                TokenKind::String,
                body.find(tag).map_or(rest.len(), |end| end + 2 * tag.len()),
            )
        }
        // Not in `x::text` or `list[a:b]`.
        ':' if after.starts_with(starts_word)
            && !before.ends_with(|c: char| c == ':' || c.is_alphanumeric()) =>
        {
            (TokenKind::Parameter, 1 + word(after))
        }
        _ if starts_word(first) => (TokenKind::Word, word(rest)),
        ' ' | '\t'..='\r' => (TokenKind::Blank, 1),
        _ => (TokenKind::Symbol, 1),
    })
}

fn starts_word(c: char) -> bool {
    c.is_ascii_alphabetic() || c == '_' || !c.is_ascii()
}

fn word(text: &str) -> usize {
    text.find(|c: char| !starts_word(c) && !c.is_ascii_digit())
        .unwrap_or(text.len())
}

fn quoted(text: &str, open: usize, backslashes: bool) -> usize {
    let (bytes, mut at) = (text.as_bytes(), open + 1);
    while let Some(&byte) = bytes.get(at) {
        let is_quote = byte == bytes[open];
        let escapes =
            (is_quote && bytes.get(at + 1) == Some(&byte)) || (backslashes && byte == b'\\');
        if is_quote && !escapes {
            return at + 1;
        }
        at += 1 + usize::from(escapes);
    }
    text.len()
}

fn comment(text: &str) -> usize {
    let (mut depth, mut at) = (0, 0);
    while let Some(pair) = text.as_bytes().get(at..at + 2) {
        match pair {
            b"/*" => (depth, at) = (depth + 1, at + 2),
            b"*/" if depth == 1 => return at + 2,
            b"*/" => (depth, at) = (depth - 1, at + 2),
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
