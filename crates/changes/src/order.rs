//! The order in which objects are staged, so that each finds what it needs wherever in the request that is.

use std::collections::HashMap;

use roadstead_model::Value;

use crate::item::{Intent, Item};
use crate::reference::Reference;
use crate::revert::Reversal;

/// How long a chain of owners is followed.
const MAX_OWNER_DEPTH: usize = 8;

/// What admission reads comes before what it admits.
#[derive(Clone, Copy)]
enum Rank {
    Namespace,
    Definition,
    Conversion,
    /// A propagation policy decides whether a binding or a webhook that it selects acts on the hub too.
    Propagation,
    Class,
    Quota,
    Limits,
    /// Accounts, roles, and the usual parameters of policies.
    Configuration,
    /// A Service that asks for an address or a port, which must not be given to another first.
    FixedService,
    Other,
    Operation,
}

/// The positions of the items, in the order of their staging.
///
/// Deletions come first, so that what they free can be used: room in a quota, or a node port. A revert walks the same way
/// backwards, through states that were each valid, and ends with what had been deleted. An owner comes back before its
/// dependents, which need its new uid.
pub(crate) fn of(items: &[Item]) -> Vec<usize> {
    let depths = owner_depths(items);
    let place = |item: &Item| {
        let rank = |object: &Value| rank(&item.reference, object) as i8;
        match &item.intent {
            // A source's copies are removed only if its policy is still there when it is deleted.
            Intent::Delete { .. } | Intent::Prune if rank(&Value::Null) == Rank::Propagation as i8 => (-1, 2),
            Intent::Delete { .. } | Intent::Prune | Intent::Revert(Reversal::Remove { .. }) => {
                (-rank(&Value::Null) - 1, 0)
            }
            Intent::Revert(Reversal::Restore { .. }) => (-rank(&Value::Null) - 1, 1),
            Intent::Apply(object) | Intent::Revert(Reversal::Recreate { before: object }) => (rank(object), 0),
        }
    };
    let mut positions: Vec<_> = (0..items.len()).collect();
    positions.sort_by_cached_key(|position| (depths[*position], place(&items[*position])));
    positions
}

/// For each item, how many generations of its owners a revert creates again.
fn owner_depths(items: &[Item]) -> Vec<usize> {
    let mut recreated = HashMap::new();
    let mut owned = Vec::new();
    for (position, item) in items.iter().enumerate() {
        let Intent::Revert(reversal) = &item.intent else { continue };
        if let Reversal::Recreate { before } = reversal {
            recreated.insert(before.uid(), position);
        }
        let owners = reversal.earlier().into_iter().flat_map(|before| before.at("metadata.ownerReferences").items());
        owned.extend(owners.map(|owner| (position, owner["uid"].str())));
    }

    let mut depths = vec![0; items.len()];
    for _ in 0..MAX_OWNER_DEPTH {
        for (position, uid) in &owned {
            if let Some(owner) = recreated.get(uid) {
                depths[*position] = depths[*position].max(depths[*owner] + 1);
            }
        }
    }
    depths
}

fn rank(reference: &Reference, object: &Value) -> Rank {
    match (reference.group(), reference.kind.as_str()) {
        ("", "Namespace") => Rank::Namespace,
        ("apiextensions.k8s.io", "CustomResourceDefinition") => Rank::Definition,
        ("roadstead.dev", "Conversion") => Rank::Conversion,
        ("roadstead.dev", "Propagation" | "ClusterPropagation") => Rank::Propagation,
        ("scheduling.k8s.io", "PriorityClass")
        | ("node.k8s.io", "RuntimeClass")
        | ("storage.k8s.io", "StorageClass" | "VolumeAttributesClass")
        | ("resource.k8s.io", "DeviceClass")
        | ("networking.k8s.io", "IngressClass" | "ServiceCIDR") => Rank::Class,
        ("", "ResourceQuota") => Rank::Quota,
        ("", "LimitRange") => Rank::Limits,
        ("", "ServiceAccount" | "Secret" | "ConfigMap") | ("rbac.authorization.k8s.io", "Role" | "ClusterRole") => {
            Rank::Configuration
        }
        ("", "Service") if is_fixed(&object["spec"]) => Rank::FixedService,
        ("roadstead.dev", "Operation") => Rank::Operation,
        _ => Rank::Other,
    }
}

fn is_fixed(spec: &Value) -> bool {
    let has_port = spec["ports"].items().iter().any(|port| port.has("nodePort"));
    has_port || spec.has("healthCheckNodePort") || spec.has("clusterIP") || spec.has("clusterIPs")
}
