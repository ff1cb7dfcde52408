//! The four reviews by which a client asks what is allowed.

use futures_util::future::BoxFuture;
use roadstead_access::authz::Attributes;
use roadstead_api::{Answer, Api, Call, Object, Result, Target};
use roadstead_model::selector::{Operator, Requirement};
use roadstead_model::validation::format::{LABEL_VALUE, QUALIFIED_NAME};
use roadstead_model::{Cursor, FieldSelector, GroupKind, Report, Selector, Status, User, Value, value};

const GROUP: &str = "authorization.k8s.io";

/// SubjectAccessReview, LocalSubjectAccessReview and SelfSubjectAccessReview.
pub(super) fn review_access<'a>(
    api: &'a Api,
    call: &'a Call,
    target: &'a Target,
    mut review: Value,
) -> BoxFuture<'a, Result<Answer>> {
    Box::pin(async move {
        let (is_self, report) = (target.form().kind == "SelfSubjectAccessReview", Report::default());
        validate(Cursor::new(&review, &report), is_self, &target.namespace);
        let faults = report.take_faults();
        if !faults.is_empty() {
            return Err(Status::invalid(&GroupKind::new(GROUP, ""), "", &faults));
        }
        api.latest().await?;
        let spec = &review["spec"];
        let other = User { name: spec["user"].str().into(), ..User::from_value(spec) };
        let status = answer(api, if is_self { &call.user } else { &other }, spec).await;
        review.set("status", status);
        Ok(Answer::created(Object::Made(review)))
    })
}

fn validate(review: Cursor<'_>, is_self: bool, namespace: &str) {
    let spec = review.field("spec");
    let (resource, path) = (spec.field("resourceAttributes"), spec.field("nonResourceAttributes"));
    path.check(path.is_null() || resource.is_null(), "cannot be specified in combination with resourceAttributes");
    resource.check(
        path.is_set() || resource.is_set(),
        "exactly one of nonResourceAttributes or resourceAttributes must be specified",
    );
    if !is_self && spec["user"].is_zero() && spec["groups"].is_zero() {
        spec.field("user").holding(&"".into()).invalid("at least one of user or group must be specified");
    }
    let metadata = review.field("metadata");
    let is_bare = |(name, field): (&str, &Value)| matches!(name, "managedFields" | "namespace") || field.is_zero();
    metadata.check(metadata.entries().iter().all(is_bare), "must be empty");
    if !namespace.is_empty() {
        path.check(path.is_null(), "disallowed on this kind of request");
        if resource.is_set() {
            resource.field("namespace").check(resource["namespace"] == namespace, "must match metadata.namespace");
        }
    }
    for (name, is_labels) in [("fieldSelector", false), ("labelSelector", true)] {
        if let Some(selector) = resource.field(name).present() {
            validate_selector(selector, is_labels);
        }
    }
}

/// Validates a review's selector. An unknown operator passes: it may come from a newer server, and ignoring it only
/// widens the question.
fn validate_selector(selector: Cursor<'_>, is_labels: bool) {
    let (raw, requirements) = (selector.field("rawSelector"), selector.field("requirements"));
    raw.check(raw.is_zero() || requirements.is_zero(), "may not specified at the same time as requirements");
    if raw.is_zero() && requirements.is_zero() {
        requirements.missing("either this or rawSelector must be set");
    }
    for requirement in requirements.each() {
        let (key, values) = (requirement.field("key"), requirement.field("values"));
        match (requirement["operator"].str(), values.is_zero()) {
            ("In" | "NotIn", true) => values.missing("In and NotIn need values"),
            ("Exists" | "DoesNotExist", false) => values.forbidden("Exists and DoesNotExist take no values"),
            _ => {}
        }
        if is_labels {
            key.is(QUALIFIED_NAME);
            values.each().for_each(|value| _ = value.is(LABEL_VALUE));
        } else {
            key.required();
        }
    }
}

