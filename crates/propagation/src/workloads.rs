//! Keeps the hub's own controllers from running a workload that is propagated.

use roadstead_api::Api;
use roadstead_control::ManagedElsewhere;
use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_store::{Event, Record, Snapshot};

use crate::hub::{self, HubView};
use crate::ledger::{COPIES, Entry, EntryState};
use crate::policy::ParsedPolicy;

#[derive(Debug)]
pub(crate) struct Propagated;

impl ManagedElsewhere for Propagated {
    fn claims(&self, api: &Api, snapshot: &Snapshot, workload: &Record) -> bool {
        let Some(hub) = HubView::near(api, snapshot, workload) else { return false };
        hub.claim(workload).is_some_and(|claim| hub.runs_elsewhere(workload.key(), &claim))
    }

    fn is_swayed_by(&self, api: &Api, snapshot: &Snapshot, event: &Event) -> bool {
        match event.key().resource.as_str() {
            CLUSTERS => hub::alters_membership(event) && hub::has_policies(snapshot),
            // A policy that selects no cluster keeps its workloads off the hub until its last copies are gone.
            COPIES => {
                let hub = HubView::at(api, snapshot.clone());
                let entry = Entry::of(event.record());
                let is_released = event.current.is_none() || entry.state == EntryState::Left;
                let policy = is_released.then(|| hub.policy_by_uid(&entry.source.namespace, &entry.policy_uid));
                policy.flatten().is_some_and(|policy| !hub.can_deliver(&policy))
            }
            _ => ParsedPolicy::is_changed_by(event) || (hub::grants_rights(event.key()) && hub::has_policies(snapshot)),
        }
    }
}
