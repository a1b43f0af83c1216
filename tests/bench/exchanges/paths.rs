//! Every other path: platforms, APIs, transports, sizes, and the commands.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use doubles::{App, Bot, Chat, Mcp, Order, Request, Turn, call, lunch, mcp, model, say, text};
use serde_json::json;

use crate::crowd::{Crowd, Way, by_command, by_mention, place};
use crate::peer::{prefix_kb, sent_kb};
use crate::{Bench, heading, row, usage};

/// A dish of [`lunch::record`] takes about this many bytes.
const DISH_BYTES: usize = 186;

pub fn run(bench: &Bench) {
    let columns = [
        "Path",
        "Median, ms",
        "p99, ms",
        "CPU, ms",
        "Peak memory, MiB",
        "To the model, KB",
        "Prefix, KB",
        "Cacheable, %",
    ];
    heading("Each path, one question at a time", &columns);
    platforms(bench);
    back_ends(bench);
    sizes(bench);
    beside_a_heavy_asker(bench);
    commands(bench);
}

fn platforms(bench: &Bench) {
    for platform in ["Slack", "Discord"] {
        let on = |app: &App| if platform == "Slack" { app.slack.chat() } else { app.discord.chat() };
        let app = bench.app();
        time(&format!("{platform}, mention"), &app, &on(&app), bench.count(300), &mut by_mention);
        let app = bench.app();
        time(&format!("{platform}, `/ask`"), &app, &on(&app), bench.count(300), &mut by_command);
        let app = bench.app();
        let thread = on(&app).under(&on(&app).say("About today's orders"));
        let mut follow_up = |_: &Chat, order: &Order| place(&thread.mention(&order.question));
        time(&format!("{platform}, a 100-turn thread"), &app, &on(&app), bench.count(100), &mut follow_up);
    }
}

fn back_ends(bench: &Bench) {
    let on_slack = |name: &str, change: &dyn Fn(&App)| {
        let app = bench.app();
        change(&app);
        time(name, &app, &app.slack.chat(), bench.count(300), &mut by_mention);
    };
    on_slack("Anthropic Messages", &|app| app.use_api("anthropic"));
    on_slack("OpenAI Responses", &|app| app.use_api("openai"));
    on_slack("A stdio server", &|app| app.configure(json!({"servers": {"lunch": app.over_stdio(&app.mcp)}})));
    on_slack("150 tools on 10 servers, Anthropic", &|app| {
        app.use_api("anthropic");
        app.mcp.set(|server| server.tools = lunch::catalog(15));
        (1..10).for_each(|number| {
            app.configure(json!({"servers": {format!("depot{number}"): app.over_http(&app.mcp)}}))
        });
    });
    if let Some(url) = &bench.postgres {
        on_slack("PostgreSQL", &|app| app.configure(json!({"audit": {"database": url}})));
    }
}

fn sizes(bench: &Bench) {
    for (name, bytes, count) in [("100 KB", 100_000, 100), ("1 MB", 1_000_000, 30), ("10 MB", 10_000_000, 5)]
    {
        let app = bench.app();
        app.mcp.handle("find_order", move |arguments| {
            mcp::result(lunch::record(text(&arguments["order_id"]), bytes / DISH_BYTES))
        });
        time(&format!("A result of {name}"), &app, &app.slack.chat(), bench.count(count), &mut by_mention);
    }
    for form in ["table", "bar"] {
        let app = bench.app();
        app.model.script(move |request| show(request, form));
        time(
            &format!("An answer with a `{form}`"),
            &app,
            &app.slack.chat(),
            bench.count(100),
            &mut by_mention,
        );
    }
}

/// Looks the order up, shows its dishes in this form, and answers.
fn show(request: &Request, form: &str) -> Turn {
    match request.texts("tool").len() {
        1 => call(
            "results_show",
            json!({"sql": "SELECT dish_id, price FROM r1", "title": "Dishes", "as": form}),
        ),
        2 if !request.texts("tool")[1].contains("dish-0") => say("The rows were not shown."),
        _ => model::find_order(request),
    }
}

