//! Simulated storage: a default StorageClass, and a volume that holds nothing for each of its claims.

use roadstead_api::DeleteOptions;
use roadstead_model::{Value, value};
use roadstead_store::Key;

use super::imported::is_imported;
use super::{is_simulated, simulated_labels};
use crate::pods::owner_reference;
use crate::{Controller, Plan, Trigger, World, Write};

pub(super) const CLAIMS: &str = "persistentvolumeclaims";
pub(super) const VOLUMES: &str = "persistentvolumes";
pub(super) const CLASSES: &str = "storageclasses.storage.k8s.io";

const CLASS_NAME: &str = "simulated";
const PROVISIONER: &str = "simulated.roadstead.dev";
const NO_PROVISIONER: &str = "kubernetes.io/no-provisioner";
const IS_DEFAULT: &str = "storageclass.kubernetes.io/is-default-class";

/// Keeps the class `simulated` while there are simulated nodes.
pub(crate) struct SimulatedClass {
    pub is_wanted: bool,
}

impl Controller for SimulatedClass {
    fn triggers(&self) -> Vec<Trigger> {
        vec![Trigger::mapped(CLASSES, |_, _, keys| keys.push(Key::new(CLASSES, "", CLASS_NAME)))]
    }

    fn all_keys(&self, world: &World) -> Vec<Key> {
        world.catalog.stored_as(CLASSES).map(|_| Key::new(CLASSES, "", CLASS_NAME)).into_iter().collect()
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        Plan::from_iter(match world.snapshot.get(key) {
            None if self.is_wanted => {
                let mut class = value!({
                    "metadata": {"name": CLASS_NAME, "labels": simulated_labels()},
                    "provisioner": PROVISIONER,
                    "allowVolumeExpansion": true,
                });
                if default_class(world).is_none() {
                    class.set_annotation(IS_DEFAULT, "true");
                }
                Some(Write::create(CLASSES, class))
            }
            Some(class) if !self.is_wanted && is_simulated(&class) && !world.is_imported() => {
                Some(Write::delete(&class, DeleteOptions::default()))
            }
            _ => None,
        })
    }
}

/// The newest of the classes that are marked as the default.
fn default_class(world: &World) -> Option<Value> {
    let classes = world.all(CLASSES).map(|record| world.read(&record));
    let defaults = classes.filter(|class| class.annotation(IS_DEFAULT) == Some("true"));
    defaults.max_by_key(|class| class.at("metadata.creationTimestamp").time())
}

/// Binds the claims of every class that names the simulated provisioner, and reclaims their volumes.
#[derive(Default)]
pub(crate) struct Provisioner;

impl Controller for Provisioner {
    fn triggers(&self) -> Vec<Trigger> {
        let classes = Trigger::mapped(CLASSES, |world, _, keys| {
            keys.extend(world.all(CLAIMS).map(|claim| claim.key().clone()));
        });
        let deleted_claims = Trigger::mapped(CLAIMS, |world, event, keys| {
            if event.current.is_none() {
                keys.push(Key::new(VOLUMES, "", &volume_of(&world.read(event.record()))));
            }
        });
        vec![Trigger::itself(CLAIMS), Trigger::itself(VOLUMES), classes, deleted_claims]
    }

    fn yields_to_others(&self) -> bool {
        true
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let plan = if key.resource == CLAIMS { provide(world, key) } else { reclaim(world, key) };
        plan.unwrap_or_default()
    }
}

/// The name of a claim's volume. That of a new one follows from the claim, so that a crash cannot leave it two volumes.
fn volume_of(claim: &Value) -> String {
    match claim.at("spec.volumeName").str() {
        "" => format!("pvc-{}", claim.uid()),
        name => name.into(),
    }
}

/// Whether a volume is this claim's, or is a simulated one that is kept for the next claim of its name.
fn is_for(volume: &Value, claim: &Value) -> bool {
    let holder = volume.at("spec.claimRef");
    let is_named = holder["namespace"] == claim.namespace() && holder["name"] == claim.name();
    let is_own = *volume.at("spec.csi.driver") == PROVISIONER && ["", claim.uid()].contains(&holder["uid"].str());
    (is_named && is_own) || volume.name() == format!("pvc-{}", claim.uid())
}

