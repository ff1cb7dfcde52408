//! The agent's kubeconfig for the hub: reading it, renewing its token, and keeping the new one for the next start.

use std::convert::Infallible;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context as _, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use roadstead_fleet::{AGENT_CREDENTIAL_PATH, AgentToken};
use roadstead_kinds::roadstead::cluster::KUBECONFIG_KEY;
use roadstead_model::validation::format::{DNS_LABEL, DNS_SUBDOMAIN};
use roadstead_model::{Value, value};
use roadstead_outbound::{ApiClient, Context, Kubeconfig};
use tokio::sync::{Notify, watch};
use tokio::time::timeout;

use super::{MemberAccess, explain, hub_client};

/// The bounds of the time between two renewals, which is otherwise a third of a credential's life. The longest leaves
/// nearly all of that life for a time without a network.
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(24 * 3600);
/// The longest pause after a renewal that has failed, or has not been kept.
const RETRY: Duration = Duration::from_secs(30);

/// A Secret of the member.
#[derive(Clone)]
pub struct SecretName {
    namespace: String,
    name: String,
}

impl FromStr for SecretName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('/') {
            Some((namespace, name)) if DNS_LABEL.accepts(namespace) && DNS_SUBDOMAIN.accepts(name) => {
                Ok(Self { namespace: namespace.into(), name: name.into() })
            }
            _ => Err("give NAMESPACE/NAME"),
        }
    }
}

pub struct HubCredential {
    file: PathBuf,
    secret: Option<SecretName>,
    /// The way to the hub as it was last read, and the newest token. That may be ahead of the file's.
    latest: watch::Sender<(Context, AgentToken)>,
    renewal_is_due: Notify,
}

impl HubCredential {
    pub fn read(file: PathBuf, secret: Option<SecretName>) -> anyhow::Result<Self> {
        let latest = watch::Sender::new(read_kubeconfig(&file)?);
        Ok(Self { file, secret, latest, renewal_is_due: Notify::new() })
    }

    /// The way to the hub, and the token that it has. The file is read again, so that a new join needs no restart.
    pub fn current(&self) -> (Context, AgentToken) {
        if self.file.is_file()
            && let Ok((context, token)) = read_kubeconfig(&self.file)
        {
            self.latest.send_modify(|latest| {
                latest.0 = context;
                if !token.is_of_same_join(&latest.1) {
                    latest.1 = token;
                }
            });
        }
        let (context, token) = self.latest.borrow().clone();
        (context.with_token(&token.to_text()), token)
    }

    /// Has the credential renewed now that the hub answers. After a start or an outage, it may have little time left.
    pub fn note_accepted(&self) {
        self.renewal_is_due.notify_one();
    }

    pub(super) async fn keep_renewed(&self, member: &MemberAccess) -> Infallible {
        self.renewal_is_due.notified().await;
        let mut interval = SHORTEST_INTERVAL;
        let mut last_failure = String::new();
        loop {
            let outcome = async {
                let (token, lifetime) = self.renew().await.context("cannot renew the credential")?;
                interval = (lifetime / 3).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL);
                let kept = self.keep(&token, member).await;
                kept.context("the renewed credential is not kept, so a restart after the old one has expired will fail")
            };
            let pause = match outcome.await {
                Ok(()) => {
                    tracing::debug!("the credential is renewed");
                    last_failure.clear();
                    interval
                }
                Err(error) => {
                    let failure = format!("{error:#}");
                    if failure != last_failure {
                        tracing::warn!("{failure:?}");
                    }
                    last_failure = failure;
                    (interval / 2).clamp(SHORTEST_INTERVAL, RETRY)
                }
            };
            timeout(pause, self.renewal_is_due.notified()).await.ok();
        }
    }

    /// Gets a new token and uses it from now on. Returns it with the time that it is good for.
    async fn renew(&self) -> anyhow::Result<(AgentToken, Duration)> {
        let (context, old) = self.current();
        let reply = hub_client(&context)?.post(AGENT_CREDENTIAL_PATH, &Value::Null).await;
        let reply = reply.map_err(|error| explain(error, old.cluster()))?;
        let new = AgentToken::parse(reply["token"].str()).filter(|new| new.is_of_same_join(&old));
        let new = new.context("the hub's reply has no credential")?;

        self.latest.send_modify(|latest| {
            if new.is_of_same_join(&latest.1) {
                latest.1 = new.clone();
            }
        });
        Ok((new, Duration::from_secs(reply["expirationSeconds"].int().try_into().unwrap_or(0))))
    }

    async fn keep(&self, token: &AgentToken, member: &MemberAccess) -> anyhow::Result<()> {
        match &self.secret {
            Some(secret) => {
                let kept = keep_in_secret(&member.client()?, secret, token).await;
                kept.with_context(|| format!("the Secret {}/{}", secret.namespace, secret.name))
            }
            None => keep_in_file(&self.file, token)
                .with_context(|| format!("cannot write {} (in a pod, give --hub-secret)", self.file.display())),
        }
    }
}

