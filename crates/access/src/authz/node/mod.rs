//! The Node authorizer: a kubelet may read what its pods need, and no other secrets.
//!
//! What it may write is narrowed further by the NodeRestriction admission plugin.

pub mod needs;

use std::sync::OnceLock;

use roadstead_model::{Features, FieldSelector, Gate, User};
use roadstead_store::Snapshot;

use super::rbac::{PolicyRule, standard};
use super::{Attributes, Remark};

/// Where the leases of nodes are.
pub const LEASE_NAMESPACE: &str = "kube-node-lease";

/// The node that a user is, if it is one. The name may be empty.
pub fn name_of(user: &User) -> Option<&str> {
    user.name.strip_prefix("system:node:").filter(|_| user.is_in("system:nodes"))
}

/// What must be true of a request for a node to be allowed it.
enum NodeRequirement {
    Nothing,
    /// The object has the node's name.
    Namesake,
    /// The object is assigned to the node, or one of the node's pods needs it.
    Related,
    /// The request selects by the node's name.
    Selector,
    Impossible,
}

pub(super) struct NodeAuthorizer {
    features: Features,
    /// What every node may do with the resources that have no requirement here.
    common: OnceLock<Vec<PolicyRule>>,
}

impl NodeAuthorizer {
    pub fn new(features: Features) -> Self {
        Self { features, common: OnceLock::new() }
    }

    pub fn authorize(&self, snapshot: &Snapshot, node: &str, asked: &Attributes<'_>) -> Result<(), Remark> {
        if node.is_empty() {
            return Err(Some("the user's name holds no node's name".into()));
        }
        if let Some(requirement) = requirement_for(asked, self.features) {
            return check(requirement, snapshot, node, asked);
        }
        let common = self.common.get_or_init(|| standard::rules_of("system:node", self.features));
        common.iter().any(|rule| rule.allows(asked)).then_some(()).ok_or(None)
    }
}

fn check(requirement: NodeRequirement, snapshot: &Snapshot, node: &str, asked: &Attributes<'_>) -> Result<(), Remark> {
    let selects_node =
        || FieldSelector::parse(asked.field_selector).is_ok_and(|it| it.required("spec.nodeName") == Some(node));
    let is_related = || needs::is_related(snapshot, node, asked);
    let remark = match requirement {
        NodeRequirement::Nothing => return Ok(()),
        NodeRequirement::Namesake if asked.name == node => return Ok(()),
        NodeRequirement::Related if is_related() => return Ok(()),
        NodeRequirement::Selector if selects_node() || (asked.resource == "pods" && is_related()) => return Ok(()),
        NodeRequirement::Namesake => format!("node {node:?} may only reach the object of its own name"),
        NodeRequirement::Related => format!("no relationship found between node '{node}' and this object"),
        NodeRequirement::Selector => format!("node {node:?} must select spec.nodeName={node}"),
        NodeRequirement::Impossible => "no node may do this".into(),
    };
    Err(Some(remark))
}

fn requirement_for(asked: &Attributes<'_>, features: Features) -> Option<NodeRequirement> {
    let by_route = |routes: fn(&str, &str) -> NodeRequirement| Some(routes(asked.subresource, asked.verb));
    match (asked.group, asked.resource) {
        ("", "secrets" | "configmaps") => by_route(|subresource, verb| match (subresource, verb) {
            ("", "get" | "list" | "watch") => NodeRequirement::Related,
            _ => NodeRequirement::Impossible,
        }),
        ("", "persistentvolumeclaims") => by_route(|subresource, verb| match (subresource, verb) {
            ("", "get") | ("status", "update" | "patch") => NodeRequirement::Related,
            _ => NodeRequirement::Impossible,
        }),
        ("", "persistentvolumes") | ("resource.k8s.io", "resourceclaims") | ("storage.k8s.io", "volumeattachments") => {
            by_route(|subresource, verb| {
                if (subresource, verb) == ("", "get") { NodeRequirement::Related } else { NodeRequirement::Impossible }
            })
        }
        ("", "serviceaccounts") => by_route(|subresource, verb| match (subresource, verb) {
            ("", "get") | ("token", "create") => NodeRequirement::Related,
            _ => NodeRequirement::Impossible,
        }),
        ("", "nodes") => by_route(|subresource, verb| match (subresource, verb) {
            ("", "create") | ("" | "status", "update" | "patch") => NodeRequirement::Nothing,
            ("", "get" | "list" | "watch") => NodeRequirement::Namesake,
            _ => NodeRequirement::Impossible,
        }),
        ("", "pods") => by_route(|subresource, verb| match (subresource, verb) {
            ("", "create" | "delete") | ("status", "update" | "patch") | ("eviction", "create") => {
                NodeRequirement::Nothing
            }
            ("", "get") => NodeRequirement::Related,
            ("", "list" | "watch") => NodeRequirement::Selector,
            _ => NodeRequirement::Impossible,
        }),
        ("coordination.k8s.io", "leases") if asked.namespace != LEASE_NAMESPACE => Some(NodeRequirement::Impossible),
        ("coordination.k8s.io", "leases") | ("storage.k8s.io", "csinodes") => {
            by_route(|subresource, verb| match (subresource, verb) {
                ("", "create") => NodeRequirement::Nothing,
                ("", "get" | "update" | "patch" | "delete") => NodeRequirement::Namesake,
                _ => NodeRequirement::Impossible,
            })
        }
        ("resource.k8s.io", "resourceslices") => by_route(|subresource, verb| match (subresource, verb) {
            ("", "create") => NodeRequirement::Nothing,
            ("", "get" | "update" | "patch" | "delete") => NodeRequirement::Related,
            ("", "list" | "watch" | "deletecollection") => NodeRequirement::Selector,
            _ => NodeRequirement::Impossible,
        }),
        ("certificates.k8s.io", "podcertificaterequests") if features.is_on(Gate::PodCertificateRequest) => {
            by_route(|subresource, verb| match (subresource, verb) {
                ("", "create") => NodeRequirement::Nothing,
                ("", "get") => NodeRequirement::Related,
                ("", "list" | "watch") => NodeRequirement::Selector,
                _ => NodeRequirement::Impossible,
            })
        }
        _ => None,
    }
}
