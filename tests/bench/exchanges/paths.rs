//! Every other path: platforms, APIs, transports, and sizes.

use std::sync::atomic::{AtomicBool, Ordering};

use doubles::{
    App, Bot, Chat, Mcp, ModelReply, Order, Request, call, lunch, mcp, model, say, text,
};
use serde_json::{Value, json};

use crate::crowd::{Crowd, Way, by_command, by_mention, place};
use crate::peer::{prefix_kb, sent_kb};
use crate::{Bench, heading, row, usage};

/// A dish of [`lunch::record`] takes about this many bytes.
const DISH_BYTES: usize = 186;

/// How a server's results arrive.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Json,
    Events,
    Stdio,
}

impl Reach {
    const ALL: [Self; 3] = [Self::Json, Self::Events, Self::Stdio];

    fn name(self) -> &'static str {
        ["in a JSON response", "in an event stream", "over stdio"][self as usize]
    }

    fn settings(self, app: &App, server: &Mcp) -> Value {
        server.set(|server| server.streams = self == Self::Events);
        if self == Self::Stdio {
            app.over_stdio(server)
        } else {
            app.over_http(server)
        }
    }
}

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
    answer_full_of_domains(bench);
    heavy_askers(bench);
}

fn platforms(bench: &Bench) {
    for platform in ["Slack", "Discord"] {
        let on = |app: &App| {
            if platform == "Slack" {
                app.slack.chat()
            } else {
                app.discord.chat()
            }
        };
        let app = bench.app();
        time(
            &format!("{platform}, mention"),
            &app,
            &on(&app),
            bench.count(300),
            &mut by_mention,
        );
        let app = bench.app();
        time(
            &format!("{platform}, `/ask`"),
            &app,
            &on(&app),
            bench.count(300),
            &mut by_command,
        );
        let app = bench.app();
        let thread = on(&app).under(&on(&app).say("About today's orders"));
        let mut follow_up = |_: &Chat, order: &Order| place(&thread.mention(&order.question));
        time(
            &format!("{platform}, a 100-turn thread"),
            &app,
            &on(&app),
            bench.count(100),
            &mut follow_up,
        );
    }
}

fn back_ends(bench: &Bench) {
    let on_slack = |name: &str, change: &dyn Fn(&App)| {
        let app = bench.app();
        change(&app);
        time(
            name,
            &app,
            &app.slack.chat(),
            bench.count(300),
            &mut by_mention,
        );
    };
    on_slack("Anthropic Messages", &|app| app.use_api("anthropic"));
    on_slack("OpenAI Responses", &|app| app.use_api("openai"));
    on_slack("A stdio server", &|app| {
        app.configure(json!({"servers": {"lunch": app.over_stdio(&app.mcp)}}))
    });
    on_slack("150 tools on 10 servers, Anthropic", &|app| {
        app.use_api("anthropic");
        app.mcp.set(|server| server.tools = lunch::catalog(15));
        (1..10).for_each(|number| {
            app.configure(json!({"servers": {format!("depot{number}"): app.over_http(&app.mcp)}}))
        });
    });
    if let Some(url) = &bench.postgres {
        on_slack("PostgreSQL", &|app| {
            app.configure(json!({"audit": {"database": url}}))
        });
    }
}