fn time(name: &str, app: &App, chat: &Chat, count: usize, way: Way) {
    let bot = serve(app, chat);
    chat.ask(&Order::new(0));
    let requests = app.model.take_requests();
    let tally = Crowd::new(app, &[chat]).time(&bot, count, 1, way);
    let (sent, prefix) = (sent_kb(&requests), prefix_kb(&requests[0]));
    let (median, p99, cacheable) =
        (tally.percentile_ms(50), tally.percentile_ms(99), 100.0 * prefix / sent_kb(&requests[..1]));
    row(name, &[median, p99, tally.cpu_ms, usage::peak_memory_mib(&bot), sent, prefix, cacheable]);
}

fn serve(app: &App, chat: &Chat) -> Bot {
    app.approve(json!({}));
    app.serve(chat)
}

/// The heavy asker is on Discord and has a server double of their own, so only the bot is shared.
fn beside_a_heavy_asker(bench: &Bench) {
    let (app, archive) = (bench.app(), Mcp::default());
    let (chat, heavy) = (app.slack.chat(), app.discord.chat());
    archive.returns("list_late_orders", mcp::result(lunch::record("all", 10_000_000 / DISH_BYTES)));
    app.model.script(|request| {
        match (request.seen("user").contains("Everything"), request.texts("tool").len()) {
            (true, 0) => call("archive__list_late_orders", json!({})),
            (true, _) => say("That was a lot."),
            _ => model::find_order(request),
        }
    });
    app.approve(json!({"servers": {"archive": {"url": archive.url(), "allow": ["list_late_orders"]}}}));
    let bot = app.serve_all(&[&chat, &heavy]);
    let (mut crowd, mut other, done) =
        (Crowd::new(&app, &[&chat]), Crowd::new(&app, &[&heavy]), AtomicBool::new(false));

    heading("One asker's load on the others", &["Small questions", "Median, ms", "p99, ms"]);
    let mut report = |name| {
        let tally = crowd.ask(&bot, bench.count(1000), 1, &mut by_mention);
        row(name, &[tally.percentile_ms(50), tally.percentile_ms(99)]);
        tally.without_code + tally.lost
    };
    let mut unanswered = report("Alone");
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let other = &mut other;
            while !done.load(Ordering::Relaxed) {
                other.ask(&bot, 1, 1, &mut |member, _| place(&member.mention("Everything, please.")));
            }
        });
        unanswered += report("While another asker fetches 10 MB results without pause");
        done.store(true, Ordering::Relaxed);
    });
    assert_eq!(unanswered, 0);
}

fn commands(bench: &Bench) {
    let (app, exchanges) = (bench.app(), bench.count(10_000));
    let chat = app.slack.chat();
    let bot = serve(&app, &chat);
    Crowd::new(&app, &[&chat]).time(&bot, exchanges, 16, &mut by_mention);
    let question = Order::new(1).question;
    let id = text(&app.ask(&question)["id"]).to_owned();

    heading(
        &format!("Commands, beside `serve`, with {exchanges} exchanges on record"),
        &["Command", "Best of 3, ms"],
    );
    let repeatable: [&[&str]; 9] = [
        &["ask", &question],
        &["tools"],
        &["doctor"],
        &["audit", "list"],
        &["audit", "show", &id],
        &["audit", "search", "ORD-000001"],
        &["audit", "stats"],
        &["audit", "export", "--format", "jsonl"],
        &["audit", "verify"],
    ];
    let once: [&[&str]; 2] = [&["audit", "backup", "backup.db"], &["audit", "erase", "--id", &id, "--yes"]];
    for (arguments, runs) in
        repeatable.map(|arguments| (arguments, 3)).into_iter().chain(once.map(|arguments| (arguments, 1)))
    {
        if arguments == ["doctor"] {
            app.model.script(doubles::model::obey_the_probe);
        }
        let run = |_| {
            let (start, output) = (Instant::now(), app.command(arguments).output().expect("the binary"));
            assert!(output.status.success(), "{arguments:?}: {output:?}");
            start.elapsed().as_secs_f64() * 1e3
        };
        let name = arguments[..1 + usize::from(arguments[0] == "audit")].join(" ");
        row(&format!("`{name}`"), &[(0..runs).map(run).fold(f64::INFINITY, f64::min)]);
    }
}
