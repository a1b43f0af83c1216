//! `onlooker init`: from a database or MCP servers to a configuration, a lock and `.env`.

mod drafts;
mod import;
mod platforms;
mod review;
mod secrets;

use std::io::{Write, stdout};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueEnum;
use drafts::ServerDrafts;
use mcp_client::LOCK_FILE;
use secrets::Secrets;

use crate::error::usage;
use crate::setup::database::DatabaseChoices;
use crate::setup::model::{ModelChoice, Provider};
use crate::setup::{self, Dialog, entry};

/// The arguments of `onlooker init`.
#[derive(clap::Args)]
pub struct Args {
    /// A SQLite file, a postgres:// URL, an MCP server's URL, or a JSON file with `mcpServers`
    sources: Vec<String>,
    /// Sent to each MCP server given by URL, as "Name: value"; may be repeated
    #[arg(long = "header", value_name = "HEADER")]
    headers: Vec<String>,
    /// The model's API [default: the one whose key is set, else a running Ollama]
    #[arg(long, value_enum)]
    api: Option<Provider>,
    /// The model's name
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The address of the model's API
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    #[command(flatten)]
    database: DatabaseChoices,
    #[command(flatten)]
    platforms: platforms::Args,
    /// Ask nothing, and take every proposal
    #[arg(long, short)]
    yes: bool,
    /// Replace the files of an earlier `init`
    #[arg(long)]
    force: bool,
}

pub async fn run(path: &Path, args: Args) -> Result<ExitCode> {
    let path = std::path::absolute(path)?;
    let home = path
        .parent()
        .context("--config must name a file")
        .map_err(usage)?;
    refuse_to_replace(&path, args.force)?;
    std::fs::create_dir_all(home).with_context(|| format!("cannot create {}", home.display()))?;
    let dialog = Dialog {
        unattended: args.yes,
    };
    let mut secrets = Secrets::beside(&path, dialog).map_err(usage)?;

    let timezone = mcp_server::zone_name(args.database.timezone.as_deref()).map_err(usage)?;
    let mut drafts = ServerDrafts::new(home, args.force, args.database.clone(), dialog);
    let mut locations = args.sources.clone();
    if locations.is_empty() {
        let parse = required("name a database, a server or a JSON file");
        locations.push(dialog.ask_until(drafts::QUESTION, parse)?);
    }
    for location in &locations {
        drafts.add(location, &args.headers, &mut secrets).await?;
    }
    let review = review::run(&drafts.servers, home, &secrets, dialog).await?;
    let model = model(&args, &mut secrets, dialog).await?;
    let platforms = platforms::sections(&args.platforms, &mut secrets, dialog).await?;

    let sections = model.section() + &review.sections + &platforms;
    let text = format!(
        "# Onlooker's configuration. Commit it with {LOCK_FILE}. Each ${{NAME}} is read from the environment or .env.\n\n\
         # The zone whose days the team counts.\n{}\n\
         # What the model should know of your team and its words.\n{}{sections}",
        entry("timezone", timezone.as_str()),
        entry("instructions", ""),
    );
    let unset = secrets.save(&sections)?;
    review.write_lock()?;
    setup::write(&path, &text)?;
    drafts.keep();
    say(&format!(
        "\nWrote {} and {LOCK_FILE}. Secrets are in .env, which Git is told to ignore.",
        path.display()
    ))?;
    say(&format!(
        "Days are those of {timezone}. Pass --timezone if your team's are not."
    ))?;
    if !unset.is_empty() {
        say(&format!("Fill in {} in .env.", unset.join(", ")))?;
    }
    let next = if platforms.contains("[slack]") || platforms.contains("[discord]") {
        "serve"
    } else {
        "ask"
    };
    say(&format!(
        "Next: `onlooker doctor` tests each part, and `onlooker {next}` starts it."
    ))?;
    Ok(ExitCode::SUCCESS)
}

async fn model(args: &Args, secrets: &mut Secrets, dialog: Dialog) -> Result<ModelChoice> {
    let detected = match args.api {
        Some(provider) => Some(ModelChoice::of(provider, &secrets.variables)),
        None => ModelChoice::detect(&secrets.variables).await,
    };
    let mut choice = match detected {
        Some(choice) => choice,
        None => {
            let question = "Which model API: anthropic, openai or openai-chat? [anthropic]";
            ModelChoice::of(
                dialog.ask_until(question, parse_provider)?,
                &secrets.variables,
            )
        }
    };
    choice.name = args.model.clone().unwrap_or(choice.name);
    choice.base_url = args.base_url.clone().or(choice.base_url);
    if choice.name.is_empty() {
        choice.name =
            dialog.ask_until("The model's name?", required("name the model with --model"))?;
    }
    let is_own_server = choice.provider == Provider::OpenaiChat;
    if is_own_server && choice.base_url.is_none() {
        let question = "The server's address, such as http://127.0.0.1:8080/v1?";
        choice.base_url = Some(dialog.ask_until(
            question,
            required("give the server's address with --base-url"),
        )?);
    }
    if let Some(key) = choice.key {
        let has_key = secrets.request(key, "The model's API key")?;
        // A team's own server may need none.
        if !has_key && is_own_server {
            choice.key = None;
        }
    }
    say(&format!("\nModel: {choice}."))?;
    Ok(choice)
}

fn parse_provider(typed: &str) -> Result<Provider> {
    if typed.is_empty() {
        return Ok(Provider::Anthropic);
    }
    Provider::from_str(typed, true).map_err(|_| anyhow!("Type one of the three."))
}

fn required(complaint: &'static str) -> impl Fn(&str) -> Result<String> {
    move |typed| {
        ensure!(!typed.is_empty(), complaint);
        Ok(typed.to_owned())
    }
}

fn refuse_to_replace(path: &Path, force: bool) -> Result<()> {
    if path.exists() && !force {
        return Err(usage(anyhow!(
            "{} exists; edit it, or pass --force to replace it",
            path.display()
        )));
    }
    Ok(())
}

/// Prints a line with secrets hidden and control characters made visible, since it may quote a server or a platform.
fn say(text: &str) -> std::io::Result<()> {
    writeln!(stdout(), "{}", text::visible(&crate::log::scrubbed(text)))
}
