//! The union of the members' discovery and OpenAPI.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use roadstead_api::{Catalog, Result};
use roadstead_model::{GroupVersion, Map, Status, Value, value};

use super::FleetRequest;
use super::kind::{api_resource_of, resource_of};
use crate::discovery::root_of;
use crate::{ApiResource, Member};

const OPENAPI_TIMEOUT: Duration = Duration::from_secs(10);
/// Each is a few megabytes, and several times that when parsed.
const DOCUMENTS_AT_ONCE: usize = 4;

/// The parts of an OpenAPI document that are maps to be united.
const SECTIONS: [&str; 4] = ["paths", "definitions", "parameters", "components.schemas"];

impl FleetRequest {
    /// What any member serves, as just asked. Until one has answered, that is Kubernetes' own resources.
    pub async fn catalog(&self) -> Catalog {
        self.fleet.rediscover().await;
        let members = self.fleet.members();
        let mut united = HashMap::new();
        for api_resource in
            self.permitted.iter().filter_map(|it| members.get(it.name())).flat_map(|it| it.discovery().resources())
        {
            match united.entry((&api_resource.version, &api_resource.plural)) {
                Entry::Vacant(place) => {
                    place.insert(api_resource.clone());
                }
                Entry::Occupied(mut known) => {
                    let below = &mut known.get_mut().subresources;
                    let is_new = |new: &&crate::ApiSubresource| below.iter().all(|it| it.name != new.name);
                    below.extend(api_resource.subresources.iter().filter(is_new).cloned().collect::<Vec<_>>());
                }
            }
        }
        let mut resources: Vec<ApiResource> = united.into_values().collect();
        if resources.is_empty() {
            resources.extend(
                self.fleet.api().catalog().served().filter(|it| it.form.is_builtin()).map(|it| api_resource_of(it)),
            );
        }
        Catalog::of_remote(resources.iter().map(resource_of).collect())
    }

    /// `/openapi/v3`
    pub fn openapi_index(&self) -> Value {
        let api_resource = self.permitted.iter().flat_map(|member| member.discovery().resources());
        let roots: BTreeSet<_> = api_resource.map(|it| root_of(&it.version)).collect();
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
                member.discovery().resources().iter().filter(|it| version.is_none_or(|wanted| it.version == *wanted));
            covered.extend(resources.map(|it| (it.version.clone(), it.plural.clone())));
            covered.len() > known
        });
        // The hub's own credential reads these: they are the same for everyone, and hold no object.
        let read = async |member: std::sync::Arc<Member>| {
            let client = member.client()?;
            self.noting(&member, self.fleet.call_within(&member, OPENAPI_TIMEOUT, client.get(&path)).await)
        };
        let reads: Vec<_> = members.into_iter().map(read).collect();
        let mut documents = stream::iter(reads).buffered(DOCUMENTS_AT_ONCE);
        let mut united = Err(Status::no_route());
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
