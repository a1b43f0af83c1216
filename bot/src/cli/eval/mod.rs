//! `onlooker eval`: saved questions and verified lookups, asked again through the same loop and compared.

mod case;
mod compare;
mod counted;
mod files;
mod recorded;
mod report;

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, ensure};
use harness::exchange::{Exchange, Outcome};
use harness::model::Tokens;
use harness::store::Store;
use harness::teaching;
use parking_lot::Mutex;

use self::case::Case;
use self::counted::CountedModel;
use self::recorded::RecordedServers;
use self::report::{CaseResult, CaseVerdict, RunReport};
use super::{exit_code, print};
use crate::app::App;
use crate::audit::export;
use crate::config::{Config, Needs};
use crate::error::usage;
use crate::terminal::Terminal;

/// The arguments of `onlooker eval`.
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Call the servers, which is the default
    #[arg(long, conflicts_with = "recorded")]
    live: bool,
    /// Contact no server, and answer each call from the case's recorded results
    #[arg(long)]
    recorded: bool,
    /// Print the results as one JSON object
    #[arg(long)]
    json: bool,
    /// Run only these cases
    #[arg(value_name = "CASE")]
    only: Vec<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Save an exchange as a case, in evals/ beside the configuration
    Add { id: String },
}

/// One run of the cases.
struct EvalRun<'a> {
    app: &'a App,
    config: &'a Config,
    args: &'a Args,
    model: &'a CountedModel,
    /// The case that recorded results come from.
    current: &'a Mutex<Case>,
    terminal: Terminal,
}

pub async fn run(path: &Path, args: Args) -> Result<ExitCode> {
    if let Some(Command::Add { id }) = &args.command {
        return add(path, id).await;
    }
    let config = Config::load(
        path,
        if args.recorded {
            Needs::Replaying
        } else {
            Needs::Answering
        },
    )?;
    let model = Arc::new(CountedModel::new(config.connect_model()?));
    let current = Arc::new(Mutex::new(Case::default()));
    let app = if args.recorded {
        let servers = RecordedServers::new(&config, current.clone()).map_err(usage)?;
        App::with_servers(&config, model.clone(), Arc::new(servers)).await?
    } else {
        App::with_model(&config, model.clone()).await?
    };
    let terminal = Terminal::new(app.bot.harness().clone(), false);
    let outcome = EvalRun {
        app: &app,
        config: &config,
        args: &args,
        model: &model,
        current: &current,
        terminal,
    }
    .try_all()
    .await;
    app.close().await;
    outcome
}

async fn add(path: &Path, id: &str) -> Result<ExitCode> {
    let config = Config::load(path, Needs::Audit)?;
    let store = Store::open(config.database().map_err(usage)?).await?;
    let added = files::add(&store, id, &config.home().join(files::FOLDER)).await;
    store.close().await;
    print(&format!(
        "Saved {}. Check what it expects, then run `onlooker eval`.\n",
        added?.display()
    ))
}

