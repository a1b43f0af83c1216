//! An answer as sentences of words.

use std::ops::Range;

use crate::evidence::check::claims::ends_sentence;
use crate::evidence::figure::Hedge;
use crate::evidence::figure::words::{Cue, Sense, Word};

/// A longer run of words is no sentence that the rules can follow.
const MAX_TOKENS: usize = 120;

/// One sentence, or one line of a list or a table.
pub struct Sentence<'a> {
    pub tokens: Vec<Token<'a>>,
    pub uses_capitals: bool,
}

/// A word or a numeral, in its place in the whole text.
pub struct Token<'a> {
    pub word: Word<'a>,
    /// Without case and accents.
    pub folded: String,
    /// Empty for a word such as "the".
    pub stem: String,
    /// What stands between it and the token before, without spaces.
    pub gap: &'a str,
    /// Only a dash or a slash stands between it and the token before.
    pub is_joined: bool,
    /// Tokens with no semicolon, "and", "while" or the like between them share this.
    pub clause: usize,
}

/// The sentences of `text[line]`.
pub fn split(text: &str, line: Range<usize>) -> Vec<Sentence<'_>> {
    let mut sentences = Vec::new();
    let mut tokens: Vec<Token> = Vec::new();
    let mut previous_end = line.start;
    let mut clause = 0;
    for span in word_spans(&text[line.clone()]) {
        let span = line.start + span.start..line.start + span.end;
        let follows_initial = tokens
            .last()
            .is_some_and(|last| last.word.text.len() == 1 && last.is_capital());
        if ends_sentence(&text[previous_end..span.end]) && !follows_initial {
            sentences.push(Sentence::of(std::mem::take(&mut tokens)));
        }
        let word = Word::new(&text[span.clone()], span.start);
        let gap = text[previous_end..span.start].trim();
        if gap.contains(';') || word.has_cue(Cue::Break) {
            clause += 1;
        }
        let is_joined =
            !tokens.is_empty() && matches!(&text[previous_end..span.start], "-" | "–" | "/");
        // A code such as `US` is no everyday word, and a numeral has no stem.
        let is_code = word.text.len() > 1 && !word.text.contains(char::is_lowercase);
        let stem = if is_code {
            word.text.to_lowercase()
        } else {
            ranking::terms(word.text).pop().unwrap_or_default()
        };
        tokens.push(Token {
            word,
            folded: text::fold(word.text),
            stem,
            gap,
            is_joined,
            clause,
        });
        previous_end = span.end;
    }
    sentences.push(Sentence::of(tokens));
    sentences.retain(|sentence| (1..=MAX_TOKENS).contains(&sentence.tokens.len()));
    sentences
}

/// Each run of letters and digits. A point or comma between digits is part of it.
pub fn word_spans(text: &str) -> Vec<Range<usize>> {
    let is_digit = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    let mut spans: Vec<Range<usize>> = Vec::new();
    for (at, c) in text.char_indices() {
        let joins_digits = matches!(c, '.' | ',') && at > 0 && is_digit(at - 1) && is_digit(at + 1);
        if !c.is_alphanumeric() && !joins_digits {
            continue;
        }
        match spans.last_mut() {
            Some(last) if last.end == at => last.end += c.len_utf8(),
            _ => spans.push(at..at + c.len_utf8()),
        }
    }
    spans
}

impl<'a> Sentence<'a> {
    fn of(tokens: Vec<Token<'a>>) -> Self {
        Self {
            uses_capitals: tokens.iter().any(Token::is_capital),
            tokens,
        }
    }

    pub fn has(&self, cue: Cue) -> bool {
        self.tokens.iter().any(|token| token.is(cue))
    }

    /// Whether a table that has none of its figures may still contradict it.
    pub fn says_more_than_its_figures(&self) -> bool {
        let is_a_claim = |sense: &Sense| {
            matches!(
                sense,
                Sense::Number(_)
                    | Sense::Month(_)
                    | Sense::Hedge(Hedge::Over | Hedge::Under)
                    | Sense::Cue(
                        Cue::Most | Cue::Least | Cue::More | Cue::Less | Cue::Rose | Cue::Fell
                    )
            )
        };
        self.tokens
            .iter()
            .flat_map(|token| token.word.senses)
            .any(is_a_claim)
    }

    pub fn has_at(&self, at: usize, cue: Cue) -> bool {
        self.tokens.get(at).is_some_and(|token| token.is(cue))
    }

    /// Where the one word stands that has any of these cues. None if there are several.
    pub fn only(&self, cues: &[Cue]) -> Option<usize> {
        let mut found =
            (0..self.tokens.len()).filter(|&at| cues.iter().any(|cue| self.has_at(at, *cue)));
        found.next().filter(|_| found.next().is_none())
    }

    /// The tokens that have a part in these bytes of the text.
    pub fn tokens_in(&self, span: &Range<usize>) -> Range<usize> {
        let start = self
            .tokens
            .partition_point(|token| token.word.end() <= span.start);
        start
            ..self
                .tokens
                .partition_point(|token| token.word.start < span.end)
                .max(start)
    }

    pub fn span_of(&self, tokens: Range<usize>) -> Range<usize> {
        self.tokens[tokens.start].word.start..self.tokens[tokens.end - 1].word.end()
    }

    /// Up to `count` tokens from `start` on.
    pub fn after(&self, start: usize, count: usize) -> &[Token<'a>] {
        &self.tokens[start.min(self.tokens.len())..(start + count).min(self.tokens.len())]
    }

    /// Up to `count` tokens before `end`.
    pub fn before(&self, end: usize, count: usize) -> &[Token<'a>] {
        &self.tokens[end.saturating_sub(count)..end]
    }
}

impl Token<'_> {
    pub fn is(&self, cue: Cue) -> bool {
        self.word.has_cue(cue)
    }

    pub fn is_capital(&self) -> bool {
        self.word.text.starts_with(char::is_uppercase)
    }
}
