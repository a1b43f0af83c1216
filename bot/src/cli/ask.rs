//! `onlooker ask`.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, anyhow};

use super::exit_code;
use crate::app::App;
use crate::config::{Config, Needs};
use crate::error::usage;
use crate::terminal::Terminal;

/// The arguments of `onlooker ask`.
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
    if args.question.is_empty() {
        return terminal.converse().await.map(exit_code);
    }
    let question = args.question.join(" ");
    if question.trim().is_empty() {
        return Err(usage(anyhow!("the question is empty")));
    }
    terminal.ask(&question).await.map(exit_code)
}
