//! The paths of one resource, and the operations on each.

use roadstead_model::{Str, Value, value};

use crate::definitions::{Definitions, Kind};
use crate::operation::{self, Action, Target};
use crate::{Served, ServedSubresource};

const ON_COLLECTION: [Action; 3] = [Action::List, Action::Create, Action::DeleteCollection];
const ON_OBJECT: [Action; 4] = [Action::Get, Action::Update, Action::Patch, Action::Delete];
const ON_SUBRESOURCE: [Action; 5] = [Action::Get, Action::Create, Action::Update, Action::Patch, Action::Delete];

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
    for subresource in &resource.subresources {
        let inner = subresource_target(subresource, &target, definitions);
        let path = format!("{collection}/{{name}}/{}", subresource.name);
        paths.push(item(path, &ON_SUBRESOURCE, &subresource.verbs, &inner, definitions));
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
    item.as_object_mut()?.insert("parameters", operation::path_parameters(&path, definitions.dialect));
    Some((path, item))
}
