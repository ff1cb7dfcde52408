//! The routes that lead to members: `/clusters/{name}` and `/fleet`.

mod collections;
mod documents;
mod kubectl;
mod objects;
mod recreation;
mod waits;

use http::header::{ACCEPT, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue};
use hyper::body::Incoming;
use roadstead_api::{Api, Result, Target};
use roadstead_fleet::{Bodies, Fleet, FleetKind, FleetRequest, is_own_review};
use roadstead_model::Status;

use self::recreation::Pruners;
use super::present::{Presentation, Presenter};
use super::{query, wrong_method};
use crate::audit::AUDIT_ID;
use crate::documents::Documents;
use crate::media::{self, Clause, Encoding};
use crate::reply::{self, Reply};
use crate::route::{Mount, Query, Route, Verb};
use crate::router::RequestContext;

const UNREACHABLE: HeaderName = HeaderName::from_static("roadstead-unreachable");

pub(crate) struct Routes {
    /// `None` with `--fleet=false`.
    fleet: Option<Fleet>,
    documents: Documents,
    pruners: Pruners,
}

impl Routes {
    pub fn new(api: &Api, fleet: Option<Fleet>) -> Self {
        Self { fleet, documents: Documents::new(api.clone()), pruners: Pruners::default() }
    }

    /// Authorizes and answers a request that is not for the hub itself.
    pub async fn handle(&self, context: &mut RequestContext<'_>, id: &HeaderValue, body: Incoming) -> Result<Reply> {
        let fleet = self.fleet.as_ref().ok_or_else(Status::no_route)?;
        let (head, route) = (context.head, context.route);
        if route.concerns_history() && route.mount == Mount::Fleet {
            return Err(Status::bad_request("history is not served under /fleet: ask /clusters/{name}"));
        }
        // A member that knows no history would pass over the parameter, and write to the object itself.
        if route.concerns_history() && !route.reads_history() && !route.is_purge() {
            return Err(super::history::misuse());
        }
        query::refuse_on_deletion(route)?;
        let asked = route.attributes();
        let is_review =
            route.verb == Verb::Create && route.name.is_empty() && is_own_review(&route.group, &route.resource);
        if let Mount::Member { name, path } = route.mount {
            if is_review && let Some(request) = fleet.begin_review(&context.call, name).await {
                let outcome = Box::pin(resource(&request, &self.pruners, context, is_review, body)).await;
                request.conclude(&context.call);
                return outcome;
            }
            if let Some(goal) = waits::goal_of(route)
                && let Some(reply) = Box::pin(waits::in_place_of_member(fleet, name, context, goal)).await?
            {
                return Ok(reply);
            }
            return fleet.proxy(&context.call, (name, path), &asked, head, body).await.map(reply::relayed);
        }
        // The agent names the field manager, and the id ties the member's audit log to the hub's.
        let agent = head.headers.get(USER_AGENT).map(|agent| (USER_AGENT, agent.clone()));
        let headers: HeaderMap = agent.into_iter().chain([(AUDIT_ID, id.clone())]).collect();
        let mut request = match fleet.begin_request(&context.call, asked.verb, headers.clone()).await {
            Err(_) if is_review => fleet.begin_request(&context.call, "get", headers).await?,
            request => request?,
        };
        if route.is_for_holder() {
            request.open_mirrors().await?;
        }
        let outcome = match route.resource.is_empty() {
            true => documents::answer(&self.documents, &request, head, route).await,
            false => resource(&request, &self.pruners, context, is_review, body).await,
        };
        let unreachable = request.conclude(&context.call);
        if let (false, Ok(names)) = (unreachable.is_empty(), HeaderValue::try_from(unreachable)) {
            context.headers.insert(UNREACHABLE, names);
        }
        outcome
    }
}

