//! Deletes a terminating namespace's objects in aggregated API servers.
//!
//! They are not in the store, so a task of its own deletes them, and tells the namespace controller by a condition. An
//! aggregated API server that is not available is passed over: in Kubernetes it keeps every namespace from going.

use std::time::Duration;

use futures_util::future::join_all;
use roadstead_access::authz::Attributes;
use roadstead_api::Api;
use roadstead_builtin::aggregation;
use roadstead_builtin::aggregation::{AggregatedApi, AggregatedResource, Availability};
use roadstead_model::{Status, Value, value};
use roadstead_outbound::escape;
use roadstead_store::{Record, Revision, Scope, stored};
use tokio::time::{sleep, timeout};

use super::{CONTROLLER, NAMESPACES};
use crate::Write;
use crate::runtime::ControllerClient;

const CONDITION: &str = "NamespaceAddOnContentRemaining";
/// How often objects that linger are looked for again.
const PAUSE: Duration = Duration::from_secs(1);
/// Lets a burst of deletions share one look at all namespaces.
const GATHERING: Duration = Duration::from_millis(50);
/// How many namespaces are swept at a time.
const AT_ONCE: usize = 16;

/// Whether the namespace has to wait for this task.
pub(super) fn is_pending(api: &Api, namespace: &Value) -> bool {
    match namespace.condition(CONDITION) {
        Some(condition) => condition["status"] != "False",
        None => aggregation::all(api).iter().any(may_hold_objects),
    }
}

fn may_hold_objects(aggregated_api: &AggregatedApi) -> bool {
    aggregated_api.availability == Availability::Unchecked || deletable(aggregated_api).next().is_some()
}

fn deletable(aggregated_api: &AggregatedApi) -> impl Iterator<Item = &AggregatedResource> {
    let resources = aggregated_api.resources.as_deref().unwrap_or_default();
    resources.iter().filter(|entry| entry.namespaced && entry.allows("list") && entry.allows("delete"))
}

pub(crate) async fn sweep_aggregated_apis(api: Api) {
    let client = ControllerClient::new(&api, crate::accounts::user_of(CONTROLLER));
    loop {
        let snapshot = api.store().snapshot();
        let (revision, all) = (snapshot.revision(), snapshot.scan(&Scope::resource(NAMESPACES), None));
        let mut due: Vec<_> = all.filter(|it| it.is_deleting()).collect();
        drop(snapshot);
        // An aggregated API server may appear or empty itself without a change in the store.
        let patience = if due.is_empty() { Duration::MAX } else { PAUSE };
        due.retain(|record| stored::cached(record).is_ok_and(|namespace| is_pending(&api, namespace)));
        for some in due.chunks(AT_ONCE) {
            let outcomes = join_all(some.iter().map(|namespace| sweep(&client, namespace))).await;
            for error in outcomes.into_iter().filter_map(Result::err).filter(|error| !error.is_conflict()) {
                tracing::warn!("cannot report on a namespace's objects in aggregated API servers: {error}");
            }
        }
        timeout(patience, next_deletion(&api, revision)).await.ok();
        sleep(GATHERING).await;
    }
}

/// Returns when a terminating namespace has changed since a revision, or may have.
async fn next_deletion(api: &Api, since: Revision) {
    let Ok(mut watch) = api.store().watch(Scope::resource(NAMESPACES), since) else { return };
    while watch.next().await.is_ok_and(|events| !events.iter().any(|event| event.record().is_deleting())) {}
}

