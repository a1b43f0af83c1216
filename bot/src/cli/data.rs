//! `onlooker data`: the read-only MCP server.

use std::fs::File;
use std::io::Write;
use std::net::SocketAddr;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use mcp_server::{DataConfig, DataServer, Environment, Listen, Unreachable};

use super::print;
use super::serve::StopSignals;
use crate::config::file;
use crate::error::usage;
use crate::setup::database::{DatabaseChoices, HOW_TO_INCLUDE};

/// The arguments of `onlooker data`.
#[derive(clap::Args)]
pub struct Args {
    /// Serve HTTP at this address, such as 127.0.0.1:8471, in place of stdio
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write a starting data.toml from a database's schema
    Init {
        /// sqlite:FILE or postgres://…
        url: String,
        #[command(flatten)]
        choices: DatabaseChoices,
    },
    /// Read a PDF on stdin and print its text, as the server's child process
    #[command(hide = true)]
    ExtractPdf,
}

pub async fn run(config: Option<&Path>, args: Args) -> Result<ExitCode> {
    let path = config.unwrap_or(Path::new("data.toml"));
    match args.command {
        Some(Command::Init { url, choices }) => return print(&init(&url, path, &choices).await?),
        Some(Command::ExtractPdf) => mcp_server::extract_pdf()?,
        None => serve(path, args.listen).await?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Writes a new file at `path` for the database at `url`, and says what its reader must know.
async fn init(url: &str, path: &Path, choices: &DatabaseChoices) -> Result<String> {
    let starter = choices
        .read(url, folder_of(path))
        .await
        .map_err(as_usage_error)?;
    let text = starter.toml().await.map_err(usage)?;
    let mut file = File::create_new(path)
        .with_context(|| format!("cannot create {}", path.display()))
        .map_err(usage)?;
    file.write_all(text.as_bytes())?;
    let mut report = format!(
        "{}\nWrote {}. Read it, and delete what should stay private. {HOW_TO_INCLUDE}\n",
        starter.report(),
        path.display()
    );
    if let Some(variable) = starter.url_variable() {
        report += &format!(
            "The URL has a password, so it was not saved: set {variable}, in .env beside that file.\n"
        );
    }
    if let Err(refusal) = starter.check_role().await {
        report += &format!("\nOne step remains: {refusal}");
    }
    Ok(text::visible(&crate::log::scrubbed(&report)))
}

async fn serve(path: &Path, address: Option<SocketAddr>) -> Result<()> {
    let config: DataConfig = file::SettingsFile::read(path)
        .and_then(|file| file.parse(|key| key != "token" || address.is_some()))
        .map_err(usage)?;
    let listen = address
        .map(|address| Listen::new(address, config.token.clone()))
        .transpose()
        .map_err(usage)?;
    let pdf_command = vec![
        std::env::current_exe()?.into(),
        "data".into(),
        "extract-pdf".into(),
    ];
    let environment = Environment {
        folder: folder_of(path).into(),
        pdf_command,
    };
    let server = DataServer::start(&config, &environment)
        .await
        .map_err(as_usage_error)?;
    let mut stop_signals = StopSignals::new()?;
    // It is spawned so that it runs on a worker, where a call is read, answered and written without
    // waking another thread.
    let serving = match listen {
        Some(listen) => tokio::spawn(mcp_server::serve_http(server, listen)),
        None => tokio::spawn(mcp_server::serve_stdio(server)),
    };
    tokio::select! {
        served = serving => served?,
        () = stop_signals.next() => Ok(()),
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

/// Whatever stops start-up is the configuration's fault, unless a source is down.
fn as_usage_error(error: anyhow::Error) -> anyhow::Error {
    if error.is::<Unreachable>() {
        error
    } else {
        usage(error)
    }
}
