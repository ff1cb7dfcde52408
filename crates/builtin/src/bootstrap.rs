//! The objects that every cluster has.

use std::time::Duration;

use roadstead_access::authz::rbac::standard;
use roadstead_api::{Api, Call, Result, Target};
use roadstead_kinds::flowcontrol::mandatory;
use roadstead_kinds::scheduling::SYSTEM_CLASSES;
use roadstead_model::{Status, Value, value};
use roadstead_store::{Expect, Key, Record, Scope, Snapshot, Txn};

use crate::{aggregation, services, tokens};

const SYSTEM_NAMESPACES: [&str; 4] = ["default", "kube-node-lease", "kube-public", "kube-system"];

/// How long to wait before trying again to restore an object, when the store refuses.
const RETRY: Duration = Duration::from_secs(1);

/// An object that is created at start if it is missing.
pub(crate) struct BootstrapObject {
    /// Its resource's name in the store.
    pub resource: &'static str,
    pub object: Value,
    /// Whether the object is also created again as soon as it is deleted.
    pub kept: bool,
}

impl BootstrapObject {
    pub fn key(&self) -> Key {
        Key::new(self.resource, self.object.namespace(), self.object.name())
    }
}

fn bootstrap_objects(api: &Api) -> Vec<BootstrapObject> {
    let namespace =
        |name| BootstrapObject { resource: "namespaces", object: value!({"metadata": {"name": name}}), kept: true };
    SYSTEM_NAMESPACES
        .map(namespace)
        .into_iter()
        .chain(priority_classes())
        .chain(flow_control())
        .chain(services::bootstrap_objects(api))
        .chain(aggregation::bootstrap_objects(api))
        .chain([tokens::bootstrap_object(api)])
        .collect()
}

fn priority_classes() -> impl Iterator<Item = BootstrapObject> {
    SYSTEM_CLASSES.iter().map(|&(name, value)| {
        let object =
            value!({"metadata": {"name": name}, "value": value, "description": "For pods that the system needs."});
        BootstrapObject { resource: "priorityclasses.scheduling.k8s.io", object, kept: false }
    })
}

fn flow_control() -> impl Iterator<Item = BootstrapObject> {
    [mandatory::EXEMPT, mandatory::CATCH_ALL].into_iter().flat_map(|name| {
        let specs = [
            ("flowschemas.flowcontrol.apiserver.k8s.io", mandatory::flow_schema(name)),
            ("prioritylevelconfigurations.flowcontrol.apiserver.k8s.io", mandatory::priority_level(name)),
        ];
        specs.map(|(resource, spec)| BootstrapObject {
            resource,
            object: value!({"metadata": {"name": name}, "spec": spec}),
            kept: true,
        })
    })
}

/// Creates the missing objects, and from then on creates the `kept` ones again whenever they are deleted.
pub(crate) async fn start(api: Api) -> Result<()> {
    let api = &api;
    let mut objects = bootstrap_objects(api);
    let is_established = api.hosting().is_some_and(|hosting| hosting.is_established);
    if !is_established && let Err(error) = establish(api, &mut objects).await {
        // A full etcd is emptied through a server, so one that has a cluster to serve must start all the same.
        let is_full = api.store().etcd_status().is_some_and(|etcd| etcd.lacks_space);
        if !is_full || api.store().snapshot().find("namespaces", "", "default").is_none() {
            return Err(error);
        }
        api.spawn(establish_when_possible(api.clone()));
    }
    for entry in objects.into_iter().filter(|entry| entry.kept) {
        api.spawn(keep(api.clone(), entry));
    }
    Ok(())
}

/// Brings the objects up to date with this release and its flags.
async fn establish(api: &Api, objects: &mut Vec<BootstrapObject>) -> Result<()> {
    let essential = objects.len();
    objects.extend(standard::objects(api.features()).into_iter().map(|it| BootstrapObject {
        resource: it.resource,
        object: it.object,
        kept: false,
    }));

    if let Err(error) = ensure(api, objects).await {
        // A store that lacks only roles, and has no room for them, must open, so that room can be made.
        let roles = objects.split_off(essential);
        tracing::warn!(error = ?error.message, "the standard roles cannot be stored yet");
        api.spawn(ensure_when_possible(api.clone(), roles));
        ensure(api, objects).await?;
    }

    // A guest has no flags. It keeps the addresses that it was made or imported with.
    if api.hosting().is_some() {
        return Ok(());
    }
    services::follow(api, services::bootstrap_objects).await
}

async fn establish_when_possible(api: Api) {
    ensure_when_possible(api.clone(), bootstrap_objects(&api)).await;
    while services::follow(&api, services::bootstrap_objects).await.is_err() {
        tokio::time::sleep(RETRY).await;
    }
}

/// Creates the missing objects and mends the standard roles in one transaction, so that a first start waits for the disk once.
pub(crate) async fn ensure(api: &Api, objects: &[BootstrapObject]) -> Result<()> {
    let call = Call::by_server();
    loop {
        let (snapshot, mut txn) = (api.latest().await?, Txn::new());
        for entry in objects {
            match snapshot.get(&entry.key()) {
                None => stage(api, &call, &snapshot, entry, &mut txn)?,
                Some(record) => restore_role(api, entry, &record, &mut txn)?,
            }
        }
        if txn.is_empty() || api.commit(txn).await?.is_some() {
            return Ok(());
        }
    }
}

fn stage(api: &Api, call: &Call, snapshot: &Snapshot, entry: &BootstrapObject, txn: &mut Txn) -> Result<()> {
    let key = entry.key();
    let target = Target::new(api.builtin(entry.resource), &key.namespace, &key.name);
    let staged = api.stage_unadmitted(call, &target, snapshot, entry.object.clone(), txn);
    staged.map_err(|error| Status::internal(format_args!("cannot create {key}: {error}")))
}

/// Gives a standard role or binding back what it lacks. Any other object is left as it is.
fn restore_role(api: &Api, entry: &BootstrapObject, record: &Record, txn: &mut Txn) -> Result<()> {
    if let Some(object) = standard::restored(&entry.object, record)? {
        tracing::info!(object = %record.key(), "restoring a standard role or binding");
        txn.require(record.key().clone(), Expect::At(record.revision()));
        txn.put(record.key().clone(), api.builtin(entry.resource).form.encode(&object));
    }
    Ok(())
}

async fn ensure_when_possible(api: Api, objects: Vec<BootstrapObject>) {
    while ensure(&api, &objects).await.is_err() {
        tokio::time::sleep(RETRY).await;
    }
}

async fn keep(api: Api, entry: BootstrapObject) {
    let scope = Scope::resource(entry.resource).in_namespace(entry.object.namespace()).named(entry.object.name());
    loop {
        let watch = api.store().watch(scope.clone(), api.store().revision());
        match (ensure(&api, std::slice::from_ref(&entry)).await, watch) {
            (Ok(()), Ok(mut watch)) => drop(watch.next().await),
            _ => tokio::time::sleep(RETRY).await,
        }
    }
}
