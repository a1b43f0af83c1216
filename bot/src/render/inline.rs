//! One line of styled text, in a platform's markup.

use super::Renderer;
use super::dialect::size;
use super::markdown::{Line, Marker, Span, Style};
use super::safe::{self, BREAK};

/// No piece is longer, so a line can be broken wherever a message ends.
const PIECE: usize = 800;
/// This many characters fit a piece, however they are escaped.
const CHUNK: usize = 150;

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

impl Renderer {
    /// The line's markup, broken into lines of at most `limit`.
    pub(super) fn line(&self, line: &Line, limit: usize) -> Vec<String> {
        let markup = self.dialect.markup();
        let marker = match &line.marker {
            None => String::new(),
            Some(Marker::Bullet) => markup.bullet.into(),
            Some(Marker::Number(number)) => self.dialect.list_number(number),
        };
        let quote = if line.quoted { "> " } else { "" };
        let indent = markup.indent.repeat(line.indent);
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

    /// Markup next to markup reads as something else, and some markup needs a word boundary.
    fn would_fuse(&self, before: &str, piece: &str, is_marked: bool) -> bool {
        let is_markup = |c| "*_~`".contains(c);
        let (Some(last), Some(next)) = (before.chars().last(), piece.chars().next()) else {
            return false;
        };
        let (closes, opens) = (is_markup(last), is_marked && is_markup(next));
        let touches_word = (closes && next.is_alphanumeric()) || (opens && last.is_alphanumeric());
        (closes && opens) || (touches_word && self.dialect.markup().needs_word_boundary)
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
            return self.styled(&safe::unlinked(&text, &self.link_hosts), span.style);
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
        let url = safe::trusted(address, &self.link_hosts)?;
        let label = Some(label).filter(|label| *label != address && !label.trim().is_empty());
        let label = label.map(|label| self.dialect.escape(&safe::unlinked(label, &[])));
        let link = self.dialect.link(&url, label.as_deref());
        (size(&link) <= PIECE).then_some(link)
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
        let markup = self.dialect.markup();
        let marks = ["`", markup.italic, markup.bold, markup.struck];
        let mut core = if style.code {
            self.verbatim(&core.replace('`', "ˋ"))
        } else {
            self.dialect.escape(core)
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
        self.dialect
            .escape_in_code(&text.replace('`', &format!("`{BREAK}")))
    }
}
