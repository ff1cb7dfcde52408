//! Taking a stored source off the hub, and putting it back, when a policy comes to say so.

use roadstead_api::in_process::WriteVerb;
use roadstead_api::{Api, Call, Patch, Result, Target};
use roadstead_kinds::roadstead::propagation::MEMBERS_ONLY;
use roadstead_model::{Value, value};
use roadstead_store::Record;

use super::own_call;
use crate::hub::{Audience, PolicyClaim};
use crate::marks::MANAGER;

/// Sets or removes the source's annotation. Putting a binding back grants its rights, so that is the author's own
/// write, and is refused unless they hold them.
pub(super) async fn align(api: &Api, source: &Record, claim: &PolicyClaim, audience: Audience) -> Result<()> {
    let (call, annotation) = match audience {
        _ if audience.is_that_of(source) => return Ok(()),
        Audience::MembersOnly => (own_call(), Value::from("true")),
        _ => (Call::new(claim.policy.author.clone(), MANAGER), Value::Null),
    };
    let mut patch = value!({"metadata": {"uid": source.uid()}});
    patch.entry("metadata.annotations").make_object().insert(MEMBERS_ONLY, annotation);
    let target = Target::new(claim.resource.clone(), &source.key().namespace, &source.key().name);
    api.submit_detached(call, target, WriteVerb::Patch(Patch::Merge, patch)).await?;
    tracing::info!(object = ?source.key().to_string(), ?audience, "changed whether a source acts on the hub");
    Ok(())
}
