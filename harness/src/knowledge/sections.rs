//! Splits a note at its headings, so that the parts that fit a question can go with it.

use pulldown_cmark::{Event, HeadingLevel, Parser, Tag};

use super::{ShownKnowledge, Taught};

/// A longer section is split between its paragraphs, or else its lines.
const MAX_SECTION_BYTES: usize = 2_000;
const MAX_HEADING_CHARS: usize = 100;

/// Part of a note.
pub struct NoteSection {
    /// The note's name, and the headings that the section stands under.
    pub title: String,
    pub text: String,
    pub shown: ShownKnowledge,
}

pub(super) fn split(note: &Taught<String>) -> Vec<NoteSection> {
    let mut sections = Vec::new();
    let mut add = |headings: &[(HeadingLevel, String)], body: &str| {
        let mut shown = note.shown();
        let mut title = note.name.clone();
        for (_, heading) in headings {
            title += &format!(" > {heading}");
        }
        if let Some((_, heading)) = headings.last() {
            shown.name += &format!("#{heading}");
        }
        for text in pieces(body) {
            sections.push(NoteSection {
                title: title.clone(),
                text: text.to_owned(),
                shown: shown.clone(),
            });
        }
    };

    let text = &note.content;
    let mut headings: Vec<(HeadingLevel, String)> = Vec::new();
    let mut section_start = 0;
    let mut heading_end = 0;
    for (event, span) in Parser::new(text).into_offset_iter() {
        if let Event::Start(Tag::Heading { level, .. }) = event {
            // A heading with only a lower one under it is in that one's title.
            let is_only_a_title = text[heading_end..span.start].trim().is_empty()
                && headings.last().is_some_and(|(above, title)| {
                    *above < level && text[section_start..heading_end].trim().ends_with(title)
                });
            if !is_only_a_title {
                add(&headings, &text[section_start..span.start]);
            }
            headings.retain(|(above, _)| *above < level);
            let line = text[span.clone()].lines().next().unwrap_or_default();
            headings.push((
                level,
                format!("{:.MAX_HEADING_CHARS$}", line.trim_matches(['#', ' '])),
            ));
            section_start = span.start;
            heading_end = span.end;
        }
    }
    add(&headings, &text[section_start..]);
    sections
}

fn pieces(body: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut rest = body.trim();
    while rest.len() > MAX_SECTION_BYTES {
        let start = &rest[..rest.floor_char_boundary(MAX_SECTION_BYTES)];
        let end = ["\n\n", "\n", " "]
            .iter()
            .find_map(|gap| start.rfind(gap))
            .unwrap_or(start.len());
        pieces.push(rest[..end].trim_end());
        rest = rest[end..].trim_start();
    }
    if !rest.is_empty() {
        pieces.push(rest);
    }
    pieces
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn sections(text: &str) -> Vec<NoteSection> {
        let content = text.to_owned();
        split(&Taught {
            name: "words".into(),
            audience: String::new(),
            file: None,
            content,
            digest: String::new(),
        })
    }

    #[test]
    fn a_section_has_the_headings_above_it_and_code_has_none() {
        let found = sections(
            "Intro\n# Money\n## Net\nNo tax.\n```\n# not one\n```\n## Gross\nAll.\n\nDays\n====\nLocal.",
        );
        let titles: Vec<&str> = found.iter().map(|section| section.title.as_str()).collect();
        assert_eq!(
            titles,
            [
                "words",
                "words > Money > Net",
                "words > Money > Gross",
                "words > Days"
            ]
        );
        assert_eq!(found[1].shown.name, "words#Net");
    }

    #[test]
    fn what_markdown_takes_for_a_heading_is_kept() {
        let found = sections("Net has no tax.\nNor refunds.\n---\n# Years start in February");
        assert!(found[0].text.contains("Nor refunds") && found[1].text.contains("February"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_text_is_lost_and_no_section_is_too_long(text in "(ð{1,1500}| |\n\n|\n# h\n){0,12}") {
            let found = sections(&text);
            let kept: usize = found.iter().map(|section| section.text.matches('ð').count()).sum();
            prop_assert_eq!(kept, text.matches('ð').count());
            prop_assert!(found.iter().all(|section| section.text.len() <= MAX_SECTION_BYTES));
        }
    }
}
