//! Taking and keeping the Lease. Each replica measures time by its own clock, from when it saw the Lease change.

use std::sync::Arc;
use std::time::Duration;

use roadstead_model::time::format_micro;
use roadstead_model::{Value, value};
use roadstead_store::{Envelope, Expect, Key, Record, Revision, Scope, Snapshot, Txn, stored};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::Result;
use crate::framework::{Api, Call, LeaderTerm, fence};
use crate::target::Target;

pub(super) const LEASES: &str = "leases.coordination.k8s.io";
pub(super) const NAMESPACE: &str = "kube-system";
pub(super) const NAME: &str = "roadstead-controllers";

pub(super) const DURATION: Duration = Duration::from_secs(10);
const RENEWAL: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_millis(500);

pub(super) async fn run(api: Api, identity: String) {
    // A replica that restarts need not wait for its own old Lease to expire. It takes that shortcut only once, or two
    // replicas of one name would take turns.
    let namesake = format!("{}_", api.settings().replica_name);
    let left_behind = lease(&api.store().snapshot()).filter(|lease| holder(lease).starts_with(&namesake));
    let mut lapsed = left_behind.map(|lease| lease.revision());
    // A shutdown ends the term before it ends this task, which must not take the Lease again in between.
    while !api.stopping().is_cancelled() {
        let term = Arc::new(LeaderTerm::new(&api, campaign(&api, &identity, lapsed.take()).await));
        tracing::info!(identity, "this replica leads");
        api.leadership().term.send_replace(Some(term.clone()));
        term.ended.run_until_cancelled(hold(&api, &term, &identity)).await;
        term.ended.cancel();
        tracing::info!("this replica no longer leads");
    }
}

fn lease(snapshot: &Snapshot) -> Option<Record> {
    snapshot.find(LEASES, NAMESPACE, NAME).cloned()
}

fn holder(lease: &Record) -> &str {
    stored::cached(lease).map_or("", |lease| lease.at("spec.holderIdentity").str())
}

/// Takes the Lease once it is free, and returns the revision of that write. `lapsed` is a revision of the Lease that is
/// known to have expired.
async fn campaign(api: &Api, identity: &str, mut lapsed: Option<Revision>) -> Revision {
    let scope = Scope::resource(LEASES).in_namespace(NAMESPACE).named(NAME);
    loop {
        let snapshot = api.store().snapshot();
        let held = lease(&snapshot).filter(|it| ![identity, ""].contains(&holder(it)) && lapsed != Some(it.revision()));
        let Some(held) = held else {
            match take(api, &snapshot, identity).await {
                Ok(Some(revision)) => return revision,
                Ok(None) => {}
                Err(_) => sleep(RETRY).await,
            }
            continue;
        };
        let Ok(mut watch) = api.store().watch(scope.clone(), snapshot.revision()) else { continue };
        drop(snapshot);
        match timeout(DURATION, watch.next()).await {
            Ok(Ok(_)) => {}
            Ok(Err(_)) => sleep(RETRY).await,
            Err(_) => lapsed = Some(held.revision()),
        }
    }
}

async fn take(api: &Api, snapshot: &Snapshot, identity: &str) -> Result<Option<Revision>> {
    let mut txn = rewrite(api, snapshot, identity, |spec| {
        let transitions = spec["leaseTransitions"].as_int().map_or(0, |count| (count + 1).min(i32::MAX.into()));
        spec.set("leaseTransitions", transitions);
        spec.set("acquireTime", format_micro(api.now()));
    })
    .await?;
    txn.put(fence(), Envelope::default().encode());
    api.commit(txn).await
}

/// Renews the Lease until another replica has taken it, or may have.
async fn hold(api: &Api, term: &LeaderTerm, identity: &str) {
    let mut ends = Instant::now() + DURATION;
    let mut pause = RENEWAL;
    while term.check(&api.store().snapshot()).is_ok() {
        sleep(pause).await;
        let began = Instant::now();
        match timeout_at(ends, prolong(api, term, identity)).await {
            Ok(Ok(true)) => (ends, pause) = (began + DURATION, RENEWAL),
            Ok(_) if began < ends => pause = RETRY,
            _ => return,
        }
    }
}

/// Writes the Lease within a term, and tells whether that took effect.
pub(super) async fn prolong(api: &Api, term: &LeaderTerm, holder: &str) -> Result<bool> {
    let mut txn = rewrite(api, &api.store().snapshot(), holder, |_| {}).await?;
    txn.require(fence(), Expect::At(term.began));
    Ok(api.commit(txn).await?.is_some())
}

/// The transaction that updates the Lease. It passes no admission, so that neither a webhook nor a quota can keep the
/// cluster without a leader.
async fn rewrite(api: &Api, snapshot: &Snapshot, holder: &str, change: impl FnOnce(&mut Value)) -> Result<Txn> {
    let (old, mut txn) = (lease(snapshot), Txn::new());
    let new = || Ok(value!({"metadata": {"namespace": NAMESPACE, "name": NAME}}));
    let mut object = old.as_ref().map_or_else(new, stored::decode)?;
    let spec = object.entry("spec");
    spec.set("holderIdentity", holder);
    spec.set("leaseDurationSeconds", DURATION.as_secs());
    spec.set("renewTime", format_micro(api.now()));
    change(spec);
    if let Some(old) = old {
        let (key, payload) = (Key::clone(old.key()), api.builtin(LEASES).encode(&object).await?);
        txn.require(key.clone(), Expect::At(old.revision())).put(key, payload);
    } else {
        let target = Target::new(api.builtin(LEASES), NAMESPACE, NAME);
        api.stage_unadmitted(&Call::by_server(), &target, snapshot, object, &mut txn)?;
    }
    Ok(txn)
}
