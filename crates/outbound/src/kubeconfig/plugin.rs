//! Credential plugins: programs that print a token or a certificate.

use std::fmt::Display;
use std::io::{self, IsTerminal};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use roadstead_model::time::Timestamp;
use roadstead_model::{Value, json, value};

use super::{KubeconfigError, Result, invalid, read_bounded};
use crate::Identity;

/// The variable in which a plugin is told what is wanted.
pub(super) const EXEC_INFO: &str = "KUBERNETES_EXEC_INFO";

const TIMEOUT: Duration = Duration::from_secs(120);
/// For a plugin that may be waiting for a person.
const INTERACTIVE_TIMEOUT: Duration = Duration::from_secs(15 * 60);
/// How often a plugin that has closed its output is asked whether it has ended.
const EXIT_POLL_INTERVAL: Duration = Duration::from_millis(5);

/// What a plugin is given to work with.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Setting {
    /// It gets no input.
    Unattended,
    /// It may ask the user, if standard input is a terminal.
    Terminal,
    /// It gets no input, and runs in an empty directory, where an argument that a stranger chose can name no file.
    Confined,
}

pub(crate) struct Plugin<'a> {
    pub(super) exec: &'a Value,
    pub(super) cluster: &'a Value,
    pub(super) setting: Setting,
}

/// What a plugin printed.
pub(crate) struct Issued {
    pub token: Option<String>,
    pub identity: Option<Identity>,
    pub expiry: Option<Timestamp>,
}

impl Plugin<'_> {
    pub(super) fn command(&self) -> &str {
        self.exec["command"].str()
    }

    pub(super) fn arguments(&self) -> impl Iterator<Item = &str> {
        self.exec["args"].strs()
    }

    pub(super) fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.exec["env"].items().iter().map(|variable| (variable["name"].str(), variable["value"].str()))
    }

    /// The settings that the kubeconfig's cluster holds for the plugin, if the plugin is told of them.
    pub(super) fn cluster_config(&self) -> Option<&Value> {
        let mut extensions = self.cluster["extensions"].items().iter();
        let own = extensions.find(|entry| entry["name"] == "client.authentication.k8s.io/exec")?;
        Some(&own["extension"]).filter(|config| config.is_set() && self.exec["provideClusterInfo"].is_true())
    }

    pub(super) fn needs_terminal(&self) -> bool {
        self.exec["interactiveMode"] == "Always"
    }

    pub(super) fn is_interactive(&self) -> bool {
        self.setting == Setting::Terminal && self.exec["interactiveMode"] != "Never" && io::stdin().is_terminal()
    }

    /// Blocks until the program ends. Its prompts and complaints go to our standard error.
    pub fn run(&self) -> Result<Issued> {
        let is_interactive = self.is_interactive();
        if self.needs_terminal() && !is_interactive {
            return Err(self.failure("its interactiveMode is Always, but standard input is not a terminal"));
        }
        let directory = (self.setting == Setting::Confined).then(tempfile::tempdir).transpose();
        let directory = directory.map_err(|error| self.failure(format_args!("no directory to run it in: {error}")))?;
        let mut command = self.to_command(is_interactive).map_err(|error| self.failure(error))?;
        if let Some(directory) = &directory {
            command.current_dir(directory);
        }

        let mut child = command.spawn().map_err(|error| {
            self.failure(format!("{error}. {}", self.exec["installHint"].str()).trim_end_matches([' ', '.', '\n']))
        })?;
        let outcome = finish(&mut child, if is_interactive { INTERACTIVE_TIMEOUT } else { TIMEOUT });
        if outcome.is_err() {
            child.kill().and_then(|()| child.wait()).ok();
        }
        let (ended, output) = outcome.map_err(|error| self.failure(error))?;
        if !ended.success() {
            return Err(self.failure(format_args!("it failed with {ended}")));
        }
        Issued::parse(&output).ok_or_else(|| self.failure("it printed no credential"))
    }

    fn to_command(&self, is_interactive: bool) -> io::Result<Command> {
        let mut request = value!({
            "kind": "ExecCredential",
            "apiVersion": &self.exec["apiVersion"],
            "spec": {"interactive": is_interactive},
        });
        if self.exec["provideClusterInfo"].is_true() {
            let mut cluster = self.cluster.clone();
            cluster.take("extensions");
            cluster.set("config", self.cluster_config().cloned());
            request.set("spec.cluster", cluster);
        }
        // A relative path starts at our directory, not at the one that the plugin runs in.
        let mut command = match self.command() {
            path if path.contains(std::path::is_separator) => Command::new(std::path::absolute(path)?),
            name => Command::new(name),
        };
        command.args(self.arguments()).envs(self.variables()).env(EXEC_INFO, request.to_string());
        command.stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() }).stdout(Stdio::piped());
        Ok(command)
    }

    pub(super) fn failure(&self, why: impl Display) -> KubeconfigError {
        invalid(format_args!("credential plugin {:?}: {why}", self.command()))
    }
}

/// Waits for a program's output and for its end.
fn finish(child: &mut Child, timeout: Duration) -> io::Result<(ExitStatus, Vec<u8>)> {
    let began = Instant::now();
    let too_late = || io::Error::other(format!("no answer within {timeout:?}"));
    let stdout = child.stdout.take().expect("the output is piped");
    let (sender, output) = mpsc::channel();
    std::thread::Builder::new().spawn(move || sender.send(read_bounded(stdout)))?;
    let output = output.recv_timeout(timeout).map_err(|_| too_late())??;
    while began.elapsed() < timeout {
        if let Some(ended) = child.try_wait()? {
            return Ok((ended, output));
        }
        std::thread::sleep(EXIT_POLL_INTERVAL);
    }
    Err(too_late())
}

impl Issued {
    fn parse(output: &[u8]) -> Option<Self> {
        let status = json::parse(output).ok()?.value.take("status");
        let text = |field: &str| status[field].as_str().filter(|text| !text.is_empty()).map(String::from);
        let identity = text("clientCertificateData").zip(text("clientKeyData"));
        let identity = identity.map(|(certificate, key)| Identity { certificate: certificate.into(), key: key.into() });
        let token = text("token");
        let is_usable = token.is_some() || identity.is_some();
        is_usable.then(|| Self { token, identity, expiry: status["expirationTimestamp"].time() })
    }
}
