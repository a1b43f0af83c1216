//! `onlooker login`: signs in to a server that uses OAuth.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use mcp_client::Login;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::config::{Config, Needs};
use crate::error::usage;

/// The arguments of `onlooker login`.
#[derive(clap::Args)]
pub struct Args {
    /// The NAME of a [servers.NAME] that has `oauth`
    server: String,
}

pub async fn run(path: &Path, Args { server }: Args) -> Result<ExitCode> {
    let config = Config::load(path, Needs::Servers)?;
    let settings = config
        .servers
        .get(&server)
        .ok_or_else(|| usage(anyhow!("there is no [servers.{server}]")))?;
    let login = Login::new(&server, settings, config.home())
        .map_err(usage)?
        .begin()
        .await?;
    eprintln!("Open this address in a browser, and sign in with an account that can only read:\n");
    writeln!(io::stdout(), "{}", login.url())?;
    eprintln!(
        "\nIf the browser is on another machine, its last page will not load. Paste that page's address here."
    );
    login.finish(pasted()).await?;
    eprintln!("Signed in to {server}. A running bot will use this login by itself.");
    Ok(ExitCode::SUCCESS)
}

/// The first line with anything on it. If input ends first, only the browser can finish the login.
async fn pasted() -> String {
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        if !line.trim().is_empty() {
            return line;
        }
    }
    std::future::pending().await
}
