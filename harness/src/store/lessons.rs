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
use crate::knowledge::{KnowledgeKind, WrittenKnowledge};

/// The setting that changes whenever what is approved does.
const VERSION: &str = "lessons";
const MAX_WAITING_PER_AUTHOR: i64 = 20;
const MAX_WAITING: i64 = 500;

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
        self.read("SELECT * FROM lessons ORDER BY at, name").await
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

    /// Adds a proposal, or what `admin` has approved. A name that is taken gets a number.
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

    /// The proposals that admins have not been told of. Each is given to only one replica, once.
    pub async fn take_unannounced(self) -> Result<Vec<Lesson>> {
        let mut taken = Vec::new();
        for lesson in self
            .read("SELECT * FROM lessons WHERE approved = 0 AND announced = 0 ORDER BY at")
            .await?
        {
            if self.store.write(MarkAnnounced(lesson.name.clone())).await? {
                taken.push(lesson);
            }
        }
        Ok(taken)
    }

    async fn read(self, sql: &'static str) -> Result<Vec<Lesson>> {
        sqlx::query(sql)
            .fetch_all(&self.store.pool)
            .await?
            .iter()
            .map(lesson_from)
            .collect()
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
        let mut name = lesson.name.clone();
        let mut number = 1;
        while !insert(tx, &name, lesson).await? {
            number += 1;
            name = format!("{}-{number}", lesson.name);
        }
        // An event is kept for ever, and a name may be made of the asker's words.
        if lesson.is_approved {
            record(
                tx,
                "lookup_verified",
                &self.admin,
                &format!("from exchange {}", lesson.exchange_id),
            )
            .await?;
        } else {
            event("note_proposed", "", &name).apply(tx).await?;
        }
        Ok(Addition::Stored(name))
    }
}

async fn insert(tx: &mut Tx, name: &str, lesson: &Lesson) -> Result<bool> {
    let sql = "INSERT INTO lessons (name, kind, approved, audience, body, origin, exchange_id, author_id, author_name, at, announced)
               VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, 0) ON CONFLICT DO NOTHING";
    let values: [SqlValue; 10] = [
        name.into(),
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
    Ok(tx.run(bind_all(sqlx::query(sql), &values)).await? > 0)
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
            let audience = if self.audience.is_empty() {
                "everyone"
            } else {
                &self.audience
            };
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
        match (lesson.kind, lesson.is_approved) {
            (KnowledgeKind::Lookup, _) => {
                record(
                    tx,
                    "lookup_removed",
                    &self.admin,
                    &format!("from exchange {}", lesson.exchange_id),
                )
                .await?;
            }
            (KnowledgeKind::Note, true) => {
                record(tx, "note_removed", &self.admin, &self.name).await?
            }
            (KnowledgeKind::Note, false) => {
                event("note_rejected", &self.admin, &self.name)
                    .apply(tx)
                    .await?
            }
        }
        Ok(true)
    }
}

struct MarkAnnounced(String);

impl Write for MarkAnnounced {
    type Output = bool;

    async fn apply(&self, tx: &mut Tx) -> Result<bool> {
        let mark =
            sqlx::query("UPDATE lessons SET announced = 1 WHERE name = $1 AND announced = 0");
        Ok(tx.run(mark.bind(&self.0)).await? > 0)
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
