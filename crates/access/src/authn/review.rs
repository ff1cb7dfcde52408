//! The answer to a TokenReview.

use std::collections::HashSet;

use roadstead_model::go::quoted_list;
use roadstead_model::{Str, Value, value};

use super::{Authenticator, TokenRefusal, UNRECOGNIZED, Verified};
use crate::Result;

impl Authenticator {
    /// The `status` for the `spec` of a TokenReview.
    pub async fn review(&self, spec: &Value) -> Result<Value> {
        let verified = self.verify(spec["token"].str().as_bytes()).await?;
        let status = verified.and_then(|verified| self.status_for(&verified, spec));
        Ok(status.unwrap_or_else(|why| {
            let error = if why == UNRECOGNIZED { why.into() } else { format!("[{UNRECOGNIZED}, {why}]") };
            value!({"user": {}, "error": error})
        }))
    }

    fn status_for(&self, verified: &Verified, spec: &Value) -> Result<Value, TokenRefusal> {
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
