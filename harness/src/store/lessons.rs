//! The notes and verified lookups that were taught in chat, in the console or by command.
//!
//! Each change is an event in the same transaction. An event names the lesson and the admin, and never its text or the
//! asker who proposed it, since events are not erased.

use anyhow::Result;
use jiff::Timestamp;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::settings::SetValue;
use super::sql::{SqlValue, bind_all, storable};
use super::{AuditEvent, Store, Tx, Write};
use crate::knowledge::{KnowledgeKind, WrittenKnowledge, audience_name};

/// The setting that changes whenever what is approved does.
const VERSION: &str = "lessons";
const MAX_WAITING_PER_AUTHOR: i64 = 20;
const MAX_WAITING: i64 = 500;
const SECONDS_TO_ANNOUNCE: i64 = 120;

/// The lessons in the store.
#[derive(Clone, Copy)]
pub struct Lessons<'a> {
    pub(super) store: &'a Store,
}

/// A note or a verified lookup.
#[derive(Clone, Debug)]
pub struct Lesson {
    pub name: String,
    pub kind: KnowledgeKind,
    /// Until then it is only a proposal, which no model is shown.
    pub is_approved: bool,
    /// Empty for everyone.
    pub audience: String,
    /// What its file would hold.
    pub body: String,
    pub origin: LessonOrigin,
    /// Empty if it came from no exchange.
    pub exchange_id: String,
    /// The asker whose words it holds, so that erasing them reaches it.
    pub author_id: String,
    pub author_name: String,
    pub at: Timestamp,
}

/// How a lesson came about.
#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::AsRefStr)]
#[strum(serialize_all = "snake_case")]
pub enum LessonOrigin {
    /// `/onlooker remember`.
    Command,
    /// The model wrote it, after a correction.
    Model,
    /// The reason that was given with "Not helpful".
    Rating,
    /// An admin verified an answer.
    Answer,
}

/// What came of adding a lesson.
#[derive(Clone, Debug, PartialEq)]
pub enum Addition {
    /// It is in the store under this name, perhaps from before.
    Stored(String),
    /// Too many proposals wait already.
    TooMany,
}

impl Lessons<'_> {
    /// Oldest first.
    pub async fn all(self) -> Result<Vec<Lesson>> {
        let rows = sqlx::query("SELECT * FROM lessons ORDER BY at, name")
            .fetch_all(&self.store.pool)
            .await?;
        rows.iter().map(lesson_from).collect()
    }

    pub async fn get(self, name: &str) -> Result<Option<Lesson>> {
        let find = sqlx::query("SELECT * FROM lessons WHERE name = $1").bind(storable(name));
        find.fetch_optional(&self.store.pool)
            .await?
            .as_ref()
            .map(lesson_from)
            .transpose()
    }

    /// Text that differs after each change to the approved lessons. None if there has been none.
    pub async fn version(self) -> Result<Option<String>> {
        self.store.settings().get(VERSION).await
    }

    /// Adds a proposal, or what `admin` has approved.
    pub async fn add(self, lesson: Lesson, admin: &str) -> Result<Addition> {
        self.store
            .write(AddLesson {
                lesson,
                admin: admin.to_owned(),
            })
            .await
    }

    /// Returns false if there is no such proposal, since another admin may have decided first.
    pub async fn approve(
        self,
        name: &str,
        body: &str,
        audience: &str,
        admin: &str,
    ) -> Result<bool> {
        let [name, body, audience, admin] = [name, body, audience, admin].map(storable);
        self.store
            .write(ApproveLesson {
                name,
                body,
                audience,
                admin,
            })
            .await
    }

    /// Deletes a proposal, and with `approved_too` any lesson. Returns whether there was one.
    pub async fn remove(self, name: &str, approved_too: bool, admin: &str) -> Result<bool> {
        self.store
            .write(RemoveLesson {
                name: storable(name),
                approved_too,
                admin: admin.to_owned(),
            })
            .await
    }

    /// The proposals that admins have not been told of. Each is given to one replica, and again if it is not marked in time.
    pub async fn take_unannounced(self) -> Result<Vec<Lesson>> {
        let now = Timestamp::now().as_second();
        let due = sqlx::query(
            "SELECT * FROM lessons WHERE approved = 0 AND announce_at <= $1 ORDER BY at",
        )
        .bind(now);
        let mut taken = Vec::new();
        for row in due.fetch_all(&self.store.pool).await? {
            let lesson = lesson_from(&row)?;
            let claim = PostponeCard {
                name: lesson.name.clone(),
                if_due_by: now,
                until: now + SECONDS_TO_ANNOUNCE,
            };
            if self.store.write(claim).await? {
                taken.push(lesson);
            }
        }
        Ok(taken)
    }

    pub async fn mark_announced(self, name: String) -> Result<()> {
        self.store
            .write(PostponeCard {
                name,
                if_due_by: i64::MAX,
                until: i64::MAX,
            })
            .await?;
        Ok(())
    }
}

impl Lesson {
    pub fn written(self) -> WrittenKnowledge {
        WrittenKnowledge {
            kind: self.kind,
            name: self.name,
            audience: self.audience,
            file: None,
            text: self.body,
        }
    }
}

fn lesson_from(row: &AnyRow) -> Result<Lesson> {
    let text = |column: &str| row.try_get::<String, _>(column);
    Ok(Lesson {
        name: text("name")?,
        kind: text("kind")?.parse()?,
        is_approved: row.try_get::<i64, _>("approved")? != 0,
        audience: text("audience")?,
        body: text("body")?,
        origin: text("origin")?.parse()?,
        exchange_id: text("exchange_id")?,
        author_id: text("author_id")?,
        author_name: text("author_name")?,
        at: text("at")?.parse()?,
    })
}

