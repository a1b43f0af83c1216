//! The binary as a child process.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::thread::JoinHandle;

use parking_lot::Mutex;
use serde_json::Value;

use crate::eventually;

/// What a command that has ended left behind.
#[derive(Debug)]
pub struct Output {
    /// The exit code. If a signal ended it, this is 128 plus the signal's number.
    pub code: i32,
    pub out: String,
    pub err: String,
}

/// A process in the background, such as `serve`.
#[derive(Clone)]
pub struct Bot {
    process: Arc<Mutex<Process>>,
    log: PathBuf,
    copier: Arc<JoinHandle<()>>,
}

/// It is killed when dropped, so that it does not outlive its test.
struct Process(Child);

impl Output {
    /// Runs a command to its end, with `input` on its stdin.
    #[track_caller]
    pub fn of(mut command: Command, input: &str) -> Self {
        let [mut stdin, out, err] =
            [(); 3].map(|()| tempfile::tempfile().expect("a temporary file"));
        stdin
            .write_all(input.as_bytes())
            .and_then(|()| stdin.rewind())
            .expect("a writable file");
        let twin = |file: &File| file.try_clone().expect("a file descriptor");
        let mut process =
            Process::spawn(command.stdin(stdin).stdout(twin(&out)).stderr(twin(&err)));
        let code = eventually(&format!("{:?} to end", command.get_args()), || {
            process.exit_code()
        });
        let [out, err] = [out, err].map(|mut file| {
            let mut bytes = Vec::new();
            file.rewind()
                .and_then(|()| file.read_to_end(&mut bytes))
                .expect("a readable file");
            String::from_utf8_lossy(&bytes).into_owned()
        });
        assert!(!err.contains("panicked at"), "{err}");
        Self { code, out, err }
    }

    /// Its stdout, given that it succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}", self.text());
        self.out
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    /// Its stdout, then its stderr.
    pub fn text(&self) -> String {
        format!("{}{}", self.out, self.err)
    }
}

impl Bot {
    pub fn pid(&self) -> i32 {
        self.process.lock().0.id() as i32
    }

    /// Sends `libc::SIGTERM` or the like to it alone.
    #[track_caller]
    pub fn signal(&self, signal: i32) {
        assert_eq!(self.exit_code(), None, "the bot has ended");
        // SAFETY: kill takes no pointer, and the child has not been reaped, so the id is still its own.
        assert_eq!(unsafe { libc::kill(self.pid(), signal) }, 0);
    }

    pub fn kill(&self) {
        self.process.lock().end();
    }

    pub fn exit_code(&self) -> Option<i32> {
        self.process.lock().exit_code()
    }

    /// Waits for it to end, and for its log to be whole.
    #[track_caller]
    pub fn wait(&self) -> i32 {
        let code = eventually("the bot to end", || self.exit_code());
        crate::until("its output to close", || self.copier.is_finished());
        code
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// The log goes through a pipe, so that a limit on the bot's file sizes spares it.
    pub(super) fn start(mut command: Command, log: PathBuf) -> Self {
        let (mut reader, writer) = std::io::pipe().expect("a pipe");
        let mut file = File::create(&log).expect("a writable folder");
        let twin = writer.try_clone().expect("a file descriptor");
        let process = Process::spawn(command.stdin(Stdio::null()).stdout(twin).stderr(writer));
        let copier = std::thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                let _ = file.write_all(&buffer[..length]);
            }
        });
        Self {
            process: Arc::new(Mutex::new(process)),
            log,
            copier: Arc::new(copier),
        }
    }
}

impl Process {
    fn spawn(command: &mut Command) -> Self {
        Self(
            command
                .spawn()
                .unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program())),
        )
    }

    fn exit_code(&mut self) -> Option<i32> {
        let status = self.0.try_wait().expect("a child of ours")?;
        status.code().or(status.signal().map(|signal| 128 + signal))
    }

    fn end(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}
