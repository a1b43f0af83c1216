//! The demo's folder: a generated company, and an ordinary configuration that serves it.

#[cfg(feature = "local-model")]
pub mod local;
mod sample;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use harness::knowledge;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use mcp_client::{LOCK_FILE, Servers, ToolServers};

use crate::config::{Config, Needs};
use crate::setup::model::ModelChoice;
use crate::setup::{self, entry};

pub const QUESTIONS: [&str; 5] = [
    "How many orders did we have last week?",
    "Which restaurant was the most popular last month?",
    "How many deliveries were late this week?",
    "What is on the menu at Casa Lupe?",
    "How much did Harbour Bank spend last month?",
];
/// For a model that can write SQL and chain lookups.
pub const HARDER_QUESTIONS: [&str; 2] = [
    "Chart orders per week over the last quarter.",
    "Are deliveries to some districts late more often?",
];

const HEADING: &str = "# Written afresh by each `onlooker demo`.";
const DATABASE: &str = "lunch.sqlite";
const INSTRUCTIONS: &str =
    "We deliver lunches from restaurants to companies. Orders are tracked by ISO week.";
/// A note, and a verified lookup for the first question.
const KNOWLEDGE: [(&str, &str); 2] = [
    ("knowledge/words.md", include_str!("words.md")),
    (
        "knowledge/orders-in-a-period.toml",
        include_str!("orders-in-a-period.toml"),
    ),
];
/// Fixed queries with short results.
const SMALL_MODELS_TOOLS: [&str; 5] = [
    "count_orders",
    "company_orders",
    "most_popular",
    "late_deliveries",
    "get_*",
];

/// Fills the demo's folder, and approves its tools.
/// Without a `model`, the configuration is for the small one. `more_sections` is added at its end.
pub async fn prepare(
    folder: &Path,
    model: Option<&ModelChoice>,
    more_sections: &str,
    env_file: &Path,
) -> Result<Config> {
    let path = folder.join("onlooker.toml");
    std::fs::create_dir_all(folder)
        .with_context(|| format!("cannot create {}", folder.display()))?;
    refuse_to_replace(folder)?;
    setup::write(
        &folder.join("data.toml"),
        &format!("{HEADING}\n\n{}", include_str!("data.toml")),
    )?;
    std::fs::create_dir_all(folder.join(knowledge::files::FOLDER))?;
    for (name, text) in KNOWLEDGE {
        setup::write(&folder.join(name), text)?;
    }
    if env_file.is_file() && !folder.join(".env").exists() {
        // A link whose target is gone may be in the way.
        let _ = std::fs::remove_file(folder.join(".env"));
        std::os::unix::fs::symlink(env_file.canonicalize()?, folder.join(".env"))?;
    }
    let today = Timestamp::now()
        .to_zoned_datetime(TimeZone::try_system().unwrap_or(TimeZone::UTC))
        .date();
    sample::generate(&folder.join(DATABASE), today).context("cannot generate the sample data")?;
    setup::write(&path, &(configuration(model)? + more_sections))?;

    let config = Config::load(&path, Needs::Everything)?;
    let servers = Servers::start_for_review(config.servers.clone(), config.home())?;
    let catalog = servers.for_question().await;
    let changes = servers.changes();
    servers.shutdown().await;
    for server in &catalog.servers {
        ensure!(
            server.down.is_none(),
            "the data server did not start: {}",
            server.detail.as_deref().unwrap_or_default()
        );
    }
    servers.approve(&changes)?;
    Ok(config)
}

/// Fails if the folder holds a file that the demo would write, but did not.
/// The demo's files begin with [`HEADING`]. The database and the lock cannot, so they count as the demo's if
/// `data.toml` does, which is why that is written first.
fn refuse_to_replace(folder: &Path) -> Result<()> {
    for (name, marked_file) in [
        ("onlooker.toml", "onlooker.toml"),
        ("data.toml", "data.toml"),
        (DATABASE, "data.toml"),
        (LOCK_FILE, "data.toml"),
        (KNOWLEDGE[0].0, "data.toml"),
        (KNOWLEDGE[1].0, "data.toml"),
    ] {
        let file = folder.join(name);
        let is_ours = std::fs::read(folder.join(marked_file))
            .is_ok_and(|text| text.starts_with(HEADING.as_bytes()));
        ensure!(
            is_ours || !file.exists(),
            "{} is not the demo's, and would be replaced; name another folder with --dir",
            file.display()
        );
    }
    Ok(())
}

fn configuration(model: Option<&ModelChoice>) -> Result<String> {
    let (model, allow) = match model {
        Some(choice) => (choice.section(), vec!["*"]),
        // On an old processor, the first question takes minutes.
        None => (
            "\n[limits]\ndeadline = \"15m\"\n".into(),
            SMALL_MODELS_TOOLS.into(),
        ),
    };
    Ok(format!(
        "{HEADING}\n\n{}{}{model}\n[servers.lunch]\n{}{}",
        entry("instructions", INSTRUCTIONS),
        entry("suggestions", QUESTIONS[..4].to_vec()),
        entry("command", setup::data_command()?),
        entry("allow", allow),
    ))
}
