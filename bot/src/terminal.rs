//! Questions from the terminal: one, or a conversation. Answers go to stdout, and progress to stderr.

use std::io::{IsTerminal, Write, stderr, stdin, stdout};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use harness::exchange::{Exchange, Outcome};
use harness::platform::Platform;
use harness::question::{Asker, Question, QuestionOptions, Standing, Trial};
use harness::tools::LookupStatus;
use harness::wording::Phrase;
use harness::{Harness, Progress, Step, TakeoverScope, Ticket};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;
use tokio_util::task::AbortOnDropHandle;

use crate::audit::export;
use crate::render::{self, Attachment};

/// One conversation with whoever runs the process.
pub struct Terminal {
    harness: Arc<Harness>,
    json: bool,
    conversation: String,
    asked: usize,
    /// Renews the leases on this process's questions for as long as the conversation lasts.
    _leases: AbortOnDropHandle<Result<()>>,
}

impl Terminal {
    pub fn new(harness: Arc<Harness>, json: bool) -> Self {
        let leases = AbortOnDropHandle::new(tokio::spawn(
            harness.clone().keep_leases(TakeoverScope::default(), drop),
        ));
        let conversation = format!("terminal:{:016x}", rand::random::<u64>());
        Self {
            conversation,
            harness,
            json,
            asked: 0,
            _leases: leases,
        }
    }

    /// Reads questions until the input ends. Returns whether every one was answered.
    pub async fn converse(&mut self) -> Result<bool> {
        let mut editor = DefaultEditor::new()?;
        let mut all_answered = true;
        let prompt = if stdin().is_terminal() { "> " } else { "" };
        if !prompt.is_empty() {
            eprintln!("Ask a question. Ctrl-C stops one; Ctrl-D leaves.");
        }
        loop {
            let line;
            (line, editor) =
                tokio::task::spawn_blocking(move || (editor.readline(prompt), editor)).await?;
            match line {
                Ok(line) if line.trim().is_empty() => {}
                Ok(line) => {
                    editor.add_history_entry(&line)?;
                    if !self.ask(&line).await? {
                        all_answered = false;
                    }
                }
                Err(ReadlineError::Eof | ReadlineError::Interrupted) => return Ok(all_answered),
                Err(error) => return Err(error).context("cannot read the question"),
            }
        }
    }

    /// Returns whether it was answered.
    pub async fn ask(&mut self, text: &str) -> Result<bool> {
        let question = self.question(text);
        let mut ticket = self
            .harness
            .ask(question)
            .await?
            .context("the question was not taken")?;
        let exchange = self.follow(&mut ticket).await?;
        let shown = self.show(&exchange);
        ticket.close().await;
        shown.map(|()| exchange.outcome == Outcome::Answered)
    }

    /// Asks in a conversation of its own, recorded under `channel`, and prints no answer.
    pub async fn ask_silently(
        &mut self,
        channel: &str,
        text: &str,
        quoted: &str,
        trial: Trial,
    ) -> Result<Arc<Exchange>> {
        let mut question = Question {
            quoted: quoted.into(),
            ..self.question(text)
        };
        question.conversation.clone_from(&question.origin);
        question.asker.channel = channel.into();
        question.options.opens = true;
        question.options.trial = Some(Box::new(trial));
        let mut ticket = self
            .harness
            .ask(question)
            .await?
            .context("the question was not taken")?;
        let exchange = self.follow(&mut ticket).await?;
        ticket.close().await;
        Ok(exchange)
    }

    fn question(&mut self, text: &str) -> Question {
        let user = whoami::username().unwrap_or_else(|_| "unknown".into());
        let asker = Asker {
            platform: Platform::Terminal,
            name: user.clone(),
            user,
            standing: Standing::Member,
            channel: "terminal".into(),
            private: true,
            ..Asker::default()
        };
        let question = Question {
            origin: format!("{}:{}", self.conversation, self.asked),
            asker,
            conversation: self.conversation.clone(),
            text: text.trim().to_owned(),
            options: QuestionOptions {
                opens: self.asked == 0,
                ..QuestionOptions::default()
            },
            needs_reply: true,
            ..Question::default()
        };
        self.asked += 1;
        question
    }

    /// Shows each lookup as it starts.
    async fn follow(&self, ticket: &mut Ticket) -> Result<Arc<Exchange>> {
        let mut shown_steps = 0;
        loop {
            let progress = ticket.progress.borrow_and_update().clone();
            let steps = match &progress {
                Progress::Working(steps) => steps.clone(),
                Progress::Ended(exchange) => exchange.lookups.iter().map(Step::of).collect(),
                Progress::Stalled => {
                    bail!(self.harness.policy().wording.say(Phrase::NotRecorded, &[]))
                }
            };
            for step in steps
                .iter()
                .skip(shown_steps)
                .filter(|step| step.status != LookupStatus::Refused)
            {
                writeln!(stderr(), "… {}", render::inert(&step.tool.to_string()))?;
            }
            shown_steps = steps.len();
            if let Progress::Ended(exchange) = progress {
                return Ok(exchange);
            }
            tokio::select! {
                changed = ticket.progress.changed() => {
                    changed.context("the question was taken over by another process")?;
                }
                _ = tokio::signal::ctrl_c() => self.harness.stop(ticket.id()).await?,
            }
        }
    }

    fn show(&self, exchange: &Exchange) -> Result<()> {
        if self.json {
            return Ok(writeln!(stdout(), "{}", export::json(exchange)?)?);
        }
        let (text, files) = render::terminal(
            exchange,
            &self.harness.policy().wording,
            console::colors_enabled(),
        );
        writeln!(stdout(), "{}", text.trim_end())?;
        for file in files {
            writeln!(stdout(), "Saved {}", save(&exchange.id, &file)?.display())?;
        }
        Ok(())
    }
}

/// Saves a file in the current folder, under a name that replaces nothing.
fn save(exchange_id: &str, file: &Attachment) -> Result<PathBuf> {
    let path = PathBuf::from(format!("{exchange_id}-{}", file.name));
    std::fs::write(&path, &file.bytes)
        .with_context(|| format!("cannot save {}", path.display()))?;
    Ok(path)
}
