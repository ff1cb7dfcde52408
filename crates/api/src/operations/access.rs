//! Whose an operation is, and what it may do.

use std::sync::Arc;

use roadstead_kinds::roadstead::operation::{CREATOR, IMPERSONATOR, OPERATIONS};
use roadstead_model::{Str, User, Value};
use roadstead_store::Key;

use super::{Rider, migration, replacement, rollout};
use crate::authz::Attributes;
use crate::in_process::Verb;
use crate::{Api, Call, Target};

/// Whether an operation of this name exists, and has another creator.
pub(crate) fn is_somebody_elses(api: &Api, user: &User, name: &str) -> bool {
    let snapshot = api.store().snapshot();
    snapshot.find(OPERATIONS, "", name).is_some_and(|operation| operation.field(CREATOR) != Some(&user.name))
}

/// Notes in a new operation who really asked for it, for the audit events of its steps.
pub(super) fn note_impersonator(call: &Call, operation: &mut Value) {
    if let Some(caller) = &call.impersonator {
        operation.set(IMPERSONATOR, caller.to_value());
    }
}

impl Api {
    /// Narrows an authorized request for operations to the user's own, unless they have a grant for it.
    pub fn confine(&self, user: &User, asked: &Attributes<'_>, mut target: Target) -> Target {
        if target.is_operations() && !self.decide_by_grants(user, asked).is_allowed() {
            target.creator = Some(user.name.clone());
        }
        target
    }
}

/// What the creator of an operation must be allowed, when it is created and for as long as it runs.
pub fn rights<'a>(action: &str, target: &'a Target) -> Vec<Attributes<'a>> {
    let on_target = |verb| Attributes::of(verb, target);
    let list = |stored_as: &'static str| {
        let (resource, group) = stored_as.split_once('.').unwrap_or((stored_as, ""));
        Attributes { verb: "list", group, version: "v1", resource, namespace: &target.namespace, ..Default::default() }
    };
    match action {
        "Settle" => vec![on_target("get")],
        "Drain" => vec![on_target("patch"), list("pods")],
        "Restart" => vec![on_target("patch")],
        "Rollback" => vec![on_target("patch"), list(rollout::history_of(&target.resource.form.kind))],
        "Replace" => vec![on_target("delete"), Attributes { name: "", ..on_target("create") }],
        "MigrateStorage" => migration::rights(target),
        _ => vec![on_target("*")],
    }
}

/// The authority by which a controller takes an operation's steps.
#[derive(Clone, Debug)]
pub struct Mandate {
    user: Arc<User>,
    impersonator: Option<Arc<User>>,
    operation: Str,
    replacement: Option<Key>,
}

impl Mandate {
    /// That of an operation's creator.
    pub fn of(operation: &Value) -> Self {
        let impersonator = operation.at(IMPERSONATOR);
        Self {
            user: Arc::new(User::from_value(operation.at("status.creator"))),
            impersonator: impersonator.is_set().then(|| Arc::new(User::from_value(impersonator))),
            operation: operation.name().into(),
            replacement: (*operation.at("spec.action") == "Replace").then(|| replacement::key(operation)),
        }
    }

    /// Whose rights it carries.
    pub fn user(&self) -> &User {
        &self.user
    }

    /// The call to [submit](Api::submit) for one step.
    pub fn call(&self, verb: &Verb) -> Call {
        let mut call = Call::new(self.user.clone(), "roadstead-operation");
        call.impersonator = self.impersonator.clone();
        call.step_of = Some(self.operation.clone());

        if let (Verb::Create(_), Some(replacement)) = (verb, &self.replacement) {
            call.rider = Some(Arc::new(Rider::Receipt(replacement.clone())));
        }
        call
    }
}
