//! The command line. Exit 0: done; 1: it failed or found a fault; 2: bad usage or config.

mod ask;
mod audit;
pub mod data;
mod demo;
mod doctor;
mod eval;
mod explain;
mod init;
mod knowledge;
mod login;
mod serve;
mod tools;

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use harness::wording::Wording;
use tracing::Level;

use crate::error::UsageError;
use crate::log;

const MAX_WORKERS: usize = 4;
const USAGE_EXIT_CODE: u8 = 2;

/// Answers a team's questions in Discord and Slack from its own data, through read-only MCP servers.
#[derive(Parser)]
#[command(name = "onlooker", version)]
struct Cli {
    /// The configuration file [default: onlooker.toml, or data.toml for `data`]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// How the log on stderr is written
    #[arg(
        long,
        global = true,
        value_enum,
        default_value_t,
        value_name = "FORMAT"
    )]
    log_format: log::LogFormat,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Try everything on sample data, with nothing to configure
    Demo(demo::Args),
    /// Write a configuration for your own database or MCP servers
    Init(init::Args),
    /// Test each part of the configuration, and say how to fix what fails
    Doctor,
    /// Run the bot, for whichever platforms are configured
    Serve,
    /// Ask one question, or hold a conversation in the terminal
    Ask(ask::Args),
    /// List every tool of every server with its state, or approve what changed
    Tools(tools::Args),
    /// Sign in to a server that uses OAuth
    Login(login::Args),
    /// Review the record of questions, lookups and answers
    #[command(subcommand)]
    Audit(audit::AuditCommand),
    /// Manage the notes and verified lookups that were taught in chat or the console
    #[command(subcommand)]
    Knowledge(knowledge::KnowledgeCommand),
    /// Ask saved questions again, and compare the answers with what is expected
    Eval(eval::Args),
    /// Serve a database, sheets, an API or documents as read-only MCP tools
    Data(data::Args),
    /// Print the host's phrases, as a [wording] section to translate
    Wording,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    #[cfg(target_env = "gnu")]
    give_large_buffers_back();
    let cli = Cli::parse();
    // Two providers are compiled in, and rustls will not choose between them.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    log::start(cli.log_format, cli.command.log_level());
    let only_prints = cli.command.only_prints();
    match run_to_end(cli) {
        Ok(code) => code,
        // A reader such as `head` may close the pipe once it has enough.
        Err(error) if is_closed_pipe(&error) => exit_code(only_prints),
        Err(error) => report(&error),
    }
}

fn run_to_end(cli: Cli) -> Result<ExitCode> {
    let runtime = runtime()?;
    let outcome = runtime.block_on(cli.run());
    // A thread that is waiting on stdin would hold up an orderly shutdown.
    runtime.shutdown_background();
    outcome
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let io_error = error.downcast_ref::<std::io::Error>();
    io_error.is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}

/// Prints the error that ended a command, and returns the code to exit with.
fn report(error: &anyhow::Error) -> ExitCode {
    let message = log::scrubbed(&format!("{error:#}"));
    let _ = writeln!(std::io::stderr(), "onlooker: {message}");
    if error.is::<UsageError>() {
        ExitCode::from(USAGE_EXIT_CODE)
    } else {
        ExitCode::FAILURE
    }
}

/// Once glibc has seen a large buffer freed, it keeps those that follow: 300 MiB after a few 10 MB results.
#[cfg(target_env = "gnu")]
fn give_large_buffers_back() {
    const MIB: libc::c_int = 1 << 20;
    // SAFETY: these only set two of the allocator's thresholds, before any other thread runs.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, MIB);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * MIB);
    }
}

fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    // Heavy work has threads of its own, and each worker costs memory.
    let workers =
        std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_WORKERS));
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(workers)
        .enable_all()
        .build()
}

impl Cli {
    async fn run(self) -> Result<ExitCode> {
        let config = self.config.as_deref().unwrap_or(Path::new("onlooker.toml"));
        match self.command {
            Command::Demo(args) => demo::run(config, args).await,
            Command::Init(args) => init::run(config, args).await,
            Command::Doctor => doctor::run(config).await,
            Command::Serve => serve::run(config).await,
            Command::Ask(args) => ask::run(config, args).await,
            Command::Tools(args) => tools::run(config, args).await,
            Command::Login(args) => login::run(config, args).await,
            Command::Audit(command) => audit::run(config, command).await,
            Command::Data(args) => data::run(self.config.as_deref(), args).await,
            Command::Knowledge(command) => knowledge::run(config, command).await,
            Command::Eval(args) => eval::run(config, args).await,
            Command::Wording => print(&format!(
                "[wording]\n{}",
                toml::to_string(&Wording::english())?
            )),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "onlooker", &mut script);
                print(&String::from_utf8(script)?)
            }
        }
    }
}

impl Command {
    /// The exit code of any other command says whether all is well, and one that was cut short cannot say that it is.
    fn only_prints(&self) -> bool {
        use audit::AuditCommand::{Export, Read};
        matches!(
            self,
            Self::Audit(Read(_) | Export { .. }) | Self::Wording | Self::Completions { .. }
        )
    }
    /// Commands that keep running say what they do; the others log only what went wrong.
    fn log_level(&self) -> Level {
        if matches!(self, Self::Data(_) | Self::Serve) {
            Level::INFO
        } else {
            Level::WARN
        }
    }
}

fn print(text: &str) -> Result<ExitCode> {
    std::io::stdout().write_all(text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

fn exit_code(succeeded: bool) -> ExitCode {
    if succeeded {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
