//! The task that keeps the definitions' status, and sees to their removal.

use std::collections::HashMap;
use std::time::Duration;

use roadstead_kinds::apiextensions::CLEANUP;
use roadstead_model::time::Timestamp;
use roadstead_model::{Str, schema};
use roadstead_store::{Envelope, Expect, Key, Record, Revision, Scope, Snapshot, Txn};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::outline::Outline;
use super::status::{self, Taken};
use super::survey::Survey;
use super::{DEFINITIONS, removal};
use crate::verbs::Attempt;
use crate::{Api, Call, Result, Target};

/// Whoever accepts a name rewrites the one record of this resource, so that two replicas cannot give a name away twice.
const NAMING: &str = "roadstead:definition-naming";

/// How long to wait when the store refuses.
pub(super) const RETRY: Duration = Duration::from_secs(1);

/// How long the write of a definition waits for its status before it is acknowledged anyway.
const PATIENCE: Duration = Duration::from_secs(5);

pub(crate) async fn run(api: Api) {
    let (mut removals, mut survey) = (HashMap::new(), Survey::default());
    loop {
        let snapshot = api.store().snapshot();
        let watch = api.store().watch(Scope::resource(DEFINITIONS), snapshot.revision());
        let revision = snapshot.revision();
        survey.catch_up(&snapshot);
        drop(snapshot);
        let mut due = survey.due();
        removals = follow_removals(&api, &due, removals);
        // Of two that want one name, the first gets it.
        due.sort_unstable_by_key(Record::revision);
        let mut has_failed = false;
        for record in due {
            if let Err(error) = tend(&api, &mut survey, record.key()).await {
                tracing::warn!(definition = %record.key().name, "cannot write its status: {error}");
                has_failed = true;
            }
        }
        // Ends the watches of what has changed, even if no request comes.
        api.catalog();
        api.0.definitions.tended.send_replace(revision);
        match watch {
            Ok(mut watch) if !has_failed => drop(watch.next().await),
            Ok(mut watch) => drop(tokio::time::timeout(RETRY, watch.next()).await),
            Err(_) => tokio::time::sleep(RETRY).await,
        }
    }
}

impl Api {
    /// Waits until the definition that was written at `revision` is served, or its status says why not.
    pub(crate) async fn await_definition(&self, revision: Revision) {
        let mut tended = self.0.definitions.tended.subscribe();
        drop(tokio::time::timeout(PATIENCE, tended.wait_for(|tended| *tended >= revision)).await);
    }
}

/// The tasks that are removing objects, by their definition's uid. Those that are not carried over end.
type Removals = HashMap<Str, DropGuard>;

fn follow_removals(api: &Api, definitions: &[Record], mut running: Removals) -> Removals {
    let start = |record: &Record| {
        let (stop, removal) = (CancellationToken::new(), removal::run(api.clone(), record.key().clone()));
        let removal = stop.clone().run_until_cancelled_owned(removal);
        api.spawn(async { _ = removal.await });
        stop.drop_guard()
    };
    let held = definitions.iter().filter(|it| it.is_deleting() && Outline::of(it).has_finalizer(CLEANUP));
    held.map(|record| (record.uid().into(), running.remove(record.uid()).unwrap_or_else(|| start(record)))).collect()
}

/// Brings one definition's status up to date. Admission has no say, so that no webhook can keep its own kinds from
/// being served.
async fn tend(api: &Api, survey: &mut Survey, key: &Key) -> Result<()> {
    let call = Call::by_server();
    let target = Target::new(api.builtin(DEFINITIONS), "", &key.name).subresource("status");
    let target = target.expect("definitions have a status");
    loop {
        let snapshot = api.store().snapshot();
        let Some(record) = snapshot.get(key) else { return Ok(()) };
        survey.catch_up(&snapshot);
        let wanted = wanted_status(api, survey, &snapshot, &record);
        if wanted == Outline::of(&record)["status"] {
            return Ok(());
        }
        // What does not change is left out of the comparison that finds the fields' owners.
        let mut old = target.resource.read(&record).await?;
        let spec = old.take("spec");
        let mut new = old.clone();
        new.set("status", wanted);
        Attempt::new(api, &call, &target, &snapshot).with_writer(|writer| writer.record_update(Some(&old), &mut new));
        schema::canonicalize(&target.form().shape, &mut new);
        new.set("spec", spec);

        let (naming, mut txn) = (Key::new(NAMING, "", "all"), Txn::new());
        txn.require(naming.clone(), snapshot.get(&naming).map_or(Expect::Absent, |it| Expect::At(it.revision())));
        txn.put(naming, Envelope::default().encode());
        txn.require(key.clone(), Expect::At(record.revision())).put(key.clone(), target.resource.encode(&new).await?);
        if api.commit_unadmitted(&target, txn).await?.is_some() {
            return Ok(());
        }
    }
}

fn wanted_status(api: &Api, survey: &Survey, snapshot: &Snapshot, record: &Record) -> roadstead_model::Value {
    let (definition, mut taken) = (Outline::of(record), Taken::default());
    for rival in survey.rivals(record).filter_map(|name| snapshot.find(DEFINITIONS, "", name)) {
        taken.by_definition(Outline::of(rival));
    }
    api.0.definitions.compiled_in(definition.group()).for_each(|resource| taken.by_resource(resource));
    status::wanted(definition, &taken, Timestamp::now())
}
