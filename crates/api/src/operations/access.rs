//! Whose an operation is, and what it may do.

use std::sync::Arc;

use roadstead_kinds::roadstead::operation::{CREATOR, OPERATIONS};
use roadstead_model::{Str, User, Value};
use roadstead_store::{Key, Record};

use super::{Rider, migration, replacement, rollout};
use crate::audit::Origin;
use crate::authz::Attributes;
use crate::{Api, Call, Result, Target};

const OWNERS_VERBS: [&str; 8] = ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"];

/// Whether every authenticated user may do this, with no grant. On a collection of operations they then reach only their
/// own: see [`Api::confine`].
pub(crate) fn is_open_to(api: &Api, user: &User, asked: &Attributes<'_>) -> bool {
    let is_not_theirs = |operation: &Record| operation.field(CREATOR) != Some(&user.name);
    asked.group == "roadstead.dev"
        && user.is_in(User::AUTHENTICATED)
        && match (asked.resource, asked.subresource, asked.verb) {
            ("manifestrequests" | "operations" | "orphanreviews" | "propagationplans", "", "create") => true,
            ("operations", "", verb) | ("operations", "status", verb @ "get") => {
                OWNERS_VERBS.contains(&verb)
                    && !api.store().snapshot().find(OPERATIONS, "", asked.name).is_some_and(is_not_theirs)
            }
            _ => false,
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
    operation: Str,
    replacement: Option<Key>,
}

impl Mandate {
    /// That of an operation's creator.
    pub fn of(operation: &Value) -> Self {
        Self {
            user: Arc::new(User::from_value(operation.at("status.creator"))),
            operation: operation.name().into(),
            replacement: (*operation.at("spec.action") == "Replace").then(|| replacement::key(operation)),
        }
    }

    /// Whose rights it carries.
    pub fn user(&self) -> &User {
        &self.user
    }

    /// A call for one step, with its audit trail begun. It has yet to be [authorized](Api::authorize_call).
    pub fn call(&self, api: &Api, asked: &Attributes<'_>) -> Result<Call> {
        let mut call = Call::new(self.user.clone(), "roadstead-operation");
        call.trail = api.audit(&self.user, asked, || Origin {
            id: uuid::Uuid::new_v4().to_string(),
            uri: path(asked),
            source_ips: Vec::new(),
            user_agent: "roadstead-operation".into(),
        })?;
        call.annotate("roadstead.dev/operation", self.operation.as_str());
        call.rider =
            self.replacement.clone().filter(|_| asked.verb == "create").map(|key| Arc::new(Rider::Receipt(key)));
        Ok(call)
    }
}

/// The path at which a client would make this request.
fn path(asked: &Attributes<'_>) -> String {
    let root = if asked.group.is_empty() { "api" } else { "apis" };
    let scope = if asked.namespace.is_empty() { "" } else { "namespaces" };
    let parts =
        [root, asked.group, asked.version, scope, asked.namespace, asked.resource, asked.name, asked.subresource];
    parts.into_iter().filter(|part| !part.is_empty()).flat_map(|part| ["/", part]).collect()
}
