//! TokenReview and SelfSubjectReview.

use std::collections::HashSet;

use roadstead_model::time::Timestamp;
use roadstead_model::{Status, Str, Value, value};

use super::{Authenticator, Refusal, UNRECOGNIZED, Verified};
use crate::wording::quoted_list;
use crate::{Answer, Api, Call, Object, Result, Target};

pub(crate) async fn review_token(api: &Api, mut review: Value) -> Result<Answer> {
    if review.at("spec.token").is_zero() {
        return Err(Status::bad_request("token is required for TokenReview in authentication"));
    }
    let verified = api.authenticator().verify(review.at("spec.token").str().as_bytes()).await?;
    let status = verified.and_then(|verified| api.authenticator().judge(&verified, &review["spec"]));
    let status = status.unwrap_or_else(|why| {
        let error = if why == UNRECOGNIZED { why.into() } else { format!("[{UNRECOGNIZED}, {why}]") };
        value!({"user": {}, "error": error})
    });
    review.set("status", status);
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
        let own = verified.audiences.as_ref().unwrap_or(&self.audiences);
        let mut wanted: Vec<&str> = spec["audiences"].strs().collect();
        if wanted.is_empty() {
            wanted.extend(self.audiences.iter().map(Str::as_str));
        }

        let held: HashSet<&str> = own.iter().map(Str::as_str).collect();
        let audiences: Vec<&str> = wanted.iter().copied().filter(|audience| held.contains(audience)).collect();
        if audiences.is_empty() {
            let (own, wanted) = (quoted_list(own), quoted_list(&wanted));
            return Err(format!("token audiences {own} is invalid for the target audiences {wanted}").into());
        }
        Ok(value!({"authenticated": true, "user": verified.user.to_value(), "audiences": audiences}))
    }
}
