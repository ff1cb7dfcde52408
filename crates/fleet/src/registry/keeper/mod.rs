//! Keeps in touch with one member: whether it answers, which cluster it is, and what it serves.

mod identity;
mod line;

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::time::Duration;

use roadstead_outbound::CallError;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use self::identity::Sighting;
use self::line::{Line, PROBE_INTERVAL, PROBE_TIMEOUT, Trouble, trouble};
use super::discovery::Discovery;
use crate::{Fleet, Member, Outage};

const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(20);
/// The least time between two rounds of discovery, however many requests ask for one.
const DISCOVERY_PAUSE: Duration = Duration::from_millis(100);

/// The length of an outage's message. It has room for a credential plugin's whole command line.
const MAX_MESSAGE_BYTES: usize = 2048;

/// What a Cluster and its Secret ask for.
#[derive(Clone, PartialEq)]
pub(super) struct Wish {
    pub generation: i64,
    pub kubeconfig: Result<Vec<u8>, String>,
}

/// Looks after a member for as long as its kubeconfig stays the same.
struct Keeper {
    fleet: Fleet,
    /// As it was at the start: only its name, uid and link are of use.
    member: Arc<Member>,
    /// The Cluster's latest generation, which each verdict on the member is about.
    generation: AtomicI64,
    /// Whether the last verdict holds for a new generation too. That is so if the member is in touch, or if its
    /// kubeconfig is of no use. After an outage only the next try can tell, which `join` relies on.
    verdict_stands: AtomicBool,
}

pub(super) async fn run(fleet: Fleet, member: Arc<Member>, mut wishes: watch::Receiver<Wish>) {
    loop {
        let Wish { generation, kubeconfig } = wishes.borrow_and_update().clone();
        let keeper = Keeper {
            fleet: fleet.clone(),
            member: member.clone(),
            generation: generation.into(),
            verdict_stands: false.into(),
        };
        let mut keeping = pin!(keeper.keep(&kubeconfig));
        loop {
            tokio::select! {
                never = &mut keeping => match never {},
                changed = wishes.changed() => if changed.is_err() { return },
            }
            let wish = wishes.borrow_and_update().clone();
            if wish.kubeconfig != kubeconfig {
                break;
            }
            keeper.observe(wish.generation);
        }
    }
}

impl Keeper {
    async fn keep(&self, kubeconfig: &Result<Vec<u8>, String>) -> Infallible {
        let allowed_plugins = &self.fleet.0.settings.allowed_plugins;
        let line = match kubeconfig.clone().and_then(|text| Line::new(&text, allowed_plugins, &self.member.uid)) {
            Ok(line) => line,
            Err(why) => {
                self.report(("BadKubeconfig", why));
                self.verdict_stands.store(true, Ordering::Relaxed);
                return std::future::pending().await;
            }
        };
        // One client serves for every try, so that a credential that a plugin has issued is kept.
        loop {
            let began = Instant::now();
            let Err(trouble) = self.attend(&line).await;
            self.verdict_stands.store(false, Ordering::Relaxed);
            if trouble.0 == Outage::WRONG_CLUSTER {
                // The connections would go on leading there after the address has been put right.
                line.client.reconnect();
            }
            self.report(trouble);
            if began.elapsed() >= PROBE_TIMEOUT {
                // The connections may have died in silence.
                line.client.reconnect();
                sleep(PROBE_INTERVAL / 8).await;
            } else {
                sleep(PROBE_INTERVAL / 2).await;
            }
        }
    }

    /// Takes note of a change to the Cluster that leaves its kubeconfig as it was.
    fn observe(&self, generation: i64) {
        self.generation.store(generation, Ordering::Relaxed);
        if self.verdict_stands.load(Ordering::Relaxed) {
            self.update(|_, _| {});
        }
    }

    /// Makes contact, and keeps it until something goes wrong.
    async fn attend(&self, line: &Line) -> Result<Infallible, Trouble> {
        let first = self.recognize(line).await?;
        let is_still_there = async {
            loop {
                *self.member.link.last_contact.lock() = Some(self.fleet.api().now());
                sleep(PROBE_INTERVAL).await;
                let sighting = self.recognize(line).await?;
                // Its credential may have gained the right to read the uid.
                if sighting != first {
                    self.admit(line, &sighting, |_| {})?;
                }
            }
        };
        tokio::select! {
            outcome = is_still_there => outcome,
            outcome = self.describe(line, &first) => outcome,
        }
    }

    /// Probes, and fails if another cluster answers or another Cluster has this one.
    async fn recognize(&self, line: &Line) -> Result<Sighting, Trouble> {
        let known = self.fleet.member(&self.member.name);
        if let Some(known) = &known {
            line.insist_on(&known.kube_system)?;
        }
        let sighting = line.identify().await?;
        if let Some(known) = &known {
            sighting.check(known)?;
        }
        sighting.check_claim(&self.fleet.api().store().snapshot(), &self.member.name, None)?;
        Ok(sighting)
    }

    /// Ties the member to the cluster that was seen, and changes it, unless another member has just been tied to that.
    fn admit(&self, line: &Line, sighting: &Sighting, change: impl FnOnce(&mut Member)) -> Result<(), Trouble> {
        let (snapshot, mut outcome) = (self.fleet.api().store().snapshot(), Ok(()));
        let tie = |member: &mut Member, others: &[&Arc<Member>]| {
            sighting.check(member)?;
            if let Some(rival) = others.iter().find(|other| sighting.is_of(other)) {
                sighting.check_claim(&snapshot, member.name(), Some(rival.name()))?;
            }
            sighting.pin(member);
            line.insist_on(&member.kube_system)?;
            change(member);
            Ok(())
        };
        self.update(|member, others| outcome = tie(member, others));
        outcome
    }

    /// Announces the member with what it serves, and keeps that up to date.
    async fn describe(&self, line: &Line, sighting: &Sighting) -> Result<Infallible, Trouble> {
        line.check_readiness().await?;
        let (link, mut discovery, mut is_announced) = (&self.member.link, Discovery::default(), false);
        let mut asked = link.asked.subscribe();
        loop {
            let ticket = *asked.borrow_and_update();
            let known = self.fleet.member(&self.member.name).map(|it| it.offer.clone());
            let round = async { tokio::try_join!(line.client.get("/version"), discovery.refresh(&line.client, known)) };
            let outcome = timeout(DISCOVERY_TIMEOUT, round).await;
            match outcome.unwrap_or(Err(CallError::Timeout(DISCOVERY_TIMEOUT).into())) {
                Ok((version, offer)) => {
                    self.admit(line, sighting, |member| {
                        (member.version, member.offer) = (version["gitVersion"].str().into(), offer);
                        if !is_announced {
                            member.contact = Ok(line.client.clone());
                            member.epoch += 1;
                        }
                    })?;
                    if !std::mem::replace(&mut is_announced, true) {
                        self.verdict_stands.store(true, Ordering::Relaxed);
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

    fn report(&self, (reason, mut message): Trouble) {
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

    /// Changes the member, in sight of the others.
    fn update(&self, change: impl FnOnce(&mut Member, &[&Arc<Member>])) {
        self.fleet.0.roster.edit(|all| {
            let Some(present) = all.get(&self.member.name).filter(|it| it.uid == self.member.uid) else { return };
            let mut member = Member { observed: self.generation.load(Ordering::Relaxed), ..Member::clone(present) };
            change(&mut member, &all.values().filter(|other| other.uid != self.member.uid).collect::<Vec<_>>());
            all.insert(member.name.clone(), Arc::new(member));
        });
    }
}
