//! `onlooker demo`.

use std::io::{IsTerminal, stdin};
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use harness::model::Model;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::{ask, serve};
use crate::admin::AdminPort;
use crate::app::App;
use crate::config::file::Variables;
use crate::config::{AdminConfig, Config};
use crate::demo::{self, HARDER_QUESTIONS, QUESTIONS};
use crate::error::usage;
use crate::setup::model::ModelChoice;
use crate::setup::{Dialog, chat};

/// The arguments of `onlooker demo`.
#[derive(clap::Args)]
#[group(id = "demo")]
pub struct Args {
    /// Where the sample data, its configuration and the audit go
    #[arg(long, value_name = "FOLDER", default_value = "onlooker-demo")]
    dir: PathBuf,
    /// Use the small model in this process, even if a key is set
    #[arg(long)]
    local: bool,
    /// Answer in Slack or Discord too, with the tokens in the environment
    #[arg(long, conflicts_with = "question")]
    chat: bool,
    #[command(flatten)]
    ask: ask::Args,
}

/// The file at `config_path` is not read. Only the `.env` beside it is.
pub async fn run(config_path: &Path, args: Args) -> Result<ExitCode> {
    let variables = Variables::beside(config_path).map_err(usage)?;
    let choice = if args.local {
        None
    } else {
        ModelChoice::detect(&variables).await
    };
    let platforms = platforms(&args, &variables).await?;
    let small = match &choice {
        Some(choice) => {
            eprintln!("Model: {choice}.");
            None
        }
        None => Some(small_model().await?),
    };
    let config = demo::prepare(
        &args.dir,
        choice.as_ref(),
        &platforms,
        &config_path.with_file_name(".env"),
    )
    .await?;
    let app = match small {
        Some(model) => App::with_model(&config, model).await?,
        None => App::start(&config).await?,
    };
    let outcome = if args.ask.question.is_empty() {
        suggest_questions(choice.is_some());
        converse(&app, &config, &args.ask, !platforms.is_empty()).await
    } else {
        ask::ask(&app, &args.ask).await
    };
    app.close().await;
    eprintln!(
        "The audit: {} audit list --config {}",
        own_name(),
        args.dir.join("onlooker.toml").display()
    );
    outcome
}

fn suggest_questions(has_capable_model: bool) {
    eprintln!("\nThis is a made-up company that delivers lunches to offices. Try:");
    let mut questions = QUESTIONS.to_vec();
    if has_capable_model {
        questions.extend(HARDER_QUESTIONS);
    }
    for question in questions {
        eprintln!("  {question}");
    }
}

async fn converse(app: &App, config: &Config, args: &ask::Args, in_chat: bool) -> Result<ExitCode> {
    let any_port = AdminConfig {
        listen: (Ipv4Addr::LOCALHOST, 0).into(),
        ..AdminConfig::default()
    };
    let console = AdminPort::open(
        &any_port,
        app.bot.clone(),
        Vec::new(),
        CancellationToken::new(),
    )
    .await?;
    let link = console.sign_in_link().await?;
    eprintln!(
        "\nEach question is audited. Within five minutes, this link signs you in to see it:\n  {link}\n"
    );
    let _console = AbortOnDropHandle::new(tokio::spawn(console.serve()));
    if !in_chat {
        return ask::ask(app, args).await;
    }
    let _only_server = config.database()?.claim_for_serving()?;
    tokio::select! {
        served = serve::serve(app, config) => served.map(|()| ExitCode::SUCCESS),
        asked = ask::ask(app, args), if stdin().is_terminal() => asked,
    }
}

/// The configuration's sections for the platforms to answer on.
/// A platform is joined only if the user agrees, since its token may be a running bot's.
async fn platforms(args: &Args, variables: &Variables) -> Result<String> {
    let has_slack = [chat::SLACK_BOT_TOKEN, chat::SLACK_APP_TOKEN]
        .iter()
        .all(|name| variables.get(name).is_some());
    let discord = chat::discord_client(variables).map_err(usage)?;
    let mut names = Vec::new();
    if has_slack {
        names.push("Slack");
    }
    if discord.is_some() {
        names.push("Discord");
    }
    let names = names.join(" and ");
    if names.is_empty() && args.chat {
        return Err(usage(anyhow!(
            "--chat needs SLACK_BOT_TOKEN and SLACK_APP_TOKEN, or DISCORD_TOKEN"
        )));
    }
    if names.is_empty() {
        return Ok(String::new());
    }
    let dialog = Dialog {
        unattended: !args.ask.question.is_empty() || !stdin().is_terminal(),
    };
    if !args.chat && !dialog.confirm(&format!("Answer in {names} too?"))? {
        eprintln!("To answer in {names} too, run `demo --chat`.");
        return Ok(String::new());
    }
    let mut sections = String::new();
    if has_slack {
        sections += &chat::slack_section(variables);
    }
    if let Some(http) = discord {
        let guilds = chat::discord_guilds(&http).await?;
        anyhow::ensure!(
            !guilds.is_empty(),
            "the bot is in no Discord server; invite it: {}",
            chat::discord_invite_link(None)
        );
        sections += &chat::discord_section(
            variables,
            guilds.iter().map(|guild| guild.id.to_string()).collect(),
        );
    }
    eprintln!("Answering in {names}: mention the bot, or use /ask.");
    Ok(sections)
}

#[cfg(feature = "local-model")]
async fn small_model() -> Result<Arc<dyn Model>> {
    eprintln!(
        "Model: SmolLM2 1.7B, in this process. It is only for trying Onlooker out: it makes one lookup a question,\n\
         forgets the last one, and makes mistakes. Set ANTHROPIC_API_KEY or OPENAI_API_KEY for a capable model."
    );
    Ok(Arc::new(demo::local::LocalModel::load().await?))
}

#[cfg(not(feature = "local-model"))]
async fn small_model() -> Result<Arc<dyn Model>> {
    Err(usage(anyhow!(
        "the demo needs a model: set ANTHROPIC_API_KEY or OPENAI_API_KEY, start Ollama, \
         or build with `--features local-model` for a small one that needs no key"
    )))
}

/// The program's name as it was typed, so that a hint works under `cargo run` too.
fn own_name() -> String {
    std::env::args_os()
        .next()
        .map_or("onlooker".into(), |name| {
            name.to_string_lossy().into_owned()
        })
}
