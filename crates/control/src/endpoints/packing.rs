//! Spreads endpoints over slices so that a change rewrites few of them: every node in a cluster is sent each rewrite.

use std::collections::BTreeMap;

use roadstead_api::DeleteOptions;
use roadstead_kinds::address::Family;
use roadstead_model::{Str, Value, value};
use roadstead_store::{Key, Record, Scope};

use super::{SERVICES, SLICES};
use crate::pods::owner_reference;
use crate::{Plan, Trigger, World, Write};

const SERVICE_NAME: &str = "kubernetes.io/service-name";
const MANAGED_BY: &str = "endpointslice.kubernetes.io/managed-by";
const MAX_ENDPOINTS_A_SLICE: usize = 100;

/// The endpoints that can share a slice.
pub(super) struct EndpointGroup {
    family: Family,
    ports: Vec<Value>,
    /// The endpoints, by address and target: pods on the host's network share their address.
    endpoints: BTreeMap<(Str, Str), Value>,
}

fn identity(endpoint: &Value) -> (Str, Str) {
    (endpoint["addresses"][0].str().into(), endpoint.at("targetRef.name").str().into())
}

impl EndpointGroup {
    pub fn new(family: Family, mut ports: Vec<Value>, endpoints: Vec<Value>) -> Self {
        ports.iter_mut().for_each(|port| port.set_default("name", ""));
        Self { family, ports, endpoints: endpoints.into_iter().map(|it| (identity(&it), it)).collect() }
    }

    fn fits(&self, slice: &Value) -> bool {
        slice["addressType"] == self.family.name() && slice["ports"].items() == self.ports
    }
}

/// Manages the EndpointSlices with one value of the `managed-by` label. Its keys are those of Services.
#[derive(Clone, Copy)]
pub(super) struct SliceManager(pub &'static str);

impl SliceManager {
    fn service_of(self, slice: &Record) -> Option<Key> {
        let name = slice.label(SERVICE_NAME).filter(|_| slice.label(MANAGED_BY) == Some(self.0))?;
        Some(Key::new(SERVICES, &slice.key().namespace, name))
    }

    pub fn trigger(self) -> Trigger {
        Trigger::mapped(SLICES, move |_, event, keys| {
            keys.extend(event.previous.iter().chain(&event.current).filter_map(|slice| self.service_of(slice)));
        })
    }

    /// The keys of all Services, and of deleted ones that a slice still names.
    pub fn all_keys(self, world: &World) -> Vec<Key> {
        let remembered = world.all(SLICES).filter_map(|slice| self.service_of(&slice));
        world.all(SERVICES).map(|service| service.key().clone()).chain(remembered).collect()
    }

    fn slices(self, world: &World, namespace: &str, name: &str) -> impl Iterator<Item = Record> + use<> {
        let scope = Scope::resource(SLICES).in_namespace(namespace).with_label(SERVICE_NAME, name);
        world.snapshot.scan(&scope, None).filter(move |it| it.label(MANAGED_BY) == Some(self.0) && !it.is_deleting())
    }

    pub fn clear(self, world: &World, service: &Key) -> Plan {
        self.slices(world, &service.namespace, &service.name).map(|slice| delete(&slice)).collect()
    }

    /// Makes `owner`'s slices hold these groups. A group without endpoints gets one empty slice.
    pub fn pack(self, world: &World, owner: &Value, mut labels: Value, groups: Vec<EndpointGroup>) -> Plan {
        let mut plan = Plan::default();
        if owner.is_deleting() || !world.is_open(owner.namespace()) {
            return plan;
        }
        labels.make_object().extend([(SERVICE_NAME, owner.name()), (MANAGED_BY, self.0)]);
        let existing = self.slices(world, owner.namespace(), owner.name()).map(|it| (world.read(&it), it));
        let mut existing: Vec<_> = existing.collect();
        let is_owned = |slice: &Value| slice.controller().is_some_and(|it| it["uid"] == owner.uid());
        let (mut spare, mut fresh) = (Vec::new(), Vec::new());

        for mut group in groups {
            let is_placeholder = group.endpoints.is_empty();
            let mut drafts = Vec::new();
            let fitting: Vec<_> = existing.extract_if(.., |(slice, _)| is_owned(slice) && group.fits(slice)).collect();
            for (slice, record) in fitting {
                let kept = slice["endpoints"].items().iter().filter_map(|it| group.endpoints.remove(&identity(it)));
                let endpoints: Vec<_> = kept.collect();
                let is_changed = slice["endpoints"].items() != endpoints || *slice.labels() != labels;
                drafts.push(SliceDraft { slice, record, endpoints, is_changed });
            }
            let rest = distribute(&mut drafts, std::mem::take(&mut group.endpoints).into_values().collect());
            let new = |endpoints: &[Value]| value!({"addressType": group.family.name(), "ports": group.ports.clone(), "endpoints": endpoints.to_vec()});
            fresh.extend(rest.chunks(MAX_ENDPOINTS_A_SLICE).map(new));
            fresh.extend((is_placeholder && drafts.is_empty()).then(|| new(&[])));
            for (index, SliceDraft { mut slice, record, endpoints, is_changed }) in drafts.into_iter().enumerate() {
                if endpoints.is_empty() && !(is_placeholder && index == 0) {
                    spare.push((slice, record));
                } else if is_changed {
                    slice.set("endpoints", endpoints);
                    slice.set("metadata.labels", labels.clone());
                    plan.add(Write::update(SLICES, slice));
                }
            }
        }

        spare.append(&mut existing);
        for mut slice in fresh {
            let reusable =
                spare.iter().position(|(old, _)| is_owned(old) && old["addressType"] == slice["addressType"]);
            let metadata = reusable.map(|index| spare.swap_remove(index).0.take("metadata")).unwrap_or_else(|| {
                let (prefix, owners) = (format!("{}-", owner.name()), vec![owner_reference(owner)]);
                value!({"generateName": prefix, "namespace": owner.namespace(), "ownerReferences": owners})
            });
            slice.set("metadata", metadata);
            slice.set("metadata.labels", labels.clone());
            plan.add(if reusable.is_some() { Write::update(SLICES, slice) } else { Write::create(SLICES, slice) });
        }
        // Spare slices are deleted last, so that an endpoint that moves is never missing from every slice.
        plan.then().extend(spare.iter().map(|(_, record)| delete(record)));
        plan
    }
}

fn delete(slice: &Record) -> Write {
    Write::delete(slice, DeleteOptions::default())
}

/// A slice, with the endpoints that it is to have.
struct SliceDraft {
    slice: Value,
    record: Record,
    endpoints: Vec<Value>,
    is_changed: bool,
}

/// Adds endpoints to the slices that are rewritten anyway. Whatever would not fill a whole new slice then goes to the
/// fullest slice with room for it. Returns the endpoints that need new slices.
fn distribute(drafts: &mut [SliceDraft], mut endpoints: Vec<Value>) -> Vec<Value> {
    let room = |draft: &SliceDraft| MAX_ENDPOINTS_A_SLICE.saturating_sub(draft.endpoints.len());
    for draft in drafts.iter_mut().filter(|draft| draft.is_changed) {
        let count = room(draft).min(endpoints.len());
        draft.endpoints.extend(endpoints.drain(..count));
    }
    let odd = endpoints.len() % MAX_ENDPOINTS_A_SLICE;
    if let Some(draft) = drafts.iter_mut().filter(|draft| odd > 0 && room(draft) >= odd).min_by_key(|it| room(it)) {
        draft.endpoints.extend(endpoints.drain(..odd));
        draft.is_changed = true;
    }
    endpoints
}
