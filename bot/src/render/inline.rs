//! One line of styled text, in a platform's markup.

use super::markdown::{Line, Marker, Span, Style};
use super::safe::{
    BREAK, {self},
};
use super::{Dialect, Renderer};

/// No piece is longer, so a line can be broken wherever a message ends.
const PIECE: usize = 800;
/// This many characters fit a piece, however they are escaped.
const CHUNK: usize = 150;

/// Length as the platforms count it, at worst.
pub fn size(text: &str) -> usize {
    text.encode_utf16().count()
}

/// Short stretches of the text, cut after a space where there is one.
pub fn chunks(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = text
            .char_indices()
            .nth(CHUNK)
            .map_or(text.len(), |(end, _)| {
                text[..end].rfind(' ').map_or(end, |space| space + 1)
            });
        let (chunk, rest) = text.split_at(end);
        text = rest;
        Some(chunk).filter(|chunk| !chunk.is_empty())
    })
}

impl Renderer<'_> {
    /// The line's markup, broken into lines of at most `limit`.
    pub(super) fn line(&self, line: &Line, limit: usize) -> Vec<String> {
        let marker = match (&line.marker, self.dialect) {
            (None, _) => String::new(),
            (Some(Marker::Bullet), Dialect::Slack) => "• ".into(),
            (Some(Marker::Bullet), Dialect::Discord) => "- ".into(),
            (Some(Marker::Number(number)), Dialect::Slack) => format!("{number}. "),
            // Discord would renumber a real list.
            (Some(Marker::Number(number)), Dialect::Discord) => format!("{number}\\. "),
        };
        let quote = if line.quoted { "> " } else { "" };
        let indent = if self.dialect == Dialect::Slack {
            "    "
        } else {
            "  "
        }
        .repeat(line.indent);
        let mut lines = Vec::new();
        let mut current = format!("{quote}{indent}{marker}");
        let mut used = size(&current);
        for (piece, is_marked) in line.spans.iter().flat_map(|span| self.pieces(span)) {
            let needed = size(&piece) + 1;
            if used + needed > limit {
                lines.push(std::mem::replace(&mut current, quote.into()));
                used = quote.len();
            } else if self.would_fuse(&current, &piece, is_marked) {
                current.push(BREAK);
            }
            current.push_str(&piece);
            used += needed;
        }
        lines.push(current);
        lines
    }

    /// Markup next to markup reads as something else, and Slack's needs a word boundary.
    fn would_fuse(&self, before: &str, piece: &str, is_marked: bool) -> bool {
        let is_markup = |c| "*_~`".contains(c);
        let (Some(last), Some(next)) = (before.chars().last(), piece.chars().next()) else {
            return false;
        };
        let (closes, opens) = (is_markup(last), is_marked && is_markup(next));
        let touches_word = (closes && next.is_alphanumeric()) || (opens && last.is_alphanumeric());
        (closes && opens) || (touches_word && self.dialect == Dialect::Slack)
    }

    /// Each piece is whole markup, with whether it is styled.
    fn pieces(&self, span: &Span) -> Vec<(String, bool)> {
        if let Some(link) = span
            .link
            .as_ref()
            .and_then(|address| self.link(address, &span.text))
        {
            return vec![(link, false)];
        }
        let text = span.spelled_out();
        if span.style.code {
            return self.styled(&safe::unlinked(&text, self.link_hosts), span.style);
        }
        let piece = |(text, is_address)| match is_address {
            false => self.styled(&safe::unpinged(text), span.style),
            true => match self.link(text, text) {
                Some(link) => vec![(link, false)],
                None => self.styled(
                    &safe::unlinked(text, &[]),
                    Style {
                        code: true,
                        ..Style::default()
                    },
                ),
            },
        };
        safe::split_addresses(&text)
            .into_iter()
            .flat_map(piece)
            .collect()
    }

    fn link(&self, address: &str, label: &str) -> Option<String> {
        let url = safe::trusted(address, self.link_hosts)?;
        let label = Some(label).filter(|label| *label != address && !label.trim().is_empty());
        let link = match (
            label.map(|label| self.escape(&safe::unlinked(label, &[]))),
            self.dialect,
        ) {
            (None, Dialect::Slack) => format!("<{}>", slack_escape(&url)),
            (None, Dialect::Discord) => format!("<{url}>"),
            (Some(label), Dialect::Slack) => format!("<{}|{label}>", slack_escape(&url)),
            (Some(label), Dialect::Discord) => format!("[{label}](<{url}>)"),
        };
        Some(link).filter(|link| size(link) <= PIECE)
    }

    fn styled(&self, text: &str, style: Style) -> Vec<(String, bool)> {
        let whole = self.wrap(text, style);
        let pieces = if size(&whole) <= PIECE {
            vec![whole]
        } else {
            chunks(text).map(|chunk| self.wrap(chunk, style)).collect()
        };
        pieces
            .into_iter()
            .map(|piece| (piece, style != Style::default()))
            .collect()
    }

    fn wrap(&self, text: &str, style: Style) -> String {
        let core = text.trim();
        let Some((before, after)) = text.split_once(core).filter(|_| !core.is_empty()) else {
            return text.into();
        };
        let marks = if self.dialect == Dialect::Slack {
            ["`", "_", "*", "~"]
        } else {
            ["`", "*", "**", "~~"]
        };
        let mut core = if style.code {
            self.verbatim(&core.replace('`', "ˋ"))
        } else {
            self.escape(core)
        };
        for (mark, applies) in
            marks
                .iter()
                .zip([style.code, style.italic, style.bold, style.struck])
        {
            if applies {
                core = format!("{mark}{core}{mark}");
            }
        }
        format!("{before}{core}{after}")
    }

    /// Text for the inside of a code span or block.
    pub(super) fn verbatim(&self, text: &str) -> String {
        let text = text.replace('`', &format!("`{BREAK}"));
        if self.dialect == Dialect::Slack {
            slack_escape(&text)
        } else {
            text
        }
    }

    fn escape(&self, text: &str) -> String {
        if self.dialect == Dialect::Slack {
            // Slack has no escape for a backtick, which could close the code span around an address.
            return slack_escape(&text.replace('`', "ˋ"));
        }
        let mut escaped = String::with_capacity(text.len());
        let mut previous = None;
        let mut characters = text.chars().peekable();
        while let Some(c) = characters.next() {
            let is_special = match c {
                '_' => ![previous, characters.peek().copied()]
                    .iter()
                    .all(|c| c.is_some_and(|c| c.is_ascii_alphanumeric())),
                // A heading, or the small print that only the host may use.
                '#' => matches!(previous, None | Some('-' | ' ')),
                _ => "\\*~`|[]<>".contains(c),
            };
            if is_special {
                escaped.push('\\');
            }
            escaped.push(c);
            previous = Some(c);
        }
        escaped
    }
}

pub fn slack_escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}
