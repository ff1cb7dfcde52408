//! From the hub's Clusters and their Secrets to the list of members. Each replica keeps its own.

mod discovery;
mod prober;
mod source;
mod status;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use parking_lot::Mutex;
use roadstead_kinds::roadstead::cluster::{CLUSTERS, kube_system_uid};
use roadstead_model::time::Timestamp;
use roadstead_model::{Clock, Str, Value};
use roadstead_store::{Event, Key, Revision, Scope, Snapshot, Watch, stored};
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use self::prober::DesiredConnection;
use self::source::SOURCES;
pub use self::source::{VirtualConnection, VirtualMembers};
use crate::{Fleet, IdentityMode, Member, Members, Outage};

/// How long a request waits for the members to say again what they serve.
const REDISCOVERY_TIMEOUT: Duration = Duration::from_secs(2);

/// The published members, which everything else in the crate follows.
#[derive(Default)]
pub(crate) struct MemberList {
    /// One entry for each Cluster, including those that repeat another.
    all: watch::Sender<Members>,
    /// The entries of `all` that are no duplicates.
    pub members: watch::Sender<Members>,
    /// The revision of the store that the lists reflect.
    reconciled: watch::Sender<Revision>,
    /// Grows whenever a Cluster may have come, gone or been given an id.
    edition: AtomicU64,
}

/// The mutable state that all [`Member`] values of one Cluster share.
pub(crate) struct Link {
    made: Instant,
    clock: Clock,
    pub decisions: crate::access::DecisionCache,
    last_contact: Mutex<Option<Timestamp>>,
    /// How many times discovery was asked for, and how many of those a finished round has answered.
    asked: watch::Sender<u64>,
    answered: watch::Sender<u64>,
}

impl Link {
    fn new(clock: Clock, last_contact: Option<Timestamp>) -> Self {
        Self {
            made: Instant::now(),
            clock,
            decisions: Default::default(),
            last_contact: last_contact.into(),
            asked: Default::default(),
            answered: Default::default(),
        }
    }

    /// When the member last answered; now, if it never has.
    pub fn last_contact(&self) -> Timestamp {
        self.last_contact.lock().unwrap_or_else(|| self.clock.now())
    }

    /// Has the member say again what it serves, and waits a moment for that.
    pub async fn rediscover(&self) {
        self.asked.send_modify(|count| *count += 1);
        let (ticket, mut answered) = (*self.asked.borrow(), self.answered.subscribe());
        let round = async { answered.wait_for(|answered| *answered >= ticket).await.map(drop) };
        tokio::time::timeout(REDISCOVERY_TIMEOUT, round).await.ok();
    }

    /// How long this process has known of the Cluster.
    pub fn age(&self) -> Duration {
        self.made.elapsed()
    }
}

impl MemberList {
    fn edit(&self, edit: impl FnOnce(&mut BTreeMap<Str, Arc<Member>>)) {
        self.all.send_if_modified(|all| {
            let mut edited = BTreeMap::clone(all);
            edit(&mut edited);
            let differs = edited != **all;
            if differs {
                let members = edited.clone().into_iter().filter(|(_, member)| !member.is_duplicate());
                self.members.send_replace(Arc::new(members.collect()));
                *all = Arc::new(edited);
            }
            differs
        });
    }
}

impl Fleet {
    /// Has the reachable members say again what they serve, and waits up to two seconds for them. Without this, a new
    /// resource is found at the next round of discovery.
    pub(crate) async fn rediscover(&self) {
        let members = self.members();
        let reachable = members.values().filter(|it| it.outage().is_none() || it.is_untried());
        join_all(reachable.map(|member| member.link.rediscover())).await;
    }

