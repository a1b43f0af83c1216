//! Admins review, trust and learn from the audit.

mod admins;
mod commands;
mod console;
mod eval;

use crate::support::*;

fn audit(app: &App, arguments: &[&str]) -> Output {
    app.run(&[&["audit"], arguments].concat())
}

fn head(app: &App) -> String {
    audit(app, &["verify"])
        .ok()
        .split_whitespace()
        .last()
        .unwrap()
        .to_owned()
}
