//! The PersistentVolumeClaims of a StatefulSet's pods. The controller deletes none: by the retention policy it gives them
//! an owner, with which the garbage collector takes them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use roadstead_model::{Value, value};
use roadstead_store::Record;

use super::members::split_ordinal;
use super::wanted;
use crate::Write;
use crate::pods::owner_reference;
use crate::runtime::{IndexGroup, IndexKey, Indexer};
use crate::workloads::workload::Workload;

pub(super) const CLAIMS: &str = "persistentvolumeclaims";

/// One claim that a pod is to have.
struct WantedClaim<'a> {
    template: &'a Value,
    name: String,
    stored: Option<&'a Record>,
}

fn slots<'a>(set: &'a Workload, pod: &'a str) -> impl Iterator<Item = WantedClaim<'a>> {
    set.spec("volumeClaimTemplates").items().iter().map(move |template| {
        let name = format!("{}-{pod}", template.name());
        WantedClaim { template, stored: set.world.snapshot.find(CLAIMS, set.object.namespace(), &name), name }
    })
}

fn deletes(set: &Workload, when: &str) -> bool {
    set.spec("persistentVolumeClaimRetentionPolicy")[when] == "Delete"
}

/// Gives a new pod a volume for each claim, in place of any of the same name.
pub(super) fn mount(set: &Workload, pod: &mut Value) {
    let volume =
        |slot: WantedClaim| value!({"name": slot.template.name(), "persistentVolumeClaim": {"claimName": slot.name}});
    let mut volumes: Vec<_> = slots(set, pod.name()).map(volume).collect();
    let claimed: HashSet<_> = volumes.iter().map(|volume| volume["name"].str().to_owned()).collect();
    let own = pod.at("spec.volumes").items().iter();
    volumes.extend(own.filter(|volume| !claimed.contains(volume["name"].str())).cloned());
    pod.set("spec.volumes", volumes);
}

/// A claim that a new pod of this name must not use: it is being deleted, or will be because the last such pod has gone.
pub(super) fn leaving(set: &Workload, pod: &str) -> Option<String> {
    let is_former_pod = |owner: &Value| owner["kind"] == "Pod" && owner["name"] == pod;
    let is_leaving = |claim: &Record| {
        let is_owned = claim.owners().next().is_some();
        claim.is_deleting() || (is_owned && set.world.read(claim).owners().iter().any(is_former_pod))
    };
    slots(set, pod).find(|slot| slot.stored.is_some_and(is_leaving)).map(|slot| slot.name)
}

pub(super) fn create_missing(set: &Workload, pod: &str) -> Vec<Write> {
    let owner = &set.object;
    let create = |WantedClaim { template, name, .. }| {
        let message = format!("create Claim {name} Pod {pod} in StatefulSet {} success", owner.name());
        let mut claim = value!({"metadata": {"name": name, "namespace": owner.namespace()}});
        for path in ["metadata.labels", "metadata.annotations", "metadata.finalizers", "spec"] {
            claim.copy_from(template, path);
        }
        for (key, value) in set.spec("selector.matchLabels").entries().iter() {
            claim.set_label(key, value.str());
        }
        if deletes(set, "whenDeleted") {
            claim.push("metadata.ownerReferences", owner_reference(owner));
        }
        Write::create(CLAIMS, claim).announced(owner, ["SuccessfulCreate", "FailedCreate"], message)
    };
    slots(set, pod).filter(|slot| slot.stored.is_none()).map(create).collect()
}

/// Claims by their namespace, and their name without its ordinal.
static BY_STEM: Indexer = Indexer::new("stem", |claim, terms| {
    let key = claim.key();
    terms.extend(split_ordinal(&key.name).map(|(stem, _)| IndexKey::of((key.namespace.as_str(), stem))));
});

/// Which pods may have claims with the wrong owner: those for which anything has changed since they were found right.
#[derive(Default)]
pub(super) struct ClaimOwners {
    suspects: BTreeSet<i64>,
    policy: Value,
    wanted: Range<i64>,
    /// The claims of each template. Templates cannot change.
    claims: Vec<IndexGroup>,
}

impl ClaimOwners {
    pub fn suspect(&mut self, ordinal: i64) {
        self.suspects.insert(ordinal);
    }

    /// The writes that give every pod's claims the owner that the retention policy asks for.
    pub fn assign_owners(&mut self, set: &Workload, pods: &BTreeMap<i64, Record>) -> Vec<Write> {
        let (policy, wanted) = (set.spec("persistentVolumeClaimRetentionPolicy"), wanted(set));
        if self.policy != *policy {
            self.policy = policy.clone();
            self.suspects.extend(pods.keys());
        }
        for (old, new) in [(self.wanted.start, wanted.start), (self.wanted.end, wanted.end)] {
            self.suspects.extend(pods.range(old.min(new)..old.max(new)).map(|(ordinal, _)| ordinal));
        }
        self.wanted = wanted;

        let templates = set.spec("volumeClaimTemplates").items();
        self.claims.resize_with(templates.len(), IndexGroup::default);
        for (template, seen) in templates.iter().zip(&mut self.claims) {
            let stem = format!("{}-{}", template.name(), set.object.name());
            let claims = set.world.index(CLAIMS, &BY_STEM).group(IndexKey::of((set.object.namespace(), stem.as_str())));
            let changed = claims.changes_since(seen).filter_map(|(_, claim)| split_ordinal(&claim?.key().name));
            self.suspects.extend(changed.map(|(_, ordinal)| ordinal));
            *seen = claims;
        }

        let mut writes = Vec::new();
        self.suspects.retain(|ordinal| {
            let (Some(pod), before) = (pods.get(ordinal), writes.len()) else { return false };
            writes.extend(assign_owners(set, pod, self.wanted.contains(ordinal)));
            writes.len() > before
        });
        writes
    }
}

/// Makes a pod's claims belong to the pod, to the set or to neither. One that something else controls gets neither.
fn assign_owners(set: &Workload, pod: &Record, is_wanted: bool) -> Vec<Write> {
    let heir = match !is_wanted && deletes(set, "whenScaled") {
        true => Some(pod),
        false => deletes(set, "whenDeleted").then_some(&set.record),
    };
    let is_ours = |uid: &str| uid == pod.uid() || uid == set.record.uid();
    let reassign = |record: &Record| {
        if record.owners().filter(|uid| is_ours(uid)).eq(heir.map(|heir| heir.uid())) {
            return None;
        }
        let mut claim = set.world.read(record);
        let before = claim.owners().to_vec();
        let owners = claim.entry("metadata.ownerReferences").make_array();
        owners.retain(|owner| !is_ours(owner["uid"].str()));
        if !owners.iter().any(|owner| owner["controller"].is_true()) {
            owners.extend(heir.map(|heir| owner_reference(&set.world.read(heir))));
        }
        (*owners != before).then(|| Write::update(CLAIMS, claim))
    };
    slots(set, &pod.key().name).filter_map(|slot| reassign(slot.stored?)).collect()
}
