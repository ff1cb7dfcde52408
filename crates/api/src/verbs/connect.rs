//! CONNECT: the API's part in a request that another server answers.

use roadstead_model::Value;
use roadstead_store::Txn;

use super::Attempt;
use crate::admission::Operation;
use crate::{Api, Call, Result, Target};

impl Api {
    /// Shows the options of an `exec`, `attach`, `portforward` or `proxy` to webhooks and policies, and returns them as
    /// those leave them.
    pub async fn admit_connection(&self, call: &Call, target: &Target, mut options: Value) -> Result<Value> {
        target.form().stamp(&mut options);
        let snapshot = self.latest().await?;
        let request = Attempt::new(self, call, target, &snapshot).admission(Operation::Connect, None);
        self.0.admission.mutate(&request, &mut options).await?;
        self.0.admission.validate(&request, &options, &mut Txn::new()).await?;
        Ok(options)
    }
}
