//! A real etcd cluster.

use std::path::PathBuf;
use std::process::Command;

use super::{Outcome, Process, Scratch, Server, eventually, eventually_some, free_port, peer};

/// The releases of etcd that the tests have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EtcdRelease {
    /// 3.4.16, which refuses deletions under its space alarm.
    Old,
    /// The one that `xtask/etcd` builds.
    Current,
}

impl EtcdRelease {
    pub const ALL: [Self; 2] = [Self::Old, Self::Current];

    pub fn program(self) -> PathBuf {
        match self {
            Self::Old => peer("etcd"),
            Self::Current => peer("../current/bin/etcd"),
        }
    }
}

pub struct Etcd {
    /// Each member's command, and its process while it runs.
    members: Vec<(Command, Option<Process>)>,
    /// The client URLs, in the order of the members.
    pub urls: Vec<String>,
    _dir: Scratch,
}

impl Etcd {
    /// Starts a cluster of the old release with default settings, and does not wait for it: its clients do.
    pub fn start(size: usize) -> Self {
        Self::start_with(size, "http", &[])
    }

    pub fn start_with(size: usize, scheme: &str, flags: &[&str]) -> Self {
        Self::start_release(EtcdRelease::Old, size, scheme, flags)
    }

    pub fn start_release(release: EtcdRelease, size: usize, scheme: &str, flags: &[&str]) -> Self {
        let urls = |scheme| (0..size).map(|_| format!("{scheme}://127.0.0.1:{}", free_port())).collect::<Vec<_>>();
        let (dir, urls, peers) = (Scratch::new(), urls(scheme), urls("http"));
        let cluster: Vec<_> = peers.iter().enumerate().map(|(name, url)| format!("{name}={url}")).collect();
        let members = (0..size).map(|index| {
            let (mut etcd, name) = (Command::new(release.program()), index.to_string());
            etcd.args(["--name", &name, "--data-dir", &dir.file(&name), "--initial-cluster", &cluster.join(",")]);
            etcd.args(["--listen-peer-urls", &peers[index], "--initial-advertise-peer-urls", &peers[index]]);
            etcd.args(["--listen-client-urls", &urls[index], "--advertise-client-urls", &urls[index]]).args(flags);
            let process = Process::spawn(&mut etcd);
            (etcd, Some(process))
        });
        Self { members: members.collect(), urls, _dir: dir }
    }

    /// Starts a server that tries the members in turn, from `first` on.
    #[track_caller]
    pub fn replica(&self, first: usize, flags: &[&str]) -> Server {
        let mut urls = self.urls.clone();
        urls.rotate_left(first);
        Server::start_with(&[&["--etcd-servers", &urls.join(",")], flags].concat())
    }

    /// Runs etcdctl with the words of `line`.
    #[track_caller]
    pub fn ctl(&self, line: &str) -> Outcome {
        self.ctl_with_input(line, "")
    }

    #[track_caller]
    fn ctl_with_input(&self, line: &str, input: &str) -> Outcome {
        let mut etcdctl = Command::new(peer("etcdctl"));
        etcdctl.args(["--endpoints", &self.urls.join(","), "--dial-timeout=30s", "--command-timeout=30s"]);
        Process::spawn_with_input(etcdctl.args(line.split(' ')), input).finish()
    }

    /// Puts values beside the store until the space alarm is raised. Start etcd with a small `--quota-backend-bytes` for this.
    #[track_caller]
    pub fn fill(&self) {
        let value = "x".repeat(1 << 20);
        eventually("etcd is full", || {
            self.ctl_with_input(&format!("put /filler/{}", fastrand::u64(..)), &value).stderr.contains("space exceeded")
        });
    }

    /// Does what the guide tells the operator of a full etcd, and takes away what [`fill`](Self::fill) has put.
    #[track_caller]
    pub fn make_room(&self) {
        // A member may be out of reach during an election, and a server may compact first.
        let insist = |line: &str| {
            let is_done = |outcome: &Outcome| outcome.status.success() || outcome.stderr.contains("been compacted");
            eventually_some(line, || Some(self.ctl(line)).filter(is_done)).stdout
        };
        insist("del --prefix /filler/");
        let fields = insist("get x --write-out=fields");
        let revision = fields.lines().find_map(|line| line.strip_prefix("\"Revision\" : ")).unwrap();
        insist(&format!("compact --physical {revision}"));
        // Only the member that was asked is known to have finished compacting.
        eventually("etcd has room", || {
            insist("defrag");
            insist("alarm disarm");
            self.ctl_with_input("put /filler/probe", &"x".repeat(1 << 20)).status.success()
        });
    }

    /// `kill -9`.
    pub fn kill(&mut self, member: usize) {
        self.members[member].1 = None;
    }

    pub fn restart(&mut self, member: usize) {
        self.kill(member);
        self.members[member].1 = Some(Process::spawn(&mut self.members[member].0));
    }

    #[track_caller]
    pub fn process(&self, member: usize) -> &Process {
        self.members[member].1.as_ref().expect("the member is not running")
    }
}
