//! Measures the check on the model-labelled answers in `tests/labelled`.

use super::Evidence;
use super::tests::{STAMP, lookup};

#[derive(Debug, Default)]
struct Score {
    /// There are as many right answers as wrong ones.
    pairs: usize,
    foreign: usize,
    false_alarms: Vec<String>,
    missed: Vec<String>,
}

fn score(set: &str) -> Score {
    let (mut score, mut evidence, mut arguments) = (Score::default(), Evidence::default(), "{}");
    for (kind, text) in set.lines().filter_map(|line| line.split_once(' ')) {
        let lines = text.replace('¶', "\n");
        match kind {
            "?" => {
                evidence = Evidence::default();
                [STAMP, text]
                    .into_iter()
                    .for_each(|given| evidence.given(given));
            }
            "<" => arguments = text,
            "=" => drop(evidence.add(lookup(arguments, &lines).as_result())),
            language => {
                let (head, rest) = lines.split_once('{').unwrap();
                let (figures, tail) = rest.split_once('}').unwrap();
                let (right, wrong) = figures.split_once('|').unwrap();
                let flagged = |figure| evidence.check(&format!("{head}{figure}{tail}")).unverified;
                score.pairs += 1;
                score.foreign += usize::from(language != "en");
                score.false_alarms.extend(
                    flagged(right)
                        .iter()
                        .take(1)
                        .map(|figure| format!("{figure}: {text}")),
                );
                score
                    .missed
                    .extend(flagged(wrong).is_empty().then(|| text.to_owned()));
            }
        }
    }
    score
}

fn meets_the_goal(name: &str, score: &Score) {
    let (pairs, missed, alarms) = (score.pairs, score.missed.len(), score.false_alarms.len());
    println!(
        "{name}: flagged {} of {pairs} wrong and {alarms} of {pairs} right answers",
        pairs - missed
    );
    assert!(pairs >= 75 && score.foreign * 5 >= pairs);
    assert!(missed * 20 <= pairs && alarms * 50 <= pairs);
}

#[test]
fn the_tuning_set_meets_the_goal() {
    let score = score(include_str!("../../../tests/labelled/tuning.txt"));
    println!("{score:#?}");
    meets_the_goal("tuning", &score);
}

#[test]
fn the_held_out_set_meets_the_goal() {
    meets_the_goal(
        "held out",
        &score(include_str!("../../../tests/labelled/held-out.txt")),
    );
}
