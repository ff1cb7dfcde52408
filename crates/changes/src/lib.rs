//! Change sets: many objects applied and deleted in one commit, or not at all.
//!
//! A ChangeRequest stores no object of its own. Each of its objects goes through the ordinary verbs, as the caller, on a
//! [staged](roadstead_api::Api::stage) state. That state is then committed as one transaction, on condition that nothing
//! which it has read has changed.
//!
//! | Module | Holds |
//! |---|---|
//! | `spec`, `reference` | Reading a request, and finding what it names |
//! | `change_set` | The attempts at a commit |
//! | `pass` | One attempt: staging each object, and what controllers would add at once |
//! | `order` | Which objects come before which |
//! | `item` | One object's authorization, write and audit event |
//! | `apply_set` | kubectl's ApplySet: its parent, and what is pruned |
//! | `data` | Which deletions take data with them |
//! | `managers` | Objects that kubectl has applied on the client side, and those without field managers |
//! | `revert` | Taking an earlier change set back, and trying that beforehand |
//! | `report` | The answer, and the refusal that names every object at fault |
//!
//! Start at `change_set.rs`.

mod apply_set;
mod change_set;
mod data;
mod item;
mod managers;
mod order;
mod pass;
mod reference;
mod report;
mod revert;
mod spec;

use roadstead_access::authz::ImplicitGrant;
use roadstead_api::{Answer, Builder, Object};
use roadstead_kinds::{CompiledKind, Strategy};
use roadstead_model::value;

pub use self::change_set::{Carried, carry_out};
pub use self::spec::Following;

/// The most bytes that the body of a ChangeRequest may have.
pub const MAX_REQUEST_BYTES: usize = 64 << 20;

/// The most objects in one change set, with those that it prunes.
const MAX_OBJECTS: usize = 10_000;

/// The resource of ChangeRequests.
const CHANGE_REQUESTS: &str = "changerequests.roadstead.dev";

/// The kind ChangeRequest.
pub const KIND: CompiledKind = CompiledKind {
    api_version: roadstead_kinds::roadstead::API_VERSION,
    kind: "ChangeRequest",
    plural: "changerequests",
    short_names: &[],
    namespaced: false,
    schema: include_str!("schema.yaml"),
    strategy: &ChangeRequest,
};

/// It has no rules of its own, since `spec` checks a request as it reads it.
struct ChangeRequest;

impl Strategy for ChangeRequest {}

/// Serves ChangeRequests.
pub fn install(builder: &mut Builder) {
    builder.kind(KIND);
    builder.action(CHANGE_REQUESTS, |api, call, _, request| {
        Box::pin(async move {
            let carried = carry_out(api, call, request.into(), None).await?;
            Ok(Answer::created(Object::Made(carried.answer)))
        })
    });

    // Each of its objects is held to the caller's own rights, so anyone may send one.
    builder.grant(ImplicitGrant::to_everyone(value!([
        {"verbs": ["create"], "apiGroups": ["roadstead.dev"], "resources": [KIND.plural]},
    ])));
}
