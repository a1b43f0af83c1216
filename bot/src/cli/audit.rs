//! `onlooker audit`. It needs only the database.

use std::io::{IsTerminal, Write, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use harness::store::erasure::{Scope, Target};
use harness::store::search::{Detail, Order, Pages};
use harness::store::{Database, Store};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::print;
use crate::audit::export::ExportFormat;
use crate::audit::{AuditReader, Filters, Period, ReadCommand, amount};
use crate::config::{Config, Needs};
use crate::error::usage;
use crate::render::one_line;
use crate::setup::Dialog;

const FOLLOW_INTERVAL: Duration = Duration::from_millis(500);
const DIGEST_HEX_DIGITS: usize = 64;

/// The subcommands of `onlooker audit`.
#[derive(clap::Subcommand)]
pub enum AuditCommand {
    #[command(flatten)]
    Read(ReadCommand),
    /// Write exchanges to stdout, oldest first
    Export {
        #[arg(long, value_enum, default_value_t)]
        format: ExportFormat,
        /// Keep running, and write each new exchange when it ends
        #[arg(long, short)]
        follow: bool,
        #[command(flatten)]
        filters: Filters,
    },
    /// Check every record against the hash chain, and print the chain's head
    Verify {
        /// A head printed earlier, which must still be in the chain
        #[arg(long, value_parser = digest)]
        head: Option<String>,
    },
    /// Remove the content of exchanges, for good
    Erase {
        #[command(flatten)]
        selection: EraseSelection,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
    /// Write a consistent copy to a new SQLite file, even while the bot runs
    Backup { file: PathBuf },
    /// Move the history to an empty database
    Copy {
        /// A postgres:// URL, or a file
        #[arg(long, value_name = "URL")]
        to: String,
    },
}

/// Which exchanges to erase. Exactly one field is set.
#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct EraseSelection {
    /// All that this user asked or rated
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    /// Every exchange with this text in it, whatever its case and accents
    #[arg(long, value_name = "TEXT")]
    matching: Option<String>,
    /// Every exchange before this date
    #[arg(long, value_name = "DATE")]
    before: Option<String>,
    /// One exchange
    #[arg(long)]
    id: Option<String>,
}

pub async fn run(path: &Path, command: AuditCommand) -> Result<ExitCode> {
    let config = Config::load(path, Needs::Audit)?;
    let database = config.database().map_err(usage)?;
    let zone = config.timezone().map_err(usage)?;
    let store = match command {
        AuditCommand::Erase { .. } => Store::open_existing(database).await?,
        AuditCommand::Read(_) | AuditCommand::Export { .. } => {
            Store::open_to_read(database, true).await?
        }
        _ => Store::open_to_read(database, false).await?,
    };
    let reader = AuditReader {
        store: &store,
        zone,
        prices: config.prices(),
    };
    let outcome = match command {
        AuditCommand::Read(reading) => reader.read(&reading).await.and_then(|text| say(&text)),
        AuditCommand::Export {
            format,
            follow,
            filters,
        } => export(&reader, &filters, format, follow).await,
        AuditCommand::Verify { head } => verify(&store, head.as_deref()).await,
        AuditCommand::Erase { selection, yes } => erase(&reader, selection, yes).await,
        AuditCommand::Backup { file } => backup(&store, &file).await,
        AuditCommand::Copy { to } => copy(&store, &to).await,
    };
    store.close().await;
    outcome
}

async fn export(
    reader: &AuditReader<'_>,
    filters: &Filters,
    format: ExportFormat,
    follow: bool,
) -> Result<ExitCode> {
    let store = reader.store;
    let filter = filters.parse(&reader.zone).map_err(usage)?;
    let bar = if follow || stdout().is_terminal() {
        ProgressBar::hidden()
    } else {
        progress("Exporting", store.chain().head().await?.seq)
    };
    stdout().write_all(&format.header())?;
    let mut first = i64::MIN;
    loop {
        let last = if follow {
            store.queue().settled().await?
        } else {
            i64::MAX
        };
        let mut pages = store
            .search()
            .find(&filter, Order::Oldest, Detail::Whole)
            .await?;
        pages.first = pages.first.max(first);
        pages.last = pages.last.min(last);
        while let page = pages.next(Pages::BATCH).await?
            && !page.is_empty()
        {
            stdout().write_all(&format.encode(&page)?)?;
            bar.set_position(pages.first.unsigned_abs());
        }
        if !follow {
            return Ok(ExitCode::SUCCESS);
        }
        first = last + 1;
        tokio::time::sleep(FOLLOW_INTERVAL).await;
    }
}

async fn verify(store: &Store, earlier: Option<&str>) -> Result<ExitCode> {
    let bar = progress("Verifying", store.chain().head().await?.seq);
    let verification = store
        .chain()
        .verify(earlier, |seq| bar.set_position(seq.unsigned_abs()))
        .await?;
    drop(bar);
    if let Some(fault) = verification.fault {
        say(&format!("The audit does not verify: {}.", one_line(&fault)))?;
        return Ok(ExitCode::FAILURE);
    }
    let exchanges = amount(verification.exchanges.try_into()?);
    let erased = amount(verification.erased.try_into()?);
    let found = if earlier.is_some() {
        " The given head is in the chain."
    } else {
        ""
    };
    say(&format!(
        "The audit is sound: {exchanges} exchanges, {erased} of them erased.{found}\nHead {}",
        verification.head
    ))
}

async fn erase(reader: &AuditReader<'_>, selection: EraseSelection, yes: bool) -> Result<ExitCode> {
    let store = reader.store;
    let target = selection.into_target(&reader.zone)?;
    let items = store.erasure().erasable(&target).await?;
    if items.is_empty() {
        // An earlier run may have been cut short before this step.
        store.erasure().clear_traces().await?;
        let hint = match target {
            Target::User(_) => " `--user` takes an id, as `audit list` prints it.",
            _ => "",
        };
        return say(&format!("Nothing matches, so nothing was erased.{hint}"));
    }
    let whole = items
        .iter()
        .filter(|(_, scope)| *scope == Scope::Whole)
        .count();
    let mut what = format!("{whole} exchanges");
    let lessons: Vec<&str> = items
        .iter()
        .filter(|(_, scope)| *scope == Scope::Lesson)
        .map(|(name, _)| name.as_str())
        .collect();
    if items.len() > whole + lessons.len() {
        what += " and the user's ratings";
    }
    if !lessons.is_empty() {
        what += &format!(" and what was learnt as {}", lessons.join(", "));
    }
    let question = format!("Erase the content of {what}? This cannot be undone.");
    if !yes && !Dialog::ATTENDED.confirm(&question)? {
        bail!("nothing was erased");
    }
    let operator = whoami::username().unwrap_or_default();
    let detail = format!("{what}, by {}", criterion(&target));
    store.events().record("erasure", &operator, &detail).await?;
    let bar = progress("Erasing", items.len().try_into()?);
    let busy = store
        .erasure()
        .erase(items, |done| bar.set_position(done as u64))
        .await?;
    if let Target::User(user) = &target {
        store.allowances().forget(user).await?;
    }
    store.erasure().clear_traces().await?;
    drop(bar);
    ensure!(
        busy.is_empty(),
        "erased all but {}, which are yet to be answered; run this again once they are",
        busy.join(", ")
    );
    say(&format!(
        "Erased {what}. Backups, exports and the chat itself still hold them."
    ))
}

impl EraseSelection {
    fn into_target(self, zone: &TimeZone) -> Result<Target> {
        if let Some(user) = self.user {
            return Ok(Target::User(user));
        }
        if let Some(text) = self.matching {
            return Ok(Target::Matching(text));
        }
        if let Some(date) = self.before {
            let now = Timestamp::now().to_zoned_datetime(zone.clone());
            let period = Period::parse(&date, &now).map_err(usage)?;
            return Ok(Target::Before(period.start));
        }
        Ok(Target::Exchange(self.id.unwrap_or_default()))
    }
}

/// How an erasure's event says what was selected, without the user or text itself.
fn criterion(target: &Target) -> &'static str {
    match target {
        Target::User(_) => "user",
        Target::Matching(_) => "matching text",
        Target::Before(_) => "date",
        Target::Exchange(_) => "id",
    }
}

