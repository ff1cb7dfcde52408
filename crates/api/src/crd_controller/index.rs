//! What the controller knows of all CRDs, kept up to date so that one change does not cost a look at each.

use std::collections::{BTreeMap, BTreeSet};

use roadstead_model::Str;
use roadstead_store::{Record, Snapshot, Table};

use crate::crd::{CRDS, CrdOutline, status};

#[derive(Default)]
pub(super) struct CrdIndex {
    /// The stored CRDs as of the last update of the index.
    seen: Table,
    /// The CRDs that are being deleted or whose status may have to change, by name.
    due: BTreeMap<Str, Record>,
    /// Each accepted name, as the group, the name, and the CRD that has it.
    accepted: BTreeSet<(Str, Str, Str)>,
}

impl CrdIndex {
    pub fn catch_up(&mut self, snapshot: &Snapshot) {
        let table = snapshot.table(CRDS);
        for (old, new) in table.changes_since(&self.seen) {
            if let Some(old) = old {
                self.due.remove(&old.key().name);
                for name in accepted_names(old) {
                    self.accepted.remove(&name);
                }
            }
            if let Some(new) = new {
                self.accepted.extend(accepted_names(new));
                if new.is_deleting() || !CrdOutline::of(new).is_at_rest {
                    self.due.insert(new.key().name.clone(), new.clone());
                }
            }
        }
        self.seen = table;
    }

    pub fn due(&self) -> Vec<Record> {
        self.due.values().cloned().collect()
    }

    /// The names of the other CRDs that have been given a name which this one asks for.
    pub fn rivals<'a>(&'a self, record: &'a Record) -> impl Iterator<Item = &'a Str> {
        let crd = CrdOutline::of(record);
        let holders = move |name: &'a str| {
            let first: (Str, Str, Str) = (crd.group().into(), name.into(), Str::default());
            self.accepted.range(first..).take_while(move |it| it.0 == crd.group() && it.1 == name)
        };
        let holders = status::all_names(crd.at("spec.names")).flat_map(holders);
        holders.map(|(.., holder)| holder).filter(|holder| **holder != record.key().name)
    }
}

fn accepted_names(record: &Record) -> impl Iterator<Item = (Str, Str, Str)> {
    let crd = CrdOutline::of(record);
    let names = status::all_names(crd.at("status.acceptedNames"));
    names.map(|name| (crd.group().into(), name.into(), record.key().name.clone()))
}
