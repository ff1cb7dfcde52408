//! Keeps a ClusterProfile for each Cluster. A key is that of the Cluster, and the profile has the same name.

use roadstead_api::{CRDS, DeleteOptions, Target};
use roadstead_control::{Controller, Plan, Trigger, World, Write};
use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_model::{Value, value};
use roadstead_store::Key;

use crate::profile::{self, NAMESPACE};

/// Their name in the store, which is also that of their CRD.
const PROFILES: &str = "clusterprofiles.multicluster.x-k8s.io";

pub(crate) struct Profiles;

impl Controller for Profiles {
    fn triggers(&self) -> Vec<Trigger> {
        let profiles = Trigger::mapped(PROFILES, |_, event, keys| {
            if event.key().namespace == NAMESPACE {
                keys.push(cluster_key(&event.key().name));
            }
        });
        vec![Trigger::itself(CLUSTERS), profiles, for_all(CRDS, PROFILES), for_all("namespaces", NAMESPACE)]
    }

    fn all_keys(&self, world: &World) -> Vec<Key> {
        let records = world.all(CLUSTERS).chain(world.within(PROFILES, NAMESPACE));
        records.map(|record| cluster_key(&record.key().name)).collect()
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let mut plan = Plan::default();
        let is_installed = world.snapshot.find(CRDS, "", PROFILES).is_some_and(|crd| !crd.is_deleting());
        let Some(resource) = world.catalog.stored_as(PROFILES).filter(|it| is_installed && it.namespaced) else {
            return plan;
        };
        let cluster = world.get(key).filter(is_member);

        let Some(record) = world.snapshot.find(PROFILES, NAMESPACE, &key.name) else {
            match cluster {
                Some(cluster) if world.is_open(NAMESPACE) => {
                    let mut profile = profile::describing(&cluster, profile::named(&key.name), world.now);
                    resource.form.stamp(&mut profile);
                    plan.add(Write::create(PROFILES, profile));
                }
                Some(_) if world.snapshot.find("namespaces", "", NAMESPACE).is_none() => {
                    plan.add(Write::create("namespaces", value!({"metadata": {"name": NAMESPACE}})));
                }
                _ => {}
            }
            return plan;
        };

        let present = world.read(record);
        if !profile::is_ours(&present) || present.is_deleting() {
            return plan;
        }
        let Some(cluster) = cluster else {
            plan.add(Write::delete(record, DeleteOptions::default()));
            return plan;
        };
        let wanted = profile::describing(&cluster, present.clone(), world.now);
        let has_subresource = Target::new(resource.clone(), NAMESPACE, &key.name).subresource("status").is_some();
        if has_subresource && wanted["metadata"] == present["metadata"] && wanted["spec"] == present["spec"] {
            plan.set_status(PROFILES, &present, wanted);
        } else if wanted != present {
            plan.add(Write::update(PROFILES, wanted));
        }
        plan
    }
}

fn cluster_key(name: &str) -> Key {
    Key::new(CLUSTERS, "", name)
}

/// A change to this one object concerns every Cluster.
fn for_all(resource: &'static str, name: &'static str) -> Trigger {
    Trigger::mapped(resource, move |world, event, keys| {
        if event.key().name == name {
            keys.extend(world.all(CLUSTERS).map(|record| record.key().clone()));
        }
    })
}

/// A Cluster that repeats another is no member, and would have consumers use one cluster twice.
fn is_member(cluster: &Value) -> bool {
    !cluster.is_deleting() && cluster.condition("Ready").is_none_or(|ready| ready["reason"] != "Duplicate")
}
