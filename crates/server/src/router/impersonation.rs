//! What a request amounts to, for a caller who may impersonate for certain actions only.

use roadstead_access::authz::{Attributes, Impersonation};
use roadstead_api::{Api, Result};
use roadstead_fleet::proxy_attributes;
use roadstead_model::User;

use crate::route::{Mount, Route};

/// Lets the caller act as the wanted user for this request, or refuses.
pub(super) async fn authorize(api: &Api, caller: &User, wanted: User, route: &Route<'_>) -> Result<Impersonation> {
    let asked = route.attributes();
    let mut actions = vec![asked];

    // A grant for the hub's own pods must not reach those of every member.
    match route.mount {
        Mount::Hub => {}
        Mount::Member { name, .. } => actions.push(proxy_attributes(asked.verb, name)),
        Mount::Fleet => actions.push(proxy_attributes(asked.verb, "")),
    }
    if goes_on_as_the_user(route, &asked) {
        actions.push(Attributes { verb: "*", group: "*", resource: "*", ..Attributes::default() });
    }
    api.authorizer().impersonate(caller, &wanted, &actions).await
}

/// Whether more is done in the user's name than the request shows: by an Operation, a policy, a plan and the like, or by
/// a member that is itself a hub.
fn goes_on_as_the_user(route: &Route<'_>, asked: &Attributes<'_>) -> bool {
    match asked.resource {
        "" => route.mount != Mount::Hub && matches!(asked.path.split('/').nth(1), Some("clusters" | "fleet")),
        "clusters" | "conversions" => false,
        _ => asked.group == "roadstead.dev" && matches!(asked.verb, "create" | "update" | "patch"),
    }
}