async fn resource(
    request: &FleetRequest,
    pruners: &Pruners,
    context: &mut RequestContext<'_>,
    is_review: bool,
    body: Incoming,
) -> Result<Reply> {
    let route = context.route;
    let kind = request.kind(&route.group, &route.version, &route.resource, &route.name).await?;
    let spans_namespaces = kind.is_namespaced() && route.namespace.is_empty();
    let is_misplaced =
        (!kind.is_namespaced() && !route.namespace.is_empty()) || (spans_namespaces && !route.name.is_empty());
    if is_misplaced || (route.has_tail && route.subresource != "proxy") {
        return Err(Status::no_route());
    }
    if let Some(goal) = waits::goal_of(route) {
        return Box::pin(waits::under_fleet(request, &kind, context, goal)).await;
    }
    match route.verb {
        Verb::List => pruners.note_list(&context.head.headers),
        Verb::Delete => pruners.check_deletion(&context.head.headers, &route.name)?,
        _ => {}
    }
    match route.verb {
        Verb::Create if is_review => objects::review(request, &kind, context, body).await,
        Verb::Create if route.subresource.is_empty() => Err(kind.refuse_creation()),
        Verb::List => collections::list(request, &kind, context).await,
        Verb::Watch if route.subresource.is_empty() => collections::watch(request, &kind, context).await,
        Verb::DeleteCollection if !spans_namespaces => collections::delete(request, &kind, context, body).await,
        Verb::Watch => Err(wrong_method()),
        _ if route.name.is_empty() => Err(wrong_method()),
        _ => objects::answer(request, &kind, context, body).await,
    }
}

/// Chooses the encoding and the view of a reply. JSON wins wherever it is accepted at all: protobuf could hold only the
/// fields that the hub knows.
async fn presenter(
    request: &FleetRequest,
    kind: &FleetKind,
    headers: &HeaderMap,
    route: &Route<'_>,
) -> Result<Presenter> {
    let clauses: Vec<_> = media::text(headers.get(ACCEPT)).split(',').map(|text| (text, Clause::parse(text))).collect();
    let has_json =
        |view| clauses.iter().any(|(_, it)| it.encoding() == Some(Encoding::Json) && it.parameter("as") == view);
    let kept =
        clauses.iter().filter(|(_, it)| it.encoding() != Some(Encoding::Protobuf) || !has_json(it.parameter("as")));
    let accept = HeaderValue::try_from(kept.map(|(text, _)| *text).collect::<Vec<_>>().join(","))
        .map_err(Status::bad_request)?;

    let for_table = clauses.iter().any(|(_, clause)| clause.parameter("as") == Some("Table"));
    let mut target = Target::new(request.resource(kind, for_table).await, &route.namespace, &route.name);
    // Members need not agree on subresources, so one that is not known here is left for its member to refuse.
    target.subresource = target.resource.subresource(&route.subresource).cloned();
    Presenter::negotiate(request.api(), &HeaderMap::from_iter([(ACCEPT, accept)]), route, &target)
}

/// Whether a request needs whole objects, or can do with the metadata that is kept of an unreachable member's. Metadata
/// must do in a list that feeds an informer, which would take an object's absence for its deletion, and it does for
/// `kubectl get`. Other clients would read it as an empty object.
fn bodies(presenter: &Presenter, headers: &HeaderMap, is_by_name: bool) -> Bodies {
    match (&presenter.view, kubectl::command(headers)) {
        (Presentation::Metadata(_), _) => Bodies::Unwanted,
        (Presentation::Table(..), _) => Bodies::Wanted,
        (Presentation::Whole, None | Some("get")) if !is_by_name => Bodies::Wanted,
        (Presentation::Whole, _) => Bodies::Required,
    }
}

/// The URL's parameters with these names, encoded as a query for a member.
fn forwarded(query: &Query<'_>, names: &[&str]) -> String {
    let pairs = names.iter().flat_map(|name| query.all(name).map(move |value| (name, value)));
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

fn requires_all(query: &Query<'_>) -> bool {
    query.flag("requireAll") == Some(true)
}
