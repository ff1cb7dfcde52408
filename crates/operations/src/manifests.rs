//! `manifestrequests`: manifests from a few words and, for some, from an object that the caller may read.

use roadstead_api::{Answer, Api, Attempt, Call, FieldValidation, Object, Result, Target};
use roadstead_kinds::roadstead::manifest_request;
use roadstead_model::{Cursor, Fault, FaultReason, Report, Status, Value};
use roadstead_store::Txn;

use crate::requests::{invalid, locate};

pub(super) async fn generate(api: &Api, call: &Call, route: &Target, mut request: Value) -> Result<Answer> {
    let snapshot = api.latest().await?;
    validate_question(api, call, route, &request)?;

    let mut subject = Value::Null;
    if let Some(part) = ["expose", "autoscale"].into_iter().find(|part| request["spec"].has(part)) {
        let path = format!("spec.{part}.target");
        let mut reference = request.at(&path).clone();
        reference.set("namespace", &route.namespace);
        let target = locate(api, &reference, &path).map_err(|fault| invalid(route, request.name(), fault))?;
        if part == "autoscale" && target.resource.subresource("scale").is_none() {
            let fault = Fault::new(FaultReason::Invalid, format_args!("{path}.kind"), "has no scale subresource");
            return Err(invalid(route, request.name(), fault.showing(&reference["kind"])));
        }
        api.authorize(&call.user, &target.attributes("get"))?;
        subject = target.resource.read(target.stored(&snapshot)?).await?;
    }
    let objects = checked(route, &request, |root| manifest_request::generate(root, &subject))?;
    if request.has("spec.run") {
        // The environment is the caller's own text, for which the rules are the Deployment's.
        let mut strict = Call::new(call.user.clone(), &call.manager);
        strict.field_validation = FieldValidation::Strict;
        let deployments = Target::new(api.builtin("deployments.apps"), &route.namespace, "");
        api.prepare_unadmitted(&strict, &deployments, &snapshot, objects[0].clone(), &mut Txn::new()).map_err(
            |why| invalid(route, request.name(), Fault::new(FaultReason::Invalid, "spec.run.env", &why.message)),
        )?;
    }
    request.take("metadata.managedFields");
    request.set("status.objects", objects);
    Ok(Answer::created(Object::Made(request)))
}

/// Validates an object that is answered and not stored, by the strategy of its kind.
pub fn validate_question(api: &Api, call: &Call, route: &Target, question: &Value) -> Result<()> {
    let snapshot = api.snapshot();
    let context = Attempt::new(api, call, route, &snapshot).context();
    checked(route, question, |root| route.form().strategy.validate(root, None, &context))
}

/// Runs rules over the request, and refuses it if they find fault.
fn checked<T>(route: &Target, request: &Value, rules: impl FnOnce(Cursor<'_>) -> T) -> Result<T> {
    let report = Report::default();
    let outcome = rules(Cursor::new(request, &report));
    let faults = report.take_faults();
    if faults.is_empty() {
        Ok(outcome)
    } else {
        Err(Status::invalid(&route.form().group_kind(), request.name(), &faults))
    }
}
