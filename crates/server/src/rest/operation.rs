//! `?waitFor=` and `Prefer: respond-async`.

use std::sync::Arc;
use std::time::Duration;

use http::header::LOCATION;
use http::{HeaderMap, HeaderValue};
use roadstead_api::{Answer, Api, Call, Object, Result, Target};
use roadstead_kinds::settled::Goal;
use roadstead_model::{Status, User};
use roadstead_operations::kind::{DEFAULT_TIMEOUT_SECONDS, MAX_TIMEOUT_SECONDS, OPERATIONS};
use roadstead_operations::{AsyncWriteHook, is_operations};
use roadstead_store::Record;

use super::options;
use super::present::Presenter;
use crate::media::{self, Encoding};
use crate::reply::Reply;
use crate::route::{Route, Verb};

/// Answers a request that has `?waitFor=`.
pub(super) async fn wait(api: &Api, user: &User, route: &Route<'_>, target: &Target, goal: &str) -> Result<Answer> {
    let (goal, timeout) = goal_and_timeout(route, goal)?;
    roadstead_operations::wait(api, user, target, &goal, timeout).await
}

/// What a request with this value of `?waitFor=` waits for, and how long.
pub(super) fn goal_and_timeout(route: &Route<'_>, goal: &str) -> Result<(Goal, Duration)> {
    if route.verb != Verb::Get || !["", "status"].contains(&route.subresource.as_str()) {
        return Err(Status::bad_request("waitFor is only for a GET of one object"));
    }
    let goal: Goal = goal.parse().map_err(|why| Status::bad_request(format_args!("waitFor {why}, not {goal:?}")))?;
    let seconds = options::integer(&route.query, "timeoutSeconds")?.unwrap_or(DEFAULT_TIMEOUT_SECONDS);
    let seconds = u64::try_from(seconds.min(MAX_TIMEOUT_SECONDS))
        .map_err(|_| Status::bad_request("timeoutSeconds must not be negative"))?;
    Ok((goal, Duration::from_secs(seconds)))
}

/// Whether the request has the preference `respond-async` of RFC 7240.
pub(super) fn is_preferred(headers: &HeaderMap) -> bool {
    let mut preferences = headers.get_all("prefer").iter().flat_map(|value| media::text(Some(value)).split(','));
    preferences
        .any(|it| it.split([';', '=']).next().is_some_and(|name| name.trim().eq_ignore_ascii_case("respond-async")))
}

/// Has an Operation follow the write, if the request prefers that.
pub(super) fn follow(
    call: &mut Call,
    headers: &HeaderMap,
    route: &Route<'_>,
    target: &Target,
) -> Result<Option<Arc<AsyncWriteHook>>> {
    if !is_preferred(headers) || is_operations(target) {
        return Ok(None);
    }
    Ok(roadstead_operations::follow(call, options::integer(&route.query, "timeoutSeconds")?))
}

/// The 202 that gives the client an Operation.
pub(super) async fn accepted(api: &Api, route: &Route<'_>, asked: &Presenter, operation: Record) -> Result<Reply> {
    let location = format!("{}/apis/roadstead.dev/v1/operations/{}", route.prefix(), operation.key().name);
    // An Operation has no protobuf.
    let encoding = if asked.encoding == Encoding::Protobuf { Encoding::Json } else { asked.encoding };
    let presenter = Presenter::of_written(api, Target::new(api.builtin(OPERATIONS), "", ""), encoding);
    let mut reply = presenter.object(202, Object::Stored(operation)).await?;
    reply.headers_mut().insert(LOCATION, location.try_into().map_err(Status::internal)?);
    reply.headers_mut().insert("preference-applied", HeaderValue::from_static("respond-async"));
    Ok(reply)
}