async fn sweep(client: &ControllerClient, record: &Record) -> Result<(), Status> {
    // A leader whose term is over must not empty a later namespace of this name.
    let (api, name) = (client.api(), &record.key().name);
    if api.latest().await?.get(record.key()).is_none_or(|now| now.uid() != record.uid()) {
        return Ok(());
    }
    let (mut remaining, mut passed_over) = (Vec::new(), Vec::new());
    for aggregated_api in aggregation::all(api).iter().filter(|it| may_hold_objects(it)) {
        match aggregated_api.availability {
            Availability::Unchecked => remaining.push(format!("{} has yet to answer", aggregated_api.version)),
            Availability::Failed(..) => passed_over.push(aggregated_api.version.to_string()),
            _ => remaining.extend(empty_all(client, aggregated_api, name).await),
        }
    }
    let (status, reason, message) = match (remaining.is_empty(), passed_over.is_empty()) {
        (false, _) => ("True", "SomeResourcesRemain", remaining.join(", ")),
        (true, true) => ("False", "ContentRemoved", "Nothing is left in add-on API servers".into()),
        (true, false) => {
            tracing::warn!(namespace = %name, ?passed_over, "unavailable aggregated API servers may keep its objects");
            ("False", "AddOnsUnavailable", format!("Objects may be left in {}", passed_over.join(", ")))
        }
    };
    let Some(current) = api.store().snapshot().get(record.key()).filter(|now| now.uid() == record.uid()) else {
        return Ok(());
    };
    let old = stored::decode(&current)?;
    let mut new = old.clone();
    new.set_condition(value!({
        "type": CONDITION, "status": status, "reason": reason, "message": message, "lastTransitionTime": api.now(),
    }));
    if new != old {
        client.perform(Write::update(NAMESPACES, new).through("status")).await?;
    }
    Ok(())
}

/// Deletes a namespace's objects in one aggregated API server, and says what is left. It stops at a failure, so that a
/// server that hangs is waited for only once.
async fn empty_all(client: &ControllerClient, aggregated_api: &AggregatedApi, namespace: &str) -> Vec<String> {
    let mut remaining = Vec::new();
    for entry in deletable(aggregated_api) {
        let name = format!("{}.{}", entry.resource, aggregated_api.version.group);
        match empty(client, aggregated_api, entry, namespace).await {
            Ok(true) => {}
            Ok(false) => remaining.push(format!("{name} has resource instances")),
            Err(error) if matches!(error.code, 404 | 405) => {}
            Err(error) => {
                remaining.push(format!("{name} cannot be deleted: {:.256}", error.message));
                break;
            }
        }
    }
    remaining
}

/// Deletes one resource's objects, and tells whether they are gone.
async fn empty(
    client: &ControllerClient,
    aggregated_api: &AggregatedApi,
    entry: &AggregatedResource,
    namespace: &str,
) -> Result<bool, Status> {
    let (api, user) = (client.api(), client.call().user);
    let collection = format!("/apis/{}/namespaces/{namespace}/{}", aggregated_api.version, escape(&entry.resource));
    let page = format!("{collection}?limit=100");
    let list = aggregated_api.get(api, &user, &page).await?;
    if list["items"].is_zero() {
        return Ok(true);
    }

    let all = Attributes {
        verb: "deletecollection",
        group: &aggregated_api.version.group,
        version: &aggregated_api.version.version,
        resource: &entry.resource,
        namespace,
        ..Attributes::default()
    };
    if entry.allows("deletecollection") {
        delete(client, aggregated_api, &all, &collection).await?;
    } else {
        for object in list["items"].items().iter().filter(|object| !object.is_deleting()) {
            let one = Attributes { verb: "delete", name: object.name(), ..all };
            match delete(client, aggregated_api, &one, &format!("{collection}/{}", escape(object.name()))).await {
                Err(error) if !error.is_not_found() => return Err(error),
                _ => {}
            }
        }
    }
    Ok(aggregated_api.get(api, &user, &page).await?["items"].is_zero())
}

/// Authorizes and audits a deletion, as the relay does for a client.
async fn delete(
    client: &ControllerClient,
    aggregated_api: &AggregatedApi,
    asked: &Attributes<'_>,
    path: &str,
) -> Result<(), Status> {
    let (api, mut call) = (client.api(), client.call());
    let options = value!({"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": "Background"});
    api.receive(&mut call, asked, Some(&options)).await?;

    let outcome = aggregated_api.delete(api, &call.user, path, &options).await;
    call.conclude(outcome.as_ref().map(|_| 200));
    outcome.map(drop)
}
