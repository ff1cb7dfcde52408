//! Keeps in touch with one member: whether it answers, which cluster it is, and what it serves.

use std::sync::Arc;
use std::time::Duration;

use roadstead_api::stored;
use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_model::Str;
use roadstead_model::time::Timestamp;
use roadstead_outbound::{ApiClient, ApiError, CallError, Kubeconfig, refusal};
use roadstead_store::Scope;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::discovery::Discovery;
use crate::{Fleet, Member, Outage};

/// A hung member is noticed within the sum of these two.
const PROBE_INTERVAL: Duration = Duration::from_secs(2);
const PROBE_TIMEOUT: Duration = Duration::from_secs(6);

const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(20);
/// The least time between two rounds of discovery, however many requests ask for one.
const DISCOVERY_PAUSE: Duration = Duration::from_millis(100);

/// What a Cluster and its Secret ask for.
#[derive(Clone, PartialEq)]
pub(super) struct Wish {
    pub generation: i64,
    pub kubeconfig: Result<Vec<u8>, String>,
}

/// The reason and message of an outage.
type Trouble = (&'static str, String);

fn trouble(error: ApiError) -> Trouble {
    match error.code() {
        Some(401) => ("Unauthorized", "it does not accept the hub's credential".into()),
        _ => ("Unreachable", error.to_string()),
    }
}

struct Keeper {
    fleet: Fleet,
    /// As it was at the start: only its name, uid and link are of use.
    member: Arc<Member>,
    generation: i64,
}

struct Line {
    client: ApiClient,
    server: Str,
}

pub(super) async fn run(fleet: Fleet, member: Arc<Member>, mut wishes: watch::Receiver<Wish>) {
    let mut keeper = Keeper { fleet, member, generation: 0 };
    loop {
        let wish = wishes.borrow_and_update().clone();
        keeper.generation = wish.generation;
        tokio::select! {
            () = keeper.keep(&wish.kubeconfig) => {}
            changed = wishes.changed() => if changed.is_err() { return },
        }
    }
}

impl Keeper {
    /// Returns when it is time to try again with new connections.
    async fn keep(&self, kubeconfig: &Result<Vec<u8>, String>) {
        let line = match kubeconfig.clone().and_then(|text| self.dial(&text)) {
            Ok(line) => line,
            Err(why) => {
                self.report(("BadKubeconfig", why));
                return std::future::pending().await;
            }
        };
        // The same client is tried for a while, so that a dead member does not run its credential plugin at every try.
        loop {
            let began = Instant::now();
            let Err(trouble) = self.attend(&line).await;
            self.report(trouble);
            let may_be_stuck = began.elapsed() >= PROBE_TIMEOUT;
            sleep(if may_be_stuck { PROBE_INTERVAL / 8 } else { PROBE_INTERVAL / 2 }).await;
            if may_be_stuck {
                return;
            }
        }
    }

    fn dial(&self, kubeconfig: &[u8]) -> Result<Line, String> {
        let context = Kubeconfig::stored(kubeconfig, &self.fleet.0.settings.allowed_plugins);
        let line = context.and_then(|it| Ok(Line { client: ApiClient::new(&it)?, server: it.server().into() }));
        line.map_err(|error| error.to_string())
    }

    /// Makes contact, and keeps it until something goes wrong.
    async fn attend(&self, line: &Line) -> Result<std::convert::Infallible, Trouble> {
        let id = line.identify().await?;
        self.check_claim(&id)?;
        let is_still_there = async {
            loop {
                *self.member.link.last_contact.lock() = Some(Timestamp::now());
                sleep(PROBE_INTERVAL).await;
                if line.identify().await? != id {
                    return Err(("Unreachable", "another cluster has taken its place".into()));
                }
                self.check_claim(&id)?;
            }
        };
        tokio::select! {
            outcome = is_still_there => outcome,
            outcome = self.describe(line, &id) => outcome,
        }
    }

    /// Announces the member with what it serves, and keeps that up to date.
    async fn describe(&self, line: &Line, id: &Str) -> Result<std::convert::Infallible, Trouble> {
        line.check_readiness().await?;
        let (link, mut discovery, mut is_announced) = (&self.member.link, Discovery::default(), false);
        let mut asked = link.asked.subscribe();
        loop {
            let ticket = *asked.borrow_and_update();
            let known = self.fleet.member(&self.member.name).filter(|it| it.id == *id).map(|it| it.offer.clone());
            let round = async { tokio::try_join!(line.client.get("/version"), discovery.refresh(&line.client, known)) };
            let outcome = timeout(DISCOVERY_TIMEOUT, round).await;
            match outcome.unwrap_or(Err(CallError::Timeout(DISCOVERY_TIMEOUT).into())) {
                Ok((version, offer)) => {
                    let mut rival = None;
                    self.update(|member, others| {
                        rival =
                            others.iter().find(|it| it.id == *id && it.outage().is_none()).map(|it| it.name.clone());
                        if rival.is_some() {
                            return;
                        }
                        (member.version, member.offer) = (version["gitVersion"].str().into(), offer);
                        if !is_announced {
                            (member.id, member.contact) = (id.clone(), Ok(line.client.clone()));
                            member.epoch += 1;
                        }
                    });
                    rival.map_or(Ok(()), |rival| Err(duplicate(&rival)))?;
                    if !std::mem::replace(&mut is_announced, true) {
                        tracing::info!(cluster = %self.member.name, "the member is reachable");
                    }
                }
                Err(error) if !is_announced => return Err(trouble(error)),
                Err(error) => tracing::debug!(cluster = %self.member.name, "discovery failed: {:?}", error.to_string()),
            }
            link.answered.send_replace(ticket);
            sleep(DISCOVERY_PAUSE).await;
            timeout(discovery.interval(), asked.changed()).await.ok();
        }
    }

    /// The Cluster whose status has the id keeps it, so that a newcomer never displaces a member, on any replica.
    fn check_claim(&self, id: &str) -> Result<(), Trouble> {
        let mut clusters = self.fleet.api().store().snapshot().scan(&Scope::resource(CLUSTERS), None);
        let holder =
            clusters.find(|it| !it.is_deleting() && stored::cached(it).is_ok_and(|it| *it.at("status.id") == id));
        holder.filter(|it| it.key().name != self.member.name).map_or(Ok(()), |it| Err(duplicate(&it.key().name)))
    }

    fn report(&self, (reason, mut message): Trouble) {
        message.truncate(message.floor_char_boundary(512));
        let link = &self.member.link;
        self.update(|member, _| {
            if member.outage().is_none_or(|known| known.reason != reason) {
                tracing::warn!(cluster = %member.name, reason, "the member is not ready: {message:?}");
            }
            let since = member.outage().map(|known| known.since).or(*link.last_contact.lock());
            member.contact = Err(Outage { since: since.unwrap_or_else(Timestamp::now), reason, message });
            if member.is_duplicate() {
                member.id.clear();
            }
        });
        link.answered.send_replace(*link.asked.borrow());
    }

    /// Changes the member, in sight of the others.
    fn update(&self, change: impl FnOnce(&mut Member, &[&Arc<Member>])) {
        self.fleet.0.roster.edit(|all| {
            let Some(present) = all.get(&self.member.name).filter(|it| it.uid == self.member.uid) else { return };
            let mut member = Member { observed: self.generation, ..Member::clone(present) };
            change(&mut member, &all.values().filter(|other| other.uid != self.member.uid).collect::<Vec<_>>());
            all.insert(member.name.clone(), Arc::new(member));
        });
    }
}

fn duplicate(of: &str) -> Trouble {
    (Outage::DUPLICATE, format!("it is the same cluster as {of:?}"))
}

impl Line {
    /// Which cluster answers. This reads from its storage, which `/version` would not.
    async fn identify(&self) -> Result<Str, Trouble> {
        let client = self.client.with_timeout(PROBE_TIMEOUT);
        loop {
            return match client.get("/api/v1/namespaces/kube-system").await {
                Ok(namespace) if !namespace.uid().is_empty() => Ok(namespace.uid().into()),
                Ok(_) => Err(("Unreachable", "it does not answer like a Kubernetes API server".into())),
                Err(error) if matches!(error.code(), Some(403 | 404)) => Ok(self.server.clone()),
                // It is busy, not gone.
                Err(error) if error.code() == Some(429) => {
                    sleep(PROBE_INTERVAL).await;
                    continue;
                }
                Err(error) => Err(trouble(error)),
            };
        }
    }

    /// A server that is still starting denies having its custom resources, which would read as their deletion.
    async fn check_readiness(&self) -> Result<(), Trouble> {
        let request = http::Request::get("/readyz").body(bytes::Bytes::new()).expect("the path is valid");
        let reply = self.client.with_timeout(PROBE_TIMEOUT).send(request).await.map_err(trouble)?;
        match reply.status().is_server_error() {
            true => Err(("Unreachable", format!("/readyz fails with {}", refusal(&reply).code))),
            false => Ok(()),
        }
    }
}
