//! The task that probes one member: whether it answers, which cluster it is, and what it serves.

mod connection;
mod identity;

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::time::Duration;

use roadstead_model::Value;
use roadstead_outbound::CallError;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use self::connection::{MemberConnection, PROBE_INTERVAL, PROBE_TIMEOUT, ProbeFailure, probe_failure};
use self::identity::ObservedIdentity;
use super::discovery::DiscoveryReader;
use super::source::MemberSource;
use crate::{Discovery, Fleet, Member, Outage};

const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(20);
/// The least time between two rounds of discovery, however many requests ask for one.
const DISCOVERY_PAUSE: Duration = Duration::from_millis(100);
/// For each so many members, the time between two rounds of discovery grows by its least, up to the limit. That bounds what
/// an idle fleet costs.
const MEMBERS_PER_INTERVAL: usize = 100;
const LONGEST_DISCOVERY_INTERVAL: Duration = Duration::from_secs(60);

/// The length of an outage's message. It has room for a credential plugin's whole command line.
const MAX_MESSAGE_BYTES: usize = 2048;

/// What a Cluster and its Secret ask for.
#[derive(Clone, PartialEq)]
pub(super) struct DesiredConnection {
    pub generation: i64,
    pub source: Result<MemberSource, String>,
}

/// Looks after a member for as long as its kubeconfig stays the same.
struct Prober {
    fleet: Fleet,
    /// The member as it was at the start. Only its name, uid and link are up to date.
    member: Arc<Member>,
    /// The Cluster's latest generation, which each result is reported for.
    generation: AtomicI64,
    /// Whether the last result holds for a new generation too. It does if the member is reachable, or if its kubeconfig
    /// is invalid. After an outage only the next try can tell, which `roadstead join` relies on.
    result_stands: AtomicBool,
}

pub(super) async fn run(fleet: Fleet, member: Arc<Member>, mut updates: watch::Receiver<DesiredConnection>) {
    loop {
        let DesiredConnection { generation, source } = updates.borrow_and_update().clone();
        let prober = Prober {
            fleet: fleet.clone(),
            member: member.clone(),
            generation: generation.into(),
            result_stands: false.into(),
        };
        let mut probing = pin!(prober.run(&source));
        loop {
            tokio::select! {
                never = &mut probing => match never {},
                changed = updates.changed() => if changed.is_err() { return },
            }
            let desired = updates.borrow_and_update().clone();
            if desired.source != source {
                break;
            }
            prober.observe(desired.generation);
        }
    }
}

impl Prober {
    async fn run(&self, source: &Result<MemberSource, String>) -> Infallible {
        let connection =
            match source.clone().and_then(|source| MemberConnection::new(source, &self.fleet, &self.member)) {
                Ok(connection) => connection,
                Err(why) => {
                    self.report(("BadKubeconfig", why));
                    self.result_stands.store(true, Ordering::Relaxed);
                    return std::future::pending().await;
                }
            };
        // One client serves for every try, so that a credential that a plugin has issued is kept.
        loop {
            let began = Instant::now();
            let Err(failure) = self.stay_connected(&connection).await;
            self.result_stands.store(false, Ordering::Relaxed);
            let (reason, _) = failure;
            if reason == Outage::WRONG_CLUSTER {
                // The connections would go on leading there after the address has been put right.
                connection.client.reconnect();
                self.fleet.dismiss_agent(&self.member.uid);
            }
            self.report(failure);
            if began.elapsed() >= PROBE_TIMEOUT {
                // The connections may have died in silence.
                connection.client.reconnect();
                sleep(PROBE_INTERVAL / 8).await;
            } else {
                sleep(PROBE_INTERVAL / 2).await;
            }
        }
    }

    /// Takes note of a change to the Cluster that leaves its kubeconfig as it was.
    fn observe(&self, generation: i64) {
        self.generation.store(generation, Ordering::Relaxed);
        if self.result_stands.load(Ordering::Relaxed) {
            self.update(|_, _| {});
        }
    }

    /// Makes contact, and keeps it until something goes wrong.
    async fn stay_connected(&self, connection: &MemberConnection) -> Result<Infallible, ProbeFailure> {
        let edition = || self.fleet.0.member_list.edition.load(Ordering::Acquire);
        let first = self.recognize(connection).await?;
        let mut checked_at = edition();
        self.check_claim(&first)?;
        let is_still_there = async {
            loop {
                *self.member.link.last_contact.lock() = Some(self.fleet.api().now());
                sleep(PROBE_INTERVAL).await;
                let identity = self.recognize(connection).await?;
                if std::mem::replace(&mut checked_at, edition()) != checked_at || identity != first {
                    self.check_claim(&identity)?;
                }
                // Its credential may have gained the right to read the uid.
                if identity != first {
                    self.admit(connection, &identity, |_| {})?;
                }
            }
        };
        tokio::select! {
            outcome = is_still_there => outcome,
            outcome = self.describe(connection, &first) => outcome,
        }
    }

