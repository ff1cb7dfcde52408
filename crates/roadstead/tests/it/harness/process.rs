//! Programs that a test runs.

use std::fs;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use tempfile::NamedTempFile;

use super::{PATIENCE, eventually, within};

/// The path of `helm`, `etcd`, `kopf`, or a program of Kubernetes such as `kubectl`.
pub fn peer(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/peers/bin").join(name);
    assert!(path.exists(), "{name} is not in target/peers: run `cargo xtask test`, which installs it");
    path
}

/// A free loopback port. It lies below those that the kernel hands out, so it stays free while a server restarts.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU32> = LazyLock::new(|| fastrand::u32(..12_000).into());
    let mut candidates = std::iter::repeat_with(|| 20_000 + (NEXT.fetch_add(1, Ordering::Relaxed) % 12_000) as u16);
    // The probe does not listen, so the port stays usable even if a child that is just starting inherits it.
    let probe = tokio::net::TcpSocket::new_v4().unwrap();
    probe.set_reuseaddr(true).unwrap();
    candidates.find(|port| probe.bind(([127, 0, 0, 1], *port).into()).is_ok()).unwrap()
}

/// A running program. It is killed when dropped, and shows its output if the test is failing.
pub struct Process {
    child: Child,
    name: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        Self::spawn_with_input(command, "")
    }

    pub fn spawn_with_input(command: &mut Command, input: &str) -> Self {
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).unwrap();
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let name = format!("{command:?}");
        let child = command.stdin(stdin).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).spawn();
        Self { child: child.unwrap_or_else(|error| panic!("cannot run {name}: {error}")), name, stdout, stderr }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stdout).unwrap()).into()
    }

    /// What it has logged so far.
    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into()
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Sends a signal by its name, such as `TERM`. `STOP` returns only once every thread has stopped.
    pub fn signal(&self, name: &str) {
        run(Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, name, &self.id().to_string()])).ok();
        if name == "STOP" {
            eventually("the program has stopped", || {
                let threads = fs::read_dir(format!("/proc/{}/task", self.id())).unwrap().flatten();
                threads
                    .flat_map(|it| fs::read_to_string(it.path().join("status")))
                    .all(|it| ["State:\tT", "State:\tZ"].iter().any(|state| it.contains(state)))
            });
        }
    }

    /// Waits for the end.
    #[track_caller]
    pub fn finish(self) -> Outcome {
        self.finish_within(PATIENCE)
    }

    /// The same for a program that needs more patience, such as a whole suite of tests.
    #[track_caller]
    pub fn finish_within(mut self, patience: Duration) -> Outcome {
        let status = within(patience, "the program exits", || self.child.try_wait().unwrap());
        Outcome { status, command: self.name.clone(), stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
        if std::thread::panicking() {
            let log = self.stderr();
            let lines: Vec<&str> = log.lines().collect();
            eprintln!("--- {}\n{}", self.name, lines[lines.len().saturating_sub(12)..].join("\n"));
        }
    }
}

/// Runs a program to its end.
#[track_caller]
pub fn run(command: &mut Command) -> Outcome {
    Process::spawn(command).finish()
}

/// How a program ended.
#[derive(Debug)]
#[must_use = "a failure goes unnoticed"]
pub struct Outcome {
    pub command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// Expects success, and returns what was printed.
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.status.success(), "{self:#?}");
        self.stdout
    }

    /// Expects success, with this in what was printed and nothing on standard error.
    #[track_caller]
    pub fn prints(self, part: &str) {
        assert!(self.status.success() && self.stdout.contains(part) && self.stderr.is_empty(), "{part:?}: {self:#?}");
    }

    /// Expects an orderly failure, with this in the output.
    #[track_caller]
    pub fn fails(self, part: &str) {
        let says = self.stderr.contains(part) || self.stdout.contains(part);
        assert!(matches!(self.status.code(), Some(1 | 2)) && says, "{part:?}: {self:#?}");
    }
}
