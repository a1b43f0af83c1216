//! What a chat double remembers: its messages as people see them, and what the bot's posts set off.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use serde_json::Value;

use crate::Traffic;

/// How many messages are kept after [`Traffic::forget`].
const MAX_KEPT_POSTS: usize = 20_000;
/// Both platforms allow this long for the first response to an interaction.
const RESPONSE_DEADLINE: Duration = Duration::from_secs(3);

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
    /// The JSON that was sent, with the fields of each edit merged in.
    pub body: Value,
    pub edits: usize,
}

/// A file that was uploaded with a message.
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

/// The state that the Slack and Discord doubles have in common.
#[derive(Default)]
pub(crate) struct ChatState {
    pub traffic: Traffic,
    /// The messages by id. Ids grow with time, so the oldest is first.
    pub posts: Mutex<BTreeMap<String, Post>>,
    /// Each is called at every post or edit by the bot.
    pub watchers: Mutex<Vec<Watcher>>,
    /// Each mention that notified someone.
    pub pings: Mutex<Vec<String>>,
    /// Each address that the platform would have fetched.
    pub previews: Mutex<Vec<String>>,
    /// The open modal of each user.
    pub modals: Mutex<BTreeMap<String, Value>>,
    /// Whether a late first response to an interaction is refused.
    pub enforces_deadline: AtomicBool,
}

impl ChatState {
    /// Adds a message, or replaces the one with its id.
    pub fn save_post(&self, post: Post) {
        if post.by_bot {
            for watcher in self.watchers.lock().iter_mut() {
                watcher(&post);
            }
        }
        let mut posts = self.posts.lock();
        posts.insert(post.id.clone(), post);
        if posts.len() > MAX_KEPT_POSTS && self.traffic.is_forgetful() {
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

    /// Whether it is too late for the first response to an interaction that began at `since`.
    pub fn missed_deadline(&self, since: Instant) -> bool {
        self.enforces_deadline.load(Ordering::SeqCst) && since.elapsed() > RESPONSE_DEADLINE
    }

    pub fn record_previews(&self, text: &str) {
        let words = text.split(|c: char| c.is_whitespace() || "<>|()".contains(c));
        self.previews
            .lock()
            .extend(words.filter(|word| word.contains("://")).map(String::from));
    }
}

/// Microseconds since 1970, never the same twice.
pub(crate) fn unique_micros() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .expect("a clock after 1970")
        .as_micros() as u64;
    LAST.fetch_max(now, Ordering::SeqCst);
    LAST.fetch_add(1, Ordering::SeqCst)
}
