//! A throw-away kube-apiserver with RBAC and otherwise default flags, on its own etcd.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tempfile::TempDir;

const START_TIMEOUT: Duration = Duration::from_secs(90);
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Both processes end when this is dropped.
pub struct Reference {
    programs: PathBuf,
    processes: Vec<Child>,
    directory: TempDir,
    port: u16,
    token: String,
}

impl Reference {
    /// Starts the programs in that directory and waits until they are ready.
    pub fn start(programs: &Path) -> Result<Self> {
        let [port, client_port, peer_port] = free_ports()?;
        let token = format!("{:x}", RandomState::new().hash_one(port));
        let mut reference =
            Self { programs: programs.canonicalize()?, processes: Vec::new(), directory: TempDir::new()?, port, token };
        std::fs::write(
            reference.directory.path().join("tokens"),
            format!("{},admin,1,system:masters\n", reference.token),
        )?;
        let etcd = format!("http://127.0.0.1:{client_port}");
        reference.spawn(
            "etcd",
            &[
                &format!("--listen-client-urls={etcd}"),
                &format!("--advertise-client-urls={etcd}"),
                &format!("--listen-peer-urls=http://127.0.0.1:{peer_port}"),
            ],
        )?;
        reference.spawn(
            "kube-apiserver",
            &[
                &format!("--etcd-servers={etcd}"),
                &format!("--secure-port={port}"),
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                "--endpoint-reconciler-type=none",
                "--token-auth-file=tokens",
                "--authorization-mode=RBAC",
                // It makes its serving key first, which then also does for service accounts.
                "--cert-dir=.",
                "--service-account-key-file=apiserver.key",
                "--service-account-signing-key-file=apiserver.key",
                "--service-account-issuer=https://kubernetes.default.svc",
            ],
        )?;
        reference.wait_until_ready()?;
        Ok(reference)
    }

    /// The JSON at a path.
    pub fn get(&self, path: &str) -> Result<Value> {
        serde_json::from_slice(&self.fetch(path)?).with_context(|| format!("{path} is not JSON"))
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.current_dir(&self.directory).env_clear().env("HOME", self.directory.path());
        command
    }

    fn spawn(&mut self, program: &str, flags: &[&str]) -> Result<()> {
        let log = File::options().create(true).append(true).open(self.directory.path().join("log"))?;
        let process = self.command(program).args(flags).stdout(log.try_clone()?).stderr(log).spawn();
        self.processes.push(process.with_context(|| format!("cannot start {program}"))?);
        Ok(())
    }

    fn fetch(&self, path: &str) -> Result<Vec<u8>> {
        let server = format!("https://127.0.0.1:{}", self.port);
        let flags = ["--server", &server, "--token", &self.token, "--certificate-authority", "apiserver.crt"];
        let output = self.command("kubectl").args(flags).args(["get", "--raw", path]).output();
        let output = output.context("cannot start kubectl")?;
        ensure!(output.status.success(), "cannot get {path}: {}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(output.stdout)
    }

    fn wait_until_ready(&mut self) -> Result<()> {
        let started = Instant::now();
        while let Err(error) = self.fetch("/readyz") {
            let has_ended = self.processes.iter_mut().any(|process| !matches!(process.try_wait(), Ok(None)));
            if has_ended || started.elapsed() > START_TIMEOUT {
                let log = std::fs::read_to_string(self.directory.path().join("log"))?;
                bail!("kube-apiserver did not get ready: {error}\nlast logged: {}", log.lines().last().unwrap_or(""));
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }
}

impl Drop for Reference {
    fn drop(&mut self) {
        for process in &mut self.processes {
            // It may have ended by itself.
            _ = process.kill().and_then(|()| process.wait());
        }
    }
}

/// Held together, so that they differ.
fn free_ports() -> Result<[u16; 3]> {
    let listen = || TcpListener::bind("127.0.0.1:0");
    let [a, b, c] = [listen()?, listen()?, listen()?];
    Ok([a.local_addr()?.port(), b.local_addr()?.port(), c.local_addr()?.port()])
}