    /// Probes, and fails if another cluster answers.
    async fn recognize(&self, connection: &MemberConnection) -> Result<ObservedIdentity, ProbeFailure> {
        let known = self.fleet.member(&self.member.name);
        if let Some(known) = &known {
            connection.expect_cluster(&known.kube_system)?;
        }
        let identity = connection.identify().await?;
        if let Some(known) = &known {
            identity.check(known)?;
        }
        Ok(identity)
    }

    /// Fails if another Cluster has this cluster. It reads all of them.
    fn check_claim(&self, identity: &ObservedIdentity) -> Result<(), ProbeFailure> {
        identity.check_claim(&self.fleet.api().store().snapshot(), &self.member.name, None)
    }

    /// Ties the member to the cluster that was seen, and changes it, unless another member has just been tied to that.
    fn admit(
        &self,
        connection: &MemberConnection,
        identity: &ObservedIdentity,
        change: impl FnOnce(&mut Member),
    ) -> Result<(), ProbeFailure> {
        let snapshot = self.fleet.api().store().snapshot();
        let mut outcome = Ok(());
        let tie = |member: &mut Member, others: &[&Arc<Member>]| {
            identity.check(member)?;
            if let Some(rival) = others.iter().find(|other| identity.is_of(other)) {
                identity.check_claim(&snapshot, member.name(), Some(rival.name()))?;
            }
            identity.pin(member);
            connection.expect_cluster(&member.kube_system)?;
            change(member);
            Ok(())
        };
        self.update(|member, others| outcome = tie(member, others));
        outcome
    }

    /// Announces the member with what it serves, and keeps that up to date.
    async fn describe(
        &self,
        connection: &MemberConnection,
        identity: &ObservedIdentity,
    ) -> Result<Infallible, ProbeFailure> {
        connection.check_readiness().await?;
        let link = &self.member.link;
        let mut reader = DiscoveryReader::default();
        let mut is_announced = false;
        let mut asked = link.asked.subscribe();
        loop {
            let ticket = *asked.borrow_and_update();
            let known = self.fleet.member(&self.member.name).map(|it| it.discovery.clone());
            let round = async {
                tokio::try_join!(connection.client.get("/version"), reader.refresh(&connection.client, known))
            };
            let outcome = timeout(DISCOVERY_TIMEOUT, round).await;
            match outcome.unwrap_or(Err(CallError::Timeout(DISCOVERY_TIMEOUT).into())) {
                Ok((version, discovery)) if is_announced && self.is_described_as(&version, &discovery) => {}
                Ok((version, discovery)) => {
                    self.admit(connection, identity, |member| {
                        member.version = version["gitVersion"].str().into();
                        member.discovery = discovery;
                        if !is_announced {
                            member.contact = Ok(connection.client.clone());
                            member.epoch += 1;
                        }
                    })?;
                    if !std::mem::replace(&mut is_announced, true) {
                        self.result_stands.store(true, Ordering::Relaxed);
                        tracing::info!(cluster = %self.member.name, "the member is reachable");
                    }
                }
                Err(error) if !is_announced => return Err(probe_failure(error)),
                Err(error) => tracing::debug!(cluster = %self.member.name, "discovery failed: {:?}", error.to_string()),
            }
            link.answered.send_replace(ticket);
            sleep(DISCOVERY_PAUSE).await;
            let stretch = self.fleet.members().len().div_ceil(MEMBERS_PER_INTERVAL).max(1);
            let interval = reader.interval().saturating_mul(stretch.try_into().unwrap_or(u32::MAX));
            timeout(interval.min(LONGEST_DISCOVERY_INTERVAL), asked.changed()).await.ok();
        }
    }

    fn is_described_as(&self, version: &Value, discovery: &Arc<Discovery>) -> bool {
        let known = self.fleet.member(&self.member.name);
        known.is_some_and(|it| it.version == version["gitVersion"].str() && Arc::ptr_eq(&it.discovery, discovery))
    }

    /// Publishes an outage of the member.
    fn report(&self, (reason, mut message): ProbeFailure) {
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        let link = &self.member.link;
        self.update(|member, _| {
            if member.outage().is_none_or(|known| known.reason != reason) {
                tracing::warn!(cluster = %member.name, reason, "the member is not ready: {message:?}");
            }
            let since = member.outage().map(|known| known.since).or(*link.last_contact.lock());
            member.contact = Err(Outage { since: since.unwrap_or_else(|| self.fleet.api().now()), reason, message });
            if member.is_duplicate() {
                member.id.clear();
                member.kube_system.clear();
            }
        });
        link.answered.send_replace(*link.asked.borrow());
    }

    /// Publishes a change to the member. `change` is also given the other members, which cannot change meanwhile.
    fn update(&self, change: impl FnOnce(&mut Member, &[&Arc<Member>])) {
        self.fleet.0.member_list.edit(|all| {
            let Some(present) = all.get(&self.member.name).filter(|it| it.uid == self.member.uid) else { return };
            let mut member = Member { observed: self.generation.load(Ordering::Relaxed), ..Member::clone(present) };
            change(&mut member, &all.values().filter(|other| other.uid != self.member.uid).collect::<Vec<_>>());
            all.insert(member.name.clone(), Arc::new(member));
        });
    }
}