    /// Waits until the members are those of the store's latest snapshot, so that a Cluster is one as soon as it is
    /// written.
    pub(crate) async fn catch_up_with_clusters(&self) {
        let changed = self.api().store().snapshot().changed_at(CLUSTERS);
        let mut reconciled = self.0.member_list.reconciled.subscribe();
        let caught_up = async { reconciled.wait_for(|revision| *revision >= changed).await.map(drop) };
        tokio::time::timeout(REDISCOVERY_TIMEOUT, caught_up).await.ok();
    }

    /// Changes each member in place.
    pub(crate) fn amend_members(&self, amend: impl Fn(&mut Member)) {
        self.0.member_list.edit(|all| {
            all.values_mut().filter(|member| !member.is_duplicate()).for_each(|member| amend(Arc::make_mut(member)));
        });
    }
}

pub(crate) fn start(fleet: &Fleet) {
    let mut registry = Registry { fleet: fleet.clone(), probers: HashMap::new(), sources: HashSet::new() };
    // The first pass is made here, so that no request after a restart finds the fleet empty.
    let snapshot = fleet.api().store().snapshot();
    registry.reconcile(&snapshot);
    let stopping = fleet.0.stopping.clone().drop_guard();
    fleet.api().spawn(async move {
        let _stopping = stopping;
        registry.run(snapshot).await;
    });
}

impl Fleet {
    /// Writes the status of Clusters whenever this replica leads. That makes it stand for election.
    pub(crate) fn report_when_leading(&self) {
        let fleet = self.clone();
        self.api().when_leading(move |leader| leader.spawn(status::report(fleet.clone(), leader.clone())));
    }
}

/// The way to a running prober. Dropping it stops the prober.
struct ProberHandle {
    desired: watch::Sender<DesiredConnection>,
    _stop: DropGuard,
}

/// Keeps one member and one prober for each Cluster.
struct Registry {
    fleet: Fleet,
    /// The probers, by the uids of their Clusters.
    probers: HashMap<Str, ProberHandle>,
    /// The Secrets and VirtualClusters that Clusters name.
    sources: HashSet<Key>,
}

