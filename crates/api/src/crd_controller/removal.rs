//! Deletes the objects of a CRD that is being deleted, and then removes the CRD's finalizer.

use futures_util::{StreamExt, stream};
use roadstead_kinds::apiextensions::CLEANUP;
use roadstead_model::{Value, value};
use roadstead_store::{Key, Record, Scope, Txn};

use super::RETRY;
use crate::crd::{CRDS, CrdOutline};
use crate::in_process::WriteVerb;
use crate::{Api, Attempt, Call, DeleteOptions, Patch, Result, Target};

/// How many objects are deleted at a time, so that they share their commits.
const CONCURRENCY: usize = 128;

pub(super) async fn run(api: Api, key: Key) {
    while let Err(error) = remove(&api, &key).await {
        tracing::warn!(crd = %key.name, "cannot finish its removal yet: {error}");
        tokio::time::sleep(RETRY).await;
    }
}

/// Deletes all of a CRD's objects, and then releases it. No object can be created once the CRD is marked, since each
/// write is conditional on the CRD.
async fn remove(api: &Api, key: &Key) -> Result<()> {
    let (scope, mut all_are_marked) = (Scope::resource(&key.name), false);
    loop {
        let snapshot = api.store().snapshot();
        let Some(crd) = snapshot.get(key).filter(|it| it.is_deleting()) else { return Ok(()) };
        // A CRD that is named after a built-in resource has no objects: those under its name are not its own.
        let is_served = api.catalog().stored_as(&key.name).is_some_and(|resource| resource.custom.is_some());
        if !is_served || snapshot.count(&scope, None) == 0 {
            match release(api, &crd).await {
                Err(error) if error.is_conflict() => continue,
                Err(error) if !error.is_not_found() => return Err(error),
                _ => return Ok(()),
            }
        }
        if all_are_marked {
            let watch = api.store().watch(scope.clone(), snapshot.revision());
            drop(snapshot);
            match watch {
                Ok(mut watch) => drop(watch.next().await),
                Err(_) => tokio::time::sleep(RETRY).await,
            }
            continue;
        }
        let fresh: Vec<_> = snapshot.scan(&scope, None).filter(|record| !record.is_deleting()).collect();
        all_are_marked = fresh.is_empty();
        // A deletion that is refused must not keep the rest from being tried.
        let outcomes = stream::iter(fresh).map(|record| delete(api, record)).buffer_unordered(CONCURRENCY);
        outcomes.fold(Ok(()), |all, outcome| std::future::ready(all.and(outcome))).await?;
    }
}

/// As in Kubernetes, finalizers have a say and admission has none. The object is read in the version that it is stored
/// in, as its conversion webhook may have been uninstalled already.
async fn delete(api: &Api, record: Record) -> Result<()> {
    let (key, catalog, snapshot) = (record.key(), api.catalog(), api.store().snapshot());
    let Some(storage) = catalog.stored_as(&key.resource) else { return Ok(()) };
    let resource = catalog.of_kind(record.version(), &storage.form.kind).unwrap_or(storage);
    let (call, target) = (Call::by_server(), Target::new(resource.clone(), &key.namespace, &key.name));
    let (old, options) = (resource.read(&record).await?, DeleteOptions::default());
    let attempt = Attempt::new(api, &call, &target, &snapshot);
    attempt.delete_admitted(&record, &old, &options, Txn::new()).await.map(drop)
}

/// Removes the CRD's clean-up finalizer. The patch goes through `/status`, whose rules do not validate the spec again.
async fn release(api: &Api, crd: &Record) -> Result<()> {
    let target = Target::new(api.builtin(CRDS), "", &crd.key().name).subresource("status");
    let others: Value = CrdOutline::of(crd).finalizers().filter(|name| *name != CLEANUP).collect();
    let patch = value!({"metadata": {"finalizers": others, "resourceVersion": crd.revision().to_string()}});
    let target = target.expect("definitions have a status");
    api.submit_detached(Call::by_server(), target, WriteVerb::Patch(Patch::Merge, patch)).await.map(drop)
}
