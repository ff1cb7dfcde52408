//! `?history=true`, and `DELETE` on an object's `/history`.

use http::Method;
use hyper::body::Incoming;
use roadstead_api::{Api, Result};
use roadstead_history::HistoryOptions;
use roadstead_model::time::{self, SignedDuration};
use roadstead_model::{GroupResource, Status, value};
use roadstead_store::Key;

use super::{body, find_target, options, wrong_method};
use crate::finish::finish;
use crate::media::{self, Encoding};
use crate::reply::{self, Reply, STATUS};
use crate::route::{Query, Route};
use crate::router::RequestContext;

/// The parameters of lists and gets that history does not obey. To pass over one would show more than was asked for.
const FOREIGN_PARAMETERS: [&str; 9] = [
    "fieldSelector",
    "fields",
    "filter",
    "labelSelector",
    "onlyPermitted",
    "resourceVersion",
    "sortBy",
    "waitFor",
    "watch",
];

/// Authorizes and answers a request that [concerns history](Route::concerns_history).
pub(crate) async fn handle(api: &Api, context: &mut RequestContext<'_>, body: Incoming) -> Result<Reply> {
    // Another replica may have acknowledged the grant or the CRD a moment ago.
    api.latest().await?;

    let (head, route) = (context.head, context.route);
    let reply = if route.is_purge() {
        purge(api, context, body).await?
    } else if route.reads_history() {
        read(api, context).await?
    } else {
        return Err(misuse());
    };
    Ok(finish(&head.headers, &route.query, reply))
}

/// The refusal of `history=true` on a request that is no read.
pub(super) fn misuse() -> Status {
    Status::bad_request("history=true is only for a GET of an object or a collection; to purge, DELETE its /history")
}

async fn read(api: &Api, context: &RequestContext<'_>) -> Result<Reply> {
    let RequestContext { head, route, call, .. } = context;
    if head.method != Method::GET {
        return Err(wrong_method());
    }
    media::require(&head.headers, Encoding::Json.media_type())?;
    let (options, queue) = (history_options(api, &route.query)?, context.bulk_queue());

    let page = if route.query.flag("contents") == Some(true) {
        if !route.group.is_empty() || route.resource != "namespaces" || route.name.is_empty() {
            return Err(Status::bad_request("contents=true is only for the history of a namespace"));
        }
        queue.run(roadstead_history::list_namespace(api, call, &route.name, &options)).await?
    } else {
        api.authorize_call(call, &route.attributes()).await?;
        let target = find_target(api, route)?;
        queue.run(roadstead_history::list(api, &call.user, &target, &options)).await?
    };
    Ok(reply::new(200, Encoding::Json.media_type(), page))
}

fn history_options(api: &Api, query: &Query<'_>) -> Result<HistoryOptions> {
    if let Some(name) = FOREIGN_PARAMETERS.iter().find(|name| query.all(name).next().is_some()) {
        return Err(Status::bad_request(format_args!("{name} cannot be combined with history=true")));
    }

    let since = match (query.get("sinceTime"), options::integer(query, "sinceSeconds")?) {
        (None, None) => None,
        (Some(text), None) => Some(time::parse(text).ok_or_else(|| {
            Status::bad_request(format_args!("sinceTime must be a time such as 2026-01-02T15:04:05Z, not {text:?}"))
        })?),
        (None, Some(seconds @ 1..)) => api.now().checked_sub(SignedDuration::from_secs(seconds)).ok(),
        (None, Some(_)) => return Err(Status::bad_request("sinceSeconds must be greater than 0")),
        (Some(_), Some(_)) => return Err(Status::bad_request("give either sinceTime or sinceSeconds")),
    };
    let limit = options::integer(query, "limit")?.and_then(|limit| usize::try_from(limit).ok());
    let token = query.get("continue").map(str::to_owned);
    Ok(HistoryOptions { since, limit: limit.filter(|limit| *limit > 0), token })
}

/// The kind need not be served: the history of a deleted CRD's objects can be purged too.
async fn purge(api: &Api, context: &mut RequestContext<'_>, body: Incoming) -> Result<Reply> {
    let RequestContext { head, route, call, .. } = context;
    let route: &Route<'_> = route;
    options::delete(call, &head.headers, route, &body::read(body).await?, api.features())?;

    let resource = GroupResource::new(&route.group, &route.resource);
    let key = Key::new(&resource.to_string(), &route.namespace, &route.name);
    let count = roadstead_history::purge(api, call, &route.attributes(), &key).await?;
    // After a mistyped name, the caller must not believe that what they meant is gone.
    if count == 0 {
        let message = format_args!("{resource} {:?} has no history", route.name);
        return Err(Status::new(404, "NotFound", message).about(&route.group, &route.resource, &route.name));
    }
    call.annotate("roadstead.dev/purged", count.to_string());

    let message = format!("{count} {} purged", if count == 1 { "change is" } else { "changes are" });
    let encoding = Encoding::for_errors(&head.headers);
    let status =
        value!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "message": message});
    Ok(reply::new(200, encoding.media_type(), encoding.encode(&STATUS, &status)))
}
