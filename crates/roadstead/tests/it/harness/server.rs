//! Roadstead, as users run it.

use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Endpoint, Outcome, Process, eventually, run};

/// What the embedded store keeps in a data directory.
pub const STORE_FILES: [&str; 2] = ["store.head", "store.redb"];

/// Copies the embedded store of a server that is not running.
pub fn copy_store(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    STORE_FILES.iter().for_each(|name| _ = fs::copy(from.join(name), to.join(name)).unwrap());
}

/// The binary under test, which is to use no proxy of this machine's.
pub fn roadstead() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_roadstead"));
    command.env_remove("HTTPS_PROXY").env_remove("https_proxy");
    command
}

/// `roadstead serve` on a free port, in a directory of its own.
pub struct Server {
    process: Option<Process>,
    endpoint: Endpoint,
    flags: Vec<String>,
}

impl Server {
    /// Starts a server with default settings, and waits until it is ready.
    #[track_caller]
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// Starts a server with further flags, which win over the harness's.
    #[track_caller]
    pub fn start_with(flags: &[&str]) -> Self {
        let mut server = Self::stopped();
        server.restart_with(flags);
        server
    }

    /// Starts a server at the release of the [`Reference`](super::Reference), to be compared with it.
    #[track_caller]
    pub fn like_reference(flags: &[&str]) -> Self {
        Self::at("1.34", flags)
    }

    /// Starts a server at a release such as `1.35`.
    #[track_caller]
    pub fn at(release: &str, flags: &[&str]) -> Self {
        Self::start_with(&[&["--emulated-version", release], flags].concat())
    }

    /// A server that has never run.
    pub fn stopped() -> Self {
        Self { process: None, endpoint: Endpoint::new("data/pki/ca.crt"), flags: Vec::new() }
    }

    pub fn data_dir(&self) -> PathBuf {
        self.dir.path().join("data")
    }

    /// The command that starts this server, for a test that expects it to fail.
    pub fn serve(&self, flags: &[&str]) -> Command {
        let mut command = roadstead();
        command.arg("serve").arg("--data-dir").arg(self.data_dir()).arg(format!("--secure-port={}", self.port));
        command.args(["--token-auth-file", &self.token_file]).args(flags);
        command
    }

    /// Starts this server under a shell's `ulimit` with these arguments, and waits until it is ready.
    #[track_caller]
    pub fn spawn_limited(&self, limit: &str) -> Process {
        let (serve, script) = (self.serve(&[]), format!(r#"ulimit {limit} && exec "$0" "$@""#));
        let mut limited = Command::new("sh");
        let process = Process::spawn(limited.args(["-c", &script]).arg(serve.get_program()).args(serve.get_args()));
        eventually("the server is ready", || process.stdout().ends_with('\n'));
        process
    }

    /// Runs `roadstead backup` as `admin`.
    #[track_caller]
    pub fn back_up(&self, file: &str, flags: &[&str]) -> Outcome {
        run(roadstead().args(["backup", file]).env("KUBECONFIG", self.kubeconfig()).args(flags))
    }

    /// Runs `roadstead restore` for this server's data directory.
    #[track_caller]
    pub fn restore(&self, file: &str, flags: &[&str]) -> Outcome {
        run(roadstead().args(["restore", file, "--data-dir"]).arg(self.data_dir()).args(flags))
    }

    /// Kills the server, and restores a backup in place of its store. Its certificates stay.
    #[track_caller]
    pub fn restore_in_place(&mut self, file: &str) -> Outcome {
        self.kill();
        STORE_FILES.iter().for_each(|name| fs::remove_file(self.data_dir().join(name)).unwrap());
        self.restore(file, &[])
    }

    /// Kills the server if it runs, and starts it again on the same port and directory.
    #[track_caller]
    pub fn restart(&mut self) {
        let flags = self.flags.clone();
        self.restart_with(&flags.iter().map(String::as_str).collect::<Vec<_>>());
    }

    /// Restarts with other flags.
    #[track_caller]
    pub fn restart_with(&mut self, flags: &[&str]) {
        self.kill();
        self.flags = flags.iter().copied().map(String::from).collect();
        let mut process = Process::spawn(&mut self.serve(flags));
        eventually("the server is ready", || process.stdout().ends_with('\n') || process.has_exited());
        assert!(!process.has_exited(), "the server did not start");
        self.process = Some(process);
        if super::runs_inside() {
            self.endpoint.move_inside(flags);
        }
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Sends a signal such as `TERM`, and waits for the end.
    #[track_caller]
    pub fn stop(&mut self, signal: &str) -> Outcome {
        self.process().signal(signal);
        self.process.take().unwrap().finish()
    }

    /// The process, for its id and its log.
    #[track_caller]
    pub fn process(&self) -> &Process {
        self.process.as_ref().expect("the server is not running")
    }
}

impl Deref for Server {
    type Target = Endpoint;

    fn deref(&self) -> &Endpoint {
        &self.endpoint
    }
}
