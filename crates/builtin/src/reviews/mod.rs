//! The reviews by which a client asks who somebody is, and what they may do.

mod access;

use roadstead_api::{Answer, Api, Builder, Call, Object, Result, Target};
use roadstead_model::{Status, Value, value};

pub(crate) fn install(builder: &mut Builder) {
    builder.action("tokenreviews.authentication.k8s.io", |api, _, _, review| Box::pin(review_token(api, review)));
    builder.action("selfsubjectreviews.authentication.k8s.io", |api, call, target, _| {
        Box::pin(review_self(api, call, target))
    });
    builder.action("subjectaccessreviews.authorization.k8s.io", access::review_access);
    builder.action("localsubjectaccessreviews.authorization.k8s.io", access::review_access);
    builder.action("selfsubjectaccessreviews.authorization.k8s.io", access::review_access);
    builder.action("selfsubjectrulesreviews.authorization.k8s.io", access::review_rules);
}

async fn review_token(api: &Api, mut review: Value) -> Result<Answer> {
    if review.at("spec.token").is_zero() {
        return Err(Status::bad_request("token is required for TokenReview in authentication"));
    }
    let status = api.authenticator().review(&review["spec"]).await?;
    review.set("status", status);
    Ok(Answer::created(Object::Made(review)))
}

async fn review_self(api: &Api, call: &Call, target: &Target) -> Result<Answer> {
    let mut review =
        value!({"metadata": {"creationTimestamp": api.now()}, "status": {"userInfo": call.user.to_value()}});
    target.form().stamp(&mut review);
    Ok(Answer::created(Object::Made(review)))
}
