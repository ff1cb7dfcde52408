//! `pods/binding`, and the older `bindings`: how a scheduler gives a pod its node.

use futures_util::future::BoxFuture;
use roadstead_api::{Answer, Api, Attempt, Attempted, Call, Result, Target};
use roadstead_model::time::Timestamp;
use roadstead_model::validation::format::DNS_SUBDOMAIN;
use roadstead_model::{Cursor, Fault, Features, Gate, GroupResource, Release, Report, Status, Value, schema, value};
use roadstead_store::Txn;

use super::names_the_target;

pub(super) fn bind<'a>(
    api: &'a Api,
    call: &'a Call,
    target: &'a Target,
    binding: Value,
) -> BoxFuture<'a, Result<Answer>> {
    Box::pin(async move {
        names_the_target(target, &binding)?;
        validate(&binding, api.features())?;
        let pods = Target::new(api.builtin("pods"), &target.namespace, binding.name());
        loop {
            let snapshot = api.latest().await?;
            let (attempt, record) = (Attempt::new(api, call, &pods, &snapshot), pods.stored(&snapshot)?);
            let mut pod = pods.resource.read(record).await?;
            let wanted = &binding["metadata"];
            attempt.check_preconditions(wanted["uid"].as_str(), wanted["resourceVersion"].as_str(), &pod)?;
            assign(&mut pod, &binding, attempt.now, api.features())?;
            schema::canonicalize(&pods.form().shape, &mut pod);
            let payload = pods.resource.encode(&pod).await?;
            if let Attempted::Done(_) = attempt.put(record.key().clone(), Some(record), payload, Txn::new()).await? {
                return Ok(Answer::success(201, value!({"code": 201})));
            }
        }
    })
}

/// Validates a Binding. Kubernetes answers its faults with a bare 500.
fn validate(binding: &Value, features: Features) -> Result<()> {
    if binding.name().is_empty() {
        return Err(Status::bad_request("a Binding must have the name of its pod"));
    }
    let report = Report::default();
    let root = Cursor::new(binding, &report);
    if let Some(kind) = root.field("target.kind").present().filter(|kind| **kind != "Node") {
        kind.unsupported(&["Node", "<empty>"]);
    }
    let node = root.field("target.name");
    if node.required() && features.since(Release::V1_37) {
        node.is(DNS_SUBDOMAIN);
    }
    match report.take_faults().as_slice() {
        [] => Ok(()),
        faults => Err(Status::new(500, "", Fault::join(faults))),
    }
}

/// Gives the pod its node. Neither its generation nor its field managers change.
fn assign(pod: &mut Value, binding: &Value, now: Timestamp, features: Features) -> Result<()> {
    let refuse = |why: &str| {
        Err(Status::conflict(
            &GroupResource::new("", "pods/binding"),
            pod.name(),
            format_args!("pod {} {why}", pod.name()),
        ))
    };
    if pod.is_deleting() {
        return refuse("is being deleted, cannot be assigned to a host");
    } else if pod.has("spec.nodeName") {
        return refuse(&format!("is already assigned to node {}", pod.at("spec.nodeName")));
    } else if pod.has("spec.schedulingGates") {
        return refuse("has non-empty .spec.schedulingGates");
    }
    pod.set("spec.nodeName", binding.at("target.name"));
    pod.entry("metadata.annotations").make_object().extend(binding.at("metadata.annotations").entries().iter());
    if features.is_on(Gate::PodTopologyLabelsAdmission) {
        pod.entry("metadata.labels").make_object().extend(binding.labels().entries().iter());
    }
    if features.is_on(Gate::ClearingNominatedNodeNameAfterBinding) {
        pod.take("status.nominatedNodeName");
    }
    pod.set_condition(value!({"type": "PodScheduled", "status": "True", "lastTransitionTime": now}));
    Ok(())
}
