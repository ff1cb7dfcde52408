//! Kubernetes' extensions that refuse values: embedded resources, and lists whose items must differ.

use std::collections::HashSet;

use super::node::Node;
use super::ratchet::identity;
use crate::schema::ListKind;
use crate::validation::format::{DNS_1035_LABEL, DNS_LABEL, PATH_SEGMENT};
use crate::validation::meta;
use crate::{Cursor, GroupVersion, Path, Report, Value};

pub(super) fn validate(root: &Node, value: Cursor<'_>, old: Option<&Value>) {
    walk(root, value, &resource);
    let (repeats, earlier) = (Report::default(), Report::default());
    walk(root, Cursor::new(&value, &repeats), &distinct_items);
    if repeats.count() > 0 {
        // As in Kubernetes, an object that is stored with a repeat may have any.
        old.inspect(|old| walk(root, Cursor::new(old, &earlier), &distinct_items));
        if earlier.count() == 0 {
            walk(root, value, &distinct_items);
        }
    }
}

fn walk(node: &Node, value: Cursor<'_>, visit: &dyn Fn(&Node, Cursor<'_>)) {
    if !node.holds.extensions {
        return;
    }
    visit(node, value);
    match (&node.items, &node.additional) {
        (Some(items), _) => value.each().for_each(|item| walk(items, item, visit)),
        (_, Some(values)) if node.properties.is_empty() => {
            value.each_entry().for_each(|(_, entry)| walk(values, entry, visit));
        }
        _ => value.each_field().for_each(|(name, field)| _ = node.property(name).map(|it| walk(it, field, visit))),
    }
}

fn resource(node: &Node, object: Cursor<'_>) {
    if !node.is_resource || object.as_object().is_none() || matches!(object.path(), Path::Root) {
        return;
    }
    let (api_version, kind) = (object.field("apiVersion"), object.field("kind"));
    let is_given = |field: Cursor<'_>| field.required_set() && field.check(!field.is_zero(), "must not be empty");
    if is_given(api_version) {
        api_version.check(GroupVersion::parse(api_version.str()).is_some(), "must be a version or group/version");
    }
    if is_given(kind) {
        let rule = format_args!("in lowercase it {}", DNS_1035_LABEL.rule());
        kind.check(DNS_1035_LABEL.accepts(&kind.str().to_lowercase()), rule);
    }
    let metadata = object.field("metadata");
    metadata.field("name").is_empty_or(PATH_SEGMENT);
    let prefix = metadata.field("generateName");
    prefix.check(!prefix.str().contains(['/', '%']), "may not contain '/' or '%'");
    metadata.field("namespace").is_empty_or(DNS_LABEL);
    metadata.field("generation").at_least(0);
    meta::labels(metadata.field("labels"));
    meta::annotations(metadata.field("annotations"));
    meta::owner_references(metadata.field("ownerReferences"));
    meta::finalizers(metadata.field("finalizers"));
}

fn distinct_items(node: &Node, list: Cursor<'_>) {
    let keys = match &node.list {
        ListKind::Atomic => return,
        ListKind::Set => None,
        ListKind::Keyed(keys) => Some(keys),
    };
    if let Some(odd) = keys.and_then(|_| list.each().find(|item| item.is_set() && item.as_object().is_none())) {
        return odd.invalid("must be an object for an array of list-type map");
    }
    if list.items().len() < 2 {
        return;
    }
    let (mut seen, mut reported) = (HashSet::new(), HashSet::new());
    for item in list.each() {
        if seen.replace(identity(node, &item)).is_some_and(|repeated| reported.insert(repeated)) {
            let key =
                |keys: &Vec<_>| item.entries().iter().filter(|(name, _)| keys.iter().any(|it| it == name)).collect();
            item.holding(&keys.map_or_else(|| item.value().clone(), |keys| Value::Object(key(keys)))).duplicate();
        }
    }
}
