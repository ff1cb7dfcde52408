//! `propagationplans` and `orphanreviews`: questions about the members that propagation answers.

use roadstead_model::{Status, Value};

use super::manifests::checked;
use crate::verbs::Attempt;
use crate::{Answer, Api, Call, Object, Result, Target};

pub(super) async fn answer(api: &Api, call: &Call, route: &Target, mut question: Value) -> Result<Answer> {
    let snapshot = api.store().snapshot();
    let attempt = Attempt::new(api, call, route, &snapshot);
    checked(route, &question, |root| route.form().strategy.validate(root, None, &attempt.context()))?;
    let copies = api.settings().copies.as_ref().ok_or_else(|| Status::unavailable("propagation is switched off"))?;
    let status = copies.answer(api, call, &route.form().kind, question.take("spec")).await?;
    question.take("metadata.managedFields");
    question.set("status", status);
    Ok(Answer::created(Object::Made(question)))
}
