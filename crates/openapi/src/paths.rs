//! The paths of one resource, and the operations on each.

use roadstead_model::{Str, Value, value};

use crate::definitions::{Definitions, Kind};
use crate::operation::{self, OperationTarget, OperationVerb, PRETTY};
use crate::{Served, ServedSubresource, streams};

const ON_COLLECTION: [OperationVerb; 3] = [OperationVerb::List, OperationVerb::Create, OperationVerb::DeleteCollection];
const ON_OBJECT: [OperationVerb; 4] =
    [OperationVerb::Get, OperationVerb::Update, OperationVerb::Patch, OperationVerb::Delete];
const ON_SUBRESOURCE: [OperationVerb; 5] =
    [OperationVerb::Get, OperationVerb::Create, OperationVerb::Update, OperationVerb::Patch, OperationVerb::Delete];
const ON_PROXY: [OperationVerb; 7] = [
    OperationVerb::Get,
    OperationVerb::Create,
    OperationVerb::Update,
    OperationVerb::Patch,
    OperationVerb::Delete,
    OperationVerb::Head,
    OperationVerb::Options,
];

/// Each path that has an operation, with its path item.
pub(crate) fn of(resource: &Served, definitions: &mut Definitions) -> Vec<(String, Value)> {
    let Served { group, version, plural, kind, .. } = resource;
    let root = if group.is_empty() { format!("/api/{version}") } else { format!("/apis/{group}/{version}") };
    let (scope, scope_name) = if resource.namespaced { ("/namespaces/{namespace}", "Namespaced") } else { ("", "") };
    let collection = format!("{root}{scope}/{plural}");
    let [object, list] = definitions.resource(resource);
    let target = OperationTarget {
        resource,
        kind: [group, version, kind],
        name: format!("{scope_name}{kind}"),
        object: Some(object),
        list,
    };

    let mut paths = vec![
        item(collection.clone(), &ON_COLLECTION, &resource.verbs, &target, definitions),
        item(format!("{collection}/{{name}}"), &ON_OBJECT, &resource.verbs, &target, definitions),
    ];
    if resource.namespaced {
        let everywhere = OperationTarget { name: format!("{kind}ForAllNamespaces"), ..target.clone() };
        paths.push(item(format!("{root}/{plural}"), &[OperationVerb::List], &resource.verbs, &everywhere, definitions));
    }
    // Kubernetes describes the older way to watch only for its own resources.
    if resource.schema.is_none() {
        let mut watch = |path: String, action, name: String| {
            paths.push(item(
                path,
                &[action],
                &resource.verbs,
                &OperationTarget { name, ..target.clone() },
                definitions,
            ));
        };
        watch(format!("{root}/watch{scope}/{plural}"), OperationVerb::WatchList, format!("{scope_name}{kind}List"));
        watch(format!("{root}/watch{scope}/{plural}/{{name}}"), OperationVerb::Watch, format!("{scope_name}{kind}"));
        if resource.namespaced {
            watch(format!("{root}/watch/{plural}"), OperationVerb::WatchList, format!("{kind}ListForAllNamespaces"));
        }
    }
    for subresource in &resource.subresources {
        let inner = subresource_target(subresource, &target, definitions);
        let path = format!("{collection}/{{name}}/{}", subresource.name);
        let verbs = &subresource.verbs;
        if subresource.name == "proxy" && inner.object.is_none() {
            let deeper = OperationTarget { name: format!("{}WithPath", inner.name), ..inner.clone() };
            paths.push(item(format!("{path}/{{path}}"), &ON_PROXY, verbs, &deeper, definitions));
            paths.push(item(path, &ON_PROXY, verbs, &inner, definitions));
        } else {
            paths.push(item(path, &ON_SUBRESOURCE, verbs, &inner, definitions));
        }
    }
    paths.into_iter().flatten().collect()
}

fn subresource_target<'a>(
    of: &'a ServedSubresource,
    parent: &OperationTarget<'a>,
    definitions: &mut Definitions,
) -> OperationTarget<'a> {
    let kind: Kind<'a> = if of.version.is_empty() {
        [parent.kind[0], parent.kind[1], &of.kind]
    } else {
        [&of.group, &of.version, &of.kind]
    };
    let object = match of.name.as_str() {
        // Discovery says `Pod`, but the answer is text.
        "log" => Some(value!({"type": "string"})),
        _ if kind == parent.kind => parent.object.clone(),
        _ => definitions.builtin_kind(kind),
    };
    let name = format!("{}{}", parent.name, operation::capitalize(&of.name));
    OperationTarget { resource: parent.resource, kind, name, object, list: Value::Null }
}

fn item(
    path: String,
    actions: &[OperationVerb],
    verbs: &[Str],
    target: &OperationTarget<'_>,
    definitions: &mut Definitions,
) -> Option<(String, Value)> {
    let mut item = Value::Null;
    for action in actions.iter().filter(|action| verbs.iter().any(|verb| verb == action.verb())) {
        item.set(action.method(), operation::describe(*action, target, definitions));
    }
    let subresource = path.split_once("{name}/").map_or("", |(_, rest)| rest.trim_end_matches("/{path}"));
    let mut queries = streams::parameters(subresource).to_vec();
    queries.extend(target.object.is_some().then_some(PRETTY));
    item.as_object_mut()?.insert("parameters", operation::path_parameters(&path, &queries, definitions.dialect));
    Some((path, item))
}