struct AddLesson {
    lesson: Lesson,
    admin: String,
}

impl Write for AddLesson {
    type Output = Addition;

    async fn apply(&self, tx: &mut Tx) -> Result<Addition> {
        let lesson = &self.lesson;
        let same = sqlx::query("SELECT name FROM lessons WHERE body = $1 AND audience = $2");
        if let Some(row) = tx
            .fetch(same.bind(storable(&lesson.body)).bind(&lesson.audience))
            .await?
            .first()
        {
            return Ok(Addition::Stored(row.try_get(0)?));
        }
        if !lesson.is_approved {
            let waiting = "SELECT count(*), count(CASE WHEN author_id = $1 THEN 1 END) FROM lessons WHERE approved = 0";
            let counts = &tx
                .fetch(sqlx::query(waiting).bind(&lesson.author_id))
                .await?[0];
            if counts.try_get::<i64, _>(0)? >= MAX_WAITING
                || counts.try_get::<i64, _>(1)? >= MAX_WAITING_PER_AUTHOR
            {
                return Ok(Addition::TooMany);
            }
        }
        insert(tx, lesson).await?;
        if lesson.is_approved {
            let detail = format!(
                "{}, for {}, from exchange {}",
                lesson.name,
                audience_name(&lesson.audience),
                lesson.exchange_id
            );
            record(tx, "lookup_verified", &self.admin, &detail).await?;
        } else {
            event("note_proposed", "", &lesson.name).apply(tx).await?;
        }
        Ok(Addition::Stored(lesson.name.clone()))
    }
}

async fn insert(tx: &mut Tx, lesson: &Lesson) -> Result<()> {
    let sql = "INSERT INTO lessons (name, kind, approved, audience, body, origin, exchange_id, author_id, author_name, at, announce_at)
               VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, 0)";
    let values: [SqlValue; 10] = [
        (&lesson.name).into(),
        lesson.kind.as_ref().into(),
        i64::from(lesson.is_approved).into(),
        (&lesson.audience).into(),
        (&lesson.body).into(),
        lesson.origin.as_ref().into(),
        (&lesson.exchange_id).into(),
        (&lesson.author_id).into(),
        (&lesson.author_name).into(),
        lesson.at.into(),
    ];
    tx.run(bind_all(sqlx::query(sql), &values)).await?;
    Ok(())
}

struct ApproveLesson {
    name: String,
    body: String,
    audience: String,
    admin: String,
}

impl Write for ApproveLesson {
    type Output = bool;

    async fn apply(&self, tx: &mut Tx) -> Result<bool> {
        let sql = "UPDATE lessons SET approved = 1, body = $2, audience = $3 WHERE name = $1 AND approved = 0";
        let is_done = tx
            .run(
                sqlx::query(sql)
                    .bind(&self.name)
                    .bind(&self.body)
                    .bind(&self.audience),
            )
            .await?
            > 0;
        if is_done {
            let audience = audience_name(&self.audience);
            record(
                tx,
                "note_approved",
                &self.admin,
                &format!("{}, for {audience}", self.name),
            )
            .await?;
        }
        Ok(is_done)
    }
}

/// Deletes one lesson.
pub(super) struct RemoveLesson {
    pub name: String,
    pub approved_too: bool,
    pub admin: String,
}

impl Write for RemoveLesson {
    type Output = bool;

    async fn apply(&self, tx: &mut Tx) -> Result<bool> {
        let remove =
            sqlx::query("DELETE FROM lessons WHERE name = $1 AND approved <= $2 RETURNING *");
        let Some(row) = tx
            .fetch(remove.bind(&self.name).bind(i64::from(self.approved_too)))
            .await?
            .pop()
        else {
            return Ok(false);
        };
        let lesson = lesson_from(&row)?;
        if lesson.is_approved {
            record(
                tx,
                &format!("{}_removed", lesson.kind),
                &self.admin,
                &self.name,
            )
            .await?;
        } else {
            event("note_rejected", &self.admin, &self.name)
                .apply(tx)
                .await?;
        }
        Ok(true)
    }
}

struct PostponeCard {
    name: String,
    if_due_by: i64,
    until: i64,
}

impl Write for PostponeCard {
    type Output = bool;

    async fn apply(&self, tx: &mut Tx) -> Result<bool> {
        let postpone = sqlx::query(
            "UPDATE lessons SET announce_at = $3 WHERE name = $1 AND announce_at <= $2",
        );
        Ok(tx
            .run(
                postpone
                    .bind(&self.name)
                    .bind(self.if_due_by)
                    .bind(self.until),
            )
            .await?
            > 0)
    }
}

fn event(kind: &str, admin: &str, detail: &str) -> AuditEvent {
    AuditEvent {
        at: Timestamp::now(),
        kind: kind.into(),
        subject: admin.into(),
        detail: detail.into(),
    }
}

/// Records a change to what is approved, so that every replica reads the lessons again.
async fn record(tx: &mut Tx, kind: &str, admin: &str, detail: &str) -> Result<()> {
    SetValue {
        name: VERSION.into(),
        value: tx.next_seq().to_string(),
    }
    .apply(tx)
    .await?;
    event(kind, admin, detail).apply(tx).await
}
