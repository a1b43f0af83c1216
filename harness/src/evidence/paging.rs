//! Follows a result from page to page. Once the last has been read, the pages together are whole.

use std::collections::HashMap;

use super::facts::{FactIndex, FactKind};
use super::fields::FieldHints;
use super::results::amounts::column_sum;
use super::results::pages::PagePlace;
use super::{Evidence, EvidenceItem, ItemOrigin, ToolResult};

/// The pages of one call that have been read so far, from its first on.
pub(super) struct PageRun {
    tool: String,
    last: PagePlace,
    rows: usize,
    /// Where each page is among the evidence's items.
    items: Vec<usize>,
    /// The names of the pages' main tables.
    pub tables: Vec<String>,
    pub is_whole: bool,
}

/// Takes numbered results in call order, and gives the numbers of those that are pages of a whole run.
pub fn in_whole_runs(results: Vec<(usize, ToolResult)>) -> Vec<usize> {
    let mut evidence = Evidence::default();
    let mut number_of_item = HashMap::new();
    for (number, result) in results {
        number_of_item.insert(evidence.items.len(), number);
        evidence.add(result);
    }
    let whole = evidence.page_runs.iter().filter(|run| run.is_whole);
    whole
        .flat_map(|run| &run.items)
        .map(|item| number_of_item[item])
        .collect()
}

impl Evidence {
    /// The run that this page goes on with, if there is one.
    pub(super) fn run_before(&self, tool: &str, place: &PagePlace) -> Option<usize> {
        self.page_runs.iter().rposition(|run| {
            !run.is_whole && run.tool == tool && place.follows(&run.last, run.items.len(), run.rows)
        })
    }

    /// Notes that the latest item is a page. `run` is the one that it goes on with, or None for a first page.
    pub(super) fn note_page(
        &mut self,
        tool: &str,
        place: PagePlace,
        run: Option<usize>,
        table: Option<String>,
    ) -> usize {
        let rows = place.rows();
        let at = match run {
            Some(at) => {
                self.page_runs[at].last = place;
                at
            }
            None => {
                let (items, tables) = Default::default();
                self.page_runs.push(PageRun {
                    tool: tool.into(),
                    last: place,
                    rows: 0,
                    items,
                    tables,
                    is_whole: false,
                });
                self.page_runs.len() - 1
            }
        };
        let run = &mut self.page_runs[at];
        run.rows += rows;
        run.items.push(self.items.len() - 1);
        run.tables.extend(table);
        at
    }

    /// Puts the count and the sums of all the pages in place of those of each, which are no totals.
    pub(super) fn finish_run(&mut self, at: usize) {
        let run = &mut self.page_runs[at];
        run.is_whole = true;
        for &item in &run.items {
            self.items[item].partial_tools.clear();
            self.items[item].facts.forget_totals();
        }
        let pages: Vec<_> = self
            .tables
            .iter()
            .filter(|queryable| run.tables.contains(&queryable.name))
            .collect();
        let mut facts = FactIndex::default();
        facts.add_count(run.rows);
        for name in pages.iter().take(1).flat_map(|first| &first.table.columns) {
            let hints = FieldHints::from_name(name);
            let sums = pages.iter().map(|page| {
                let column = page
                    .table
                    .columns
                    .iter()
                    .position(|column| column == name)?;
                column_sum(&page.table, column)
            });
            if let (Some(sum), false) = (sums.sum(), hints.is_label) {
                facts.add_number(sum, hints, FactKind::Sum, 0);
            }
        }
        facts.sort();
        self.items.push(EvidenceItem {
            facts,
            origin: ItemOrigin::Server,
            partial_tools: Vec::new(),
        });
    }
}
