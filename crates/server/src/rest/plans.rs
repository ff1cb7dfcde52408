//! The POST of a PropagationPlan that is larger than an object. It takes as much as a ChangeRequest.

use http_body::Body;
use hyper::body::Incoming;
use roadstead_api::{Api, MAX_OBJECT_BYTES, Result};
use roadstead_kinds::roadstead::propagation::plan::{KIND, MAX_REQUEST_BYTES};

use super::present::Presenter;
use super::{body, find_target, options};
use crate::finish::finish;
use crate::reply::Reply;
use crate::route::{Route, Verb};
use crate::router::RequestContext;

pub(crate) fn is_asked_for(route: &Route<'_>, body: &Incoming) -> bool {
    let is_plan = route.resource == KIND.plural && route.group == "roadstead.dev" && route.verb == Verb::Create;
    is_plan && body.size_hint().upper().is_none_or(|bytes| bytes > MAX_OBJECT_BYTES as u64)
}

pub(crate) async fn answer(api: &Api, context: &mut RequestContext<'_>, body: Incoming) -> Result<Reply> {
    // A user's large requests take turns, so that only one of them is in memory.
    let reply = context.bulk_queue().run(make_plan(api, context, body)).await?;
    Ok(finish(&context.head.headers, &context.route.query, reply))
}

async fn make_plan(api: &Api, context: &mut RequestContext<'_>, body: Incoming) -> Result<Reply> {
    let RequestContext { head, route, call, .. } = context;
    let (headers, target) = (&head.headers, find_target(api, route)?);
    let presenter = Presenter::negotiate(api, headers, route, &target)?;
    let bytes = body::read_up_to(body, MAX_REQUEST_BYTES).await?;
    options::write(call, headers, route, None)?;
    let document = body::decode(body::encoding(headers)?, &bytes, target.form())?;
    drop(bytes);

    let answer = api.create(call, &target, document).await?;
    presenter.object(201, answer.object).await
}