impl EvalRun<'_> {
    /// The channel that its exchanges are recorded under, and the setting that holds its last results.
    fn mode(&self) -> &'static str {
        if self.args.recorded {
            "eval-recorded"
        } else {
            "eval"
        }
    }

    async fn try_all(mut self) -> Result<ExitCode> {
        let mut results = Vec::new();
        for (name, case) in self.cases().await.map_err(usage)? {
            let result = self.try_case(name, case).await?;
            if !self.args.json {
                print(&result.lines())?;
            }
            results.push(result);
        }
        let settings = self.app.bot.store().settings();
        let stored = settings.get(self.mode()).await?.unwrap_or_default();
        let earlier: Vec<CaseResult> = serde_json::from_str(&stored).unwrap_or_default();
        let prices = self.config.prices();
        let mut report = RunReport::new(results, &earlier, &|tokens| {
            prices.map(|prices| prices.cost(tokens))
        });
        print(&if self.args.json {
            export::json(&report)? + "\n"
        } else {
            report.summary()
        })?;
        let has_regression = report
            .cases
            .iter()
            .any(|result| result.verdict == CaseVerdict::Fail);

        // A fault may quote the team's data, which settings are no place for.
        for result in &mut report.cases {
            result.faults.clear();
        }
        let is_superseded =
            |then: &CaseResult| self.args.only.is_empty() || self.args.only.contains(&then.name);
        report
            .cases
            .extend(earlier.into_iter().filter(|then| !is_superseded(then)));
        settings
            .set(self.mode(), &serde_json::to_string(&report.cases)?)
            .await?;
        Ok(exit_code(!has_regression))
    }

    /// The saved cases, and then the verified lookups.
    async fn cases(&self) -> Result<Vec<(String, Case)>> {
        let folder = self.config.home().join(files::FOLDER);
        let mut cases = files::load(&folder)?;
        let knowledge = self.app.bot.harness().knowledge().await;
        ensure!(
            knowledge.problems.is_empty(),
            "{}",
            knowledge.problems.join("\n")
        );
        let zone = &self.app.bot.policy().timezone;
        for lookup in &knowledge.lookups {
            cases.push((lookup.shown().name, Case::of_verified(lookup, zone)));
        }
        ensure!(
            !cases.is_empty(),
            "there is no case in {}; save one with `onlooker eval add ID`",
            folder.display()
        );
        let names: Vec<&str> = cases.iter().map(|(name, _)| name.as_str()).collect();
        for wanted in &self.args.only {
            ensure!(
                names.contains(&wanted.as_str()),
                "there is no case {wanted:?}; there are {}",
                names.join(", ")
            );
        }
        cases.retain(|(name, _)| self.args.only.is_empty() || self.args.only.contains(name));
        Ok(cases)
    }

    async fn try_case(&mut self, name: String, case: Case) -> Result<CaseResult> {
        let mut result = CaseResult {
            name,
            verdict: CaseVerdict::Skip,
            exchange: None,
            faults: Vec::new(),
            model_calls: 0,
            tokens: Tokens::default(),
            duration_ms: 0,
        };
        if self.args.recorded && case.verified_as.is_some() {
            return Ok(result);
        }
        *self.current.lock() = case.clone();
        let exchange = self
            .terminal
            .ask_silently(self.mode(), &case.question, &case.context, case.trial())
            .await?;
        ensure!(exchange.outcome != Outcome::Stopped, "stopped");
        result.faults = case.faults(&exchange);
        if exchange.outcome == Outcome::Answered {
            result
                .faults
                .extend(self.compare_with_reference(&case, &exchange).await?);
        }
        result.verdict = match (result.faults.is_empty(), case.known_failure) {
            (true, _) => CaseVerdict::Pass,
            (false, true) => CaseVerdict::Known,
            (false, false) => CaseVerdict::Fail,
        };
        result.exchange = Some(exchange.id.clone());
        result.model_calls = self.model.take_count();
        result.tokens = exchange.tokens;
        result.duration_ms = exchange.duration_ms;
        Ok(result)
    }

    async fn compare_with_reference(
        &self,
        case: &Case,
        exchange: &Exchange,
    ) -> Result<Option<String>> {
        let Some(reference) = &case.reference else {
            return Ok(None);
        };
        let (tool, arguments) = reference.call()?;
        let scrubber = &self.app.bot.policy().scrubber;
        Ok(
            match teaching::try_call(
                &*self.app.tool_servers,
                self.app.bot.store(),
                &tool,
                &arguments,
            )
            .await
            {
                Ok(mut lookup) => {
                    // The model's results were masked, so these are too.
                    lookup.result = scrubber.result(lookup.result);
                    lookup.structured = lookup.structured.map(|json| scrubber.result(json));
                    compare::mismatch(exchange, &lookup)
                }
                Err(error) => {
                    Some(scrubber.result(format!("the reference call failed: {error:#}")))
                }
            },
        )
    }
}
