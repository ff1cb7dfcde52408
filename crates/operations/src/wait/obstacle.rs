//! Why an object is stuck, as its dependents and its Events tell it. Nothing is told that the user could not list.

use std::collections::{HashMap, HashSet, VecDeque};

use roadstead_access::authz::Attributes;
use roadstead_api::Api;
use roadstead_kinds::settled::{self, Standing};
use roadstead_model::{User, Value};
use roadstead_store::{Record, Scope, Snapshot};

use super::readiness::read_lean;

/// How many dependents are gathered, how many of their dependents are looked for, and how many are parsed.
const MAX_GATHERED: usize = 5000;
const MAX_OWNERS: usize = 64;
const MAX_PARSED: usize = 200;
const MAX_PARSED_BYTES: usize = 4 << 20;

/// How many Events of the namespace are looked through.
const MAX_EVENTS: usize = 50_000;

/// What holds an object up, beyond what its own status says: the state of a dependent, such as a pod that cannot pull its
/// image, or else a warning, such as that of a quota or a webhook which refuses its pods.
pub fn obstacle(api: &Api, snapshot: &Snapshot, user: &User, object: &Record) -> Option<String> {
    let search = ObstacleSearch { api, snapshot, user };
    let own = read_lean(api, object)?;
    let told = settled::obstacle(&own);

    let mut unsettled = Vec::new();
    for record in search.dependents(object) {
        let Some(dependent) = read_lean(api, &record) else { continue };
        let is_stuck = record.is_deleting() || settled::standing(&dependent, None) != Standing::Settled;
        match settled::obstacle(&dependent) {
            // A Deployment repeats what its ReplicaSet says.
            Some(obstacle) if told.as_ref() == Some(&obstacle) => return None,
            Some(obstacle) if is_stuck => return Some(format!("{}: {obstacle}", name_of(&dependent))),
            _ if is_stuck => unsettled.push((record, name_of(&dependent))),
            _ => {}
        }
    }
    // What is being deleted may have a finalizer because a write to it is refused, which only an Event tells.
    if told.is_some() && !object.is_deleting() {
        return None;
    }
    search.warning(object, &unsettled).or_else(|| {
        let (record, pod) = unsettled.iter().find(|(record, _)| record.key().resource == "pods")?;
        let state = if record.is_deleting() { "is still terminating" } else { "is not ready" };
        Some(format!("{pod} {state}")).filter(|_| own["kind"] != "Job")
    })
}

fn name_of(object: &Value) -> String {
    format!("{} {:?}", object["kind"].str().to_lowercase(), object.name())
}

struct ObstacleSearch<'a> {
    api: &'a Api,
    snapshot: &'a Snapshot,
    user: &'a User,
}

impl ObstacleSearch<'_> {
    fn may_list(&self, stored_as: &str, namespace: &str) -> bool {
        let (resource, group) = stored_as.split_once('.').unwrap_or((stored_as, ""));
        let asked = Attributes { verb: "list", group, resource, namespace, ..Attributes::default() };
        self.api.authorizer().decide_by_modes(self.user, &asked).is_allowed()
    }

    /// The dependents that the user may see, at any depth, with the most suspect first.
    fn dependents(&self, object: &Record) -> Vec<Record> {
        let (mut owners, mut seen) = (VecDeque::from([object.clone()]), HashSet::from([object.key().clone()]));
        let (mut found, mut rights) = (Vec::new(), HashMap::new());
        for _ in 0..MAX_OWNERS {
            let Some(owner) = owners.pop_front() else { break };
            for record in self.snapshot.dependents(owner.uid()).take(MAX_GATHERED.saturating_sub(seen.len())) {
                let key = record.key();
                // Anybody can name any uid as an owner, but ownership does not reach into another namespace.
                let is_owned = owner.key().namespace.is_empty() || owner.key().namespace == key.namespace;
                if !is_owned || !seen.insert(key.clone()) {
                    continue;
                }
                if key.resource != "pods" {
                    owners.push_back(record.clone());
                }
                let place = (key.resource.clone(), key.namespace.clone());
                if *rights.entry(place).or_insert_with(|| self.may_list(&key.resource, &key.namespace)) {
                    found.push(record);
                }
            }
        }

        // Why a dependent is not ready has no bearing on a deletion.
        found.retain(|record| record.is_deleting() || !object.is_deleting());

        // Of a large workload's pods, those that do not run or have changed last are the likeliest to be stuck.
        found.sort_by_cached_key(|record| {
            let is_fine = matches!(record.field("status.phase"), Some("Running" | "Succeeded"));
            (record.is_deleting() != object.is_deleting(), is_fine, u64::MAX - record.revision().0)
        });
        let mut bytes = 0;
        let fits = |record: &Record| {
            bytes += record.body().len();
            bytes <= MAX_PARSED_BYTES
        };
        found.into_iter().take(MAX_PARSED).take_while(fits).collect()
    }

    /// A warning about the object or one of these dependents, unless a later Event about the same object has outdated it.
    fn warning(&self, object: &Record, dependents: &[(Record, String)]) -> Option<String> {
        let namespace = Some(object.key().namespace.as_str()).filter(|it| !it.is_empty()).unwrap_or("default");
        if !self.may_list("events", namespace) {
            return None;
        }
        let dependents = dependents.iter().map(|(record, name)| (record.uid(), format!("{name}: ")));
        let subjects = Vec::from_iter([(object.uid(), String::new())].into_iter().chain(dependents));

        let mut latest: HashMap<&str, Option<Record>> = subjects.iter().map(|(uid, _)| (*uid, None)).collect();
        for event in self.snapshot.scan(&Scope::resource("events").in_namespace(namespace), None).take(MAX_EVENTS) {
            if let Some(known) = event.field("involvedObject.uid").and_then(|uid| latest.get_mut(uid))
                && known.as_ref().is_none_or(|known| known.revision() < event.revision())
            {
                *known = Some(event);
            }
        }

        subjects.iter().find_map(|(uid, prefix)| {
            let event = latest[uid].as_ref().filter(|event| event.field("type") == Some("Warning"))?;
            let event = read_lean(self.api, event)?;
            Some(format!("{prefix}{}: {}", event["reason"].str(), event["message"].str()))
        })
    }
}
