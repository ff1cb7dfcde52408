//! List, watch and delete-collection under `/fleet`.

use hyper::body::Incoming;
use roadstead_api::{Notice, Result};
use roadstead_fleet::{Collection, Kind, Selection, Sort, Visit, Watcher};
use roadstead_model::Status;

use super::{forwarded, presenter, requires_all};
use crate::audit;
use crate::finish::finish;
use crate::media::{self, Encoding};
use crate::reply::{self, Reply, STATUS};
use crate::rest::present::View;
use crate::rest::{body, list, options, watch};
use crate::route::Route;
use crate::router::Exchange;

/// The commands that delete what they list: `delete --all` or by label, and `apply --prune`.
const DELETING_COMMANDS: [&str; 2] = ["kubectl delete", "kubectl apply"];

fn collection(visit: &Visit, kind: &Kind, route: &Route<'_>) -> Result<Collection> {
    let [clusters, labels, fields] =
        ["clusterSelector", "labelSelector", "fieldSelector"].map(|it| route.query.get(it).unwrap_or(""));
    let mut collection =
        visit.collection(kind, &route.namespace, &route.name, Selection::parse(clusters, labels, fields)?)?;
    collection.require_all = requires_all(&route.query);
    Ok(collection)
}

pub(super) async fn list(visit: &Visit, kind: &Kind, exchange: &mut Exchange<'_>) -> Result<Reply> {
    let (headers, route) = (&exchange.head.headers, exchange.route);
    let (presenter, mut collection) = (presenter(visit, kind, headers, route).await?, collection(visit, kind, route)?);
    collection.is_metadata_only = matches!(presenter.view, View::Metadata(_));
    if DELETING_COMMANDS.iter().any(|command| media::text(headers.get("kubectl-command")).starts_with(command)) {
        collection.require_choice()?;
    }
    let sort = Sort::parse(route.query.get("sortBy"), route.query.get("sortOrder"))?;
    let page = visit.list(kind, collection, &options::unselected(&route.query)?, &sort).await?;
    audit::page(&mut exchange.call, &presenter.target.resource, &page).await?;
    Ok(finish(headers, &route.query, list::reply(presenter, page, exchange.turn()).await?))
}

pub(super) async fn watch(visit: &Visit, kind: &Kind, exchange: &Exchange<'_>) -> Result<Reply> {
    let (headers, route) = (&exchange.head.headers, exchange.route);
    let (presenter, mut collection) = (presenter(visit, kind, headers, route).await?, collection(visit, kind, route)?);
    collection.is_metadata_only = matches!(presenter.view, View::Metadata(_));
    let watcher = visit.watch(kind, collection, &options::unselected(&route.query)?).await?;
    Ok(watch::reply(presenter, watcher, None))
}

impl watch::Notices for Watcher {
    fn next(&mut self) -> impl Future<Output = Option<Vec<Notice>>> + Send {
        self.next()
    }
}

pub(super) async fn delete(visit: &Visit, kind: &Kind, exchange: &mut Exchange<'_>, body: Incoming) -> Result<Reply> {
    let Exchange { head, route, call, .. } = exchange;
    if route.query.get("continue").is_some() || route.query.get("resourceVersion").is_some() {
        return Err(Status::bad_request("a deletion across clusters takes neither continue nor resourceVersion"));
    }
    let collection = collection(visit, kind, route)?;
    options::delete(call, &head.headers, &route.query, &body::read(body).await?)?;
    let outcome =
        visit.delete_collection(kind, collection, &forwarded(&route.query, &["limit"]), &call.options).await?;
    let encoding = Encoding::for_errors(&head.headers);
    Ok(finish(&head.headers, &route.query, reply::new(200, encoding.media_type(), encoding.encode(&STATUS, &outcome))))
}
