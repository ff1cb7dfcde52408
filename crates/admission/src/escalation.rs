//! Nobody grants a right that they do not hold, unless they may `escalate` the role or `bind` it.

use roadstead_access::authz::Attributes;
use roadstead_access::authz::rbac::{GROUP, PolicyRule, Rbac, RoleRef, describe, uncovered};
use roadstead_api::admission::{Operation, Plugin, Request};
use roadstead_api::{Api, Result};
use roadstead_kinds::roadstead::propagation::MEMBERS_ONLY;
use roadstead_model::go::{aggregate, quoted_list};
use roadstead_model::{Status, User, Value};

/// How many of the rights that the writer lacks a refusal names.
const MAX_NAMED: usize = 1000;

/// What the garbage collector changes, and the server along with it. The collector holds next to none of a role's rights.
const HOUSEKEEPING: [&str; 4] = ["ownerReferences", "finalizers", "managedFields", "resourceVersion"];

pub(super) struct NoEscalation;

impl Plugin for NoEscalation {
    fn applies(&self, request: &Request<'_>) -> bool {
        request.target.resource.name.group == GROUP
            && request.operation != Operation::Delete
            && !request.call.user.is_in(User::MASTERS)
    }

    fn check_mutated(&self, request: &Request<'_>, object: &Value) -> Result<()> {
        if request.old.is_some_and(|old| substance(old) == substance(object) || takes_off_the_hub(request, old, object))
        {
            return Ok(());
        }
        match request.target.resource.name.resource.as_str() {
            "roles" | "clusterroles" => check_role(request, object),
            _ => check_binding(request, object),
        }
    }
}

fn substance(object: &Value) -> Value {
    let mut object = object.clone();
    object.entry("metadata").make_object().retain(|name, _| !HOUSEKEEPING.contains(&name));
    object
}

/// Whether an update is propagation's, marking a binding as being only for members. That ends a grant, so it needs none
/// of the binding's rights.
fn takes_off_the_hub(request: &Request<'_>, old: &Value, new: &Value) -> bool {
    if !request.call.user.is_built_in {
        return false;
    }
    let mut marked = substance(old);
    marked.set_annotation(MEMBERS_ONLY, "true");
    marked == substance(new)
}

fn check_role(request: &Request<'_>, role: &Value) -> Result<()> {
    if request.api.allows(&request.call.user, &request.target.attributes("escalate")) {
        return Ok(());
    }
    let policy = request.api.authorizer().policy();
    require_held(request, role, &policy, &PolicyRule::all_in(role))?;
    // An aggregation rule can gather any role at all.
    if [Some(role), request.old]
        .into_iter()
        .flatten()
        .any(|it| !it.at("aggregationRule.clusterRoleSelectors").is_zero())
    {
        let why = "must have cluster-admin privileges to use the aggregationRule";
        require_held(request, role, &policy, &PolicyRule::everything()).map_err(|_| forbid(request, role, why))?;
    }
    Ok(())
}

fn check_binding(request: &Request<'_>, binding: &Value) -> Result<()> {
    let kind = binding.at("roleRef.kind").str();
    if !matches!(kind, "Role" | "ClusterRole") {
        return Err(Status::new(500, "", format_args!("unsupported role reference kind: {kind:?}")));
    }

    let role = RoleRef::of(binding);
    let bind = Attributes { resource: role.resource(), name: &role.name, ..request.target.attributes("bind") };
    if request.api.allows(&request.call.user, &bind) {
        return Ok(());
    }
    let policy = request.api.authorizer().policy();
    // The role may be staged together with its binding. What the writer holds is always what is committed.
    let rules = if request.api.is_staging() {
        Rbac::rules_in(request.snapshot, &role, &request.target.namespace)
    } else {
        policy.rules_of(&role, &request.target.namespace)
    };
    require_held(request, binding, &policy, rules.ok_or_else(|| not_found(request, &role))?)
}

/// Whether the check for escalation would let a user write a binding of a namespace, or of none, that has this `roleRef`.
pub fn may_bind(api: &Api, user: &User, namespace: &str, binding: &Value) -> bool {
    let role = RoleRef::of(binding);
    let (group, resource, name) = (GROUP, role.resource(), &*role.name);
    if api.allows(user, &Attributes { verb: "bind", group, resource, namespace, name, ..Attributes::default() }) {
        return true;
    }
    let policy = api.authorizer().policy();
    let is_held = |rules| uncovered(&policy.held(user, namespace), rules, 1).is_ok_and(|missing| missing.is_empty());
    policy.rules_of(&role, namespace).is_some_and(is_held)
}

fn require_held(request: &Request<'_>, object: &Value, policy: &Rbac, granted: &[PolicyRule]) -> Result<()> {
    let (user, namespace) = (&request.call.user, &request.target.namespace);
    let Ok(missing) = uncovered(&policy.held(user, namespace), granted, MAX_NAMED) else {
        return Err(forbid(
            request,
            object,
            "it grants too many rights to compare with the writer's own; split the role",
        ));
    };
    if missing.is_empty() {
        return Ok(());
    }

    let (name, groups) = (&user.name, quoted_list(&user.groups));
    let mut why =
        format!("user {name:?} (groups={groups}) is attempting to grant RBAC permissions not currently held:");
    why.extend(describe(&missing).iter().flat_map(|line| ["\n", line]));

    let lost = policy.missing_roles(user, namespace);
    if !lost.is_empty() {
        let lost: Vec<_> = lost.iter().map(|role| not_found(request, role).message.clone()).collect();
        why += &format!("; resolution errors: [{}]", aggregate(&lost));
    }
    Err(forbid(request, object, &why))
}

/// The error for a missing role. Kubernetes names the resource that is being written here, and not the role's.
fn not_found(request: &Request<'_>, role: &RoleRef) -> Status {
    Status::not_found(&request.target.resource.name, &role.name)
}

/// The 403 for an escalation. Unlike a plugin's refusal, it leaves out a name that has yet to be generated.
fn forbid(request: &Request<'_>, object: &Value, why: &str) -> Status {
    let name = if request.target.name.is_empty() { object.name() } else { &request.target.name };
    Status::forbidden(&request.target.resource.name, name, why)
}
