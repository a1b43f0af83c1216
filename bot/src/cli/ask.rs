//! `onlooker ask`.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, anyhow};

use crate::app::App;
use crate::config::{Config, Needs};
use crate::error::usage;
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Print each exchange as one line of JSON
    #[arg(long)]
    pub json: bool,
    /// Without one, it starts a conversation
    pub question: Vec<String>,
}

pub async fn run(path: &Path, args: Args) -> Result<ExitCode> {
    let app = App::start(&Config::load(path, Needs::Answering)?).await?;
    let asked = ask(&app, &args).await;
    app.close().await;
    asked
}

pub async fn ask(app: &App, args: &Args) -> Result<ExitCode> {
    let mut terminal = Terminal::new(app.bot.harness().clone(), args.json);
    let answered = match args.question.join(" ") {
        _ if args.question.is_empty() => terminal.converse().await?,
        question if question.trim().is_empty() => {
            return Err(usage(anyhow!("the question is empty")));
        }
        question => terminal.ask(&question).await?,
    };
    Ok(if answered {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