fn read_kubeconfig(file: &Path) -> anyhow::Result<(Context, AgentToken)> {
    let context = Kubeconfig::load(Some(file))?.context(None)?;
    let token = context.token()?.as_deref().and_then(AgentToken::parse);
    let token = token.context("this is not an agent's kubeconfig; `roadstead join NAME --agent` prints one")?;
    ApiClient::new(&context)?;
    Ok((context, token))
}

/// A kubeconfig with a renewed token in place of an older one. All else stays as its owner wrote it.
fn with_token(kubeconfig: &[u8], token: &AgentToken) -> anyhow::Result<String> {
    let text = str::from_utf8(kubeconfig).context("it is not in UTF-8")?;
    let is_in_token = |character: char| character.is_ascii_alphanumeric() || "~-_.".contains(character);
    let is_older = |word: &str| AgentToken::parse(word).is_some_and(|it| it.is_of_same_join(token));

    let mut renewed = String::new();
    let mut is_found = false;
    for piece in text.split_inclusive(|character| !is_in_token(character)) {
        let word = piece.trim_end_matches(|character| !is_in_token(character));
        if is_older(word) {
            is_found = true;
            renewed.extend([&token.to_text(), &piece[word.len()..]]);
        } else {
            renewed.push_str(piece);
        }
    }
    ensure!(is_found, "it does not have the token that was renewed");
    Ok(renewed)
}

/// Replaces the file in one step, with one that only its owner may read.
fn keep_in_file(file: &Path, token: &AgentToken) -> anyhow::Result<()> {
    ensure!(file.is_file(), "it is no regular file");
    let file = fs::canonicalize(file)?;
    let directory = file.parent().unwrap_or(Path::new("/"));

    let mut draft = tempfile::NamedTempFile::new_in(directory).map_err(|error| std::io::Error::from(error.kind()))?;
    draft.write_all(with_token(&fs::read(&file)?, token)?.as_bytes())?;
    draft.as_file().sync_all()?;
    draft.persist(&file)?;
    Ok(File::open(directory)?.sync_all()?)
}

async fn keep_in_secret(member: &ApiClient, secret: &SecretName, token: &AgentToken) -> anyhow::Result<()> {
    let path = format!("/api/v1/namespaces/{}/secrets/{}", secret.namespace, secret.name);
    let present = member.get(&path).await?;
    let kubeconfig = with_token(&BASE64_STANDARD.decode(present["data"][KUBECONFIG_KEY].str())?, token)?;

    // The version keeps this from overwriting the kubeconfig of a new join.
    let mut patch = value!({"metadata": {"resourceVersion": present.resource_version()}});
    patch.entry("data").make_object().insert(KUBECONFIG_KEY, BASE64_STANDARD.encode(kubeconfig));
    member.merge(&path, &patch).await?;
    Ok(())
}
