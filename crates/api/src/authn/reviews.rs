//! TokenReview and SelfSubjectReview.

use std::collections::HashSet;

use roadstead_model::time::Timestamp;
use roadstead_model::{Status, Str, Value, value};

use super::{Authenticator, Refusal, Verified};
use crate::{Answer, Api, Call, Object, Result, Target};

pub(crate) async fn review_token(api: &Api, mut review: Value) -> Result<Answer> {
    if review.at("spec.token").is_zero() {
        return Err(Status::bad_request("a TokenReview needs spec.token"));
    }
    let verified = api.authenticator().verify(review.at("spec.token").str().as_bytes()).await?;
    let status = verified.and_then(|verified| api.authenticator().judge(&verified, &review["spec"]));
    review.set(
        "status",
        status.unwrap_or_else(|why| value!({"user": {}, "error": format!("invalid bearer token: {why}")})),
    );
    Ok(Answer::created(Object::Made(review)))
}

pub(crate) async fn review_self(call: &Call, target: &Target) -> Result<Answer> {
    let mut review =
        value!({"metadata": {"creationTimestamp": Timestamp::now()}, "status": {"userInfo": call.user.to_value()}});
    target.form().stamp(&mut review);
    Ok(Answer::created(Object::Made(review)))
}

impl Authenticator {
    fn judge(&self, verified: &Verified, spec: &Value) -> Result<Value, Refusal> {
        let held: HashSet<&str> =
            verified.audiences.as_ref().unwrap_or(&self.audiences).iter().map(Str::as_str).collect();
        let mut audiences: Vec<&str> = spec["audiences"].strs().collect();
        if audiences.is_empty() {
            audiences.extend(self.audiences.iter().map(Str::as_str));
        }
        audiences.retain(|audience| held.contains(audience));
        if audiences.is_empty() {
            return Err("the token is meant for another audience".into());
        }
        Ok(value!({"authenticated": true, "user": verified.user.to_value(), "audiences": audiences}))
    }
}
