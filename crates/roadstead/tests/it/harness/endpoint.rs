//! What Roadstead and the reference have in common: an address, three users, kubectl and helm.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;

use roadstead_model::value;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::{Client, Outcome, Process, Scratch, free_port, peer, roadstead, run};

/// The token of `admin`, who is in `system:masters`.
pub const ADMIN_TOKEN: &str = "admin-token";

/// A server's place on this machine.
pub struct Endpoint {
    pub port: u16,
    /// Holds the server's files. kubectl and helm run in it.
    pub dir: Scratch,
    /// The file with the certificates that vouch for the server.
    pub(super) trust: PathBuf,
    pub(super) kubeconfig: PathBuf,
    pub(super) token_file: String,
    prefix: String,
}

impl Endpoint {
    /// Picks a port, and writes a token file and a kubeconfig for `admin`.
    pub(super) fn new(trust: &str) -> Self {
        let (port, dir) = (free_port(), Scratch::new());
        let users = format!("{ADMIN_TOKEN},admin,1,system:masters\nalice-token,alice,2,dev\nbob-token,bob,3,ops\n");
        let (trust, token_file) = (dir.file(trust).into(), dir.write("tokens.csv", &users));
        let mut endpoint = Self { port, trust, kubeconfig: PathBuf::new(), token_file, dir, prefix: String::new() };
        endpoint.lead_to("");
        endpoint
    }

    /// The cluster that the same server has under a path, with a directory of its own.
    pub(super) fn under(&self, prefix: &str) -> Self {
        let (trust, token_file) = (self.trust.clone(), self.token_file.clone());
        let (kubeconfig, dir) = (PathBuf::new(), Scratch::new());
        let mut endpoint = Self { port: self.port, trust, kubeconfig, token_file, dir, prefix: String::new() };
        endpoint.lead_to(prefix);
        endpoint
    }

    /// Points its clients and its kubeconfig at a path of the server.
    pub(super) fn lead_to(&mut self, prefix: &str) {
        self.prefix = prefix.into();
        let cluster = value!({"server": self.url(), "certificate-authority": self.trust.to_str()});
        let kubeconfig = value!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": ADMIN_TOKEN}}],
        });
        self.kubeconfig = self.dir.write("kubeconfig", &kubeconfig.to_string()).into();
    }

    /// The path under which the cluster is served. It is empty for a server's own.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}{}", self.port, self.prefix)
    }

    /// The kubeconfig that [`kubectl`](Self::kubectl) and [`helm`](Self::helm) use.
    pub fn kubeconfig(&self) -> &std::path::Path {
        &self.kubeconfig
    }

    /// The TLS settings of a client that trusts the server as `localhost`.
    pub fn tls(&self) -> rustls::ClientConfig {
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_file_iter(&self.trust).unwrap().flatten());
        let config = rustls::ClientConfig::builder_with_provider(roadstead_outbound::crypto());
        config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth()
    }

    /// A bare TLS connection, for a test that writes HTTP/1.1 by hand.
    pub fn connect(&self) -> impl Read + Write + use<> {
        let tls = rustls::ClientConnection::new(self.tls().into(), "localhost".try_into().unwrap());
        rustls::StreamOwned::new(tls.unwrap(), TcpStream::connect(("127.0.0.1", self.port)).unwrap())
    }

    /// A new client without credentials.
    pub fn anonymous(&self) -> Client {
        Client::new(&self.url(), &std::fs::read_to_string(&self.trust).unwrap())
    }

    /// A new client for `admin`, who may do anything.
    pub fn admin(&self) -> Client {
        self.anonymous().with_token(ADMIN_TOKEN)
    }

    /// A new client for `alice` of the group `dev`, who has no grant.
    pub fn alice(&self) -> Client {
        self.anonymous().with_token("alice-token")
    }

    /// A new client for `bob` of the group `ops`, who has no grant.
    pub fn bob(&self) -> Client {
        self.anonymous().with_token("bob-token")
    }

    /// How many watches and waits are open.
    pub fn long_running_requests(&self) -> usize {
        let metrics = self.admin().get("/metrics").text();
        let gauges = metrics.lines().filter(|line| line.starts_with("apiserver_longrunning_requests{"));
        gauges.map(|line| line.rsplit(' ').next().unwrap().parse::<usize>().unwrap()).sum()
    }

    /// Runs kubectl as `admin`. The line is split at spaces.
    #[track_caller]
    pub fn kubectl(&self, line: &str) -> Outcome {
        self.kubectl_with_input(line, "")
    }

    /// Runs kubectl with something to read for `-f -`.
    #[track_caller]
    pub fn kubectl_with_input(&self, line: &str, input: &str) -> Outcome {
        Process::spawn_with_input(self.command("kubectl").args(line.split_whitespace()), input).finish()
    }

    /// Runs a command of `roadstead` as `admin`. The line is split at spaces.
    #[track_caller]
    pub fn roadstead(&self, line: &str) -> Outcome {
        self.roadstead_with_input(line, "")
    }

    /// Runs a command of `roadstead` with something to read, such as the answer to its question.
    #[track_caller]
    pub fn roadstead_with_input(&self, line: &str, input: &str) -> Outcome {
        let mut command = roadstead();
        command.current_dir(self.dir.path()).env("KUBECONFIG", &self.kubeconfig).args(line.split_whitespace());
        Process::spawn_with_input(&mut command, input).finish()
    }

    /// Runs helm as `admin`. The line is split at spaces.
    #[track_caller]
    pub fn helm(&self, line: &str) -> Outcome {
        run(self.command("helm").args(line.split_whitespace()))
    }

    /// A peer that is pointed at this server, and at nothing of the user's own.
    pub fn command(&self, name: &str) -> Command {
        let mut command = Command::new(peer(name));
        command.current_dir(self.dir.path()).env_clear().envs(std::env::vars_os().filter(|(name, _)| name == "PATH"));
        command.env("HOME", self.dir.path()).env("KUBECONFIG", &self.kubeconfig);
        command
    }
}
