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

pub fn whole(exchange: &Exchange, zone: &TimeZone) -> String {
    let mut sections = vec![
        (
            format!(
                "Exchange {}: {}{}",
                exchange.id,
                exchange.outcome,
                if exchange.erased { ", erased" } else { "" }
            ),
            [
                format!(
                    "{} {}",
                    local_time(exchange.asked_at, zone),
                    zone.iana_name().unwrap_or_default()
                ),
                asker(exchange),
                format!("{} {}", exchange.model, duration(exchange.duration_ms)),
                tokens(exchange.tokens),
            ]
            .map(|fact| one_line(&fact))
            .join("\n"),
        ),
        ("Quoted from the thread".into(), exchange.quoted.clone()),
        ("Question".into(), exchange.question.clone()),
        ("Tools on offer".into(), exchange.tools.join(", ")),
    ];
    let down = exchange.servers.iter().filter(|server| !server.up);
    sections.extend(down.map(|server| {
        (
            format!("Server {} was down", server.server),
            server.cause.clone().unwrap_or("no cause given".into()),
        )
    }));
    sections.extend(exchange.lookups.iter().zip(1..).map(lookup_section));
    sections.push(("Answer".into(), exchange.answer.clone().unwrap_or_default()));
    sections.push(("Reason".into(), exchange.reason.clone().unwrap_or_default()));
    let exhibits = exchange.exhibits.iter();
    sections.extend(exhibits.map(|shown| {
        (
            format!("Shown as {}: {}", shown.form, shown.title),
            clipped(&aligned(&shown.table), RESULT_CHARS),
        )
    }));
    sections.extend(
        exchange
            .notices
            .iter()
            .map(|notice| (format!("Notice: {}", notice.kind), notice.text.clone())),
    );
    for rating in &exchange.ratings {
        sections.push((
            format!("Rated {}", rating_word(rating)),
            format!(
                "{} {}\n{}",
                local_time(rating.at, zone),
                rating.user,
                rating.reason
            ),
        ));
    }
    sections.retain(|(_, body)| !body.trim().is_empty());
    sections
        .iter()
        .map(|(heading, body)| section(heading, body))
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn lookup_section((lookup, number): (&Lookup, usize)) -> (String, String) {
    let rows = lookup
        .rows
        .map(|rows| format!(", {} rows", amount(rows)))
        .unwrap_or_default();
    let partial = if lookup.partial { ", partial" } else { "" };
    let (name, time) = (lookup.tool.to_string(), duration(lookup.duration_ms));
    let heading = format!(
        "Lookup {number}: {name}, {}, {time}{rows}{partial}",
        lookup.status
    );
    (
        heading,
        format!(
            "{}\n{}",
            lookup.arguments,
            result_excerpt(lookup, RESULT_CHARS)
        ),
    )
}

pub fn events(events: &[AuditEvent], zone: &TimeZone) -> String {
    let line = |event: &AuditEvent| {
        [
            &local_time(event.at, zone),
            &event.kind,
            &event.subject,
            &event.detail,
        ]
        .map(|text| one_line(text))
        .join("  ")
    };
    events.iter().map(line).collect::<Vec<_>>().join("\n")
}

pub fn section(heading: &str, body: &str) -> String {
    inert(body.trim_end())
        .lines()
        .fold(one_line(heading), |text, line| text + "\n    " + line)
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
    clipped(
        lookup
            .structured
            .as_ref()
            .filter(|_| lookup.result.is_empty())
            .unwrap_or(&lookup.result),
        limit,
    )
}

pub fn rating_word(rating: &Rating) -> &'static str {
    if rating.helpful {
        "helpful"
    } else {
        "unhelpful"
    }
}

pub fn tokens(
    Tokens {
        input,
        cached,
        output,
    }: Tokens,
) -> String {
    format!(
        "{} tokens in, {} cached, {} out",
        amount(input),
        amount(cached),
        amount(output)
    )
}

pub fn duration(milliseconds: i64) -> String {
    if milliseconds < 1000 {
        format!("{milliseconds} ms")
    } else {
        format!("{:.1} s", milliseconds as f64 / 1000.0)
    }
}

/// With a comma between thousands.
pub fn amount(count: i64) -> String {
    indicatif::HumanCount(count.unsigned_abs()).to_string()
}

pub fn place(exchange: &Exchange) -> String {
    match name_and_id(&exchange.channel_name, &exchange.channel) {
        channel if channel == exchange.platform.as_ref() => channel,
        channel => format!("{} {channel}", exchange.platform),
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
