//! Requests for one object under `/fleet`.

use http::Method;
use hyper::body::Incoming;
use roadstead_api::{Answer, Object, Result};
use roadstead_fleet::{FleetKind, FleetRequest, MemberRequest};

use super::{bodies, forwarded, presenter, requires_all};
use crate::audit;
use crate::finish::finish;
use crate::media::Encoding;
use crate::reply::{self, Reply};
use crate::rest::present::Presenter;
use crate::rest::query::acknowledge;
use crate::rest::{body, options, wrong_method};
use crate::route::Verb;
use crate::router::RequestContext;

const JSON: &str = "application/json";

const WRITE_OPTIONS: [&str; 4] = ["dryRun", "fieldManager", "fieldValidation", "force"];

pub(super) async fn answer(
    request: &FleetRequest,
    kind: &FleetKind,
    context: &mut RequestContext<'_>,
    body: Incoming,
) -> Result<Reply> {
    let RequestContext { head, route, call, .. } = context;
    let (headers, query) = (&head.headers, &route.query);
    let addressed = request.address(kind, &route.namespace, &route.name, &route.subresource).await?;
    if route.is_stream() {
        let tail =
            route.path.split_once(&format!("/{}/{}", route.name, route.subresource)).map_or("", |(_, tail)| tail);
        return addressed.relay(&route.name, tail, head, body).await.map(reply::relayed);
    }
    let presenter = presenter(request, kind, headers, route).await?;
    let Answer { code, object } = if route.verb == Verb::Get {
        let bodies = bodies(&presenter, headers, true);
        Answer { code: 200, object: addressed.get(options::revision(query)?, requires_all(query), bodies).await? }
    } else {
        let (bytes, form) = (body::read(body).await?, presenter.target.form());
        let (content_type, mut body) = match route.verb {
            Verb::Create | Verb::Update => (JSON, body::decode(body::encoding(headers)?, &bytes, form)?.value),
            Verb::Patch => {
                // Whether a kind has strategic patches is for its member to say.
                let (content_type, patch) = body::named_patch(headers, query, true)?;
                (content_type, body::decode_patch(patch, &bytes)?.value)
            }
            Verb::Delete => {
                options::delete(call, headers, route, &bytes, request.api().features())?;
                (JSON, call.options.clone())
            }
            _ => return Err(wrong_method()),
        };
        let is_delete = head.method == Method::DELETE;
        if !is_delete {
            audit::body(call, &body);
        }
        if route.verb == Verb::Update && body::encoding(headers)? == Encoding::Protobuf {
            addressed.restore_unknown_fields(&mut body).await?;
        }
        let query = forwarded(query, if is_delete { &[] } else { &WRITE_OPTIONS });
        addressed.write(MemberRequest { method: head.method.clone(), query: &query, content_type, body }).await?
    };
    present(request, kind, context, &presenter, Answer { code, object }).await
}

/// The reply that holds one object.
pub(super) async fn present(
    request: &FleetRequest,
    kind: &FleetKind,
    context: &mut RequestContext<'_>,
    presenter: &Presenter,
    Answer { code, mut object }: Answer,
) -> Result<Reply> {
    let RequestContext { head, route, call, .. } = context;
    if let Some(spelling) = request.spelling(kind, &route.namespace) {
        object = spelling.object(object)?;
    }
    audit::object(call, &presenter.target.resource, &object).await?;
    let reply = finish(&head.headers, &route.query, presenter.object(code, object).await?);
    acknowledge(context, presenter, None);
    Ok(reply)
}

pub(super) async fn review(
    request: &FleetRequest,
    kind: &FleetKind,
    context: &mut RequestContext<'_>,
    body: Incoming,
) -> Result<Reply> {
    let RequestContext { head, route, call, .. } = context;
    let presenter = presenter(request, kind, &head.headers, route).await?;
    let review = body::decode(body::encoding(&head.headers)?, &body::read(body).await?, presenter.form())?.value;
    audit::body(call, &review);
    let mut review = request.review(&route.resource, review).await?;
    presenter.target.form().stamp(&mut review);
    presenter.object(201, Object::Made(review)).await
}
