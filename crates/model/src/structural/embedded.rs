//! `x-kubernetes-embedded-resource`: a whole object inside another, with its own type and metadata.

use super::node::SchemaNode;
use crate::validation::format::{DNS_1035_LABEL, DNS_LABEL, PATH_SEGMENT};
use crate::validation::meta;
use crate::{Cursor, GroupVersion, Path};

pub(super) fn validate(root: &SchemaNode, value: Cursor<'_>) {
    root.each_extension(value, &resource);
}

fn resource(node: &SchemaNode, object: Cursor<'_>) {
    if !node.is_resource || object.as_object().is_none() || matches!(object.path(), Path::Root) {
        return;
    }
    let api_version = object.field("apiVersion");
    let kind = object.field("kind");
    let is_given = |field: Cursor<'_>| field.required_set() && field.check(!field.is_zero(), "must not be empty");
    if is_given(api_version) {
        let rule = format_args!("unexpected GroupVersion string: {}", api_version.str());
        api_version.check(GroupVersion::parse(api_version.str()).is_some(), rule);
    }
    if is_given(kind) {
        validate_kind(kind);
    }

    let metadata = object.field("metadata");
    let prefix = metadata.field("generateName");
    prefix.object_to(prefix.str(), PATH_SEGMENT.objections(&format!("{}a", prefix.str())));
    metadata.field("name").is_empty_or(PATH_SEGMENT);
    metadata.field("namespace").is_empty_or(DNS_LABEL);
    metadata.field("generation").at_least(0);
    meta::labels(metadata.field("labels"));
    meta::annotations(metadata.field("annotations"));
    meta::owner_references(metadata.field("ownerReferences"));
    meta::finalizers(metadata.field("finalizers"));
}

/// Validates the name of a kind, in an embedded resource or in a CRD.
pub fn validate_kind(kind: Cursor<'_>) {
    let objections = DNS_1035_LABEL.objections(&kind.str().to_lowercase()).join(",");
    kind.check(objections.is_empty(), format_args!("may have mixed case, but should otherwise match: {objections}"));
}
