//! Markdown, reduced to what chat can show: lines of styled text, code and tables.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};
use tabular::{Cell, Table};

use super::safe::{inert, one_line};

/// Deeper lists are indented no further.
const MAX_INDENT: usize = 5;
const MAX_LANGUAGE_BYTES: usize = 15;

/// A paragraph or list, a code block, or a table.
pub enum Block {
    Prose(Vec<Line>),
    Code { language: String, text: String },
    Table(Table),
}

/// One line of prose.
#[derive(Default)]
pub struct Line {
    pub quoted: bool,
    pub indent: usize,
    pub marker: Option<Marker>,
    pub spans: Vec<Span>,
}

/// What starts an item of a list.
pub enum Marker {
    Bullet,
    /// As written, since it may be a figure.
    Number(String),
}

/// A run of text in one style, which may be a link's label.
#[derive(Clone, Default)]
pub struct Span {
    pub text: String,
    pub style: Style,
    pub link: Option<String>,
}

/// The kinds of emphasis that a span has.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Style {
    pub bold: bool,
    pub italic: bool,
    pub struck: bool,
    pub code: bool,
}

pub fn parse(source: &str) -> Vec<Block> {
    let mut builder = BlockBuilder {
        source,
        ..BlockBuilder::default()
    };
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    for (event, range) in Parser::new_ext(source, options).into_offset_iter() {
        match event {
            Event::Start(tag) => builder.start(tag, range),
            Event::End(tag) => builder.end(tag, range),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                builder.text(&text, false)
            }
            Event::Code(text) => builder.text(&text, true),
            Event::SoftBreak | Event::HardBreak => builder.text("\n", false),
            _ => builder.end_block(),
        }
    }
    builder.end_block();
    builder.blocks
}

impl Line {
    /// A line of one span.
    pub fn of_text(text: String, style: Style) -> Self {
        Self {
            spans: vec![Span {
                text,
                style,
                link: None,
            }],
            ..Self::default()
        }
    }
}

impl Span {
    /// The text with its link's address, where there is no markup for a link.
    pub fn spelled_out(&self) -> String {
        match &self.link {
            Some(address) if *address != self.text => format!("{} ({address})", self.text),
            _ => self.text.clone(),
        }
    }
}

/// Builds blocks from the parser's events.
#[derive(Default)]
struct BlockBuilder<'a> {
    source: &'a str,
    blocks: Vec<Block>,
    /// The finished lines of the prose block that is open.
    lines: Vec<Line>,
    line: Line,
    code: Option<OpenCode>,
    /// The rows of the table that is open, with its header first.
    rows: Option<Vec<Vec<String>>>,
    /// Where in the source the last cell ended.
    cell_end: usize,
    links: Vec<OpenLink>,
    // How many of each of these are open.
    bold: usize,
    italic: usize,
    struck: usize,
    quotes: usize,
    lists: usize,
}

struct OpenCode {
    language: String,
    text: String,
}

struct OpenLink {
    /// It is empty for an email address, which is shown as plain text.
    address: String,
    has_text: bool,
}

impl OpenCode {
    /// What follows the opening fence is the language if it looks like one, such as `sql`, `c++` or `python3`.
    /// Anything else is kept as the first line of the code.
    fn new(kind: &CodeBlockKind) -> Self {
        let info = match kind {
            CodeBlockKind::Fenced(info) => inert(info),
            CodeBlockKind::Indented => "".into(),
        };
        let name = info.trim_end_matches(['+', '2', '3']);
        let is_language =
            info.len() <= MAX_LANGUAGE_BYTES && name.chars().all(|c| c.is_ascii_alphabetic());
        if is_language {
            Self {
                language: info.into(),
                text: String::new(),
            }
        } else {
            Self {
                language: String::new(),
                text: format!("{info}\n"),
            }
        }
    }
}

