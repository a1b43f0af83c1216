//! Exchanges as plain text. Stored text is indented, so that it cannot pass for a heading or another record.

use harness::exchange::{Exchange, Rating};
use harness::model::Tokens;
use harness::store::AuditEvent;
use harness::tools::Lookup;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::render::{aligned, inert, one_line};

const QUESTION_CHARS: usize = 160;
const RESULT_CHARS: usize = 2_000;

/// A line of facts, and the start of the question.
pub fn outline(exchange: &Exchange, zone: &TimeZone) -> String {
    let mut tools: Vec<_> = exchange
        .lookups
        .iter()
        .filter_map(|lookup| Some(lookup.tool.on_server()?.name.as_str()))
        .collect();
    tools.sort_unstable();
    tools.dedup();
    let facts = [
        &exchange.id,
        &local_time(exchange.asked_at, zone),
        exchange.outcome.as_ref(),
        &asker(exchange),
        &tools.join(", "),
    ];
    let question = if exchange.erased {
        "(erased)".into()
    } else {
        clipped(&one_line(&exchange.question), QUESTION_CHARS)
    };
    format!(
        "{}\n    {question}",
        facts.map(one_line).join("  ").trim_end()
    )
}

/// The exchange in full, as sections under headings. Empty sections are left out.
pub fn whole(exchange: &Exchange, events: &[AuditEvent], zone: &TimeZone) -> String {
    let mut sections = Vec::new();
    let mut add = |heading: &str, body: &str| {
        if !body.trim().is_empty() {
            sections.push(section(heading, body));
        }
    };
    let erased = if exchange.erased { ", erased" } else { "" };
    let title = format!("Exchange {}: {}{erased}", exchange.id, exchange.outcome);
    add(&title, &fact_lines(exchange, zone));
    add("Quoted from the thread", &exchange.quoted);
    add("Question", &exchange.question);
    add("Tools on offer", &exchange.tools.join(", "));
    add("Knowledge shown", &knowledge_names(exchange));
    for server in exchange.servers.iter().filter(|server| !server.up) {
        let cause = server.cause.as_deref().unwrap_or("no cause given");
        add(&format!("Server {} was down", server.server), cause);
    }
    for (number, lookup) in (1..).zip(&exchange.lookups) {
        let result = result_excerpt(lookup, RESULT_CHARS);
        let mut body = format!("{}\n{result}", lookup.arguments);
        if let Some(name) = &lookup.verified {
            body = format!("Verified as {name}\n{body}");
        }
        add(&lookup_heading(number, lookup), &body);
    }
    add("Answer", exchange.answer.as_deref().unwrap_or_default());
    add("Reason", exchange.reason.as_deref().unwrap_or_default());
    for exhibit in &exchange.exhibits {
        let heading = format!("Shown as {}: {}", exhibit.form, exhibit.title);
        add(&heading, &clipped(&aligned(&exhibit.table), RESULT_CHARS));
    }
    for notice in &exchange.notices {
        add(&format!("Notice: {}", notice.kind), &notice.text);
    }
    for event in events {
        add(&format!("Afterwards: {}", event.kind), &event.detail);
    }
    for rating in &exchange.ratings {
        let time = local_time(rating.at, zone);
        let body = format!("{time} {}\n{}", rating.user, rating.reason);
        add(&format!("Rated {}", rating_word(rating)), &body);
    }
    sections.join("\n\n")
}

pub fn knowledge_names(exchange: &Exchange) -> String {
    let mut names: Vec<&str> = exchange
        .knowledge
        .iter()
        .map(|shown| shown.name.as_str())
        .collect();
    names.dedup();
    names.join(", ")
}

/// When it was asked and by whom, and what it took to answer.
fn fact_lines(exchange: &Exchange, zone: &TimeZone) -> String {
    let zone_name = zone.iana_name().unwrap_or_default();
    let facts = [
        format!("{} {zone_name}", local_time(exchange.asked_at, zone)),
        asker(exchange),
        format!("{} {}", exchange.model, duration(exchange.duration_ms)),
        tokens(exchange.tokens),
    ];
    facts.map(|fact| one_line(&fact)).join("\n")
}

fn lookup_heading(number: usize, lookup: &Lookup) -> String {
    let time = duration(lookup.duration_ms);
    let mut heading = format!(
        "Lookup {number}: {}, {}, {time}",
        lookup.tool, lookup.status
    );
    if let Some(rows) = lookup.rows {
        heading += &format!(", {} rows", amount(rows));
    }
    if lookup.partial {
        heading += ", partial";
    }
    heading
}

pub fn events(events: &[AuditEvent], zone: &TimeZone) -> String {
    let mut lines = Vec::new();
    for event in events {
        let time = local_time(event.at, zone);
        let fields = [&time, &event.kind, &event.subject, &event.detail];
        lines.push(fields.map(|field| one_line(field)).join("  "));
    }
    lines.join("\n")
}

pub fn section(heading: &str, body: &str) -> String {
    let mut text = one_line(heading);
    for line in inert(body.trim_end()).lines() {
        text += "\n    ";
        text += line;
    }
    text
}

/// A name beside its id.
pub fn name_and_id(name: &str, id: &str) -> String {
    if name.is_empty() || name == id {
        id.into()
    } else {
        format!("{name} ({id})")
    }
}

/// The start of a lookup's result_excerpt, in whichever form it came.
pub fn result_excerpt(lookup: &Lookup, limit: usize) -> String {
    match &lookup.structured {
        Some(structured) if lookup.result.is_empty() => clipped(structured, limit),
        _ => clipped(&lookup.result, limit),
    }
}

pub fn rating_word(rating: &Rating) -> &'static str {
    if rating.helpful {
        "helpful"
    } else {
        "unhelpful"
    }
}

pub fn tokens(tokens: Tokens) -> String {
    format!(
        "{} tokens in, {} cached, {} out",
        amount(tokens.input),
        amount(tokens.cached),
        amount(tokens.output)
    )
}

/// Input and output together, with cached input counted in full.
pub fn all_tokens(tokens: Tokens) -> i64 {
    tokens.input + tokens.cached + tokens.output
}

pub fn duration(milliseconds: i64) -> String {
    if milliseconds < 1000 {
        format!("{milliseconds} ms")
    } else {
        format!("{:.1} s", milliseconds as f64 / 1000.0)
    }
}

/// A count with commas between its thousands.
pub fn amount(count: i64) -> String {
    indicatif::HumanCount(count.unsigned_abs()).to_string()
}

/// The platform and the channel. The terminal's channel has the platform's name, which is not repeated.
pub fn place(exchange: &Exchange) -> String {
    let channel = name_and_id(&exchange.channel_name, &exchange.channel);
    if channel == exchange.platform.as_ref() {
        channel
    } else {
        format!("{} {channel}", exchange.platform)
    }
}

fn asker(exchange: &Exchange) -> String {
    format!(
        "{} in {}",
        name_and_id(&exchange.user_name, &exchange.user),
        place(exchange)
    )
}

pub fn local_time(time: Timestamp, zone: &TimeZone) -> String {
    zone.to_datetime(time)
        .strftime("%Y-%m-%d %H:%M:%S")
        .to_string()
}

pub fn clipped(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}… ({} more bytes)", &text[..end], text.len() - end),
        None => text.into(),
    }
}
