//! What goes on around CRDs: their status, the removal of their objects, and the guard on Conversions.
//!
//! Each write of the controller is conditional, so every replica runs it.

mod guard;
mod index;
mod removal;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::time::Duration;

use roadstead_kinds::apiextensions::CLEANUP;
use roadstead_kinds::roadstead::conversion;
use roadstead_model::{Str, Value, schema};
use roadstead_store::{Envelope, Expect, Key, Record, Revision, Scope, Snapshot, Txn};
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use self::index::CrdIndex;
use crate::crd::status::{self, TakenNames};
use crate::crd::{CRDS, CrdOutline};
use crate::{Api, Attempt, Builder, Call, Change, Pending, Result, Target, WriteHook};

/// The bookkeeping resource that serializes the acceptance of names. Whoever accepts one rewrites its single record, so
/// two replicas cannot give a name away twice.
const NAMING: &str = "roadstead:definition-naming";

/// How long to wait when the store refuses.
const RETRY: Duration = Duration::from_secs(1);

/// How long the write of a CRD waits for its status before it is acknowledged anyway.
const PATIENCE: Duration = Duration::from_secs(5);

/// Installs the CRD controller, and serves the kind Conversion. The controller writes as `system:apiserver`, so install
/// it after whatever stores the standard roles.
pub fn install(builder: &mut Builder) {
    let (progress, reconciled) = watch::channel(Revision::default());
    builder.kind(conversion::KIND);
    builder.write_hook(guard::ConversionGuard);
    builder.write_hook(AwaitStatus { reconciled });
    builder.background_task(|api| run(api, progress));
}

/// Holds back the reply to a CRD's write until the CRD is served, or its status says why not.
struct AwaitStatus {
    /// The revision up to which every CRD's status has been brought up to date.
    reconciled: watch::Receiver<Revision>,
}

impl WriteHook for AwaitStatus {
    fn applies(&self, target: &Target) -> bool {
        target.resource.stored_as == CRDS
    }

    fn after_commit<'a>(&'a self, _: &'a Attempt<'a>, change: &Change<'_>, revision: Revision) -> Pending<'a, ()> {
        if change.removed().is_some() {
            return None;
        }
        let mut reconciled = self.reconciled.clone();
        Some(Box::pin(async move {
            drop(tokio::time::timeout(PATIENCE, reconciled.wait_for(|reconciled| *reconciled >= revision)).await);
        }))
    }
}

async fn run(api: Api, progress: watch::Sender<Revision>) {
    let (mut removals, mut index) = (HashMap::new(), CrdIndex::default());
    loop {
        let snapshot = api.store().snapshot();
        let watch = api.store().watch(Scope::resource(CRDS), snapshot.revision());
        let revision = snapshot.revision();
        index.catch_up(&snapshot);
        drop(snapshot);
        let mut due = index.due();
        removals = follow_removals(&api, &due, removals);
        // Of two CRDs that want one name, the one that was written first gets it.
        due.sort_unstable_by_key(Record::revision);
        let mut has_failed = false;
        for record in due {
            if let Err(error) = update_status(&api, &mut index, record.key()).await {
                tracing::warn!(crd = %record.key().name, "cannot write its status: {error}");
                has_failed = true;
            }
        }
        // Updating the catalog ends the watches of changed CRDs, even if no request comes.
        api.catalog();
        progress.send_replace(revision);
        match watch {
            Ok(mut watch) if !has_failed => drop(watch.next().await),
            Ok(mut watch) => drop(tokio::time::timeout(RETRY, watch.next()).await),
            Err(_) => tokio::time::sleep(RETRY).await,
        }
    }
}

/// The tasks that are deleting the objects of CRDs, by the CRD's uid. Dropping an entry ends its task.
type Removals = HashMap<Str, DropGuard>;

fn follow_removals(api: &Api, crds: &[Record], mut running: Removals) -> Removals {
    let start = |record: &Record| {
        let (stop, removal) = (CancellationToken::new(), removal::run(api.clone(), record.key().clone()));
        let removal = stop.clone().run_until_cancelled_owned(removal);
        api.spawn(async { _ = removal.await });
        stop.drop_guard()
    };
    let held = crds.iter().filter(|it| it.is_deleting() && CrdOutline::of(it).has_finalizer(CLEANUP));
    held.map(|record| (record.uid().into(), running.remove(record.uid()).unwrap_or_else(|| start(record)))).collect()
}

/// Brings one CRD's status up to date. Admission has no say, so that no webhook can keep its own kinds from
/// being served.
async fn update_status(api: &Api, index: &mut CrdIndex, key: &Key) -> Result<()> {
    let target = status_of(api, &key.name);
    while let Some(txn) = status_write(api, index, &target).await? {
        if api.commit_unadmitted(&target, txn).await?.is_some() {
            break;
        }
    }
    Ok(())
}

/// Gives the CRDs of a [staged](Api::stage) state their status, so that later writes there can use their kinds.
#[derive(Default)]
pub struct StagedCrds {
    index: CrdIndex,
}

impl StagedCrds {
    /// Stages the status that the controller would give this CRD.
    pub async fn establish(&mut self, staged: &Api, name: &str) -> Result<()> {
        match status_write(staged, &mut self.index, &status_of(staged, name)).await? {
            Some(txn) => staged.commit_bookkeeping(txn).await,
            None => Ok(()),
        }
    }
}

fn status_of(api: &Api, name: &str) -> Target {
    Target::new(api.builtin(CRDS), "", name).subresource("status").expect("definitions have a status")
}

/// The transaction that brings a CRD's status up to date, unless it is so already.
async fn status_write(api: &Api, index: &mut CrdIndex, target: &Target) -> Result<Option<Txn>> {
    let (call, snapshot, key) = (Call::by_server(), api.snapshot(), target.key());
    let Some(record) = snapshot.get(&key) else { return Ok(None) };
    index.catch_up(&snapshot);
    let wanted = wanted_status(api, index, &snapshot, &record);
    if wanted == CrdOutline::of(&record)["status"] {
        return Ok(None);
    }
    // What does not change is left out of the comparison that finds the fields' owners.
    let mut old = target.resource.read(&record).await?;
    let spec = old.take("spec");
    let mut new = old.clone();
    new.set("status", wanted);
    Attempt::new(api, &call, target, &snapshot).with_writer(|writer| writer.record_update(Some(&old), &mut new));
    schema::canonicalize(&target.form().shape, &mut new);
    new.set("spec", spec);

    let (naming, mut txn) = (Key::new(NAMING, "", "all"), Txn::new());
    txn.require(naming.clone(), snapshot.get(&naming).map_or(Expect::Absent, |it| Expect::At(it.revision())));
    txn.put(naming, Envelope::default().encode());
    txn.require(key.clone(), Expect::At(record.revision())).put(key, target.resource.encode(&new).await?);
    Ok(Some(txn))
}

fn wanted_status(api: &Api, index: &CrdIndex, snapshot: &Snapshot, record: &Record) -> Value {
    let (crd, mut taken) = (CrdOutline::of(record), TakenNames::default());
    for rival in index.rivals(record).filter_map(|name| snapshot.find(CRDS, "", name)) {
        taken.add_crd(CrdOutline::of(rival));
    }
    for resource in api.compiled_catalog().in_group(crd.group()) {
        let names = [&resource.name.resource, &resource.singular].into_iter().chain(&resource.short_names);
        taken.add_resource(names.map(Str::as_str), [&resource.form.kind, &resource.list_kind]);
    }
    status::wanted(crd, &taken, api.now())
}
