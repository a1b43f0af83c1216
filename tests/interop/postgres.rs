//! A scratch PostgreSQL on a loopback port, from Debian's packages or whatever `initdb` is on the path.

use std::fs::{
    File, {self},
};
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};

use tempfile::TempDir;

use crate::support::*;

/// `nobody`, since PostgreSQL refuses to run as root.
const UNPRIVILEGED: u32 = 65534;

/// Stops and is deleted when dropped. Every role is trusted without a password.
pub struct Postgres {
    folder: TempDir,
    port: Port,
    process: Option<Child>,
}

impl Postgres {
    pub fn new() -> Self {
        let mut postgres = Self {
            folder: TempDir::new().unwrap(),
            port: Port::reserve(),
            process: None,
        };
        if is_root() {
            chown(
                postgres.folder.path(),
                Some(UNPRIVILEGED),
                Some(UNPRIVILEGED),
            )
            .unwrap();
        }
        let mut initdb = postgres.command("initdb");
        initdb.args([
            "--pgdata=data",
            "--username=postgres",
            "--auth=trust",
            "--encoding=UTF8",
            "--no-locale",
            "--no-sync",
        ]);
        Output::of(initdb, "").ok();
        postgres.start();
        postgres
    }

    /// The superuser's URL.
    pub fn url(&self) -> String {
        self.url_as("postgres")
    }

    pub fn url_as(&self, role: &str) -> String {
        format!("postgres://{role}@{}/postgres", self.port.address())
    }

    /// Runs statements as the superuser, and returns their rows, one a line with `|` between fields.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        let mut psql = self.command("psql");
        psql.args([
            "--no-psqlrc",
            "--quiet",
            "--tuples-only",
            "--no-align",
            "--set=ON_ERROR_STOP=1",
            &self.url(),
        ]);
        Output::of(psql, statements).ok().trim_end().to_owned()
    }

    /// Starts it again after [`Self::stop`], on the same port and data.
    pub fn start(&mut self) {
        let (log, port) = (
            self.folder.path().join("log"),
            self.port.address().port().to_string(),
        );
        let mut server = self.command("postgres");
        server.args(["-D", "data", "-F", "-h", "127.0.0.1", "-k", "", "-p", &port]);
        self.process = Some(server.stderr(File::create(&log).unwrap()).spawn().unwrap());
        until("PostgreSQL to accept connections", || {
            let said = fs::read_to_string(&log).unwrap_or_default();
            assert!(
                self.process.as_mut().unwrap().try_wait().unwrap().is_none(),
                "{said}"
            );
            said.contains("ready to accept connections")
        });
    }

    /// Cuts every connection and stops.
    pub fn stop(&mut self) {
        let Some(mut process) = self.process.take() else {
            return;
        };
        if process.try_wait().unwrap().is_none() {
            // SAFETY: kill takes no pointer, and the child has not been reaped, so the id is still its own.
            unsafe { libc::kill(process.id() as i32, libc::SIGINT) };
        }
        process.wait().unwrap();
    }

    fn command(&self, program: &str) -> Command {
        let versions = fs::read_dir("/usr/lib/postgresql")
            .into_iter()
            .flatten()
            .flatten();
        let debian = versions
            .map(|version| version.path().join("bin").join(program))
            .filter(|path| path.exists())
            .max();
        let mut command = Command::new(debian.unwrap_or_else(|| PathBuf::from(program)));
        command.current_dir(self.folder.path());
        if is_root() {
            command.uid(UNPRIVILEGED).gid(UNPRIVILEGED);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}

fn is_root() -> bool {
    // SAFETY: geteuid has no arguments and cannot fail.
    unsafe { libc::geteuid() == 0 }
}
