//! Which of an origin's resources are read, and in which version. Each that is stored is read once.

use std::collections::{BTreeMap, HashMap, HashSet};

use roadstead_fleet::ApiResource;
use roadstead_model::{GroupResource, Str, Value, schema};

use super::survey::{MAX_NAME_BYTES, MAX_RESOURCES};
use crate::import::Notes;

const CRDS: (&str, &str) = ("apiextensions.k8s.io", "customresourcedefinitions");
const API_SERVICES: (&str, &str) = ("apiregistration.k8s.io", "apiservices");

/// The resources that show what another one stores, or what nothing does.
const VIEWS: [(&str, &str); 3] = [("", "componentstatuses"), ("events.k8s.io", "events"), ("extensions", "ingresses")];

const ROADSTEAD: &str = "roadstead.dev";

/// What the origin's CRDs and APIServices say about its other resources.
#[derive(Default)]
pub(super) struct Definitions {
    /// By the name of each CRD.
    storage_versions: HashMap<Str, Str>,
    aggregated_groups: HashSet<Str>,
}

impl Definitions {
    pub fn learn(&mut self, resource: &GroupResource, object: &Value) {
        if self.storage_versions.len() + self.aggregated_groups.len() >= MAX_RESOURCES {
            return;
        }
        let bounded = |name: &str| Str::from(&name[..name.floor_char_boundary(MAX_NAME_BYTES)]);
        if resource.is(CRDS.0, CRDS.1) {
            let storage = object.at("spec.versions").items().iter().find(|version| version["storage"].is_true());
            self.storage_versions.insert(bounded(object.name()), bounded(storage.map_or("", |it| it["name"].str())));
        } else if resource.is(API_SERVICES.0, API_SERVICES.1) && object.has("spec.service") {
            self.aggregated_groups.insert(bounded(object.at("spec.group").str()));
        }
    }
}

pub(super) fn name_of(resource: &ApiResource) -> GroupResource {
    GroupResource::new(&resource.version.group, &resource.plural)
}

/// The resources that define others, and so are read first.
pub(super) fn definitions(served: &[ApiResource]) -> Vec<ApiResource> {
    let find = |(group, plural)| served.iter().find(|it| name_of(it).is(group, plural) && it.version.version == "v1");
    [CRDS, API_SERVICES].into_iter().filter_map(find).cloned().collect()
}

/// The other resources to read. Those that a copy cannot have are noted.
pub(super) fn rest(served: &[ApiResource], definitions: &Definitions, notes: &mut Notes) -> Vec<ApiResource> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for resource in served {
        by_name.entry((resource.version.group.as_str(), resource.plural.as_str())).or_default().push(resource);
    }

    let (mut chosen, mut aggregated, mut of_fleet, mut unknown) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (name @ (group, plural), versions) in by_name {
        let full_name = GroupResource::new(group, plural).to_string();
        let in_version = |wanted: &str| versions.iter().copied().find(|it| it.version.version == wanted);
        let mut built_in = schema::resources().iter().filter(|it| (it.group, it.plural) == name).peekable();

        let best = if name == CRDS || name == API_SERVICES || VIEWS.contains(&name) {
            continue;
        } else if built_in.peek().is_some() {
            built_in.find_map(|facts| in_version(facts.version))
        } else if let Some(storage_version) = definitions.storage_versions.get(full_name.as_str()) {
            in_version(storage_version)
        } else if name == (ROADSTEAD, "conversions") {
            None
        } else {
            let left_out = match group {
                ROADSTEAD => &mut of_fleet,
                _ if definitions.aggregated_groups.contains(group) => &mut aggregated,
                _ => &mut unknown,
            };
            left_out.push(full_name);
            continue;
        };
        chosen.extend(best.or(versions.first().copied()).cloned());
    }

    notes.add_list("not read, as an aggregated API server holds them", &aggregated);
    notes.add_list("not read, as Roadstead lacks their kind and no CRD that was read defines it", &unknown);
    notes.add_list("left out, as a virtual cluster takes over no fleet, virtual cluster or Operation", &of_fleet);
    chosen
}
