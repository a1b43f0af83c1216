//! `onlooker knowledge`.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use harness::knowledge::{EVERYONE, Knowledge, Taught, audience_name};
use harness::teaching::{self, Vouching};
use text::visible;

use super::print;
use crate::config::{Config, Needs};
use crate::error::usage;
use crate::lessons::LessonEditor;
use crate::render::{one_line, readable_arguments};

const GIST_CHARS: usize = 100;

/// The commands under `onlooker knowledge`.
#[derive(clap::Subcommand)]
pub enum KnowledgeCommand {
    /// Verify an answer: keep its last lookup as the right way to answer its question
    Add {
        id: String,
        /// Another of its lookups, by its number in `audit show`
        #[arg(long, value_name = "N")]
        lookup: Option<usize>,
        /// The question, if the asker's words do not stand alone
        #[arg(long, value_name = "TEXT")]
        question: Option<String>,
        /// A value in the call that may be replaced by another; may be repeated
        #[arg(long, value_name = "VALUE")]
        vary: Vec<String>,
        /// A name under `knowledge` in an access rule
        #[arg(long, default_value = EVERYONE)]
        audience: String,
    },
    /// List the notes, the verified lookups and the proposals
    List,
    /// Approve a proposed note
    Approve {
        name: String,
        /// In place of the proposed text
        #[arg(long)]
        text: Option<String>,
        /// A name under `knowledge` in an access rule
        #[arg(long, default_value = EVERYONE)]
        audience: String,
    },
    /// Delete a note, a verified lookup or a proposal from the store
    Remove { name: String },
    /// Write what is approved in the store as files
    Export { folder: PathBuf },
}

pub async fn run(path: &Path, command: KnowledgeCommand) -> Result<ExitCode> {
    let config = Config::load(path, Needs::Audit)?;
    let policy = config.policy().map_err(usage)?;
    let store = harness::store::Store::open(config.database().map_err(usage)?).await?;
    let admin = whoami::username().unwrap_or_default();
    let outcome = carry_out(
        &LessonEditor {
            store: &store,
            policy: &policy,
            admin: &admin,
        },
        command,
    )
    .await;
    store.close().await;
    print(&format!("{}\n", visible(&outcome?)))
}

async fn carry_out(editor: &LessonEditor<'_>, command: KnowledgeCommand) -> Result<String> {
    match command {
        KnowledgeCommand::Add {
            id,
            lookup,
            question,
            vary,
            audience,
        } => {
            let (name, lookup) = editor
                .verify(
                    &id,
                    Vouching {
                        lookup,
                        question,
                        vary,
                    },
                    &audience,
                )
                .await?;
            Ok(format!(
                "Verified as {name}: {}\n{}",
                lookup.tool,
                readable_arguments(&lookup.arguments)
            ))
        }
        KnowledgeCommand::List => list(editor).await,
        KnowledgeCommand::Approve {
            name,
            text,
            audience,
        } => editor.approve(&name, text.as_deref(), &audience).await,
        KnowledgeCommand::Remove { name } => remove(editor, &name).await,
        KnowledgeCommand::Export { folder } => export(editor, &folder).await,
    }
}

async fn load(editor: &LessonEditor<'_>) -> Result<Knowledge> {
    teaching::load(&editor.policy.knowledge_folder, editor.store).await
}

async fn list(editor: &LessonEditor<'_>) -> Result<String> {
    let knowledge = load(editor).await?;
    let mut lines = Vec::new();
    for note in &knowledge.notes {
        lines.push(line("note", note, &note.content));
    }
    for lookup in &knowledge.lookups {
        lines.push(line("lookup", lookup, &lookup.content.question));
    }
    for lesson in editor
        .store
        .lessons()
        .all()
        .await?
        .iter()
        .filter(|lesson| !lesson.is_approved)
    {
        lines.push(format!(
            "proposed  {}  (by {})  {}",
            lesson.name,
            one_line(&lesson.author_name),
            one_line(&lesson.body)
        ));
    }
    lines.extend(
        knowledge
            .problems
            .iter()
            .map(|problem| format!("left out  {}", one_line(problem))),
    );
    for stray in &knowledge.strays {
        lines.push(format!(
            "left out  {}: it is neither .md nor .toml",
            stray.display()
        ));
    }
    if lines.is_empty() {
        let folder = editor.policy.knowledge_folder.display();
        return Ok(format!(
            "Nothing is taught yet. Put notes in {folder}, or run `onlooker knowledge add ID`."
        ));
    }
    Ok(lines.join("\n"))
}

fn line<T>(kind: &str, taught: &Taught<T>, text: &str) -> String {
    let place = if taught.file.is_some() {
        "file"
    } else {
        "store"
    };
    let audience = audience_name(&taught.audience);
    format!(
        "{kind:8}  {}  ({place}, for {audience})  {:.GIST_CHARS$}",
        taught.name,
        one_line(text)
    )
}

async fn remove(editor: &LessonEditor<'_>, name: &str) -> Result<String> {
    let was_stored = editor.remove(name).await?;
    let knowledge = load(editor).await?;
    let notes = knowledge.notes.iter().map(|note| (&note.name, &note.file));
    let mut all = notes.chain(
        knowledge
            .lookups
            .iter()
            .map(|lookup| (&lookup.name, &lookup.file)),
    );
    let file = all.find_map(|(other, file)| file.as_ref().filter(|_| other == name));
    match file {
        None if was_stored => Ok(format!("Removed {name}.")),
        None => bail!("there is no {name:?}; `onlooker knowledge list` prints the names"),
        Some(file) if was_stored => Ok(format!(
            "Removed {name} from the store. It is still in {}.",
            file.display()
        )),
        Some(file) => bail!("{name} is a file, so delete {}", file.display()),
    }
}

/// A file that exists is never replaced, since it may have been edited.
async fn export(editor: &LessonEditor<'_>, folder: &Path) -> Result<String> {
    let mut lines = Vec::new();
    for lesson in editor
        .store
        .lessons()
        .all()
        .await?
        .into_iter()
        .filter(|lesson| lesson.is_approved)
    {
        let folder = folder.join(&lesson.audience);
        let path = folder.join(format!("{}.{}", lesson.name, lesson.kind.file_ending()));
        let text = format!("{}\n", lesson.body.trim_end());
        if path.exists() {
            let is_same = std::fs::read_to_string(&path).is_ok_and(|old| old == text);
            let verdict = if is_same {
                "is there already"
            } else {
                "differs, and was left as it is"
            };
            lines.push(format!("{} {verdict}", path.display()));
            continue;
        }
        let write = || {
            std::fs::create_dir_all(&folder)?;
            File::create_new(&path)?.write_all(text.as_bytes())
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
        lines.push(format!("Wrote {}", path.display()));
    }
    Ok(if lines.is_empty() {
        "The store holds nothing that is approved.".into()
    } else {
        lines.join("\n")
    })
}
