//! List, watch and delete-collection under `/fleet`.

use hyper::body::Incoming;
use roadstead_api::{ListOptions, Result, WatchEvent};
use roadstead_fleet::{CollectionRequest, Completeness, FleetKind, FleetRequest, FleetWatcher, Selection, Spelling};
use roadstead_model::Status;

use super::kubectl::ListPurpose;
use super::{bodies, forwarded, presenter, requires_all};
use crate::audit;
use crate::finish::finish;
use crate::media::Encoding;
use crate::reply::{self, Reply, STATUS};
use crate::rest::present::Presenter;
use crate::rest::{body, list, options, permitted, query, watch};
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

/// The options of a list or a watch, with its query. That takes over the JSONPaths of the collection's field selector.
fn options_with_query(
    presenter: &Presenter,
    route: &Route<'_>,
    kind: &FleetKind,
    collection: &mut CollectionRequest,
) -> Result<ListOptions> {
    collection.only_permitted = permitted::is_asked_for(route) && kind.is_namespaced();
    let query = query::parse(presenter, route, collection.take_paths())?;
    Ok(ListOptions { query, ..options::unselected(&route.query)? })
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
    let options = options_with_query(&presenter, route, kind, &mut collection)?;
    let listing = request.list(kind, collection, &options);
    let mut page = match options.query {
        Some(_) => context.bulk_queue().run_in_pieces(Box::pin(listing)).await?,
        None => listing.await?,
    };
    if let Some(spelling) = request.spelling(kind, &route.namespace) {
        page.records = page.records.iter().map(|record| spelling.record(record)).collect::<Result<_>>()?;
    }
    query::acknowledge(context, &presenter, options.query.as_deref());
    audit::page(&mut context.call, &presenter.target.resource, &page).await?;
    Ok(finish(headers, &route.query, list::reply(presenter, page, context.bulk_queue()).await?))
}

pub(super) async fn watch(request: &FleetRequest, kind: &FleetKind, context: &mut RequestContext<'_>) -> Result<Reply> {
    let (headers, route) = (&context.head.headers, context.route);
    let presenter = presenter(request, kind, headers, route).await?;
    let mut collection =
        collection(request, kind, route, ListPurpose::of(headers).completeness().min(Completeness::SeenBefore))?;
    collection.bodies = bodies(&presenter, headers, collection.is_by_name());
    let options = options_with_query(&presenter, route, kind, &mut collection)?;
    let watcher = request.watch(kind, collection, &options).await?;
    let watcher = SpelledWatcher { watcher, spelling: request.spelling(kind, &route.namespace) };
    query::acknowledge(context, &presenter, options.query.as_deref());
    Ok(watch::reply(presenter, watcher, options.query.map(|_| context.bulk_queue()), None))
}

struct SpelledWatcher {
    watcher: FleetWatcher,
    spelling: Option<Spelling>,
}

impl watch::EventSource for SpelledWatcher {
    async fn next(&mut self) -> Option<Vec<WatchEvent>> {
        let events = self.watcher.next().await?;
        let Some(spelling) = &self.spelling else { return Some(events) };
        let spell = |event| match event {
            // What other watchers have encoded of the event is not what this one is to see.
            WatchEvent::Object { kind, record, revision, shared: _ } => match spelling.record(&record) {
                Ok(record) => WatchEvent::Object { kind, record, revision, shared: None },
                Err(failure) => WatchEvent::Error(failure),
            },
            other => other,
        };
        Some(events.into_iter().map(spell).collect())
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
