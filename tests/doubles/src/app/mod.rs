//! One installation of Onlooker in a temporary folder, with a double for everything that it talks to.

mod process;
mod settings;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use parking_lot::Mutex;
pub use process::{Bot, Output};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::model::MODEL_NAME;
use crate::{
    Chat, Discord, MODEL_KEY, Mcp, Model, Port, Reply, Slack, discord, eventually, http, items,
    send, slack, text, until,
};

pub const ADMIN_TOKEN: &str = "at-Ke8nVs3QyL6dXc2w";

/// At first it has the model on the Anthropic API, and the MCP double as the server `lunch` with
/// `allow = ["*"]`. When it is dropped, it kills its bots, and fails the test if one of them panicked or sent
/// a request that the real service would call malformed.
pub struct App {
    pub slack: Slack,
    pub discord: Discord,
    pub model: Model,
    pub mcp: Mcp,
    binary: PathBuf,
    home: TempDir,
    admin: Port,
    settings: Mutex<Value>,
    env: Mutex<BTreeMap<String, String>>,
    bots: Mutex<Vec<Bot>>,
}

/// Setting up.
impl App {
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        let home = tempfile::Builder::new()
            .prefix("onlooker-")
            .tempdir()
            .expect("a temporary folder");
        let env = [
            ("PATH", std::env::var("PATH").unwrap_or_default().as_str()),
            ("HOME", &home.path().to_string_lossy()),
            ("MODEL_KEY", MODEL_KEY),
            ("ADMIN_TOKEN", ADMIN_TOKEN),
            ("SLACK_BOT_TOKEN", slack::BOT_TOKEN),
            ("SLACK_APP_TOKEN", slack::APP_TOKEN),
            ("SLACK_SIGNING_SECRET", slack::SIGNING_SECRET),
            ("DISCORD_TOKEN", discord::TOKEN),
        ]
        .map(|(name, value)| (name.to_owned(), value.to_owned()));
        let app = Self {
            slack: Slack::default(),
            discord: Discord::default(),
            model: Model::default(),
            mcp: Mcp::default(),
            binary: std::path::absolute(binary.into()).expect("a path"),
            home,
            admin: Port::reserve(),
            settings: Mutex::new(json!({})),
            env: Mutex::new(env.into()),
            bots: Mutex::default(),
        };
        app.use_api("anthropic");
        app.configure(json!({"servers": {"lunch": app.over_http(&app.mcp)}}));
        app
    }

    /// Lays `overrides` over the settings so far (null removes a key), and writes `onlooker.toml`.
    #[track_caller]
    pub fn configure(&self, overrides: Value) {
        let mut settings = self.settings.lock();
        *settings = crate::merged(settings.take(), overrides);
        // Written whole, since a running bot may read it at any time.
        fs::write(self.path("next.toml"), settings::file(&settings)).expect("a writable folder");
        fs::rename(self.path("next.toml"), self.path("onlooker.toml")).expect("a writable folder");
    }

    /// Configures, then approves whatever the servers list now.
    #[track_caller]
    pub fn approve(&self, overrides: Value) {
        self.configure(overrides);
        self.run(&["tools", "approve", "--yes"]).ok();
    }

    /// `anthropic`, `openai` or `openai-chat`.
    pub fn use_api(&self, api: &str) {
        let model = json!({"api": api, "name": MODEL_NAME, "api_key": "${MODEL_KEY}", "base_url": self.model.base_url(api)});
        self.configure(json!({"model": model}));
    }

    /// Adds the platform's section, unless it is there.
    pub fn use_platform(&self, chat: &Chat) {
        if self.settings.lock()[chat.platform].is_null() {
            self.configure(json!({chat.platform: chat.settings()}));
        }
    }

    /// Adds `[admin]`, on a port of this app's own.
    pub fn use_admin(&self) {
        self.configure(
            json!({"admin": {"listen": self.admin.address().to_string(), "token": "${ADMIN_TOKEN}"}}),
        );
    }

    /// A server's section that reaches `mcp` by HTTP, and allows every tool.
    pub fn over_http(&self, mcp: &Mcp) -> Value {
        json!({"url": mcp.url(), "command": null, "allow": ["*"]})
    }

    /// A server's section that reaches `mcp` through a child process, and allows every tool.
    #[track_caller]
    pub fn over_stdio(&self, mcp: &Mcp) -> Value {
        let helper = self.binary.with_file_name("examples").join("mcp_stdio");
        assert!(
            helper.exists(),
            "{} is missing: build it with `cargo build --examples`",
            helper.display()
        );
        json!({"url": null, "command": [helper, mcp.stdio_address()], "allow": ["*"]})
    }

    pub fn set_env(&self, name: &str, value: &str) {
        self.env.lock().insert(name.into(), value.into());
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home().join(name)
    }
}

/// Running.
impl App {
    /// `onlooker ARGUMENTS`, in the app's folder and with nothing but its environment.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command
            .args(arguments)
            .current_dir(self.home())
            .env_clear()
            .envs(self.env.lock().iter());
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Output {
        Output::of(self.command(arguments), "")
    }

    /// The exchange that `ask --json` prints.
    #[track_caller]
    pub fn ask(&self, question: &str) -> Value {
        let output = self.run(&["ask", "--json", question]);
        let exchange = output.json();
        assert_eq!(
            output.code,
            i32::from(exchange["outcome"] != "answered"),
            "{output:#?}"
        );
        exchange
    }

