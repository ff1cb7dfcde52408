//! `propagationplans`: what some objects would change on the members.

use roadstead_model::{Status, Value};

use super::manifests::checked;
use crate::verbs::Attempt;
use crate::{Answer, Api, Call, Object, Result, Target};

pub(super) async fn answer(api: &Api, call: &Call, route: &Target, mut plan: Value) -> Result<Answer> {
    let snapshot = api.store().snapshot();
    let attempt = Attempt::new(api, call, route, &snapshot);
    checked(route, &plan, |root| route.form().strategy.validate(root, None, &attempt.context()))?;
    let copies = api.settings().copies.as_ref().ok_or_else(|| Status::unavailable("propagation is switched off"))?;
    let status = copies.plan(api, call, plan.take("spec")).await?;
    plan.take("metadata.managedFields");
    plan.set("status", status);
    Ok(Answer::created(Object::Made(plan)))
}
