//! List, watch and delete-collection under `/fleet`.

use hyper::body::Incoming;
use roadstead_api::{Result, WatchEvent};
use roadstead_fleet::{CollectionRequest, Completeness, FleetKind, FleetRequest, FleetWatcher, Selection, Sort};
use roadstead_model::Status;

use super::kubectl::ListPurpose;
use super::{bodies, forwarded, presenter, requires_all};
use crate::audit;
use crate::finish::finish;
use crate::media::Encoding;
use crate::reply::{self, Reply, STATUS};
use crate::rest::{body, list, options, watch};
use crate::route::Route;
use crate::router::RequestContext;

fn collection(
    request: &FleetRequest,
    kind: &FleetKind,
    route: &Route<'_>,
    completeness: Completeness,
) -> Result<CollectionRequest> {
    let [clusters, labels, fields] =
        ["clusterSelector", "labelSelector", "fieldSelector"].map(|it| route.query.get(it).unwrap_or(""));
    let mut collection =
        request.collection(kind, &route.namespace, &route.name, Selection::parse(clusters, labels, fields)?)?;
    collection.completeness = if requires_all(&route.query) { Completeness::Current } else { completeness };
    Ok(collection)
}

pub(super) async fn list(request: &FleetRequest, kind: &FleetKind, context: &mut RequestContext<'_>) -> Result<Reply> {
    let (headers, route) = (&context.head.headers, context.route);
    let (presenter, purpose) = (presenter(request, kind, headers, route).await?, ListPurpose::of(headers));
    let mut collection = collection(request, kind, route, purpose.completeness())?;
    collection.bodies = bodies(&presenter, headers, collection.is_by_name());
    match purpose {
        ListPurpose::Change => collection.require_choice()?,
        ListPurpose::Wait => collection.require_known_clusters()?,
        ListPurpose::Print | ListPurpose::Unknown => {}
    }
    let sort = Sort::parse(route.query.get("sortBy"), route.query.get("sortOrder"))?;
    let page = request.list(kind, collection, &options::unselected(&route.query)?, &sort).await?;
    audit::page(&mut context.call, &presenter.target.resource, &page).await?;
    Ok(finish(headers, &route.query, list::reply(presenter, page, context.bulk_queue()).await?))
}

pub(super) async fn watch(request: &FleetRequest, kind: &FleetKind, context: &RequestContext<'_>) -> Result<Reply> {
    let (headers, route) = (&context.head.headers, context.route);
    let presenter = presenter(request, kind, headers, route).await?;
    let mut collection =
        collection(request, kind, route, ListPurpose::of(headers).completeness().min(Completeness::SeenBefore))?;
    collection.bodies = bodies(&presenter, headers, collection.is_by_name());
    let watcher = request.watch(kind, collection, &options::unselected(&route.query)?).await?;
    Ok(watch::reply(presenter, watcher, None))
}

impl watch::EventSource for FleetWatcher {
    fn next(&mut self) -> impl Future<Output = Option<Vec<WatchEvent>>> + Send {
        self.next()
    }
}

pub(super) async fn delete(
    request: &FleetRequest,
    kind: &FleetKind,
    context: &mut RequestContext<'_>,
    body: Incoming,
) -> Result<Reply> {
    let RequestContext { head, route, call, .. } = context;
    if route.query.get("continue").is_some() || route.query.get("resourceVersion").is_some() {
        return Err(Status::bad_request("a deletion across clusters takes neither continue nor resourceVersion"));
    }
    let collection = collection(request, kind, route, Completeness::Current)?;
    options::delete(call, &head.headers, route, &body::read(body).await?, request.api().features())?;
    let outcome =
        request.delete_collection(kind, collection, &forwarded(&route.query, &["limit"]), &call.options).await?;
    let encoding = Encoding::for_errors(&head.headers);
    Ok(finish(&head.headers, &route.query, reply::new(200, encoding.media_type(), encoding.encode(&STATUS, &outcome))))
}
