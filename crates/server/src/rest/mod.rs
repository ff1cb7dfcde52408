//! The routes of resources: from HTTP to a verb of the API, and from its answer back.

mod body;
mod list;
mod options;
mod present;
mod watch;

use http::request::Parts;
use hyper::body::Incoming;
use roadstead_api::{Api, Call, Result, Target};
use roadstead_model::Status;

use crate::finish::finish;
use crate::metrics::Metrics;
use crate::reply::Reply;
use crate::route::{Route, Verb};
use present::Presenter;

/// Answers an authorized request for a resource.
pub(crate) async fn handle(
    api: &Api,
    metrics: &Metrics,
    call: &mut Call,
    head: &Parts,
    route: &Route<'_>,
    body: Incoming,
) -> Result<Reply> {
    let target = find_target(api, route)?;
    if let Some(warning) = &target.resource.deprecation {
        call.warn(warning.as_str());
    }
    let (headers, query) = (&head.headers, &route.query);
    let presenter = Presenter::negotiate(headers, route, &target)?;
    let reply = match route.verb {
        Verb::Get => presenter.object(200, api.get(&target, options::revision(query)?).await?).await?,
        Verb::List => list::reply(presenter, api.list(&target, &options::list(query)?).await?).await?,
        Verb::Watch => {
            let watcher = api.watch(&target, &options::list(query)?).await?;
            return Ok(watch::reply(
                presenter,
                watcher,
                metrics.watching(&route.group, &route.version, &route.resource),
            ));
        }
        // Boxed, so that a read does not pay for moving the much larger state of a write.
        _ => Box::pin(write(api, call, &target, presenter, head, route, body)).await?,
    };
    Ok(finish(headers, query, reply))
}

async fn write(
    api: &Api,
    call: &mut Call,
    target: &Target,
    presenter: Presenter,
    head: &Parts,
    route: &Route<'_>,
    body: Incoming,
) -> Result<Reply> {
    let (headers, query) = (&head.headers, &route.query);
    let bytes = body::read(body).await?;
    let answer = match route.verb {
        Verb::Create | Verb::Update => {
            let encoding = body::encoding(headers)?;
            options::write(call, headers, route, None)?;
            let document = body::decode(encoding, &bytes, target.form())?;
            match route.verb {
                Verb::Create => api.create(call, target, document).await?,
                _ => api.update(call, target, document).await?,
            }
        }
        Verb::Patch => {
            let patch = body::patch_type(headers, query, target.form())?;
            options::write(call, headers, route, Some(patch))?;
            api.patch(call, target, patch, body::decode_patch(patch, &bytes)?).await?
        }
        Verb::Delete => {
            let options = options::delete(call, headers, query, &bytes)?;
            api.delete(call, target, &options).await?
        }
        _ => {
            let (selection, options) = (options::list(query)?, options::delete(call, headers, query, &bytes)?);
            return list::reply(presenter, api.delete_collection(call, target, &selection, &options).await?).await;
        }
    };
    presenter.object(answer.code, answer.object).await
}

/// What the path names, if it exists and takes the verb.
fn find_target(api: &Api, route: &Route<'_>) -> Result<Target> {
    let catalog = api.catalog();
    let resource = catalog.find(&route.group, &route.version, &route.resource).ok_or_else(Status::no_route)?;
    let spans_namespaces = resource.namespaced && route.namespace.is_empty();
    if (!resource.namespaced && !route.namespace.is_empty()) || (spans_namespaces && !route.name.is_empty()) {
        return Err(Status::no_route());
    }
    let mut target = Target::new(resource.clone(), &route.namespace, &route.name);
    if !route.subresource.is_empty() {
        target = target.subresource(&route.subresource).ok_or_else(Status::no_route)?;
        if !target.is_implemented() {
            return Err(target.unimplemented());
        }
    }
    if route.has_tail {
        return Err(Status::no_route());
    }
    let verbs = target.subresource.as_ref().map_or(&resource.verbs, |subresource| &subresource.verbs);
    let fits_path = match route.verb {
        Verb::List | Verb::Watch => true,
        Verb::Create => !spans_namespaces && route.name.is_empty() == route.subresource.is_empty(),
        Verb::DeleteCollection => !spans_namespaces,
        _ => !route.name.is_empty(),
    };
    if fits_path && verbs.iter().any(|verb| verb == route.verb.as_str()) { Ok(target) } else { Err(wrong_method()) }
}

pub(crate) fn wrong_method() -> Status {
    Status::method_not_allowed("the server does not allow this method on the requested resource").about("", "", "")
}
