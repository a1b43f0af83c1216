//! Measures the check on the model-labelled answers in `tests/labelled`.

use super::{Evidence, lookup};

const STAMP: &str =
    "[Saturday 2027-01-02 13:05, week 2026-W53, Atlantic/Reykjavik. Asked by Alice]";

#[derive(Debug, Default)]
struct Score {
    /// There are as many right answers as wrong ones.
    pairs: usize,
    foreign: usize,
    false_alarms: Vec<String>,
    missed: Vec<String>,
}

impl Score {
    /// Checks an answer both ways. It holds its right and its wrong figure as `{right|wrong}`.
    fn add_pair(&mut self, evidence: &Evidence, language: &str, text: &str) {
        let answer = with_newlines(text);
        let (head, rest) = answer.split_once('{').unwrap();
        let (figures, tail) = rest.split_once('}').unwrap();
        let (right, wrong) = figures.split_once('|').unwrap();
        let flagged = |figure| evidence.check(&format!("{head}{figure}{tail}")).unverified;

        self.pairs += 1;
        if language != "en" {
            self.foreign += 1;
        }
        if let Some(figure) = flagged(right).first() {
            self.false_alarms.push(format!("{figure}: {text}"));
        }
        if flagged(wrong).is_empty() {
            self.missed.push(text.to_owned());
        }
    }
}

/// A line starts with `?` for a question, `<` for arguments, `=` for a result, or else an answer's language.
fn score(set: &str) -> Score {
    let mut score = Score::default();
    let mut evidence = Evidence::default();
    let mut arguments = "{}";
    for (kind, text) in set.lines().filter_map(|line| line.split_once(' ')) {
        match kind {
            "?" => {
                evidence = Evidence::default();
                evidence.given(STAMP);
                evidence.given(text);
            }
            "<" => arguments = text,
            "=" => {
                evidence.add(lookup(arguments, &with_newlines(text)).as_result());
            }
            language => score.add_pair(&evidence, language, text),
        }
    }
    score
}

fn with_newlines(text: &str) -> String {
    text.replace('¶', "\n")
}

/// At most 5% of wrong answers may pass, and at most 2% of right ones be flagged. A fifth must not be English.
fn meets_the_goal(name: &str, score: &Score) {
    let pairs = score.pairs;
    let missed = score.missed.len();
    let alarms = score.false_alarms.len();
    println!(
        "{name}: flagged {} of {pairs} wrong and {alarms} of {pairs} right answers",
        pairs - missed
    );
    assert!(pairs >= 75 && score.foreign * 5 >= pairs);
    assert!(missed * 20 <= pairs && alarms * 50 <= pairs);
}

#[test]
fn the_tuning_set_meets_the_goal() {
    let score = score(include_str!("../../../../tests/labelled/tuning.txt"));
    println!("{score:#?}");
    meets_the_goal("tuning", &score);
}

#[test]
fn the_held_out_set_meets_the_goal() {
    meets_the_goal(
        "held out",
        &score(include_str!("../../../../tests/labelled/held-out.txt")),
    );
}
