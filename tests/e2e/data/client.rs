//! `onlooker data` in a folder of its own, and a bare MCP client for its stdio.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};

use tempfile::TempDir;

use crate::support::*;

pub struct Home(TempDir);

pub struct Data {
    process: Child,
    stdin: ChildStdin,
    lines: Receiver<String>,
    log: PathBuf,
    sent: u64,
}

impl Home {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Replaces the file whole, since a running server may read it at any time.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path("next"), content).unwrap();
        fs::rename(self.path("next"), self.path(name)).unwrap();
    }

    /// Changes `shop.db` from outside.
    pub fn sqlite(&self, statements: &str) {
        let connection = rusqlite::Connection::open(self.path("shop.db")).unwrap();
        connection.busy_timeout(PATIENCE).unwrap();
        connection.execute_batch(statements).unwrap();
    }

    /// `onlooker data ARGUMENTS`, with no environment.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_onlooker"));
        command
            .arg("data")
            .args(arguments)
            .current_dir(self.0.path())
            .env_clear();
        command
    }

    /// Why the server will not start on `config`.
    #[track_caller]
    pub fn refusal(&self, config: &str) -> String {
        self.write("data.toml", config);
        let output = Output::of(self.command(&[]), "");
        assert_eq!(
            (output.code, output.out.as_str()),
            (2, ""),
            "{}",
            output.err
        );
        output.err
    }

    #[track_caller]
    pub fn serve(&self, config: &str) -> Data {
        self.write("data.toml", config);
        let mut data = self.spawn();
        let client = json!({"name": "test", "version": "1"});
        data.request(
            "initialize",
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}),
        );
        writeln!(
            data.stdin,
            "{}",
            json!({"jsonrpc": "2.0", "method": "notifications/initialized"})
        )
        .unwrap();
        data
    }

    pub fn spawn(&self) -> Data {
        self.spawn_with(&[])
    }

    pub fn spawn_with(&self, arguments: &[&str]) -> Data {
        let (log, mut command) = (self.path("log"), self.command(arguments));
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(&log).unwrap());
        let mut process = command.env("ONLOOKER_LOG", "debug").spawn().unwrap();
        let (stdout, (sender, lines)) = (BufReader::new(process.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            stdout
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        Data {
            stdin: process.stdin.take().unwrap(),
            process,
            lines,
            log,
            sent: 0,
        }
    }
}

impl Data {
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn send(&mut self, method: &str, params: Value) {
        self.sent += 1;
        let request =
            json!({"jsonrpc": "2.0", "id": self.sent, "method": method, "params": params});
        writeln!(self.stdin, "{request}").unwrap_or_else(|error| panic!("{error}: {}", self.log()));
    }

    #[track_caller]
    pub fn receive(&self) -> Value {
        let Ok(line) = self.lines.recv_timeout(PATIENCE) else {
            panic!("no reply: {}", self.log())
        };
        serde_json::from_str(&line).expect("stdout carries only protocol")
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params);
        self.receive()
    }

    #[track_caller]
    pub fn definition(&mut self, tool: &str) -> Value {
        let reply = self.request("tools/list", json!({}));
        items(&reply["result"]["tools"])
            .iter()
            .find(|listed| listed["name"] == tool)
            .expect("the tool")
            .clone()
    }

    #[track_caller]
    pub fn description(&mut self, tool: &str) -> String {
        text(&self.definition(tool)["description"]).to_owned()
    }

    /// What `describe_sql` says of one table.
    #[track_caller]
    pub fn about(&mut self, table: &str) -> String {
        text(&self.rows("describe_sql", json!({"tables": [table]}))[0][2]).to_owned()
    }

    /// The structured content, or the text of the tool's error.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Result<Value, String> {
        let reply = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        match reply["result"]["isError"].as_bool() {
            Some(false) => Ok(reply["result"]["structuredContent"].clone()),
            Some(true) => Err(text(&reply["result"]["content"][0]["text"]).to_owned()),
            None => panic!("{reply}"),
        }
    }

    #[track_caller]
    pub fn rows(&mut self, tool: &str, arguments: Value) -> Value {
        self.call(tool, arguments).unwrap()["rows"].take()
    }

    /// Calls the tool named `sql`.
    #[track_caller]
    pub fn sql(&mut self, sql: &str) -> Result<Value, String> {
        self.call("sql", json!({"sql": sql}))
            .map(|mut table| table["rows"].take())
    }
}

impl Default for Home {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Data {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
