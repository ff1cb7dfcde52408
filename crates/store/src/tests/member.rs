//! A real etcd of one member.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::{EtcdOptions, Options, Store};

/// The releases of etcd that the tests have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Release {
    /// 3.4.16, which refuses deletions under its space alarm.
    Old,
    /// The one that `xtask/etcd` builds.
    Current,
}

impl Release {
    fn command(self) -> Command {
        match self {
            Self::Old => peer("etcd"),
            Self::Current => peer("../current/bin/etcd"),
        }
    }
}

pub struct Member {
    release: Release,
    process: Option<Child>,
    url: String,
    flags: &'static [&'static str],
    dir: TempDir,
}

fn peer(name: &str) -> Command {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/peers/bin").join(name);
    assert!(path.exists(), "{name} is not in target/peers: run `cargo xtask test`, which installs it");
    Command::new(path)
}

pub fn unused_url() -> String {
    format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap())
}

/// Opens a store where there is no `await`.
pub fn open_now(etcd: EtcdOptions, options: Options) -> Store {
    tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(Store::connect(etcd, options))).unwrap()
}

impl Member {
    pub fn start(flags: &'static [&'static str]) -> Self {
        Self::start_release(Release::Old, flags)
    }

    pub fn start_release(release: Release, flags: &'static [&'static str]) -> Self {
        let mut member = Self { release, process: None, url: unused_url(), flags, dir: TempDir::new().unwrap() };
        member.restart();
        member
    }

    pub fn data_dir(&self) -> PathBuf {
        self.dir.path().join("data")
    }

    pub fn restart(&mut self) {
        self.kill();
        let mut etcd = self.release.command();
        etcd.arg("--data-dir").arg(self.data_dir()).args(["--heartbeat-interval=10", "--election-timeout=100"]);
        etcd.args(["--listen-client-urls", &self.url, "--advertise-client-urls", &self.url]);
        etcd.arg("--listen-peer-urls=http://127.0.0.1:0").args(self.flags);
        self.process = Some(etcd.stderr(Stdio::null()).spawn().unwrap());
    }

    pub fn restart_with(&mut self, flags: &'static [&'static str]) {
        self.flags = flags;
        self.restart();
    }

    /// Restarts at another URL, to which stores that are open cannot follow. Returns the earlier one.
    pub fn move_to(&mut self, url: String) -> String {
        let earlier = std::mem::replace(&mut self.url, url);
        self.restart();
        earlier
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().and_then(|()| process.wait()).unwrap();
        }
    }

    /// Starts `etcd grpc-proxy` in front of it.
    pub fn proxy(&self) -> Proxy {
        // The proxy gives up on an etcd that is slow to start.
        self.revision();
        let (url, mut proxy) = (unused_url(), self.release.command());
        proxy.args([
            "grpc-proxy",
            "start",
            "--endpoints",
            &self.url,
            "--listen-addr",
            url.trim_start_matches("http://"),
        ]);
        let process = proxy.arg("--data-dir").arg(self.dir.path().join("proxy")).stderr(Stdio::null()).spawn().unwrap();
        Proxy { process, options: EtcdOptions { servers: vec![url.parse().unwrap()], ..self.options() } }
    }

    /// Options under which the store takes no revisions of its own accord.
    pub fn options(&self) -> EtcdOptions {
        let compaction_interval = std::time::Duration::ZERO;
        EtcdOptions { compaction_interval, ..EtcdOptions::new(vec![self.url.parse().unwrap()]) }
    }

    pub async fn open(&self) -> Store {
        Store::connect(self.options(), Options::default()).await.unwrap()
    }

    /// Runs etcdctl, and returns what it printed or why it failed.
    pub fn ctl(&self, words: &[&str]) -> Result<String, String> {
        let mut etcdctl = peer("etcdctl");
        etcdctl.args(["--endpoints", &self.url, "--dial-timeout=30s", "--command-timeout=30s"]).args(words);
        let output = etcdctl.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    /// Compacts all history, after a write elsewhere.
    pub fn compact(&self) {
        self.ctl(&["put", "/elsewhere", "x"]).unwrap();
        self.ctl(&["compact", &self.revision()]).unwrap();
    }

    /// The keys that start like this.
    pub fn keys(&self, prefix: &str) -> Vec<String> {
        self.ctl(&["get", "--prefix", "--keys-only", prefix]).unwrap().split_whitespace().map(Into::into).collect()
    }

    pub fn revision(&self) -> String {
        let fields = self.ctl(&["get", "x", "--write-out=fields"]).unwrap();
        fields.lines().find_map(|line| line.strip_prefix("\"Revision\" : ")).unwrap().into()
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.kill();
    }
}

pub struct Proxy {
    process: Child,
    options: EtcdOptions,
}

impl Proxy {
    pub async fn open(&self) -> Store {
        Store::connect(self.options.clone(), Options::default()).await.unwrap()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}
