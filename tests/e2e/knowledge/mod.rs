//! What a team teaches the bot, and who gets it.

mod files;
mod learning;
mod many_tools;

use crate::support::*;

const MENU_LOOKUP: &str = r#"
question = "What was on the menu at Harbour in December?"
tool = "lunch/get_menu"
arguments = { restaurant_id = "SELECT dish FROM menu WHERE day >= '2026-12-01' AND place = 'Harbour'" }
vary = ["Harbour"]
"#;

fn teach(app: &App, name: &str, text: &str) {
    let path = app.path("knowledge").join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}

/// All that the model was told in its last request, apart from its tools' definitions.
fn last_prompt(app: &App) -> String {
    let request = app.model.requests().pop().expect("a request");
    ["system", "user", "tool"]
        .map(|role| request.seen(role))
        .join("\n")
}

fn knowledge(app: &App, arguments: &[&str]) -> Output {
    app.run(&[&["knowledge"], arguments].concat())
}
