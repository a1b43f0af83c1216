//! A real model and a published MCP server, which `tests/real-model/run` provides. It prints each audit row.
//! The model is small, so what is checked is the path and not whether its answers are right.

use std::time::{Duration, Instant};

use crate::support::*;

const INSTRUCTIONS: &str = "The data is a music shop's SQLite database. Answer with music__read_query. Tables: \
    Artist(ArtistId, Name), Track(TrackId, Name, Milliseconds), Customer(CustomerId, FirstName, LastName, Country), \
    Invoice(InvoiceId, BillingCountry, Total).";

#[test]
fn each_api_answers_from_a_lookup_on_both_platforms() {
    let variable = |name| std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set"));
    let mut looked_up = Vec::new();
    for (api, path, questions) in [
        (
            "openai-chat",
            "/v1",
            [
                "How many tracks are there?",
                "How many customers are in Brazil?",
            ],
        ),
        (
            "anthropic",
            "",
            [
                "What is the sum of Total over all invoices?",
                "How many artists are there?",
            ],
        ),
        (
            "openai",
            "/v1",
            [
                "What is the name of the artist with ArtistId 22?",
                "How many invoices are there?",
            ],
        ),
    ] {
        let app = app();
        std::fs::write(
            app.path("music.sqlite"),
            std::fs::read(variable("CHINOOK")).unwrap(),
        )
        .unwrap();
        app.approve(json!({
            "instructions": INSTRUCTIONS,
            "model": {"api": api, "name": "smollm2", "base_url": variable("LLAMA_URL") + path, "max_tokens": 200},
            "servers": {"lunch": null, "music": {"command": ["mcp-server-sqlite", "--db-path", "music.sqlite"], "allow": ["read_query"]}},
            "limits": {"deadline": "10m", "rounds": 4},
        }));
        let (slack, discord) = (app.slack.chat(), app.discord.chat());
        app.serve_all(&[&slack, &discord]);

        slack.slash(questions[0]);
        let first = report(&app, &slack, api, questions[0]);
        discord.mention(questions[1]);
        let second = report(&app, &discord, api, questions[1]);
        looked_up.push(
            [first, second]
                .iter()
                .any(|exchange| statuses(exchange).contains(&"ok")),
        );
    }
    assert_eq!(
        looked_up, [true; 3],
        "each API carried a call and its result"
    );
}

fn report(app: &App, chat: &Chat, api: &str, question: &str) -> Value {
    let started = Instant::now();
    while !chat.said().iter().any(|post| post.button("stop").is_none())
        && started.elapsed().as_secs() < 620
    {
        std::thread::sleep(Duration::from_secs(1));
    }
    let exchange = app.exchange(question);
    assert_eq!(exchange["outcome"], "answered", "{exchange}");
    assert_ne!(text(&exchange["answer"]).trim(), "");
    println!(
        "== {api} on {}\n{}\n{exchange}\n",
        chat.platform,
        chat.shown()
    );
    exchange
}
