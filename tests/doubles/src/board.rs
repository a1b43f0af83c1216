//! The messages of a chat platform, as people see them.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use serde_json::Value;

use crate::Traffic;

/// How many messages are kept once the traffic is forgotten.
const RECENT: usize = 20_000;

/// A message as it was when it was read.
#[derive(Clone, Debug, Default)]
pub struct Post {
    pub id: String,
    /// For a message in a thread, the thread's channel.
    pub channel: String,
    pub thread: Option<String>,
    pub user: String,
    pub by_bot: bool,
    /// All that a reader sees, in the platform's markup, but for buttons.
    pub text: String,
    /// The one user who sees it: it is ephemeral, or in a direct message.
    pub only_for: Option<String>,
    pub ephemeral: bool,
    /// Each button's `action_id` or `custom_id`.
    pub buttons: Vec<String>,
    pub files: Vec<File>,
    /// What was sent, with each edit laid over it.
    pub body: Value,
    pub edits: usize,
}

#[derive(Clone, Debug)]
pub struct File {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Post {
    /// The id of the button whose id is `VERB:…`.
    pub fn button(&self, verb: &str) -> Option<&str> {
        self.buttons
            .iter()
            .map(String::as_str)
            .find(|id| id.split(':').next() == Some(verb))
    }
}

impl File {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }
}

type Watcher = Box<dyn FnMut(&Post) + Send>;

/// What both platforms keep.
#[derive(Default)]
pub(crate) struct Board {
    pub traffic: Traffic,
    /// By id, which is by age.
    pub posts: Mutex<BTreeMap<String, Post>>,
    pub watchers: Mutex<Vec<Watcher>>,
    /// Each mention that notified someone.
    pub pings: Mutex<Vec<String>>,
    /// Each address that the platform would have fetched.
    pub previews: Mutex<Vec<String>>,
    /// The open modal of each user.
    pub modals: Mutex<BTreeMap<String, Value>>,
    pub keeps_time: AtomicBool,
}

impl Board {
    /// Adds a message, or replaces the one with its id.
    pub fn put(&self, post: Post) {
        if post.by_bot {
            self.watchers
                .lock()
                .iter_mut()
                .for_each(|watch| watch(&post));
        }
        let mut posts = self.posts.lock();
        posts.insert(post.id.clone(), post);
        if posts.len() > RECENT && self.traffic.is_forgetful() {
            posts.pop_first();
        }
    }

    pub fn get(&self, id: &str) -> Option<Post> {
        self.posts.lock().get(id).cloned()
    }

    /// The messages with an id of `from` or later that are `wanted`, oldest first.
    pub fn since(&self, from: &str, wanted: impl Fn(&Post) -> bool) -> Vec<Post> {
        self.posts
            .lock()
            .range(from.to_owned()..)
            .map(|(_, post)| post)
            .filter(|post| wanted(post))
            .cloned()
            .collect()
    }

    /// Whether it is too late for the first response to an interaction of that time.
    pub fn is_late(&self, since: Instant) -> bool {
        self.keeps_time.load(Ordering::SeqCst) && since.elapsed() > Duration::from_secs(3)
    }

    pub fn note_previews(&self, text: &str) {
        let words = text.split(|c: char| c.is_whitespace() || "<>|()".contains(c));
        self.previews
            .lock()
            .extend(words.filter(|word| word.contains("://")).map(String::from));
    }
}

/// Microseconds since 1970, never the same twice.
pub(crate) fn micros() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .expect("a clock after 1970")
        .as_micros() as u64;
    LAST.fetch_max(now, Ordering::SeqCst);
    LAST.fetch_add(1, Ordering::SeqCst)
}
