//! List, watch and delete-collection under `/fleet`.

use hyper::body::Incoming;
use roadstead_api::{Result, WatchEvent};
use roadstead_fleet::{Collection, Kind, Need, Selection, Sort, Visit, Watcher};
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

fn collection(visit: &Visit, kind: &Kind, route: &Route<'_>, need: Need) -> Result<Collection> {
    let [clusters, labels, fields] =
        ["clusterSelector", "labelSelector", "fieldSelector"].map(|it| route.query.get(it).unwrap_or(""));
    let mut collection =
        visit.collection(kind, &route.namespace, &route.name, Selection::parse(clusters, labels, fields)?)?;
    collection.need = if requires_all(&route.query) { Need::Current } else { need };
    Ok(collection)
}

pub(super) async fn list(visit: &Visit, kind: &Kind, context: &mut RequestContext<'_>) -> Result<Reply> {
    let (headers, route) = (&context.head.headers, context.route);
    let (presenter, purpose) = (presenter(visit, kind, headers, route).await?, ListPurpose::of(headers));
    let mut collection = collection(visit, kind, route, purpose.need())?;
    collection.bodies = bodies(&presenter, headers, collection.is_by_name());
    match purpose {
        ListPurpose::Change => collection.require_choice()?,
        ListPurpose::Wait => collection.require_known_clusters()?,
        ListPurpose::Print | ListPurpose::Unknown => {}
    }
    let sort = Sort::parse(route.query.get("sortBy"), route.query.get("sortOrder"))?;
    let page = visit.list(kind, collection, &options::unselected(&route.query)?, &sort).await?;
    audit::page(&mut context.call, &presenter.target.resource, &page).await?;
    Ok(finish(headers, &route.query, list::reply(presenter, page, context.bulk_queue()).await?))
}

pub(super) async fn watch(visit: &Visit, kind: &Kind, context: &RequestContext<'_>) -> Result<Reply> {
    let (headers, route) = (&context.head.headers, context.route);
    let presenter = presenter(visit, kind, headers, route).await?;
    let mut collection = collection(visit, kind, route, ListPurpose::of(headers).need().min(Need::SeenBefore))?;
    collection.bodies = bodies(&presenter, headers, collection.is_by_name());
    let watcher = visit.watch(kind, collection, &options::unselected(&route.query)?).await?;
    Ok(watch::reply(presenter, watcher, None))
}

impl watch::EventSource for Watcher {
    fn next(&mut self) -> impl Future<Output = Option<Vec<WatchEvent>>> + Send {
        self.next()
    }
}

pub(super) async fn delete(
    visit: &Visit,
    kind: &Kind,
    context: &mut RequestContext<'_>,
    body: Incoming,
) -> Result<Reply> {
    let RequestContext { head, route, call, .. } = context;
    if route.query.get("continue").is_some() || route.query.get("resourceVersion").is_some() {
        return Err(Status::bad_request("a deletion across clusters takes neither continue nor resourceVersion"));
    }
    let collection = collection(visit, kind, route, Need::Current)?;
    options::delete(call, &head.headers, &route.query, &body::read(body).await?)?;
    let outcome =
        visit.delete_collection(kind, collection, &forwarded(&route.query, &["limit"]), &call.options).await?;
    let encoding = Encoding::for_errors(&head.headers);
    Ok(finish(&head.headers, &route.query, reply::new(200, encoding.media_type(), encoding.encode(&STATUS, &outcome))))
}
