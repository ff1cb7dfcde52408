//! The union of the members' discovery and OpenAPI.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use roadstead_api::{Catalog, Result};
use roadstead_model::{GroupVersion, Map, Status, Value, value};

use super::Visit;
use super::kind::{offer_of, resource_of};
use crate::offer::root_of;
use crate::{Member, Offered};

const OPENAPI_PATIENCE: Duration = Duration::from_secs(10);
/// Each is a few megabytes, and several times that when parsed.
const DOCUMENTS_AT_ONCE: usize = 4;

/// The parts of an OpenAPI document that are maps to be united.
const SECTIONS: [&str; 4] = ["paths", "definitions", "parameters", "components.schemas"];

impl Visit {
    /// What any member serves, as just asked. Until one has answered, that is Kubernetes' own resources.
    pub async fn catalog(&self) -> Catalog {
        self.fleet.rediscover().await;
        let (members, mut united) = (self.fleet.members(), HashMap::new());
        for offered in
            self.permitted.iter().filter_map(|it| members.get(it.name())).flat_map(|it| it.offer().resources())
        {
            match united.entry((&offered.version, &offered.plural)) {
                Entry::Vacant(place) => drop(place.insert(offered.clone())),
                Entry::Occupied(mut known) => {
                    let below = &mut known.get_mut().subresources;
                    let is_new = |new: &&crate::OfferedSubresource| below.iter().all(|it| it.name != new.name);
                    below.extend(offered.subresources.iter().filter(is_new).cloned().collect::<Vec<_>>());
                }
            }
        }
        let mut resources: Vec<Offered> = united.into_values().collect();
        if resources.is_empty() {
            resources
                .extend(self.fleet.api().catalog().served().filter(|it| it.form.is_builtin()).map(|it| offer_of(it)));
        }
        Catalog::of_remote(resources.iter().map(resource_of).collect())
    }

    /// `/openapi/v3`
    pub fn openapi_index(&self) -> Value {
        let offered = self.permitted.iter().flat_map(|member| member.offer().resources());
        let roots: BTreeSet<_> = offered.map(|it| root_of(&it.version)).collect();
        let entry = |root: String| (root[1..].to_owned(), value!({"serverRelativeURL": format!("/openapi/v3{root}")}));
        value!({"paths": roots.into_iter().map(entry).collect::<Map>()})
    }

    /// The OpenAPI v3 document of a group version, or with `None` the v2 document of all. Where members differ about a
    /// kind, the newest decides.
    pub async fn openapi(&self, version: Option<&GroupVersion>) -> Result<Value> {
        let path = version.map_or_else(|| "/openapi/v2".into(), |version| format!("/openapi/v3{}", root_of(version)));
        let mut members: Vec<_> = self.permitted.iter().filter(|member| member.outage().is_none()).cloned().collect();
        members.sort_by_key(|member| std::cmp::Reverse(release(member)));
        let mut covered = HashSet::new();
        members.retain(|member| {
            let known = covered.len();
            let resources =
                member.offer().resources().iter().filter(|it| version.is_none_or(|wanted| it.version == *wanted));
            covered.extend(resources.map(|it| (it.version.clone(), it.plural.clone())));
            covered.len() > known
        });
        // The hub's own credential reads these: they are the same for everyone, and hold no object.
        let read = async |member: std::sync::Arc<Member>| {
            let client = member.client()?;
            self.noting(&member, self.fleet.call_within(&member, OPENAPI_PATIENCE, client.get(&path)).await)
        };
        let reads: Vec<_> = members.into_iter().map(read).collect();
        let (mut documents, mut united) = (stream::iter(reads).buffered(DOCUMENTS_AT_ONCE), Err(Status::no_route()));
        while let Some(document) = documents.next().await {
            match (&mut united, document) {
                (Ok(united), Ok(document)) => unite(united, document),
                (Ok(_), Err(_)) => {}
                (Err(_), first) => united = first,
            }
        }
        united
    }
}

/// The numbers of a version such as `v1.34.3-gke.1`.
fn release(member: &Member) -> Vec<u32> {
    member.version().split(['v', '.', '-', '+']).skip(1).map_while(|number| number.parse().ok()).collect()
}

fn unite(united: &mut Value, mut other: Value) {
    for section in SECTIONS {
        if let Value::Object(entries) = other.take(section) {
            let known = united.entry(section).make_object();
            let new: Vec<_> = entries.into_iter().filter(|(name, _)| !known.contains_key(name)).collect();
            known.extend(new);
        }
    }
}
