//! The catalog's entries for one CRD.

use std::sync::Arc;

use roadstead_kinds::custom::CustomResource;
use roadstead_model::schema::{Shape, StructRef};
use roadstead_model::{Features, GroupVersion, Str, Value, compare_versions};

use super::{Form, Resource, StrategyRef};
use crate::crd::{CrdOutline, CustomVersion, ServedCrd};

/// The verbs of a custom resource, in the order in which Kubernetes' discovery lists them.
const VERBS: [&str; 8] = ["delete", "deletecollection", "get", "list", "patch", "create", "update", "watch"];

/// The catalog's resources for a CRD: one for each version, served or not.
pub(super) fn resources(crd: &Arc<ServedCrd>) -> Vec<Arc<Resource>> {
    let outline = CrdOutline::of(&crd.record);
    let (names, plural) = (outline.at("status.acceptedNames"), outline.at("spec.names.plural").str());
    let texts = |field: &str| names[field].strs().map(Str::from).collect();
    let resource = |(position, declared): (usize, &Value)| {
        let version = &crd.versions[position];
        let form = Form {
            version: GroupVersion::new(outline.group(), declared["name"].str()),
            api_version: version.api_version.clone(),
            kind: crd.kind.clone(),
            shape: Shape::Struct(StructRef::Custom(version.schema.clone())),
            strategy: StrategyRef::Shared(Arc::new(CustomResource::new(&crd.kind, declared, version.schema.clone()))),
            features: Features::default(),
        };
        let mut plain = Resource::storing(form, plural, declared.has("subresources.status"));
        // Kubernetes lists a custom resource's status before its scale.
        plain.subresources.reverse();
        Arc::new(Resource {
            singular: names["singular"].str().into(),
            list_kind: names["listKind"].str().into(),
            namespaced: outline.at("spec.scope") == "Namespaced",
            verbs: VERBS.map(Str::from).into(),
            short_names: texts("shortNames"),
            categories: texts("categories"),
            served: declared["served"].is_true(),
            deprecation: declared["deprecated"].is_true().then(|| deprecation(outline, declared)),
            custom: Some(CustomVersion { crd: crd.clone(), position }),
            ..plain
        })
    };
    outline.versions().iter().enumerate().map(resource).collect()
}

/// The warning for a deprecated version: the CRD's own text, or one that names the best version to move to.
fn deprecation(outline: &CrdOutline, version: &Value) -> Str {
    if let Some(warning) = version["deprecationWarning"].as_str() {
        return warning.into();
    }
    let (group, kind, own) = (outline.group(), outline.at("spec.names.kind").str(), version["name"].str());
    let usable = outline.versions().iter().filter(|it| it["served"].is_true() && !it["deprecated"].is_true());
    let best = usable.map(|it| it["name"].str()).min_by(|a, b| compare_versions(a, b));
    let advice = best.filter(|best| compare_versions(best, own).is_lt()).map(|it| format!("; use {group}/{it} {kind}"));
    format!("{group}/{own} {kind} is deprecated{}", advice.unwrap_or_default()).into()
}
