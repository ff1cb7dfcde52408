//! The SubjectAccessReview that a webhook is sent.

use std::str::FromStr;

use roadstead_model::selector::Operator;
use roadstead_model::{FieldSelector, Map, Selector, SettingsError, User, Value, value};

use crate::authz::Attributes;

/// The version of `authorization.k8s.io` that a webhook speaks.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ReviewVersion {
    /// `v1`.
    V1,
    /// `v1beta1`, in which a user's groups are called `group`.
    #[default]
    V1Beta1,
}

impl FromStr for ReviewVersion {
    type Err = SettingsError;

    fn from_str(text: &str) -> Result<Self, SettingsError> {
        match text {
            "v1" => Ok(Self::V1),
            "v1beta1" => Ok(Self::V1Beta1),
            _ => Err(SettingsError::new("authorization-webhook-version", "it must be v1 or v1beta1")),
        }
    }
}

/// The review's `spec` as match conditions see it: empty strings, groups and extras are present.
pub(super) fn spec(user: &User, asked: &Attributes<'_>) -> Value {
    let extra: Map = user.extra.iter().map(|(key, values)| (key.clone(), Value::from_iter(values))).collect();
    let mut spec =
        value!({"user": &user.name, "uid": &user.uid, "groups": Value::from_iter(&user.groups), "extra": extra});

    if asked.is_path() {
        spec.set("nonResourceAttributes", value!({"path": asked.path, "verb": asked.verb}));
        return spec;
    }
    let mut attributes = value!({
        "namespace": asked.namespace,
        "verb": asked.verb,
        "group": asked.group,
        "version": asked.version,
        "resource": asked.resource,
        "subresource": asked.subresource,
        "name": asked.name,
    });
    let selectors = [
        ("fieldSelector", field_requirements(asked.field_selector)),
        ("labelSelector", label_requirements(asked.label_selector)),
    ];
    for (name, requirements) in selectors {
        if !requirements.is_empty() {
            attributes.set(name, value!({"requirements": Value::from_iter(requirements)}));
        }
    }
    spec.set("resourceAttributes", attributes);
    spec
}

/// The whole review as it is sent, without what is empty.
pub(super) fn request(mut spec: Value, version: ReviewVersion) -> Value {
    for name in ["resourceAttributes", "nonResourceAttributes"] {
        if let Some(attributes) = spec.get_mut(name) {
            attributes.make_object().retain(|_, field| !field.is_zero());
        }
    }
    spec.make_object().retain(|name, field| name.ends_with("Attributes") || !field.is_zero());

    let api_version = match version {
        ReviewVersion::V1 => "authorization.k8s.io/v1",
        ReviewVersion::V1Beta1 => {
            let groups = spec.take("groups");
            spec.set("group", groups);
            "authorization.k8s.io/v1beta1"
        }
    };
    value!({
        "kind": "SubjectAccessReview",
        "apiVersion": api_version,
        "metadata": {},
        "spec": spec,
        "status": {"allowed": false},
    })
}

// A selector that does not parse, or a part of one that a review cannot express, is left out. That asks for more than
// the request does, and never for less.

fn field_requirements(text: &str) -> Vec<Value> {
    let selector = FieldSelector::parse(text).unwrap_or_default();
    let requirements = selector.requirements.iter().filter(|it| !it.is_path()).map(|requirement| {
        let operator = if requirement.equal { "In" } else { "NotIn" };
        value!({"key": &requirement.field, "operator": operator, "values": [&requirement.value]})
    });
    requirements.collect()
}

fn label_requirements(text: &str) -> Vec<Value> {
    let Ok(selector) = Selector::parse(text) else { return Vec::new() };
    let requirements = selector.requirements().iter().filter_map(|requirement| {
        let operator = match requirement.operator() {
            Operator::Equals | Operator::In => "In",
            Operator::NotEquals | Operator::NotIn => "NotIn",
            Operator::Exists => "Exists",
            Operator::DoesNotExist => "DoesNotExist",
            Operator::GreaterThan | Operator::LessThan => return None,
        };
        let values = Some(Value::from_iter(requirement.values())).filter(|values| !values.is_zero());
        Some(value!({"key": requirement.key(), "operator": operator, "values": values}))
    });
    requirements.collect()
}