fn provide(world: &World, key: &Key) -> Option<Plan> {
    let old = world.get(key).filter(|claim| !claim.is_deleting())?;
    let (mut plan, mut claim, name) = (Plan::default(), old.clone(), volume_of(&old));
    let (volume, size) = (world.find(VOLUMES, "", &name), old.at("spec.resources.requests.storage"));
    if old.at("spec.volumeName").is_zero() {
        if world.is_managed_elsewhere(key) || (world.is_imported() && is_imported(&old)) {
            return None;
        }
        let class = match old.at("spec.storageClassName").as_str() {
            Some(class) => world.find(CLASSES, "", class),
            None => default_class(world),
        };
        let class = class.filter(|class| is_provisioned_here(world, class))?;
        if volume.is_none() {
            let reasons = ["ProvisioningSucceeded", "ProvisioningFailed"];
            let create = Write::create(VOLUMES, new_volume(&name, &old, &class));
            plan.add(create.announced(&old, reasons, "Successfully provisioned volume {}"));
        }
        claim.set("spec.storageClassName", class.name());
        claim.set("spec.volumeName", name);
        claim.set_annotation("pv.kubernetes.io/bind-completed", "yes");
        claim.set_annotation("pv.kubernetes.io/bound-by-controller", "yes");
        claim.set_annotation("volume.kubernetes.io/storage-provisioner", PROVISIONER);
        plan.then().add(Write::update(CLAIMS, claim));
        return Some(plan);
    }
    let mut volume = volume.filter(|volume| is_for(volume, &old))?;
    let is_reserved = volume.has("spec.claimRef") && !volume.has("spec.claimRef.uid");
    if is_reserved {
        volume.set("spec.claimRef.uid", old.uid());
    }
    let is_outgrown = volume.at("spec.capacity.storage").quantity() < size.quantity();
    if is_outgrown {
        volume.set("spec.capacity.storage", size);
    }
    claim.set("status.phase", "Bound");
    claim.set("status.accessModes", volume.at("spec.accessModes"));
    claim.set("status.capacity", volume.at("spec.capacity"));
    if is_outgrown || is_reserved {
        plan.add(Write::update(VOLUMES, volume));
    }
    plan.then().set_status(CLAIMS, &old, claim);
    Some(plan)
}

/// In an import, the simulation stands in for the origin's provisioners too.
fn is_provisioned_here(world: &World, class: &Value) -> bool {
    class["provisioner"] == PROVISIONER || (world.is_imported() && class["provisioner"] != NO_PROVISIONER)
}

fn new_volume(name: &str, claim: &Value, class: &Value) -> Value {
    value!({
        "metadata": {
            "name": name,
            "labels": simulated_labels(),
            "annotations": {"pv.kubernetes.io/provisioned-by": PROVISIONER},
        },
        "spec": {
            "capacity": {"storage": claim.at("spec.resources.requests.storage")},
            "accessModes": claim.at("spec.accessModes"),
            "volumeMode": claim.at("spec.volumeMode"),
            "storageClassName": class.name(),
            "persistentVolumeReclaimPolicy": &class["reclaimPolicy"],
            "csi": {"driver": PROVISIONER, "volumeHandle": name},
            "claimRef": {
                "apiVersion": "v1",
                "kind": "PersistentVolumeClaim",
                "namespace": claim.namespace(),
                "name": claim.name(),
                "uid": claim.uid(),
            },
        },
    })
}

fn reclaim(world: &World, key: &Key) -> Option<Plan> {
    let record = world.snapshot.get(key).filter(is_simulated)?;
    let old = world.read(&record);
    let wanted = old.at("spec.claimRef");
    let claim = world.snapshot.find(CLAIMS, wanted["namespace"].str(), wanted["name"].str());
    let phase = match wanted["uid"].as_str() {
        None => "Available",
        Some(uid) if claim.is_some_and(|claim| claim.uid() == uid) => "Bound",
        Some(_) => "Released",
    };
    let (mut plan, mut volume) = (Plan::default(), old.clone());
    volume.set("status.phase", phase);
    plan.set_status(VOLUMES, &old, volume);
    if phase == "Released" && *old.at("spec.persistentVolumeReclaimPolicy") == "Delete" && !record.is_deleting() {
        plan.then().add(Write::delete(&record, DeleteOptions::default()));
    }
    Some(plan)
}

/// The name of the claim behind one of a pod's volumes, if there is one.
pub(super) fn claim_name(pod: &Value, volume: &Value) -> Option<String> {
    match volume.at("persistentVolumeClaim.claimName").as_str() {
        Some(name) => Some(name.into()),
        None => volume.has("ephemeral").then(|| format!("{}-{}", pod.name(), volume["name"].str())),
    }
}

/// Creates the claims that a pod's generic ephemeral volumes still lack.
pub(super) fn ephemeral_claims(world: &World, pod: &Value) -> impl Iterator<Item = Write> {
    pod.at("spec.volumes").items().iter().filter_map(move |volume| {
        let mut claim = volume["ephemeral"].get("volumeClaimTemplate")?.clone();
        let name = claim_name(pod, volume)?;
        if world.snapshot.find(CLAIMS, pod.namespace(), &name).is_some() || !world.is_open(pod.namespace()) {
            return None;
        }
        claim.set("metadata.name", name);
        claim.set("metadata.namespace", pod.namespace());
        claim.push("metadata.ownerReferences", owner_reference(pod));
        Some(Write::create(CLAIMS, claim).announced(pod, ["SuccessfulCreate", "FailedBinding"], "Created claim: {}"))
    })
}