    /// The exit code of `tools --json`, and each state by `server/tool`.
    #[track_caller]
    pub fn tools(&self) -> (i32, BTreeMap<String, String>) {
        let output = self.run(&["tools", "--json"]);
        let state = |row: &Value| {
            (
                format!("{}/{}", text(&row["server"]), text(&row["tool"])),
                text(&row["state"]).into(),
            )
        };
        (
            output.code,
            items(&output.json()).iter().map(state).collect(),
        )
    }

    /// Starts `serve`, and returns once it has connected to this platform.
    #[track_caller]
    pub fn serve(&self, chat: &Chat) -> Bot {
        self.serve_all(&[chat])
    }

    #[track_caller]
    pub fn serve_all(&self, chats: &[&Chat]) -> Bot {
        chats.iter().for_each(|chat| self.use_platform(chat));
        let before: Vec<_> = chats.iter().map(|chat| chat.connections()).collect();
        let bot = self.start(self.command(&["serve"]));
        until("`serve` to connect", || {
            assert_eq!(bot.exit_code(), None, "`serve` ended");
            chats
                .iter()
                .zip(&before)
                .all(|(chat, before)| chat.connections() > *before)
        });
        bot
    }

    /// Starts a process without waiting for it. Its output goes to its log.
    pub fn start(&self, command: Command) -> Bot {
        let mut bots = self.bots.lock();
        let bot = Bot::start(command, self.path(&format!("serve-{}.log", bots.len())));
        bots.push(bot.clone());
        bot
    }

    /// `kill -9` of each bot, returning once the platforms have noticed.
    #[track_caller]
    pub fn kill(&self) {
        self.bots.lock().iter().for_each(Bot::kill);
        until("the sockets to close", || {
            !self.slack.chat().is_connected() && !self.discord.chat().is_connected()
        });
    }
}

/// Looking at what happened.
impl App {
    /// Each exchange of `audit export`.
    #[track_caller]
    pub fn audit(&self) -> Vec<Value> {
        let lines = self.run(&["audit", "export", "--format", "jsonl"]).ok();
        lines
            .lines()
            .map(|line| serde_json::from_str(line).expect("a line of JSON"))
            .collect()
    }

    /// Waits for the exchange whose question holds this text to end.
    #[track_caller]
    pub fn exchange(&self, question: &str) -> Value {
        let ended = |exchange: &Value| {
            text(&exchange["question"]).contains(question) && exchange["outcome"] != "pending"
        };
        eventually(
            &format!("the audit to hold the end of {question:?}"),
            || self.audit().into_iter().find(ended),
        )
    }

    pub fn admin_url(&self, path: &str) -> String {
        self.admin.origin() + path
    }

    /// From the admin port, with the admin's token.
    pub fn get(&self, path: &str) -> Reply {
        send(http().get(self.admin_url(path)).bearer_auth(ADMIN_TOKEN))
    }

    /// The SQLite file, and its WAL and others beside it.
    pub fn store_files(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.home())
            .expect("the app's folder")
            .flatten();
        entries
            .filter(|entry| {
                entry
                    .file_name()
                    .to_string_lossy()
                    .starts_with("onlooker.db")
            })
            .map(|entry| entry.path())
            .collect()
    }

    /// Whether the text is anywhere in the store's files, free pages included.
    pub fn on_disk(&self, text: &str) -> bool {
        self.store_files()
            .iter()
            .flat_map(fs::read)
            .any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
    }

    /// What every bot so far has logged.
    pub fn log(&self) -> String {
        self.bots.lock().iter().map(Bot::log).collect()
    }
}

impl Drop for App {
    fn drop(&mut self) {
        self.bots.lock().iter().for_each(Bot::kill);
        let chats = [self.slack.chat(), self.discord.chat()];
        let doubles = [chats[0].traffic(), chats[1].traffic(), self.model.traffic()];
        let violations: Vec<_> = doubles
            .into_iter()
            .flat_map(|traffic| traffic.take_violations())
            .collect();
        let log = self.log();
        let sound = violations.is_empty() && !log.contains("panicked at");
        if std::thread::panicking() || !sound {
            eprintln!(
                "--- the end of the log\n{}",
                &log[log.floor_char_boundary(log.len().saturating_sub(8000))..]
            );
            for post in chats
                .iter()
                .flat_map(|chat| chat.said().into_iter().rev().take(12).rev())
            {
                eprintln!("--- the bot said: {:.400} {:?}", post.text, post.buttons);
            }
            eprintln!("--- malformed requests: {violations:#?}");
        }
        assert!(
            sound || std::thread::panicking(),
            "the bot panicked, or sent a malformed request"
        );
    }
}

/// The texts of an exchange's notices of one kind.
pub fn notices<'a>(exchange: &'a Value, kind: &str) -> Vec<&'a str> {
    items(&exchange["notices"])
        .iter()
        .filter(|notice| notice["kind"] == kind)
        .map(|notice| text(&notice["text"]))
        .collect()
}

/// The status of each of an exchange's lookups, in order.
pub fn statuses(exchange: &Value) -> Vec<&str> {
    items(&exchange["lookups"])
        .iter()
        .map(|lookup| text(&lookup["status"]))
        .collect()
}