async fn backup(store: &Store, file: &Path) -> Result<ExitCode> {
    store.backups().save(file).await?;
    say(&format!("Saved {}", file.display()))
}

async fn copy(store: &Store, to: &str) -> Result<ExitCode> {
    let database = Database::parse(to, Path::new(".")).map_err(usage)?;
    // What a running bot recorded after the copy would be left behind.
    let _no_server = store.database().claim_for_serving()?;
    let target = Store::open(database).await?;
    let copied = async {
        store.backups().copy_to(&target).await?;
        say(&format!(
            "Copied to {}. Set `database` under [audit] to use it.",
            target.database()
        ))?;
        verify(&target, None).await
    };
    let outcome = copied.await;
    target.close().await;
    outcome
}

/// The digest in a head, as `verify` prints it.
fn digest(head: &str) -> Result<String, &'static str> {
    let digest = head
        .rsplit(':')
        .next()
        .unwrap_or_default()
        .trim()
        .to_lowercase();
    let is_whole =
        digest.len() == DIGEST_HEX_DIGITS && digest.chars().all(|c| c.is_ascii_hexdigit());
    if is_whole {
        Ok(digest)
    } else {
        Err("a head ends in 64 hex digits, as `audit verify` prints it")
    }
}

/// A progress bar, which is drawn on stderr if that is a terminal.
fn progress(doing: &'static str, length: i64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}% {eta}")
        .expect("a valid template");
    ProgressBar::new(length.unsigned_abs())
        .with_style(style)
        .with_message(doing)
        .with_finish(ProgressFinish::AndClear)
}

fn say(text: &str) -> Result<ExitCode> {
    print(&format!("{text}\n"))
}
