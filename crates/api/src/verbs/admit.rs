//! The two phases of admission, and the write hooks around the second.

use roadstead_model::Value;
use roadstead_store::Txn;

use super::metadata;
use crate::admission::Request;
use crate::{Attempt, Result};

impl Attempt<'_> {
    /// Mutating admission, which may not move the object to another namespace.
    pub(super) async fn mutate(&self, request: &Request<'_>, object: &mut Value) -> Result<()> {
        self.api.admission().mutate(request, object).await?;
        metadata::merge_repeated_owners(self.call, object);
        metadata::place(self.target, object)
    }

    pub(super) fn before_validation(&self, request: &Request<'_>, object: &mut Value, txn: &mut Txn) -> Result<()> {
        self.hooks().try_for_each(|hook| hook.before_validation(request, object, txn))
    }

    pub(super) async fn after_validation(
        &self,
        request: &Request<'_>,
        object: &mut Value,
        txn: &mut Txn,
    ) -> Result<()> {
        for hook in self.hooks() {
            if let Some(pending) = hook.after_validation(request, object, txn) {
                pending.await?;
            }
        }
        Ok(())
    }

    pub(super) fn after_admission(&self, request: &Request<'_>, object: &mut Value, txn: &mut Txn) -> Result<()> {
        self.hooks().try_for_each(|hook| hook.after_admission(request, object, txn))
    }
}
