//! Reads the knowledge in the folder and in the store, and again when either has changed.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use crate::knowledge::Knowledge;
use crate::knowledge::files::FolderListing;
use crate::store::Store;

/// A question looks for changes, unless one has done so this recently.
const FRESH_FOR: Duration = Duration::from_secs(1);
/// The setting that holds the digest of the files that were last in use.
const FILES_DIGEST: &str = "knowledge_files";

/// Keeps a running bot's knowledge current.
#[derive(Default)]
pub struct KnowledgeLoader(Mutex<LoadedKnowledge>);

#[derive(Default)]
struct LoadedKnowledge {
    knowledge: Arc<Knowledge>,
    listing: FolderListing,
    store_version: Option<String>,
    checked_at: Option<Instant>,
}

impl KnowledgeLoader {
    /// If the store cannot be read, what was loaded before stays in use.
    pub async fn current(&self, folder: &Path, store: &Store) -> Arc<Knowledge> {
        let mut loaded = self.0.lock().await;
        if loaded
            .checked_at
            .is_none_or(|checked_at| checked_at.elapsed() > FRESH_FOR)
        {
            match loaded.refresh(folder, store).await {
                Ok(()) => loaded.checked_at = Some(Instant::now()),
                Err(error) => {
                    tracing::error!("the team's knowledge could not be read again: {error:#}")
                }
            }
        }
        loaded.knowledge.clone()
    }

    /// Makes the next question look for changes.
    pub async fn expire(&self) {
        self.0.lock().await.checked_at = None;
    }
}

impl LoadedKnowledge {
    async fn refresh(&mut self, folder: &Path, store: &Store) -> Result<()> {
        let store_version = store.lessons().version().await?;
        let listing = list(folder).await?;
        if listing == self.listing && store_version == self.store_version {
            return Ok(());
        }
        let knowledge = read(listing.clone(), store).await?;
        for problem in knowledge
            .problems
            .iter()
            .filter(|problem| !self.knowledge.problems.contains(problem))
        {
            tracing::warn!("left out of the team's knowledge: {problem}");
        }
        record_files(&knowledge, store).await?;
        self.knowledge = Arc::new(knowledge);
        self.listing = listing;
        self.store_version = store_version;
        Ok(())
    }
}

/// All that is approved, once.
pub async fn load(folder: &Path, store: &Store) -> Result<Knowledge> {
    read(list(folder).await?, store).await
}

async fn list(folder: &Path) -> Result<FolderListing> {
    if !folder.exists() {
        return Ok(FolderListing::default());
    }
    let folder = folder.to_owned();
    Ok(spawn_blocking(move || FolderListing::of(&folder)).await?)
}

async fn read(listing: FolderListing, store: &Store) -> Result<Knowledge> {
    let lessons = store.lessons().all().await?;
    let reading = spawn_blocking(move || {
        let mut knowledge = listing.read();
        for lesson in lessons.into_iter().filter(|lesson| lesson.is_approved) {
            knowledge.add(lesson.written());
        }
        knowledge
    });
    Ok(reading.await?)
}

/// Records an event if the files differ from those last used with this audit.
async fn record_files(knowledge: &Knowledge, store: &Store) -> Result<()> {
    let digest = knowledge.digest_of_files().unwrap_or_default();
    let is_known = store
        .settings()
        .get(FILES_DIGEST)
        .await?
        .unwrap_or_default()
        == digest;
    if !is_known && store.settings().set(FILES_DIGEST, &digest).await? {
        store
            .events()
            .record("knowledge_changed", "", &format!("sha256:{digest}"))
            .await?;
    }
    Ok(())
}
