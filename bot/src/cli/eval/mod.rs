//! `onlooker eval`: saved questions, asked again through the same loop and compared.

mod case;
mod recorded;

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use case::Case;
use harness::exchange::Outcome;
use harness::model::Tokens;
use harness::store::Store;
use harness::tools::Lookup;
use parking_lot::Mutex;
use recorded::RecordedServers;

use super::{exit_code, print};
use crate::app::App;
use crate::audit::{all_tokens, amount, duration};
use crate::config::{Config, Needs, file};
use crate::error::usage;
use crate::render::one_line;
use crate::terminal::Terminal;

const FOLDER: &str = "evals";
const EARLIER_QUESTIONS: i64 = 5;
const PREAMBLE: &str =
    "# Edit [expect] to say what a good answer holds. This file has your team's data in it.\n";

/// The arguments of `onlooker eval`.
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Call the servers, in place of the recorded results
    #[arg(long)]
    live: bool,
    /// Run only these cases
    #[arg(value_name = "CASE")]
    only: Vec<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Save an exchange as a case, in evals/ beside the configuration
    Add { id: String },
}

pub async fn run(path: &Path, args: Args) -> Result<ExitCode> {
    if let Some(Command::Add { id }) = &args.command {
        let config = Config::load(path, Needs::Audit)?;
        let store = Store::open(config.database().map_err(usage)?).await?;
        let added = add(&store, id, &config.home().join(FOLDER)).await;
        store.close().await;
        return print(&format!(
            "Saved {}. Check what it expects, then run `onlooker eval`.\n",
            added?.display()
        ));
    }
    let needs = if args.live {
        Needs::Answering
    } else {
        Needs::Replaying
    };
    let config = Config::load(path, needs)?;
    let cases = load(&config.home().join(FOLDER), &args.only).map_err(usage)?;
    let current = Arc::new(Mutex::new(Case::default()));
    let app = if args.live {
        App::start(&config).await?
    } else {
        let servers = RecordedServers::new(&config, current.clone()).map_err(usage)?;
        App::with_servers(&config, config.connect_model()?, Arc::new(servers)).await?
    };
    let channel = if args.live { "eval" } else { "eval-recorded" };
    let outcome = try_all(&app, cases, &current, channel).await;
    app.close().await;
    outcome
}

async fn try_all(
    app: &App,
    cases: Vec<(String, Case)>,
    current: &Mutex<Case>,
    channel: &str,
) -> Result<ExitCode> {
    let mut terminal = Terminal::new(app.bot.harness().clone(), false);
    let count = cases.len();
    let mut passed = 0;
    let mut regressions = 0;
    let mut tokens = Tokens::default();
    let mut milliseconds = 0;
    for (name, case) in cases {
        *current.lock() = case.clone();
        let exchange = terminal
            .ask_silently(channel, &case.question, &case.context)
            .await?;
        let faults = case.faults(&exchange);
        let verdict = if faults.is_empty() {
            passed += 1;
            "pass"
        } else if case.known_failure {
            "known"
        } else {
            regressions += 1;
            "FAIL"
        };
        tokens += exchange.tokens;
        milliseconds += exchange.duration_ms;
        let spent = amount(all_tokens(exchange.tokens));
        let time = duration(exchange.duration_ms);
        print(&format!(
            "{verdict:<5}  {}  {spent} tokens, {time}, exchange {}\n",
            one_line(&name),
            exchange.id
        ))?;
        for fault in &faults {
            print(&format!("       {}\n", one_line(fault)))?;
        }
        ensure!(exchange.outcome != Outcome::Stopped, "stopped");
    }
    print(&format!(
        "{passed} of {count} passed, with {} tokens in {}\n",
        amount(all_tokens(tokens)),
        duration(milliseconds)
    ))?;
    Ok(exit_code(regressions == 0))
}

async fn add(store: &Store, id: &str, folder: &Path) -> Result<PathBuf> {
    let exchange = store
        .exchanges()
        .get(id)
        .await?
        .with_context(|| format!("there is no exchange {id:?}; `audit list` prints ids"))?;
    ensure!(!exchange.erased, "exchange {id} was erased");
    let lacks_result = |lookup: &Lookup| lookup.result.is_empty() && lookup.structured.is_none();
    if exchange.lookups.iter().any(lacks_result) {
        tracing::warn!(
            "a lookup of {id} has no result on record; fill it in, or use `eval --live`"
        );
    }
    let history = store
        .exchanges()
        .history(&exchange, None, EARLIER_QUESTIONS)
        .await?;
    let earlier = history.iter().rev().map(|earlier| {
        format!(
            "Question: {}\nAnswer: {}\n",
            earlier.question, earlier.answer
        )
    });
    let case = Case::of(&exchange, earlier.collect::<String>() + &exchange.quoted);

    std::fs::create_dir_all(folder)
        .with_context(|| format!("cannot create {}", folder.display()))?;
    let path = folder.join(format!("{}.toml", exchange.id));
    let file = File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(&path);
    let mut file = file.with_context(|| format!("cannot create {}", path.display()))?;
    write!(file, "{PREAMBLE}{}", toml::to_string(&case)?)?;
    Ok(path)
}

/// Each case with its name, sorted by name.
fn load(folder: &Path, only: &[String]) -> Result<Vec<(String, Case)>> {
    let mut names = Vec::new();
    for entry in std::fs::read_dir(folder).into_iter().flatten() {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if let Some(stem) = name.strip_suffix(".toml")
            && !stem.starts_with('.')
        {
            names.push(stem.to_owned());
        }
    }
    ensure!(
        !names.is_empty(),
        "there is no case in {}; save one with `onlooker eval add ID`",
        folder.display()
    );
    names.sort();
    if let Some(unknown) = only.iter().find(|name| !names.contains(name)) {
        return Err(anyhow!(
            "there is no case {unknown:?}; there are {}",
            names.join(", ")
        ));
    }
    names.retain(|name| only.is_empty() || only.contains(name));
    let mut cases = Vec::new();
    for name in names {
        let case = read_case(&folder.join(format!("{name}.toml")))?;
        cases.push((name, case));
    }
    Ok(cases)
}

/// A case is data, so a `${NAME}` in it is never filled in.
fn read_case(path: &Path) -> Result<Case> {
    let file_name = || path.display().to_string();
    let case: Case = toml::from_str(&file::read_text(path)?).with_context(file_name)?;
    case.check().with_context(file_name)?;
    Ok(case)
}
