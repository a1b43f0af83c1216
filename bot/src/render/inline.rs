//! One line of styled text, in a platform's markup.

use super::Renderer;
use super::dialect::size;
use super::markdown::{Line, Marker, Span, Style};
use super::safe::{self, BREAK};

/// No fragment is longer, so that a line can be broken wherever a message ends.
const MAX_FRAGMENT_SIZE: usize = 800;
/// This many characters fit a fragment, however they are escaped.
const CHUNK_CHARS: usize = 150;

/// A stretch of markup that is complete in itself, so a line may be broken before or after it.
struct Fragment {
    markup: String,
    is_styled: bool,
}

/// Short stretches of the text, cut after a space where there is one.
pub fn chunks(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        if text.is_empty() {
            return None;
        }
        let (chunk, rest) = text.split_at(chunk_end(text));
        text = rest;
        Some(chunk)
    })
}

fn chunk_end(text: &str) -> usize {
    let Some((limit, _)) = text.char_indices().nth(CHUNK_CHARS) else {
        return text.len();
    };
    text[..limit].rfind(' ').map_or(limit, |space| space + 1)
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
        for fragment in line.spans.iter().flat_map(|span| self.fragments(span)) {
            // One more is counted for the break that may go before it.
            let needed = size(&fragment.markup) + 1;
            if used + needed > limit {
                lines.push(std::mem::replace(&mut current, quote.into()));
                used = quote.len();
            } else if self.needs_break(&current, &fragment) {
                current.push(BREAK);
            }
            current.push_str(&fragment.markup);
            used += needed;
        }
        lines.push(current);
        lines
    }

    /// Whether a fragment must be kept apart from what is before it. Two marks side by side read as another mark, and
    /// some platforms ignore a mark that touches a word.
    fn needs_break(&self, before: &str, fragment: &Fragment) -> bool {
        let is_mark = |c| "*_~`".contains(c);
        let (Some(last), Some(next)) = (before.chars().last(), fragment.markup.chars().next())
        else {
            return false;
        };
        let closes = is_mark(last);
        let opens = fragment.is_styled && is_mark(next);
        let touches_word = (closes && next.is_alphanumeric()) || (opens && last.is_alphanumeric());
        (closes && opens) || (touches_word && self.dialect.markup().needs_word_boundary)
    }

    /// Each piece is whole markup, with whether it is styled.
    fn fragments(&self, span: &Span) -> Vec<Fragment> {
        if let Some(address) = &span.link
            && let Some(link) = self.link(address, &span.text)
        {
            return vec![link];
        }
        let text = span.spelled_out();
        if span.style.code {
            return self.styled(&safe::unlinked(&text, &self.link_hosts), span.style);
        }
        let mut fragments = Vec::new();
        for (piece, is_address) in safe::split_addresses(&text) {
            if !is_address {
                fragments.extend(self.styled(&safe::unpinged(piece), span.style));
            } else if let Some(link) = self.link(piece, piece) {
                fragments.push(link);
            } else {
                // In a code span, the platform makes no link of it.
                let code = Style {
                    code: true,
                    ..Style::default()
                };
                fragments.extend(self.styled(&safe::unlinked(piece, &[]), code));
            }
        }
        fragments
    }

    /// A link, if the address is on a listed host and the link fits a fragment.
    fn link(&self, address: &str, label: &str) -> Option<Fragment> {
        let url = safe::trusted(address, &self.link_hosts)?;
        let markup = if label == address || label.trim().is_empty() {
            self.dialect.link(&url, None)
        } else {
            let label = self.dialect.escape(&safe::unlinked(label, &[]));
            self.dialect.link(&url, Some(&label))
        };
        if size(&markup) > MAX_FRAGMENT_SIZE {
            return None;
        }
        Some(Fragment {
            markup,
            is_styled: false,
        })
    }

    fn styled(&self, text: &str, style: Style) -> Vec<Fragment> {
        let fragment = |text| Fragment {
            markup: self.wrap(text, style),
            is_styled: style != Style::default(),
        };
        let whole = fragment(text);
        if size(&whole.markup) <= MAX_FRAGMENT_SIZE {
            vec![whole]
        } else {
            chunks(text).map(fragment).collect()
        }
    }

    /// The text, escaped and between its style's marks. Space at either end stays outside the marks.
    fn wrap(&self, text: &str, style: Style) -> String {
        let core = text.trim();
        if core.is_empty() {
            return text.into();
        }
        let before = &text[..text.len() - text.trim_start().len()];
        let after = &text[text.trim_end().len()..];
        let mut core = if style.code {
            self.verbatim(&core.replace('`', "ˋ"))
        } else {
            self.dialect.escape(core)
        };
        let markup = self.dialect.markup();
        for (applies, mark) in [
            (style.code, "`"),
            (style.italic, markup.italic),
            (style.bold, markup.bold),
            (style.struck, markup.struck),
        ] {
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
