//! The subresources by which a pod is given a node, and taken off it.

mod binding;
mod eviction;

use roadstead_api::{Builder, Result, Target};
use roadstead_model::{Status, Value};

pub(crate) fn install(builder: &mut Builder) {
    builder.action("bindings", binding::bind);
    builder.action("pods/binding", binding::bind);
    builder.action("pods/eviction", eviction::evict);
}

/// Requires a body that is sent to an object's subresource to have that object's name.
fn names_the_target(target: &Target, body: &Value) -> Result<()> {
    if target.subresource.is_none() || body.name() == target.name {
        return Ok(());
    }
    Err(Status::bad_request(format_args!("name in URL does not match name in {} object", target.form().kind)))
}
