//! Finds the tables that a question needs.
//!
//! A question names only some of them. The rest are tables that those join to, and nearly all are in one schema. So a
//! table's own score is raised by its best neighbour's, and by its schema's.

use std::collections::HashMap;

use ranking::{RankedIndex, SearchEntry};

use super::table_set::TableSet;

const NEIGHBOUR_WEIGHT: f32 = 0.3;
const SCHEMA_WEIGHT: f32 = 1.0;
/// A schema scores as the mean of this many of its best tables.
const TABLES_FOR_SCHEMA_SCORE: usize = 3;
/// In a schema of up to this many tables, even those that share no word with the question may be needed.
const SMALL_SCHEMA: usize = 30;
/// A table that scores much less than the best one is noise.
const MIN_SHARE_OF_BEST: f32 = 0.25;

/// A column whose name ends in one of these is likely to join tables.
const KEY_ENDINGS: [&str; 4] = ["id", "key", "code", "uuid"];
/// A column that more tables have than this, such as `tenant_id`, does not make them neighbours of each other.
const MAX_TABLES_WITH_KEY: usize = 10;

/// The tables of one set, ready to be searched.
pub(super) struct TableSearch {
    index: RankedIndex,
    /// For each table, those that it joins to in either direction.
    neighbours: Vec<Vec<usize>>,
    /// The tables of each schema.
    schemas: Vec<Vec<usize>>,
}

impl TableSearch {
    pub fn new(set: &TableSet) -> Self {
        let mut entries = Vec::new();
        let mut neighbours = neighbours_by_name(set);
        let mut schemas: HashMap<&str, Vec<usize>> = HashMap::new();
        for (at, table) in set.tables.iter().enumerate() {
            let mut words = vec![table.stored.namespace.as_str(), &table.note];
            for column in &table.columns {
                words.extend([column.name.as_str(), &column.note]);
                words.extend(column.labels.iter().map(String::as_str));
            }
            entries.push(SearchEntry {
                title: table.stored.bare_name.clone(),
                body: words.join(" "),
            });
            for join in set.joins[at].iter().filter(|join| join.target != at) {
                neighbours[at].push(join.target);
                neighbours[join.target].push(at);
            }
            schemas.entry(&table.stored.namespace).or_default().push(at);
        }
        Self {
            index: RankedIndex::new(entries),
            neighbours,
            schemas: schemas.into_values().collect(),
        }
    }

    /// The positions of the tables that may be needed, best first.
    pub fn rank(&self, question: &str) -> Vec<usize> {
        let own = self.index.scores(question);
        let schema_scores: Vec<f32> = self
            .schemas
            .iter()
            .map(|tables| schema_score(tables, &own))
            .collect();
        let best_schema = schema_scores
            .iter()
            .copied()
            .fold(f32::MIN_POSITIVE, f32::max);

        let mut scored = Vec::new();
        for (tables, schema_score) in self.schemas.iter().zip(schema_scores) {
            for &at in tables {
                let neighbour = self.neighbours[at]
                    .iter()
                    .map(|&other| own[other])
                    .fold(0.0, f32::max);
                let score = own[at] + NEIGHBOUR_WEIGHT * neighbour;
                if score > 0.0 || (schema_score > 0.0 && tables.len() <= SMALL_SCHEMA) {
                    scored.push((at, score + SCHEMA_WEIGHT * schema_score / best_schema));
                }
            }
        }
        scored.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        let floor = scored
            .first()
            .map_or(0.0, |(_, best)| best * MIN_SHARE_OF_BEST);
        scored
            .into_iter()
            .take_while(|(_, score)| *score >= floor)
            .map(|(at, _)| at)
            .collect()
    }
}

/// Many databases declare no keys. There `customer_id` leads to `customers`, and to other tables with a `customer_id`.
fn neighbours_by_name(set: &TableSet) -> Vec<Vec<usize>> {
    let mut by_name = HashMap::new();
    let mut by_key: HashMap<_, Vec<usize>> = HashMap::new();
    for (at, table) in set.tables.iter().enumerate() {
        let namespace = &table.stored.namespace;
        by_name.insert((namespace, ranking::terms(&table.stored.bare_name)), at);
        for column in &table.columns {
            if let [subject @ .., ending] = &text::words_of_name(&column.name)[..]
                && !subject.is_empty()
                && KEY_ENDINGS.contains(&ending.as_str())
            {
                by_key
                    .entry((namespace, ranking::terms(&subject.join(" "))))
                    .or_default()
                    .push(at);
            }
        }
    }
    let mut neighbours = vec![Vec::new(); set.tables.len()];
    for (key, tables) in &by_key {
        for &at in tables {
            if let Some(&target) = by_name.get(key).filter(|target| **target != at) {
                neighbours[at].push(target);
                neighbours[target].push(at);
            }
            if tables.len() <= MAX_TABLES_WITH_KEY {
                neighbours[at].extend(tables.iter().filter(|other| **other != at));
            }
        }
    }
    neighbours
}

fn schema_score(tables: &[usize], own: &[f32]) -> f32 {
    let mut scores: Vec<f32> = tables.iter().map(|&at| own[at]).collect();
    scores.sort_by(|a, b| b.total_cmp(a));
    scores.iter().take(TABLES_FOR_SCHEMA_SCORE).sum::<f32>() / TABLES_FOR_SCHEMA_SCORE as f32
}
