//! The paths of one resource, and the operations on each.

use roadstead_model::{Str, Value, value};

use crate::definitions::{Definitions, Kind};
use crate::operation::{self, Action, PRETTY, Target};
use crate::{Served, ServedSubresource, streams};

const ON_COLLECTION: [Action; 3] = [Action::List, Action::Create, Action::DeleteCollection];
const ON_OBJECT: [Action; 4] = [Action::Get, Action::Update, Action::Patch, Action::Delete];
const ON_SUBRESOURCE: [Action; 5] = [Action::Get, Action::Create, Action::Update, Action::Patch, Action::Delete];
const ON_PROXY: [Action; 7] =
    [Action::Get, Action::Create, Action::Update, Action::Patch, Action::Delete, Action::Head, Action::Options];

/// Each path that has an operation, with its path item.
pub(crate) fn of(resource: &Served, definitions: &mut Definitions) -> Vec<(String, Value)> {
    let Served { group, version, plural, kind, .. } = resource;
    let root = if group.is_empty() { format!("/api/{version}") } else { format!("/apis/{group}/{version}") };
    let (scope, scope_name) = if resource.namespaced { ("/namespaces/{namespace}", "Namespaced") } else { ("", "") };
    let collection = format!("{root}{scope}/{plural}");
    let [object, list] = definitions.resource(resource);
    let target = Target {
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
        let everywhere = Target { name: format!("{kind}ForAllNamespaces"), ..target.clone() };
        paths.push(item(format!("{root}/{plural}"), &[Action::List], &resource.verbs, &everywhere, definitions));
    }
    // Kubernetes describes the older way to watch only for its own resources.
    if resource.schema.is_none() {
        let mut watch = |path: String, action, name: String| {
            paths.push(item(path, &[action], &resource.verbs, &Target { name, ..target.clone() }, definitions));
        };
        watch(format!("{root}/watch{scope}/{plural}"), Action::WatchList, format!("{scope_name}{kind}List"));
        watch(format!("{root}/watch{scope}/{plural}/{{name}}"), Action::Watch, format!("{scope_name}{kind}"));
        if resource.namespaced {
            watch(format!("{root}/watch/{plural}"), Action::WatchList, format!("{kind}ListForAllNamespaces"));
        }
    }
    for subresource in &resource.subresources {
        let inner = subresource_target(subresource, &target, definitions);
        let path = format!("{collection}/{{name}}/{}", subresource.name);
        let verbs = &subresource.verbs;
        if subresource.name == "proxy" && inner.object.is_none() {
            let deeper = Target { name: format!("{}WithPath", inner.name), ..inner.clone() };
            paths.push(item(format!("{path}/{{path}}"), &ON_PROXY, verbs, &deeper, definitions));
            paths.push(item(path, &ON_PROXY, verbs, &inner, definitions));
        } else {
            paths.push(item(path, &ON_SUBRESOURCE, verbs, &inner, definitions));
        }
    }
    paths.into_iter().flatten().collect()
}

fn subresource_target<'a>(of: &'a ServedSubresource, parent: &Target<'a>, definitions: &mut Definitions) -> Target<'a> {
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
    Target { resource: parent.resource, kind, name, object, list: Value::Null }
}

fn item(
    path: String,
    actions: &[Action],
    verbs: &[Str],
    target: &Target<'_>,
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
