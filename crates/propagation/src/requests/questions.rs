//! `propagationplans` and `orphanreviews`: questions about the members, which are answered and not stored.

use futures_util::future::BoxFuture;
use roadstead_api::{Answer, Api, Call, Object, Result, Target};
use roadstead_model::Value;
use roadstead_operations::validate_question;

use crate::{fleet_of, orphans, preview};

pub(crate) fn plan<'a>(
    api: &'a Api,
    call: &'a Call,
    target: &'a Target,
    mut plan: Value,
) -> BoxFuture<'a, Result<Answer>> {
    Box::pin(async move {
        validate_question(api, call, target, &plan)?;
        let status = preview::answer(api, &fleet_of(api)?, call, plan.take("spec")).await?;
        Ok(answered(plan, status))
    })
}

pub(crate) fn review_orphans<'a>(
    api: &'a Api,
    call: &'a Call,
    target: &'a Target,
    mut review: Value,
) -> BoxFuture<'a, Result<Answer>> {
    Box::pin(async move {
        validate_question(api, call, target, &review)?;
        let status = orphans::answer(api, &fleet_of(api)?, call, review.take("spec")).await?;
        Ok(answered(review, status))
    })
}

fn answered(mut question: Value, status: Value) -> Answer {
    question.take("metadata.managedFields");
    question.set("status", status);
    Answer::created(Object::Made(question))
}
