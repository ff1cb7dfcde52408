//! What the caller is told: each object's change, or each object's fault.

use std::collections::HashSet;
use std::fmt::Write;

use roadstead_model::{Status, Value, value};
use roadstead_store::{Record, Revision, stored};

use crate::KIND;
use crate::item::Item;

/// A refusal gives this many objects' reasons at length, and cuts the others short.
const LONG_REASONS: usize = 100;
const LONG_REASON_BYTES: usize = 8 << 10;
const SHORT_REASON_BYTES: usize = 256;

/// The ChangeRequest that answers. `revision` is that of the commit, if there was one.
pub(crate) fn answer(
    items: Vec<Item>,
    parent: Option<Item>,
    revision: Option<Revision>,
    operation: Option<&Record>,
) -> Value {
    let change = |item: Item| {
        let mut change = item.outcome?.ok()?.change;
        if let Some((after, revision)) = change.at_mut("after").zip(revision) {
            stored::set_revision(after, revision);
        }
        Some(change)
    };
    let mut status = value!({"changes": Value::from_iter(items.into_iter().filter_map(change))});
    status.set("parent", parent.and_then(change));
    status.set("resourceVersion", revision.map(|revision| revision.to_string()));
    status.set("operation", operation.map(|operation| &operation.key().name));
    value!({"apiVersion": KIND.api_version, "kind": KIND.kind, "metadata": {}, "status": status})
}

/// The refusal of a change set, if any of its objects is refused. It has the code of the first.
///
/// An object that only lacks a Namespace or a CRD which is itself refused comes behind the others.
pub(crate) fn refusal<'a>(items: impl Iterator<Item = &'a Item>) -> Option<Status> {
    let mut refused: Vec<_> = items.filter_map(|item| Some((item, item.refusal()?))).collect();
    let references = || refused.iter().map(|(item, _)| &item.reference);
    let namespaces: HashSet<_> = references().filter(|it| it.is("", "Namespace")).map(|it| it.name.clone()).collect();
    let crds = references().filter(|it| it.is("apiextensions.k8s.io", "CustomResourceDefinition"));
    let groups: HashSet<_> = crds.filter_map(|crd| Some(crd.name.split_once('.')?.1.to_owned())).collect();
    refused.sort_by_key(|(item, why)| {
        why.is_not_found()
            && (namespaces.contains(&item.reference.namespace) || groups.contains(item.reference.group()))
    });

    let (_, first) = refused.first()?;
    let count = if refused.len() == 1 { "1 object is".into() } else { format!("{} objects are", refused.len()) };
    let mut refusal = Status::new(first.code, &first.reason, format_args!("nothing was changed, as {count} refused:"));
    refusal.details.copy_from(&first.details, "retryAfterSeconds");
    refusal = refusal.about("roadstead.dev", KIND.kind, "");
    for (position, (item, why)) in refused.into_iter().enumerate() {
        let most = if position < LONG_REASONS { LONG_REASON_BYTES } else { SHORT_REASON_BYTES };
        let text = &why.message[..why.message.floor_char_boundary(most)];
        let line = format!("{}: {}", item.reference, text.replace(char::is_control, " "));
        write!(refusal.message, "\n{line}").expect("a string accepts every write");
        refusal = refusal.with_cause(&why.reason, &item.field, line);
    }
    Some(refusal)
}
