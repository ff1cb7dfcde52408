//! When the kinds of the Gateway API have settled. They have no `Ready` condition, and routes and policies have no conditions of
//! their own at all, but a list of them for each Gateway.

use roadstead_model::Value;

use super::{Standing, condition_standing, group_version};

const GROUPS: [&str; 2] = ["gateway.networking.k8s.io", "gateway.networking.x-k8s.io"];

/// Whether Gateways have accepted the object. `None` for an object of another API, or one that has no status, such as a
/// ReferenceGrant.
pub(super) fn acceptance(object: &Value) -> Option<Standing> {
    if !GROUPS.contains(&group_version(object).0) {
        return None;
    }
    let status = &object["status"];
    let missing = match object["kind"].str() {
        "GatewayClass" => lack(object, status, "Accepted"),
        "Gateway" | "ListenerSet" | "XListenerSet" => {
            lack_if_reported(object, status, "Accepted").or_else(|| lack(object, status, "Programmed"))
        }
        kind if kind.ends_with("Route") => {
            object.at("spec.parentRefs").items().iter().find_map(|parent| lack_on_parent(object, parent))
        }
        kind if kind.ends_with("Policy") => match status["ancestors"].items() {
            [] => Some("its status has not been reported yet".into()),
            ancestors => ancestors.iter().find_map(|entry| lack_in_entry(object, entry, &entry["ancestorRef"])),
        },
        _ => return None,
    };
    Some(missing.map_or(Standing::Settled, Standing::Pending))
}

fn lack_on_parent(route: &Value, parent: &Value) -> Option<String> {
    fn identity<'a>(route: &'a Value, parent: &'a Value) -> [&'a str; 4] {
        let kind = parent["kind"].as_str();
        let namespace = parent["namespace"].as_str();
        let name = parent["name"].str();
        let section = parent["sectionName"].str();
        [kind.unwrap_or("Gateway"), namespace.unwrap_or(route.namespace()), name, section]
    }
    let is_about_it = |entry: &&Value| identity(route, &entry["parentRef"]) == identity(route, parent);
    let mut entries = route.at("status.parents").items().iter().filter(is_about_it).peekable();
    if entries.peek().is_none() {
        return Some(format!("{} has not accepted it yet", name_of(parent)));
    }
    entries.find_map(|entry| lack_in_entry(route, entry, parent))
}

fn lack_in_entry(object: &Value, entry: &Value, parent: &Value) -> Option<String> {
    let missing = lack(object, entry, "Accepted").or_else(|| lack_if_reported(object, entry, "ResolvedRefs"))?;
    Some(format!("on {}, {missing}", name_of(parent)))
}

fn name_of(parent: &Value) -> String {
    format!("the {} {:?}", parent["kind"].as_str().unwrap_or("Gateway"), parent["name"].str())
}

/// Why a condition of this report does not hold for the object as it is now.
fn lack(object: &Value, report: &Value, kind: &str) -> Option<String> {
    match find(report, kind) {
        Some(_) => lack_if_reported(object, report, kind),
        None => Some(format!("it has no condition {kind}")),
    }
}

fn lack_if_reported(object: &Value, report: &Value, kind: &str) -> Option<String> {
    match condition_standing(object, find(report, kind)?, "True") {
        Standing::Pending(missing) => Some(missing),
        _ => None,
    }
}

fn find<'a>(report: &'a Value, kind: &str) -> Option<&'a Value> {
    report["conditions"].items().iter().find(|condition| condition["type"] == kind)
}
