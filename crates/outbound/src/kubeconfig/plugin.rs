//! Credential plugins: programs that print a token or a certificate.

use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use roadstead_model::time::Timestamp;
use roadstead_model::{Value, json, value};

use super::{Result, invalid, read_bounded};
use crate::Identity;

/// Long enough for a person to sign in through a browser.
const TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) struct Plugin<'a> {
    pub(super) exec: &'a Value,
    pub(super) cluster: &'a Value,
}

/// What a plugin printed.
pub(crate) struct Issued {
    pub token: Option<String>,
    pub identity: Option<Identity>,
    pub expiry: Option<Timestamp>,
}

impl Plugin<'_> {
    fn command(&self) -> &str {
        self.exec["command"].str()
    }

    fn environment(&self) -> impl Iterator<Item = (&str, &str)> {
        self.exec["env"].items().iter().map(|variable| (variable["name"].str(), variable["value"].str()))
    }

    /// Variables can make an allowed program load another, so they are kept to plain words such as a profile's name.
    pub(super) fn require_allowed(&self, allowed: &[String]) -> Result<()> {
        let command = self.command();
        if !allowed.iter().any(|listed| listed == command) {
            return Err(invalid(format_args!("the credential plugin {command:?} is not listed in --fleet-allow-exec")));
        }
        let is_word = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:@".contains(c));
        let finds_code = |name: &str| name.ends_with("PATH") || name.starts_with("LD_") || name.starts_with("DYLD_");
        match self.environment().find(|(name, value)| finds_code(name) || !is_word(name) || !is_word(value)) {
            Some((name, _)) => Err(invalid(format_args!(
                "a stored kubeconfig may not set {name:?} for its plugin: only plain words, which name no file, are passed on"
            ))),
            None => Ok(()),
        }
    }

    /// Blocks until the program ends. Its prompts and complaints go to our standard error.
    pub fn run(&self) -> Result<Issued> {
        let failed =
            |why: &dyn std::fmt::Display| invalid(format_args!("credential plugin {:?}: {why}", self.command()));
        let request = value!({
            "kind": "ExecCredential",
            "apiVersion": &self.exec["apiVersion"],
            "spec": {"interactive": false, "cluster": self.exec["provideClusterInfo"].is_true().then(|| self.cluster_info())},
        });
        let mut command = Command::new(self.command());
        command
            .args(self.exec["args"].strs())
            .envs(self.environment())
            .env("KUBERNETES_EXEC_INFO", request.to_string());
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().map_err(|error| {
            failed(&format!("{error}. {}", self.exec["installHint"].str()).trim_end_matches([' ', '.', '\n']))
        })?;
        let (stdout, (sender, output)) = (child.stdout.take().expect("the output is piped"), mpsc::channel());
        std::thread::spawn(move || sender.send(read_bounded(stdout)));
        let output = output.recv_timeout(TIMEOUT);
        let _ = child.kill();
        let ended = child.wait().map_err(|error| failed(&error))?;
        let output = output.map_err(|_| failed(&format_args!("no answer within {TIMEOUT:?}")))?;
        let reply = json::parse(&output.map_err(|error| failed(&error))?).unwrap_or_default().value;

        let status = &reply["status"];
        let text = |field: &str| status[field].as_str().filter(|text| !text.is_empty()).map(String::from);
        let identity = text("clientCertificateData").zip(text("clientKeyData"));
        let identity = identity.map(|(certificate, key)| Identity { certificate: certificate.into(), key: key.into() });
        match text("token") {
            None if identity.is_none() => Err(failed(&format_args!("it printed no credential ({ended})"))),
            token => Ok(Issued { token, identity, expiry: status["expirationTimestamp"].time() }),
        }
    }

    fn cluster_info(&self) -> Value {
        let mut cluster = self.cluster.clone();
        let extensions = cluster.take("extensions");
        let own = extensions.items().iter().find(|entry| entry["name"] == "client.authentication.k8s.io/exec");
        cluster.set("config", own.map(|entry| entry["extension"].clone()));
        cluster
    }
}
