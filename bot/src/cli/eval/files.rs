//! The cases in `evals/`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use harness::exchange::Exchange;
use harness::store::Store;
use harness::teaching;
use harness::tools::Lookup;

use super::case::{Case, ReferenceCall};
use crate::config::file;

pub const FOLDER: &str = "evals";
const EARLIER_QUESTIONS: i64 = 5;
const PREAMBLE: &str =
    "# Edit [expect] to say what a good answer holds. This file has your team's data in it.\n";
const ON_REFERENCE: &str =
    "Figures go out of date. To expect the rows of a right call, empty `figures` and use this:";

pub async fn add(store: &Store, id: &str, folder: &Path) -> Result<PathBuf> {
    let exchange = store
        .exchanges()
        .get(id)
        .await?
        .with_context(|| format!("there is no exchange {id:?}; `audit list` prints ids"))?;
    ensure!(!exchange.erased, "exchange {id} was erased");
    let lacks_result = |lookup: &Lookup| lookup.result.is_empty() && lookup.structured.is_none();
    if exchange.lookups.iter().any(lacks_result) {
        tracing::warn!(
            "a lookup of {id} has no result on record; fill it in to use `eval --recorded`"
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
    write!(
        file,
        "{PREAMBLE}{}{}",
        toml::to_string(&case)?,
        reference_as_comment(&exchange)?
    )?;
    Ok(path)
}

/// The exchange may be a wrong answer, so its call is only offered as a start.
fn reference_as_comment(exchange: &Exchange) -> Result<String> {
    let last = teaching::verifiable(exchange)
        .pop()
        .map(|at| &exchange.lookups[at]);
    let Some((tool, arguments)) =
        last.and_then(|lookup| Some((lookup.tool.on_server()?, &lookup.arguments)))
    else {
        return Ok(String::new());
    };
    let table =
        std::collections::BTreeMap::from([("reference", ReferenceCall::new(tool, arguments))]);
    let text = format!("{ON_REFERENCE}\n{}", toml::to_string(&table)?);
    Ok(text
        .lines()
        .map(|line| format!("\n# {line}"))
        .collect::<String>()
        + "\n")
}

/// Each case with its name, sorted by name.
pub fn load(folder: &Path) -> Result<Vec<(String, Case)>> {
    let entries = match std::fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.with_context(|| format!("cannot read {}", folder.display()))?,
    };
    let mut cases = Vec::new();
    for entry in entries {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if let Some(stem) = name.strip_suffix(".toml")
            && !stem.starts_with('.')
        {
            cases.push((stem.to_owned(), read_case(&entry.path())?));
        }
    }
    cases.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(cases)
}

/// A case is data, so a `${NAME}` in it is never filled in.
fn read_case(path: &Path) -> Result<Case> {
    let file_name = || path.display().to_string();
    let case: Case = toml::from_str(&file::read_text(path)?).with_context(file_name)?;
    case.check().with_context(file_name)?;
    Ok(case)
}
