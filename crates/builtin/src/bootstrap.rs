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
pub(crate) struct Seed {
    /// Its resource's name in the store.
    pub resource: &'static str,
    pub object: Value,
    /// Whether it is also made again as soon as it is deleted.
    pub kept: bool,
}

impl Seed {
    pub fn key(&self) -> Key {
        Key::new(self.resource, self.object.namespace(), self.object.name())
    }
}

fn seeds(api: &Api) -> Vec<Seed> {
    let namespace = |name| Seed { resource: "namespaces", object: value!({"metadata": {"name": name}}), kept: true };
    SYSTEM_NAMESPACES
        .map(namespace)
        .into_iter()
        .chain(priority_classes())
        .chain(flow_control())
        .chain(services::seeds(api))
        .chain(aggregation::seeds(api))
        .chain([tokens::seed(api)])
        .collect()
}

fn priority_classes() -> impl Iterator<Item = Seed> {
    SYSTEM_CLASSES.iter().map(|&(name, value)| {
        let object =
            value!({"metadata": {"name": name}, "value": value, "description": "For pods that the system needs."});
        Seed { resource: "priorityclasses.scheduling.k8s.io", object, kept: false }
    })
}

fn flow_control() -> impl Iterator<Item = Seed> {
    [mandatory::EXEMPT, mandatory::CATCH_ALL].into_iter().flat_map(|name| {
        let specs = [
            ("flowschemas.flowcontrol.apiserver.k8s.io", mandatory::flow_schema(name)),
            ("prioritylevelconfigurations.flowcontrol.apiserver.k8s.io", mandatory::priority_level(name)),
        ];
        specs.map(|(resource, spec)| Seed {
            resource,
            object: value!({"metadata": {"name": name}, "spec": spec}),
            kept: true,
        })
    })
}

/// Stores what is missing, and from then on makes again what is to be kept.
pub(crate) async fn start(api: Api) -> Result<()> {
    let api = &api;
    let mut seeds = seeds(api);
    if let Err(error) = establish(api, &mut seeds).await {
        // A full etcd is emptied through a server, so one that has a cluster to serve must start all the same.
        let is_full = api.store().etcd_status().is_some_and(|etcd| etcd.lacks_space);
        if !is_full || api.store().snapshot().find("namespaces", "", "default").is_none() {
            return Err(error);
        }
        api.spawn(establish_when_possible(api.clone()));
    }
    for seed in seeds.into_iter().filter(|seed| seed.kept) {
        api.spawn(keep(api.clone(), seed));
    }
    Ok(())
}

/// Brings the objects up to date with this release and its flags.
async fn establish(api: &Api, seeds: &mut Vec<Seed>) -> Result<()> {
    let essential = seeds.len();
    seeds.extend(standard::objects().into_iter().map(|it| Seed {
        resource: it.resource,
        object: it.object,
        kept: false,
    }));

    if let Err(error) = plant(api, seeds).await {
        // A store that lacks only roles, and has no room for them, must open, so that room can be made.
        let roles = seeds.split_off(essential);
        tracing::warn!(error = ?error.message, "the standard roles cannot be stored yet");
        api.spawn(plant_when_possible(api.clone(), roles));
        plant(api, seeds).await?;
    }

    services::follow(api, services::seeds).await
}

async fn establish_when_possible(api: Api) {
    plant_when_possible(api.clone(), seeds(&api)).await;
    while services::follow(&api, services::seeds).await.is_err() {
        tokio::time::sleep(RETRY).await;
    }
}

/// Creates the missing objects and mends the standard roles in one transaction, so that a first start waits for the disk once.
pub(crate) async fn plant(api: &Api, seeds: &[Seed]) -> Result<()> {
    let call = Call::by_server();
    loop {
        let (snapshot, mut txn) = (api.latest().await?, Txn::new());
        for seed in seeds {
            match snapshot.get(&seed.key()) {
                None => stage(api, &call, &snapshot, seed, &mut txn)?,
                Some(record) => restore_role(api, seed, &record, &mut txn)?,
            }
        }
        if txn.is_empty() || api.commit(txn).await?.is_some() {
            return Ok(());
        }
    }
}

fn stage(api: &Api, call: &Call, snapshot: &Snapshot, seed: &Seed, txn: &mut Txn) -> Result<()> {
    let key = seed.key();
    let target = Target::new(api.builtin(seed.resource), &key.namespace, &key.name);
    let staged = api.stage_unadmitted(call, &target, snapshot, seed.object.clone(), txn);
    staged.map_err(|error| Status::internal(format_args!("cannot create {key}: {error}")))
}

/// Gives a standard role or binding back what it lacks. Any other object is left as it is.
fn restore_role(api: &Api, seed: &Seed, record: &Record, txn: &mut Txn) -> Result<()> {
    if let Some(object) = standard::restored(&seed.object, record)? {
        tracing::info!(object = %record.key(), "restoring a standard role or binding");
        txn.require(record.key().clone(), Expect::At(record.revision()));
        txn.put(record.key().clone(), api.builtin(seed.resource).form.encode(&object));
    }
    Ok(())
}

async fn plant_when_possible(api: Api, seeds: Vec<Seed>) {
    while plant(&api, &seeds).await.is_err() {
        tokio::time::sleep(RETRY).await;
    }
}

async fn keep(api: Api, seed: Seed) {
    let scope = Scope::resource(seed.resource).in_namespace(seed.object.namespace()).named(seed.object.name());
    loop {
        let watch = api.store().watch(scope.clone(), api.store().revision());
        match (plant(&api, std::slice::from_ref(&seed)).await, watch) {
            (Ok(()), Ok(mut watch)) => drop(watch.next().await),
            _ => tokio::time::sleep(RETRY).await,
        }
    }
}
