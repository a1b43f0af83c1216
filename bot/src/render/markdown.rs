//! Markdown, reduced to what chat can show: lines of styled text, code and tables.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};
use tabular::{Cell, Table};

use super::safe::inert;

/// Deeper lists are indented no further.
const MAX_INDENT: usize = 5;

pub enum Block {
    Prose(Vec<Line>),
    Code { language: String, text: String },
    Table(Table),
}

#[derive(Default)]
pub struct Line {
    pub quoted: bool,
    pub indent: usize,
    pub marker: Option<Marker>,
    pub spans: Vec<Span>,
}

pub enum Marker {
    Bullet,
    /// As written, since it may be a figure.
    Number(String),
}

#[derive(Clone, Default)]
pub struct Span {
    pub text: String,
    pub style: Style,
    pub link: Option<String>,
}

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

impl Span {
    /// The text with its link's address, where there is no markup for a link.
    pub fn spelled_out(&self) -> String {
        match &self.link {
            Some(address) if *address != self.text => format!("{} ({address})", self.text),
            _ => self.text.clone(),
        }
    }
}

#[derive(Default)]
struct BlockBuilder<'a> {
    source: &'a str,
    blocks: Vec<Block>,
    lines: Vec<Line>,
    line: Line,
    code: Option<(String, String)>,
    rows: Option<Vec<Vec<String>>>,
    cell_end: usize,
    /// The open links' addresses, each with whether it has had any text.
    links: Vec<(String, bool)>,
    // How deep we are in each of these.
    bold: usize,
    italic: usize,
    struck: usize,
    quotes: usize,
    lists: usize,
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
            } => self.links.push((String::new(), true)),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((super::safe::one_line(&dest_url), false));
            }
            Tag::Item => {
                self.end_line();
                let item = self.source[range].trim_start_matches([' ', '\t', '>']);
                let number: String = item.chars().take_while(char::is_ascii_digit).collect();
                self.line.marker = Some(if number.is_empty() {
                    Marker::Bullet
                } else {
                    Marker::Number(number)
                });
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
                let info = if let CodeBlockKind::Fenced(info) = &kind {
                    inert(info)
                } else {
                    "".into()
                };
                let name = info.trim_end_matches(['+', '2', '3']);
                let is_language = info.len() < 16 && name.chars().all(|c| c.is_ascii_alphabetic());
                self.code = Some(if is_language {
                    (info.into(), String::new())
                } else {
                    (String::new(), format!("{info}\n"))
                });
            }
            Tag::Table(_) => {
                self.end_block();
                self.rows = Some(Vec::new());
            }
            Tag::TableHead | Tag::TableRow => {
                self.rows.iter_mut().for_each(|rows| rows.push(Vec::new()))
            }
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd, range: Range<usize>) {
        match tag {
            TagEnd::Strong => self.bold -= 1,
            TagEnd::Emphasis => self.italic -= 1,
            TagEnd::Strikethrough => self.struck -= 1,
            TagEnd::Link | TagEnd::Image => {
                if let Some((address, false)) = self.links.last().cloned() {
                    self.text(&address, false);
                }
                self.links.pop();
            }
            TagEnd::CodeBlock => {
                self.blocks.extend(
                    self.code
                        .take()
                        .map(|(language, text)| Block::Code { language, text }),
                );
            }
            TagEnd::TableCell => {
                let cell = self
                    .line
                    .spans
                    .drain(..)
                    .map(|span| span.spelled_out())
                    .collect();
                if let Some(row) = self.rows.as_mut().and_then(|rows| rows.last_mut()) {
                    row.push(cell);
                }
                if !range.is_empty() {
                    self.cell_end = range.end;
                }
            }
            TagEnd::TableRow => self.keep_extra_cells(range),
            TagEnd::Table => {
                let mut rows = self.rows.take().into_iter().flatten();
                let columns = rows.next().unwrap_or_default();
                let rows = rows
                    .map(|row| row.into_iter().map(Cell::Text).collect())
                    .collect();
                self.blocks.push(Block::Table(Table {
                    columns,
                    rows,
                    truncated: false,
                }));
            }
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

    /// The parser drops cells beyond the header's count.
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
        if let Some(last) = last.filter(|_| !extra.is_empty()) {
            *last = format!("{last} | {extra}");
        }
    }

    fn text(&mut self, text: &str, code: bool) {
        let text = inert(text);
        if let Some((_, so_far)) = &mut self.code {
            return so_far.push_str(&text);
        }
        let style = Style {
            bold: self.bold > 0,
            italic: self.italic > 0,
            struck: self.struck > 0,
            code,
        };
        let link = self
            .links
            .last_mut()
            .filter(|(address, _)| !address.is_empty());
        // Only a link's first piece carries it, so that its address is shown once.
        let mut link = link
            .and_then(|(address, seen)| (!std::mem::replace(seen, true)).then(|| address.clone()));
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
        let indent = self
            .lists
            .saturating_sub(usize::from(line.marker.is_some()))
            .min(MAX_INDENT);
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
