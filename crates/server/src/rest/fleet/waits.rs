//! `?waitFor=` under `/clusters/{name}` and `/fleet`.

use roadstead_api::Result;
use roadstead_fleet::{Fleet, FleetKind, FleetRequest, ObjectInMember, proxy_attributes};
use roadstead_model::{GroupResource, GroupVersion, Status, json};
use roadstead_operations::wait_in_member;

use super::{objects, presenter};
use crate::finish::finish;
use crate::reply::{self, Reply};
use crate::rest::operation::goal_and_timeout;
use crate::route::Route;
use crate::router::RequestContext;

/// The value of `waitFor`. The parameters of a stream or a proxied request are not for this server.
pub(super) fn goal_of<'a>(route: &'a Route<'_>) -> Option<&'a str> {
    route.query.all("waitFor").next().filter(|_| !route.resource.is_empty() && !route.is_stream())
}

pub(super) async fn under_fleet(
    request: &FleetRequest,
    kind: &FleetKind,
    context: &mut RequestContext<'_>,
    goal: &str,
) -> Result<Reply> {
    let route = context.route;
    let (goal, timeout) = goal_and_timeout(route, goal)?;
    let addressed = request.address(kind, &route.namespace, &route.name, &route.subresource).await?;
    let presenter = presenter(request, kind, &context.head.headers, route).await?;

    let outcome = wait_in_member(request.api(), &context.call.user, addressed.in_member(), &goal, timeout).await;
    let answer = Box::pin(addressed.answer_with(outcome)).await?;
    objects::present(request, kind, context, &presenter, answer).await
}

/// Answers a wait for a member that would pass over the parameter. `None` if the member can answer by itself.
pub(super) async fn in_place_of_member(
    fleet: &Fleet,
    name: &str,
    context: &RequestContext<'_>,
    goal: &str,
) -> Result<Option<Reply>> {
    let RequestContext { head, route, call, .. } = context;
    let verb = route.verb.as_str();
    let allowed = fleet.api().authorize_call(call, &proxy_attributes(verb, name)).await;
    allowed.inspect_err(|_| call.annotate("fleet.roadstead.dev/refused", name))?;
    let unknown = || Status::not_found(&GroupResource::new("roadstead.dev", "clusters"), name);
    let member = fleet.member_for(&call.user, verb, name).await?.ok_or_else(unknown)?;
    if member.answers_waits() {
        return Ok(None);
    }

    let (goal, timeout) = goal_and_timeout(route, goal)?;
    fleet.authorize(&member, &call.user, &route.attributes())?;
    let part = if member.outage().is_some() { "unreachable" } else { "consulted" };
    call.annotate(format!("fleet.roadstead.dev/{part}"), name);
    member.client()?;

    let version = GroupVersion::new(&route.group, &route.version);
    let resource = fleet.find_resource(&member, |it| it.plural == route.resource && it.version == version).await?;
    let is_in_place = |namespaced: bool| namespaced != route.namespace.is_empty() && !route.has_tail;
    let resource = resource.filter(|it| is_in_place(it.namespaced)).ok_or_else(Status::no_route)?;
    let object = ObjectInMember::new(member, resource, &route.namespace, &route.name)?.through(&route.subresource);

    let answer = wait_in_member(fleet.api(), &call.user, object, &goal, timeout).await?;
    Ok(Some(finish(&head.headers, &route.query, reply::new(200, "application/json", json::to_vec(&answer)))))
}
