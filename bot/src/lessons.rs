//! An admin's decisions on notes and verified lookups. They are the same in chat, in the console and by command.

use anyhow::{Context, Result, ensure};
use harness::exchange::Exchange;
use harness::knowledge::{EVERYONE, MAX_NOTE_CHARS, VerifiedLookup, audience_name};
use harness::policy::Policy;
use harness::store::Store;
use harness::store::lessons::{Lesson, LessonOrigin};
use harness::teaching::{self, Vouching};

const ALREADY_DECIDED: &str = "that proposal was decided already, or erased";

/// One admin, changing the lessons. Each error, and each text that it returns, is for them to read.
pub struct LessonEditor<'a> {
    pub store: &'a Store,
    pub policy: &'a Policy,
    pub admin: &'a str,
}

impl LessonEditor<'_> {
    pub async fn proposal(&self, name: &str) -> Result<Lesson> {
        let lesson = self.store.lessons().get(name).await?;
        lesson
            .filter(|lesson| !lesson.is_approved)
            .context(ALREADY_DECIDED)
    }

    /// `text` replaces what was proposed.
    pub async fn approve(&self, name: &str, text: Option<&str>, audience: &str) -> Result<String> {
        let proposed = self.proposal(name).await?.body;
        let text = self
            .policy
            .scrubber
            .text(text::without_hidden(text.unwrap_or(&proposed)).trim());
        ensure!(
            (1..=MAX_NOTE_CHARS).contains(&text.chars().count()),
            "a note is from 1 to {MAX_NOTE_CHARS} characters"
        );
        let stored_audience = self.stored_audience(audience)?;
        ensure!(
            self.store
                .lessons()
                .approve(name, &text, &stored_audience, self.admin)
                .await?,
            ALREADY_DECIDED
        );
        Ok(format!(
            "Approved as {name}, for {}.",
            audience_name(&stored_audience)
        ))
    }

    pub async fn reject(&self, name: &str) -> Result<String> {
        ensure!(
            self.store.lessons().remove(name, false, self.admin).await?,
            ALREADY_DECIDED
        );
        Ok("Rejected, and deleted.".into())
    }

    /// Returns whether there was such a lesson.
    pub async fn remove(&self, name: &str) -> Result<bool> {
        self.store.lessons().remove(name, true, self.admin).await
    }

    pub async fn lookup_to_verify(
        &self,
        id: &str,
        vouching: &Vouching,
    ) -> Result<(Exchange, VerifiedLookup)> {
        let exchange = self.store.exchanges().get(&id.replace('\0', "")).await?;
        let exchange = exchange
            .with_context(|| format!("there is no exchange {id:?}; `audit list` prints ids"))?;
        let lookup = teaching::lookup_to_verify(&exchange, vouching, &self.policy.timezone)?;
        Ok((exchange, lookup))
    }

    /// Returns the name that it is stored under.
    pub async fn verify(
        &self,
        id: &str,
        vouching: Vouching,
        audience: &str,
    ) -> Result<(String, VerifiedLookup)> {
        let (exchange, lookup) = self.lookup_to_verify(id, &vouching).await?;
        let name = teaching::verify(
            self.store,
            &exchange,
            &lookup,
            &self.stored_audience(audience)?,
            self.admin,
        )
        .await?;
        Ok((name, lookup))
    }

    /// A misspelt audience would be nobody, so it must be one that a rule names.
    fn stored_audience(&self, typed: &str) -> Result<String> {
        let audiences = audiences(self.policy);
        let found = audiences
            .iter()
            .find(|name| name.eq_ignore_ascii_case(typed.trim()));
        let name = found
            .with_context(|| format!("the audience must be one of: {}", audiences.join(", ")))?;
        Ok(if name == EVERYONE {
            String::new()
        } else {
            name.clone()
        })
    }
}

/// A sentence on who wrote it. The name is in a code span, since its owner chose it.
pub fn origin_of(lesson: &Lesson) -> String {
    let name = crate::render::one_line(&lesson.author_name).replace('`', "'");
    let who = format!(
        "`{}`",
        if name.trim().is_empty() {
            &lesson.author_id
        } else {
            &name
        }
    );
    match lesson.origin {
        LessonOrigin::Command => format!("{who} asked for it to be remembered."),
        LessonOrigin::Model => format!("The model wrote it while answering {who}."),
        LessonOrigin::Rating => format!("{who} gave it as the reason why an answer did not help."),
        LessonOrigin::Answer => format!("It is from an answer to {who}."),
    }
}

/// Everyone, and then each audience that a rule names.
pub fn audiences(policy: &Policy) -> Vec<String> {
    [vec![EVERYONE.to_owned()], policy.audiences()].concat()
}