impl BlockBuilder<'_> {
    fn start(&mut self, tag: Tag, range: Range<usize>) {
        match tag {
            Tag::Strong => self.bold += 1,
            Tag::Heading { .. } => {
                self.end_line();
                self.bold += 1;
            }
            Tag::Emphasis => self.italic += 1,
            Tag::Strikethrough => self.struck += 1,
            Tag::Link {
                link_type: LinkType::Email,
                ..
            } => self.links.push(OpenLink {
                address: String::new(),
                has_text: true,
            }),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push(OpenLink {
                    address: one_line(&dest_url),
                    has_text: false,
                });
            }
            Tag::Item => {
                self.end_line();
                self.line.marker = Some(marker_of(&self.source[range]));
            }
            Tag::List(_) => {
                self.end_line();
                self.lists += 1;
            }
            Tag::BlockQuote(_) => {
                self.end_line();
                self.quotes += 1;
            }
            Tag::CodeBlock(kind) => {
                self.end_block();
                self.code = Some(OpenCode::new(&kind));
            }
            Tag::Table(_) => {
                self.end_block();
                self.rows = Some(Vec::new());
            }
            Tag::TableHead | Tag::TableRow => {
                if let Some(rows) = &mut self.rows {
                    rows.push(Vec::new());
                }
            }
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd, range: Range<usize>) {
        match tag {
            TagEnd::Strong => self.bold -= 1,
            TagEnd::Emphasis => self.italic -= 1,
            TagEnd::Strikethrough => self.struck -= 1,
            TagEnd::Link | TagEnd::Image => self.end_link(),
            TagEnd::CodeBlock => {
                if let Some(OpenCode { language, text }) = self.code.take() {
                    self.blocks.push(Block::Code { language, text });
                }
            }
            TagEnd::TableCell => self.end_cell(range),
            TagEnd::TableRow => self.keep_extra_cells(range),
            TagEnd::Table => self.end_table(),
            TagEnd::TableHead => {}
            _ => {
                self.end_line();
                match tag {
                    TagEnd::Heading(_) => self.bold -= 1,
                    TagEnd::List(_) => self.lists -= 1,
                    TagEnd::BlockQuote(_) => self.quotes -= 1,
                    _ => {}
                }
                if self.lists == 0 {
                    self.end_block();
                }
            }
        }
    }

    /// A link with no label shows its address.
    fn end_link(&mut self) {
        if let Some(link) = self.links.last()
            && !link.has_text
        {
            let address = link.address.clone();
            self.text(&address, false);
        }
        self.links.pop();
    }

    fn end_cell(&mut self, range: Range<usize>) {
        let spans = self.line.spans.drain(..);
        let cell = spans.map(|span| span.spelled_out()).collect();
        if let Some(rows) = &mut self.rows
            && let Some(row) = rows.last_mut()
        {
            row.push(cell);
        }
        if !range.is_empty() {
            self.cell_end = range.end;
        }
    }

    fn end_table(&mut self) {
        let mut rows = self.rows.take().unwrap_or_default().into_iter();
        let columns = rows.next().unwrap_or_default();
        let rows = rows
            .map(|row| row.into_iter().map(Cell::Text).collect::<Vec<_>>())
            .collect();
        self.blocks.push(Block::Table(Table {
            columns,
            rows,
            truncated: false,
        }));
    }

    /// The parser drops cells beyond the header's count, so their text is added to the row's last cell.
    fn keep_extra_cells(&mut self, row: Range<usize>) {
        let extra = self
            .source
            .get(self.cell_end.max(row.start)..row.end)
            .unwrap_or_default();
        let extra = extra.trim_matches(|c: char| c == '|' || c.is_whitespace());
        let last = self
            .rows
            .as_mut()
            .and_then(|rows| rows.last_mut()?.last_mut());
        if let Some(last) = last
            && !extra.is_empty()
        {
            *last = format!("{last} | {extra}");
        }
    }

    fn text(&mut self, text: &str, code: bool) {
        let text = inert(text);
        if let Some(block) = &mut self.code {
            block.text.push_str(&text);
            return;
        }
        let style = Style {
            bold: self.bold > 0,
            italic: self.italic > 0,
            struck: self.struck > 0,
            code,
        };
        // Only a link's first span carries it, so that its address is shown once.
        let mut link = None;
        if let Some(open) = self.links.last_mut()
            && !open.address.is_empty()
            && !open.has_text
        {
            open.has_text = true;
            link = Some(open.address.clone());
        }
        for (number, piece) in text.split('\n').enumerate() {
            if number > 0 && self.rows.is_none() {
                self.end_line();
            }
            match self.line.spans.last_mut() {
                Some(last) if last.style == style && last.link.is_none() && link.is_none() => {
                    last.text.push_str(piece)
                }
                _ if piece.is_empty() && link.is_none() => {}
                _ => self.line.spans.push(Span {
                    text: piece.into(),
                    style,
                    link: link.take(),
                }),
            }
        }
    }

    fn end_line(&mut self) {
        if self.line.spans.is_empty() && !matches!(self.line.marker, Some(Marker::Number(_))) {
            return;
        }
        let line = std::mem::take(&mut self.line);
        // An item's marker takes the place of its last indent.
        let depth = if line.marker.is_some() {
            self.lists.saturating_sub(1)
        } else {
            self.lists
        };
        let indent = depth.min(MAX_INDENT);
        self.lines.push(Line {
            quoted: self.quotes > 0,
            indent,
            ..line
        });
    }

    fn end_block(&mut self) {
        self.end_line();
        self.line.marker = None;
        if !self.lines.is_empty() {
            self.blocks
                .push(Block::Prose(std::mem::take(&mut self.lines)));
        }
    }
}

/// The marker that a list item's source begins with.
fn marker_of(item: &str) -> Marker {
    let item = item.trim_start_matches([' ', '\t', '>']);
    let number: String = item.chars().take_while(char::is_ascii_digit).collect();
    if number.is_empty() {
        Marker::Bullet
    } else {
        Marker::Number(number)
    }
}