async fn answer(api: &Api, user: &User, spec: &Value) -> Value {
    let (resource, path) = (&spec["resourceAttributes"], &spec["nonResourceAttributes"]);
    let (field_selector, understood_fields) = read_field_selector(&resource["fieldSelector"]);
    let (label_selector, understood_labels) = read_label_selector(&resource["labelSelector"]);
    let asked = Attributes {
        verb: if resource.is_set() { resource["verb"].str() } else { path["verb"].str() },
        group: resource["group"].str(),
        version: Some(resource["version"].str()).filter(|version| !version.is_empty()).unwrap_or("*"),
        resource: resource["resource"].str(),
        subresource: resource["subresource"].str(),
        namespace: resource["namespace"].str(),
        name: resource["name"].str(),
        field_selector: &field_selector,
        label_selector: &label_selector,
        path: path["path"].str(),
    };
    let mut errors: Vec<_> = [("fieldSelector", understood_fields), ("labelSelector", understood_labels)]
        .into_iter()
        .filter(|(_, understood)| !understood)
        .map(|(name, _)| format!("spec.resourceAttributes.{name} ignored due to parse error"))
        .collect();

    let decision = api.authorizer().consult(user, &asked).await;
    errors.splice(..0, decision.failure());
    let mut status = value!({"reason": decision.reason(user), "evaluationError": errors.join("; ")});
    status.make_object().retain(|_, text| !text.is_zero());
    status.set("allowed", decision.is_allowed());
    status.set("denied", decision.is_denied().then_some(true));
    status
}

/// The selector as a query would spell it, and whether all of it can be spelled so.
fn read_field_selector(selector: &Value) -> (String, bool) {
    let (raw, requirements) = (selector["rawSelector"].str(), selector["requirements"].items());
    if requirements.is_empty() {
        return (raw.into(), FieldSelector::parse(raw).is_ok());
    }
    let term = |requirement: &Value| {
        let sign = match requirement["operator"].str() {
            "In" => "=",
            "NotIn" => "!=",
            _ => return None,
        };
        let (key, [value]) = (requirement["key"].str(), requirement["values"].items()) else { return None };
        let value = value.str().replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        (!key.contains(['\\', ',', '=', '!'])).then(|| [key, sign, &value].concat())
    };
    let terms: Vec<_> = requirements.iter().filter_map(term).collect();
    (terms.join(","), terms.len() == requirements.len())
}

/// The same for a label selector.
fn read_label_selector(selector: &Value) -> (String, bool) {
    let (raw, requirements) = (selector["rawSelector"].str(), selector["requirements"].items());
    if requirements.is_empty() {
        return (raw.into(), Selector::parse(raw).is_ok());
    }
    let term = |expression: &Value| {
        let requirement = Requirement::from_expression(expression).ok()?;
        let (key, values) = (requirement.key(), requirement.values().join(","));
        match requirement.operator() {
            Operator::In => Some(format!("{key} in ({values})")),
            Operator::NotIn => Some(format!("{key} notin ({values})")),
            Operator::Exists => Some(key.to_owned()),
            Operator::DoesNotExist => Some(format!("!{key}")),
            _ => None,
        }
    };
    let terms: Vec<_> = requirements.iter().filter_map(term).collect();
    (terms.join(","), terms.len() == requirements.len())
}

/// SelfSubjectRulesReview.
pub(super) fn review_rules<'a>(
    api: &'a Api,
    call: &'a Call,
    target: &'a Target,
    review: Value,
) -> BoxFuture<'a, Result<Answer>> {
    Box::pin(async move {
        let (user, namespace) = (&*call.user, review.at("spec.namespace").str());
        if namespace.is_empty() {
            return Err(Status::bad_request("no namespace on request"));
        }
        api.latest().await?;
        let status = api.authorizer().review_rules(user, namespace);
        let mut answer = value!({"metadata": {}, "spec": {}, "status": status});
        target.form().stamp(&mut answer);
        Ok(Answer::created(Object::Made(answer)))
    })
}
