//! The POST of a ChangeRequest, whose body may be far larger than an object.
//!
//! The request itself passes no admission. Its objects do, and a webhook that is not meant to see one of them must not
//! be shown the request that holds it.

use std::sync::Arc;

use http_body::Body;
use hyper::body::Incoming;
use roadstead_access::audit::RequestOrigin;
use roadstead_api::{Api, MAX_OBJECT_BYTES, Object, Result};
use roadstead_changes::{Following, KIND, MAX_REQUEST_BYTES};

use super::present::Presenter;
use super::{body, find_target, operation, options};
use crate::finish::finish;
use crate::reply::Reply;
use crate::route::{Route, Verb};
use crate::router::RequestContext;

pub(crate) fn is_asked_for(route: &Route<'_>) -> bool {
    route.resource == KIND.plural && route.group == "roadstead.dev" && route.verb == Verb::Create
}

pub(crate) async fn answer(
    api: &Api,
    context: &mut RequestContext<'_>,
    origin: RequestOrigin,
    body: Incoming,
) -> Result<Reply> {
    context.call.origin = Some(Arc::new(origin));
    // A user's large requests take turns, so that only one of them is in memory.
    let is_small = body.size_hint().upper().is_some_and(|bytes| bytes <= MAX_OBJECT_BYTES as u64);
    let queue = if is_small { Default::default() } else { context.bulk_queue() };
    let reply = queue.run(carry_out(api, context, body)).await?;
    Ok(finish(&context.head.headers, &context.route.query, reply))
}

async fn carry_out(api: &Api, context: &mut RequestContext<'_>, body: Incoming) -> Result<Reply> {
    let RequestContext { head, route, call, .. } = context;
    let (headers, target) = (&head.headers, find_target(api, route)?);
    let presenter = Presenter::negotiate(api, headers, route, &target)?;
    let bytes = body::read_up_to(body, MAX_REQUEST_BYTES).await?;
    options::write(call, headers, route, None)?;
    let document = body::decode(body::encoding(headers)?, &bytes, target.form())?;
    drop(bytes);

    let is_async = operation::is_preferred(headers);
    let following = Following { timeout_seconds: options::integer(&route.query, "timeoutSeconds")? };
    let outcome = roadstead_changes::carry_out(api, call, document, is_async.then_some(following)).await?;
    match outcome.operation.filter(|_| is_async) {
        Some(operation) => operation::accepted(api, route, &presenter, operation).await,
        None => presenter.object(201, Object::Made(outcome.answer)).await,
    }
}
