//! The plugins of a program that embeds the server.

use std::sync::Arc;

use roadstead_api::Result;
use roadstead_api::admission::{Operation, Plugin, Request};
use roadstead_model::{Status, Value, schema};
use roadstead_store::Scope;

/// Holds a plugin to the schema, as a webhook is held. Once stored, a value of the wrong type would fail every later write.
pub(crate) struct Checked(pub Arc<dyn Plugin>);

impl Plugin for Checked {
    fn applies(&self, request: &Request<'_>) -> bool {
        self.0.applies(request)
    }

    fn expects(&self, request: &Request<'_>, object: &Value) -> Option<Scope> {
        self.0.expects(request, object)
    }

    fn mutate(&self, request: &Request<'_>, object: &mut Value) -> Result<()> {
        self.0.mutate(request, object)?;
        if matches!(request.operation, Operation::Create | Operation::Update)
            && let Err(error) = schema::conform(&request.target.form().shape, &mut object.clone())
        {
            let why = format_args!("an admission plugin has made {} invalid: {}", error.path, error.problem);
            return Err(Status::internal(why));
        }
        Ok(())
    }

    fn check_mutated(&self, request: &Request<'_>, object: &Value) -> Result<()> {
        self.0.check_mutated(request, object)
    }

    fn validate(&self, request: &Request<'_>, object: &Value) -> Result<()> {
        self.0.validate(request, object)
    }
}
