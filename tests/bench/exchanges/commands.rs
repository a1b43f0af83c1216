//! The commands that an admin runs.

use std::time::Instant;

use doubles::{App, Order, text};

use crate::crowd::{Crowd, by_mention};
use crate::paths::serve;
use crate::{Bench, heading, row};

pub fn run(bench: &Bench) {
    let app = bench.app();
    let exchanges = bench.count(10_000);
    let chat = app.slack.chat();
    let bot = serve(&app, &chat);
    Crowd::new(&app, &[&chat]).time(&bot, exchanges, 16, &mut by_mention);
    let question = Order::new(1).question;
    let id = text(&app.ask(&question)["id"]).to_owned();

    heading(
        &format!("Commands, beside `serve`, with {exchanges} exchanges on record"),
        &["Command", "ms"],
    );
    let repeatable: [&[&str]; 10] = [
        &["ask", &question],
        &["tools"],
        &["doctor"],
        &["audit", "list"],
        &["audit", "show", &id],
        &["audit", "search", "ORD-000001"],
        &["audit", "events"],
        &["audit", "stats"],
        &["audit", "export", "--format", "jsonl"],
        &["audit", "verify"],
    ];
    for arguments in repeatable {
        if arguments == ["doctor"] {
            app.model.script(doubles::model::obey_the_probe);
        }
        time_command(&app, arguments, 3);
    }
    time_command(&app, &["audit", "backup", "backup.db"], 1);
    time_command(&app, &["audit", "erase", "--id", &id, "--yes"], 1);
    // Copying refuses to run beside the bot.
    app.kill();
    time_command(&app, &["audit", "copy", "--to", "copy.db"], 1);
}

fn time_command(app: &App, arguments: &[&str], runs: usize) {
    let run = |_| {
        let start = Instant::now();
        let output = app.command(arguments).output().expect("the binary");
        assert!(output.status.success(), "{arguments:?}: {output:?}");
        start.elapsed().as_secs_f64() * 1e3
    };
    let name = arguments[..1 + usize::from(arguments[0] == "audit")].join(" ");
    row(
        &format!("`{name}`"),
        &[(0..runs).map(run).fold(f64::INFINITY, f64::min)],
    );
}
