//! Whose an operation is, and what it may do.

use std::sync::Arc;

use roadstead_access::authz::Attributes;
use roadstead_api::in_process::{self, WriteVerb};
use roadstead_api::{Call, Target};
use roadstead_control::Caller;
use roadstead_model::{Str, User, Value};
use roadstead_store::Key;

use super::{migration, replacement, rollout};
use crate::kind::{IMPERSONATOR, OperationAction};

/// Notes in a new operation who really asked for it, for the audit events of its steps.
pub(super) fn note_impersonator(call: &Call, operation: &mut Value) {
    if let Some(caller) = &call.impersonator {
        operation.set(IMPERSONATOR, caller.to_value());
    }
}

/// What the creator of an operation must be allowed, when it is created and for as long as it runs.
pub fn rights<'a>(action: OperationAction, target: &'a Target) -> Vec<Attributes<'a>> {
    let on_target = |verb| target.attributes(verb);
    let list = |stored_as: &'static str| {
        let (resource, group) = stored_as.split_once('.').unwrap_or((stored_as, ""));
        Attributes { verb: "list", group, version: "v1", resource, namespace: &target.namespace, ..Default::default() }
    };
    match action {
        OperationAction::Settle => vec![on_target("get")],
        OperationAction::Drain => vec![on_target("patch"), list("pods")],
        OperationAction::Restart => vec![on_target("patch")],
        OperationAction::Rollback => vec![on_target("patch"), list(rollout::history_of(&target.resource.form.kind))],
        OperationAction::Replace => vec![on_target("delete"), Attributes { name: "", ..on_target("create") }],
        OperationAction::MigrateStorage => migration::rights(target),
        OperationAction::Undo => vec![in_process::attributes(roadstead_history::VERB, target)],
    }
}

/// The identity of an Operation's creator, as whom the controller takes its steps.
#[derive(Clone, Debug)]
pub struct OperationCreator {
    user: Arc<User>,
    impersonator: Option<Arc<User>>,
    operation: Str,
    replacement: Option<Key>,
}

impl OperationCreator {
    /// The creator that an Operation names.
    pub fn of(operation: &Value) -> Self {
        let impersonator = operation.at(IMPERSONATOR);
        Self {
            user: Arc::new(User::from_value(operation.at("status.creator"))),
            impersonator: impersonator.is_set().then(|| Arc::new(User::from_value(impersonator))),
            operation: operation.name().into(),
            replacement: (OperationAction::of(operation) == Some(OperationAction::Replace))
                .then(|| replacement::key(operation)),
        }
    }

    /// The user whose rights the steps have.
    pub fn user(&self) -> &User {
        &self.user
    }

    /// The call for one of the steps.
    pub fn plain_call(&self) -> Call {
        let mut call = Call::new(self.user.clone(), "roadstead-operation");
        call.impersonator = self.impersonator.clone();
        call.annotate_in_advance("roadstead.dev/operation", self.operation.as_str());
        call
    }
}

impl Caller for OperationCreator {
    fn call(&self, verb: &WriteVerb) -> Call {
        let mut call = self.plain_call();
        if let (WriteVerb::Create(_), Some(replacement)) = (verb, &self.replacement) {
            call.hook = Some(Arc::new(replacement::ReplacementHook { key: replacement.clone() }));
        }
        call
    }
}
