//! A real etcd cluster.

use std::path::PathBuf;
use std::process::Command;

use super::{Process, Scratch, Server, free_port, peer};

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
