//! The interface that the tool loop calls. It checks nothing yet: replace this file whole.

use crate::exchange::*;
pub const GUIDANCE: &str = "";
pub const QUERY_TOOL: &str = "results_query";
pub const SHOW_TOOL: &str = "results_show";
pub fn host_tools() -> Vec<crate::model::ToolSpec> {
    vec![]
}
#[derive(Default)]
pub struct Evidence;
impl Evidence {
    pub fn given(&mut self, _: &str) {}
    pub fn earlier_answer(&mut self, _: &str, _: &[String]) {}
    pub fn recall(&mut self, _: &Lookup) -> Option<String> {
        None
    }
    pub fn add(&mut self, l: &Lookup) -> Seen {
        Seen { text: l.result.clone(), rows: None, partial: false }
    }
    pub fn run(&mut self, _: &str, _: &serde_json::Value) -> Result<Seen, String> {
        Err("".into())
    }
    pub fn check(&self, _: &str) -> Verdict {
        Verdict { unverified: vec![], truncated: vec![], states_figures: false }
    }
    pub fn exhibits(&self) -> Vec<Exhibit> {
        vec![]
    }
}
pub struct Seen {
    pub text: String,
    pub rows: Option<i64>,
    pub partial: bool,
}
pub struct Verdict {
    pub unverified: Vec<String>,
    pub truncated: Vec<String>,
    pub states_figures: bool,
}
pub fn correction(_: &[String]) -> String {
    String::new()
}
pub fn preview(_: &Lookup, _: usize) -> Option<tabular::Table> {
    None
}
pub fn chart_png(_: &Exhibit) -> anyhow::Result<Vec<u8>> {
    Ok(vec![])
}
