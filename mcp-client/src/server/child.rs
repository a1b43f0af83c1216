//! A server that is a program: it gets a bare environment, logs through us, and never outlives us.

use std::collections::BTreeMap;
use std::io;
use std::num::NonZeroU32;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, stream};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::net::unix::pipe;
use tokio::process::{self, ChildStderr, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::io::StreamReader;

use super::bypass::Bypass;
use crate::config::ServerConfig;
use crate::failure::{Failure, MAX_MESSAGE_BYTES};

const INHERITED: [&str; 8] = [
    "HOME", "LANG", "LANGUAGE", "LOGNAME", "PATH", "TMPDIR", "TZ", "USER",
];
/// Leads the program's process group, and kills all of it when our end of its stdin closes.
/// That happens even on `kill -9`, and reaches what a launcher such as `npx` started.
const WATCHDOG: &str = "read -r _; kill -s KILL 0";
const GRACE: Duration = Duration::from_secs(1);
const MAX_LOG_LINE: u64 = 4 << 10;
const LOG_BYTES_PER_SECOND: NonZeroU32 = NonZeroU32::new(2 << 10).unwrap();
const LOG_BYTES_AT_ONCE: NonZeroU32 = NonZeroU32::new(2 << 20).unwrap();
/// About what the time, level and names add to a line.
const LOG_LINE_OVERHEAD: u32 = 100;
const PIPE_BYTES: usize = 64 << 10;

/// How to start a server that speaks over its standard input and output.
pub struct Program {
    server: String,
    command: Vec<String>,
    env: BTreeMap<String, String>,
    home: PathBuf,
    /// Shared by all its runs, since a program that floods its log may also keep crashing.
    log_limits: Arc<LogLimits>,
}

/// How much a program may log, and how often the log says that lines are left out.
struct LogLimits {
    bytes: DefaultDirectRateLimiter,
    warnings: DefaultDirectRateLimiter,
}

/// A server's process. Dropping it kills the process and all that it started.
pub struct RunningProgram {
    process: process::Child,
    stdin: OwnedFd,
    stdout: OwnedFd,
    last_line: JoinHandle<String>,
    _watchdog: Option<process::Child>,
}

impl Program {
    pub fn new(server: &str, config: &ServerConfig, home: &Path) -> Self {
        Self {
            server: server.into(),
            command: config.command.clone(),
            env: config.env.clone(),
            home: home.into(),
            log_limits: Arc::new(LogLimits {
                bytes: RateLimiter::direct(
                    Quota::per_second(LOG_BYTES_PER_SECOND).allow_burst(LOG_BYTES_AT_ONCE),
                ),
                warnings: RateLimiter::direct(Quota::per_minute(NonZeroU32::MIN)),
            }),
        }
    }

    pub fn spawn(&self) -> Result<RunningProgram, Failure> {
        self.try_spawn()
            .map_err(|error| Failure::Spawn(format!("{}: {error}", self.command[0])))
    }

    fn try_spawn(&self) -> io::Result<RunningProgram> {
        // An image without a shell has no watchdog. There the container's end takes the program with it.
        let watchdog = spawn_watchdog().ok();
        let group = watchdog
            .as_ref()
            .and_then(process::Child::id)
            .map_or(0, u32::cast_signed);
        let inherited = std::env::vars_os().filter(|(name, _)| {
            name.to_str()
                .is_some_and(|name| INHERITED.contains(&name) || name.starts_with("LC_"))
        });
        let (its_stdin, stdin) = io::pipe()?;
        let (stdout, its_stdout) = io::pipe()?;
        let mut process = Command::new(&self.command[0])
            .args(&self.command[1..])
            .env_clear()
            .envs(inherited)
            .envs(&self.env)
            .current_dir(&self.home)
            .process_group(group)
            .kill_on_drop(true)
            .stdin(its_stdin)
            .stdout(its_stdout)
            .stderr(Stdio::piped())
            .spawn()?;
        let stderr = process.stderr.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let last_line = tokio::spawn(log(self.server.clone(), stderr, self.log_limits.clone()));
        Ok(RunningProgram {
            process,
            stdin: stdin.into(),
            stdout: stdout.into(),
            last_line,
            _watchdog: watchdog,
        })
    }
}

impl RunningProgram {
    /// Copies of its pipes, so that a failed handshake does not close them.
    pub fn pipes(
        &self,
        bypass: &Bypass,
    ) -> Result<(impl AsyncRead + Unpin + use<>, pipe::Sender), Failure> {
        let copy = || -> io::Result<_> {
            let stdout = pipe::Receiver::from_owned_fd(self.stdout.try_clone()?)?;
            let stdin = pipe::Sender::from_owned_fd(self.stdin.try_clone()?)?;
            Ok((diverted(stdout, bypass.clone()), stdin))
        };
        copy().map_err(|error| Failure::Spawn(error.to_string()))
    }

    /// Its exit status and the last thing that it logged. Ask only once.
    pub async fn exit_reason(&mut self) -> Failure {
        let exit = async { tokio::join!(self.process.wait(), &mut self.last_line) };
        match timeout(GRACE, exit).await {
            Ok((Ok(status), Ok(line))) => {
                Failure::Exited(format!("{status}. {line}").trim_end().to_owned())
            }
            _ => Failure::Closed,
        }
    }

    /// Closes its input, and gives it a moment to exit before it is killed.
    pub async fn stop(mut self) {
        drop(self.stdin);
        let _ = timeout(GRACE, self.process.wait()).await;
    }
}

fn spawn_watchdog() -> io::Result<process::Child> {
    Command::new("/bin/sh")
        .args(["-c", WATCHDOG])
        .env_clear()
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
}

/// The program's output, less its large results. A line that is too long goes on in pieces, for rmcp to refuse.
fn diverted(stdout: pipe::Receiver, bypass: Bypass) -> impl AsyncRead + Unpin {
    let start = (BufReader::with_capacity(PIPE_BYTES, stdout), bypass);
    let lines = stream::try_unfold(start, async |(mut stdout, bypass)| {
        let mut line = Vec::new();
        let mut capped = (&mut stdout).take(MAX_MESSAGE_BYTES as u64);
        if capped.read_until(b'\n', &mut line).await? == 0 {
            return io::Result::Ok(None);
        }
        let line = Bytes::from(bypass.divert(line).await);
        Ok(Some((line, (stdout, bypass))))
    });
    StreamReader::new(lines.fuse().boxed())
}

/// Logs its lines, up to a rate that cannot fill a disk, and returns the last.
async fn log(server: String, stderr: ChildStderr, limits: Arc<LogLimits>) -> String {
    let mut stderr = BufReader::new(stderr);
    let mut bytes = Vec::new();
    let mut last = String::new();
    while let Ok(1..) = (&mut stderr)
        .take(MAX_LOG_LINE)
        .read_until(b'\n', &mut bytes)
        .await
    {
        if !bytes.trim_ascii().is_empty() {
            last = String::from_utf8_lossy(bytes.trim_ascii()).into_owned();
            let size = NonZeroU32::MIN.saturating_add(last.len() as u32 + LOG_LINE_OVERHEAD);
            if !matches!(limits.bytes.check_n(size), Ok(Ok(()))) {
                if limits.warnings.check().is_ok() {
                    tracing::warn!(
                        server,
                        "it logs too much, so some of its lines are left out"
                    );
                }
            } else {
                tracing::info!(server, stderr = last);
            }
        }
        bytes.clear();
    }
    last
}