impl Registry {
    async fn run(mut self, mut snapshot: Snapshot) {
        let store = self.fleet.api().store().clone();
        loop {
            let watch = |resource| store.watch(Scope::resource(resource), snapshot.revision());
            let watches = (watch(CLUSTERS), SOURCES.map(watch));
            drop(snapshot);
            let is_sound = match watches {
                (Ok(mut clusters), [Ok(mut secrets), Ok(mut virtual_clusters)]) => tokio::select! {
                    is_sound = self.cluster_changed(&mut clusters) => is_sound,
                    is_sound = self.source_changed(&mut secrets) => is_sound,
                    is_sound = self.source_changed(&mut virtual_clusters) => is_sound,
                },
                _ => false,
            };
            if !is_sound {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            snapshot = store.snapshot();
            self.reconcile(&snapshot);
        }
    }

    /// Waits until a Cluster has changed by more than a report of how its member is, or the watch has failed. Tells which.
    async fn cluster_changed(&self, watch: &mut Watch) -> bool {
        loop {
            let Ok(events) = watch.next().await else { return false };
            if !events.iter().all(|event| is_report(event)) {
                return true;
            }
            if let Some(last) = events.last() {
                self.fleet.0.member_list.reconciled.send_replace(last.record().revision());
            }
        }
    }

    /// Waits until a member's source has changed, or the watch has failed. Tells which.
    async fn source_changed(&self, watch: &mut Watch) -> bool {
        if self.sources.is_empty() {
            return std::future::pending().await;
        }
        // Of a VirtualCluster only the uid matters, and its status changes often.
        let matters = |event: &Arc<Event>| {
            let is_update = event.previous.is_some() && event.current.is_some();
            self.sources.contains(event.key()) && (event.key().resource == "secrets" || !is_update)
        };
        loop {
            match watch.next().await {
                Ok(events) if !events.iter().any(matters) => {}
                events => return events.is_ok(),
            }
        }
    }

    fn reconcile(&mut self, snapshot: &Snapshot) {
        let records: Vec<_> = snapshot.scan(&Scope::resource(CLUSTERS), None).collect();
        // A Cluster leaves when its deletion begins, whatever finalizers others have put on it.
        let clusters: Vec<_> =
            records.iter().filter_map(|record| stored::cached(record).ok()).filter(|it| !it.is_deleting()).collect();
        let clock = &self.fleet.api().settings().clock;
        self.fleet.0.member_list.edit(|all| {
            let entry = |cluster: &&Value| {
                (cluster.name().into(), Arc::new(described(cluster, all.get(cluster.name()), clock)))
            };
            *all = clusters.iter().map(entry).collect();
        });

        self.sources.clear();
        let mut former = std::mem::take(&mut self.probers);
        for cluster in clusters {
            let key = source::key_of(cluster);
            let source = source::read(self.fleet.api(), snapshot, &key);
            let desired = DesiredConnection { generation: cluster.generation(), source };
            self.sources.insert(key);
            let prober =
                former.remove(cluster.uid()).unwrap_or_else(|| self.spawn_prober(cluster.name(), desired.clone()));
            prober.desired.send_if_modified(|known| std::mem::replace(known, desired) != *known);
            self.probers.insert(cluster.uid().into(), prober);
        }
        self.fleet.0.member_list.edition.fetch_add(1, Ordering::Release);
        self.fleet.0.member_list.reconciled.send_replace(snapshot.revision());
    }

    fn spawn_prober(&self, name: &str, desired: DesiredConnection) -> ProberHandle {
        let (sender, receiver) = watch::channel(desired);
        let stop = CancellationToken::new();
        let member = self.fleet.0.member_list.all.borrow()[name].clone();
        tokio::spawn(stop.clone().run_until_cancelled_owned(prober::run(self.fleet.clone(), member, receiver)));
        ProberHandle { desired: sender, _stop: stop.drop_guard() }
    }
}

/// Whether an event changes no more than a Cluster's status, and not its id.
fn is_report(event: &Event) -> bool {
    const KEPT: [&str; 7] = [
        "metadata.annotations",
        "metadata.deletionTimestamp",
        "metadata.labels",
        "metadata.uid",
        "spec",
        "status.id",
        "status.kubeSystemUID",
    ];
    let [old, new] = [&event.previous, &event.current].map(|record| stored::cached(record.as_ref()?).ok());
    old.zip(new).is_some_and(|(old, new)| KEPT.iter().all(|path| old.at(path) == new.at(path)))
}

/// A member as its Cluster describes it, with what has been found out about it so far.
fn described(cluster: &Value, known: Option<&Arc<Member>>, clock: &Clock) -> Member {
    let labels = cluster.labels().clone();
    let identity = if *cluster.at("spec.identity") == "Shared" { IdentityMode::Shared } else { IdentityMode::Caller };
    let id = Str::from(cluster.at("status.id").str());
    let kube_system = Str::from(kube_system_uid(cluster));
    if let Some(known) = known.filter(|known| known.uid == cluster.uid()) {
        let mut member = Member { labels, identity, ..Member::clone(known) };
        // Another replica may have reached it first.
        if !id.is_empty() {
            member.id = id;
        }
        if !kube_system.is_empty() {
            member.kube_system = kube_system;
        }
        return member;
    }
    let last_contact = cluster.at("status.lastContactTime").time();
    let since = last_contact.unwrap_or_else(|| clock.now());
    Member {
        name: cluster.name().into(),
        uid: cluster.uid().into(),
        labels,
        identity,
        observed: 0,
        id,
        kube_system,
        version: cluster.at("status.version").str().into(),
        discovery: Arc::default(),
        contact: Err(Outage { since, reason: Outage::UNTRIED, message: "it has not answered yet".into() }),
        epoch: 0,
        link: Arc::new(Link::new(clock.clone(), last_contact)),
    }
}
