//! CONNECT: the API's part in a request that another server answers.

use roadstead_model::Value;

use crate::{Api, Attempt, Call, Result, Target};

impl Api {
    /// Shows the options of an `exec`, `attach`, `portforward` or `proxy` to webhooks and policies, and returns them as
    /// those leave them.
    pub async fn admit_connection(&self, call: &Call, target: &Target, mut options: Value) -> Result<Value> {
        target.form().stamp(&mut options);
        let snapshot = self.latest().await?;
        let request = Attempt::new(self, call, target, &snapshot).connecting();
        self.admission().mutate(&request, &mut options).await?;
        self.admission().validate(&request, &options).await?;
        Ok(options)
    }
}