fn sizes(bench: &Bench) {
    for (name, bytes, count) in [
        ("100 KB", 100_000, 100),
        ("1 MB", 1_000_000, 30),
        ("10 MB", 10_000_000, 5),
    ] {
        let app = bench.app();
        app.mcp.handle("find_order", move |arguments| {
            mcp::result(lunch::record(
                text(&arguments["order_id"]),
                bytes / DISH_BYTES,
            ))
        });
        time(
            &format!("A result of {name}"),
            &app,
            &app.slack.chat(),
            bench.count(count),
            &mut by_mention,
        );
    }
    for reach in Reach::ALL {
        let app = bench.app();
        app.configure(json!({"servers": {"lunch": reach.settings(&app, &app.mcp)}}));
        app.mcp.handle("find_order", |arguments| {
            twice(text(&arguments["order_id"]), 5_000_000)
        });
        let name = format!(
            "5 MB as text and again as `structuredContent`, {}",
            reach.name()
        );
        time(
            &name,
            &app,
            &app.slack.chat(),
            bench.count(5),
            &mut by_mention,
        );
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

/// The worst case for the search for addresses in an answer: each domain could begin an email address.
fn answer_full_of_domains(bench: &Bench) {
    let app = bench.app();
    let domains = "ab.cd+".repeat(50_000);
    app.model
        .script(move |request| match lunch::code_in(&request.seen("tool")) {
            Some(code) => say(format!("Its code is {code}\n\n```\n{domains}\n```")),
            None => model::find_order(request),
        });
    time(
        "An answer with 300 KB of domains",
        &app,
        &app.slack.chat(),
        bench.count(10),
        &mut by_mention,
    );
}

/// A result as most servers give it: structured, and the same as text.
fn twice(order: &str, bytes: usize) -> Value {
    mcp::structured(
        serde_json::from_str(&lunch::record(order, bytes / DISH_BYTES)).expect("a record"),
    )
}

/// Looks the order up, shows its dishes in this form, and answers.
fn show(request: &Request, form: &str) -> ModelReply {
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
    let sent = sent_kb(&requests);
    let prefix = prefix_kb(&requests[0]);
    let median = tally.percentile_ms(50);
    let p99 = tally.percentile_ms(99);
    let cacheable = 100.0 * prefix / sent_kb(&requests[..1]);
    row(
        name,
        &[
            median,
            p99,
            tally.cpu_ms,
            usage::peak_memory_mib(&bot),
            sent,
            prefix,
            cacheable,
        ],
    );
}

pub fn serve(app: &App, chat: &Chat) -> Bot {
    app.approve(json!({}));
    app.serve(chat)
}

fn heavy_askers(bench: &Bench) {
    heading(
        "Small questions, while another asker asks without pause",
        &[
            "The other",
            "Median, ms",
            "p99, ms",
            "Slowest, ms",
            "Peak memory, MiB",
        ],
    );
    beside(bench, "Nobody", None);
    let text = mcp::result(lunch::record("all", 10_000_000 / DISH_BYTES));
    beside(bench, "10 MB of text", Some((Reach::Json, text, None)));
    for reach in Reach::ALL {
        let name = format!("5 MB twice, {}", reach.name());
        beside(bench, &name, Some((reach, twice("all", 5_000_000), None)));
    }
    beside(
        bench,
        "A chart",
        Some((
            Reach::Json,
            mcp::result(lunch::record("all", 10)),
            Some("bar"),
        )),
    );
}

/// The heavy asker gets this result, and maybe shows it in this form. They are on Discord and have a server
/// double of their own, so only the bot is shared.
fn beside(bench: &Bench, name: &str, heavy: Option<(Reach, Value, Option<&'static str>)>) {
    let app = bench.app();
    let archive = Mcp::default();
    let chat = app.slack.chat();
    let other_chat = app.discord.chat();
    let done = AtomicBool::new(heavy.is_none());
    let (reach, result, form) = heavy.unwrap_or((Reach::Json, Value::Null, None));
    archive.returns("list_late_orders", result);
    app.model
        .script(move |request| match (request.texts("tool").len(), form) {
            _ if !request.seen("user").contains("Everything") => model::find_order(request),
            (0, _) => call("archive__list_late_orders", json!({})),
            (1, Some(form)) => show(request, form),
            _ => say("That was a lot."),
        });
    app.configure(json!({"servers": {"archive": reach.settings(&app, &archive)}}));
    app.approve(json!({"servers": {"archive": {"allow": ["list_late_orders"]}}}));
    let bot = app.serve_all(&[&chat, &other_chat]);
    let mut crowd = Crowd::new(&app, &[&chat]);
    let mut other = Crowd::new(&app, &[&other_chat]);

    let tally = std::thread::scope(|scope| {
        scope.spawn(|| {
            let other = &mut other;
            while !done.load(Ordering::Relaxed) {
                other.ask(&bot, 1, 1, &mut |member, _| {
                    place(&member.mention("Everything, please."))
                });
            }
        });
        // Long enough for the search index to take the first of them in.
        let tally = crowd.ask(&bot, bench.count(6000), 1, &mut by_mention);
        done.store(true, Ordering::Relaxed);
        tally
    });
    assert_eq!(tally.without_code + tally.lost, 0);
    row(
        name,
        &[
            tally.percentile_ms(50),
            tally.percentile_ms(99),
            tally.percentile_ms(100),
            usage::peak_memory_mib(&bot),
        ],
    );
}
