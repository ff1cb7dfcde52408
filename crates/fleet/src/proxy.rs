//! Passes a request on to one member as it is.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::header::{CONTENT_TYPE, LOCATION, VIA};
use http::request::Parts;
use http::{HeaderValue, Response, StatusCode, Uri};
use percent_encoding::percent_decode;
use roadstead_access::authz::Attributes;
use roadstead_api::{Call, Result};
use roadstead_kinds::roadstead::cluster::PROBE_HEADER;
use roadstead_model::{GroupResource, Status, Str, User};
use roadstead_outbound::{ApiError, CallError, Relay, Relayed, Upload, is_from_api_server, refusal};

use crate::access::proxy_attributes;
use crate::{Fleet, IdentityMode, Member};

const HOP: HeaderValue = HeaderValue::from_static("1.1 roadstead");
/// How many hubs a request may pass. A member's URL could lead back to its hub.
const MAX_HOPS: usize = 4;
/// How often an open stream's grant is looked at again.
pub(crate) const RECHECK_INTERVAL: Duration = Duration::from_secs(1);
/// How long a request waits for a member's first answer to this process.
const FIRST_CONTACT_TIMEOUT: Duration = Duration::from_secs(2);
/// How much of a failure's body is read.
const MAX_FAILURE_BYTES: usize = 64 << 10;
const PROTOBUF_MAGIC: &[u8] = b"k8s\0";

impl Fleet {
    /// Answers a request for `/clusters/{name}`. `path` is the rest, as it was sent, and `asked` is what that says.
    pub async fn proxy(
        &self,
        call: &Call,
        (name, path): (&str, &str),
        asked: &Attributes<'_>,
        head: &Parts,
        body: impl Into<Upload>,
    ) -> Result<Response<Relayed>> {
        if let Err(refusal) = self.api().authorize_call(call, &proxy_attributes(asked.verb, name)).await {
            call.annotate("fleet.roadstead.dev/refused", name);
            return Err(refusal);
        }
        let members = self.tried_members().await;
        let unknown = || Status::not_found(&GroupResource::new("roadstead.dev", "clusters"), name);
        let member = members.get(name).ok_or_else(unknown)?;
        if head.headers.get(PROBE_HEADER).is_some_and(|cluster| cluster == member.uid()) {
            let why = format!("the kubeconfig leads to the hub's own /clusters/{name}, and not to the member");
            return Err(Status::new(508, "", why));
        }
        let outcome = self.relay(&call.user, member, path, asked, head, body.into()).await;
        let part = match outcome.as_ref().map_or_else(|failure| failure.code, |reply| reply.status().as_u16()) {
            403 => "refused",
            502..=504 if outcome.is_err() => "unreachable",
            _ => "consulted",
        };
        call.annotate(format!("fleet.roadstead.dev/{part}"), name);
        outcome
    }

    /// The members, once each has had a moment to answer for the first time.
    pub(crate) async fn tried_members(&self) -> crate::Members {
        self.catch_up_with_clusters().await;
        let is_new = |member: &Arc<Member>| member.is_untried() && member.link.age() < FIRST_CONTACT_TIMEOUT;
        let mut changes = self.changes();
        let tried = async { changes.wait_for(|members| !members.values().any(is_new)).await.map(drop) };
        tokio::time::timeout(FIRST_CONTACT_TIMEOUT, tried).await.ok();
        self.members()
    }

    pub(crate) async fn relay(
        &self,
        user: &Arc<User>,
        member: &Arc<Member>,
        path: &str,
        asked: &Attributes<'_>,
        head: &Parts,
        body: Upload,
    ) -> Result<Response<Relayed>> {
        check_path(path, asked)?;
        if head.headers.get_all(VIA).iter().filter(|hop| *hop == HOP).count() >= MAX_HOPS {
            return Err(Status::new(508, "", "the request has passed too many hubs: a member's URL leads in a circle"));
        }
        self.authorize_implied_creation(member, user, asked)?;
        let client = self.client(member, user, asked)?;
        // The member would let the shared credential create the object.
        if member.identity == IdentityMode::Shared
            && could_create(asked, head)
            && let Err(refusal) = self.api().authorize(user, &Attributes { verb: "create", ..*asked })
            && let Err(failure) = self.call(member, client.get(path)).await
        {
            return Err(if failure.is_not_found() { member.blame(refusal) } else { failure });
        }
        let mut relay = Relay::new(head, url(member, path, head.uri.query())?, body);
        relay.headers_mut().append(VIA, HOP);
        let mut reply = self.call(member, client.relay(relay)).await?;
        if reply.status() == StatusCode::UNAUTHORIZED && asked.subresource != "proxy" {
            return Err(member.blame(Status::unauthorized()));
        }
        if reply.status() == StatusCode::NOT_FOUND
            && asked.subresource != "proxy"
            && !is_from_api_server(reply.headers())
        {
            reply = self.call(member, members_own(reply)).await?;
        }
        // A client would look for it on the hub.
        if let Some(location) = reply.headers_mut().get_mut(LOCATION).filter(|it| it.as_bytes().starts_with(b"/")) {
            let moved = [b"/clusters/", member.name.as_bytes(), location.as_bytes()].concat();
            *location = HeaderValue::from_bytes(&moved).expect("its parts are valid");
        }
        Ok(reply.map(|body| self.supervised(body, user.clone(), member.clone(), asked)))
    }

    /// Holds a terminal or a port that is opened by GET to the hub's rules for one that is opened by POST, whichever
    /// release the member has.
    fn authorize_implied_creation(&self, member: &Member, user: &User, asked: &Attributes<'_>) -> Result<()> {
        match asked.implied_creation(self.api().features()) {
            Some(creation) => self.authorize(member, user, &creation),
            None => Ok(()),
        }
    }

    /// Breaks off a stream once its member is lost or the hub no longer allows it. A clean end would pass for the
    /// whole.
    fn supervised(&self, body: Relayed, user: Arc<User>, member: Arc<Member>, asked: &Attributes<'_>) -> Relayed {
        let fleet = self.clone();
        let is_watch = asked.verb == "watch";
        let Attributes { verb, group, version, resource, subresource, namespace, name, path, .. } = *asked;
        let kept = [verb, group, version, resource, subresource, namespace, name, path].map(Str::from);
        let selectors = [asked.field_selector, asked.label_selector].map(Str::from);
        let end = Box::pin(async move {
            let [verb, group, version, resource, subresource, namespace, name, path] = kept.each_ref().map(Str::as_str);
            let selecting =
                Attributes { field_selector: &selectors[0], label_selector: &selectors[1], ..Attributes::default() };
            let asked = Attributes { verb, group, version, resource, subresource, namespace, name, path, ..selecting };
            let is_allowed = |member: Arc<Member>| {
                fleet.authorize(&member, &user, &asked).is_ok()
                    && fleet.authorize_implied_creation(&member, &user, &asked).is_ok()
            };
            let revoked = async {
                while fleet.member(&member.name).is_none_or(is_allowed) {
                    tokio::time::sleep(RECHECK_INTERVAL).await;
                }
            };
            tokio::select! {
                lost = fleet.lost(&member) => Some(lost.to_string()),
                () = revoked => Some("the grant was revoked".to_owned()),
                () = fleet.0.stopping.cancelled(), if is_watch => None,
            }
        });
        let step = async |state: Option<(Relayed, _)>| {
            let (mut body, mut end): (_, futures_util::future::BoxFuture<'static, Option<String>>) = state?;
            tokio::select! {
                biased;
                why = &mut end => Some((Err(CallError::Transport(why?)), None)),
                chunk = body.next() => Some((chunk?, Some((body, end)))),
            }
        };
        stream::unfold(Some((body, end as _)), step).boxed()
    }
}

/// The start of a failure's body, which is all of it unless it is no `Status`.
pub(crate) async fn read_failure(reply: Response<Relayed>) -> Response<Bytes> {
    let (head, mut chunks) = reply.into_parts();
    let mut body = Vec::new();
    while body.len() < MAX_FAILURE_BYTES
        && let Some(Ok(chunk)) = chunks.next().await
    {
        body.extend_from_slice(&chunk);
    }
    Response::from_parts(head, body.into())
}

/// Passes on a 404 whose headers do not show who sent it, but only if its body shows that the member did.
async fn members_own(reply: Response<Relayed>) -> Result<Response<Relayed>, ApiError> {
    let reply = read_failure(reply).await;
    let failure = refusal(&reply);
    if failure.code == 404 || reply.body().starts_with(PROTOBUF_MAGIC) {
        return Ok(reply.map(|body| stream::iter([Ok(body)]).boxed()));
    }
    Err(failure.into())
}

/// Whether this is a PUT or an apply, which can create an object that does not exist.
fn could_create(asked: &Attributes<'_>, head: &Parts) -> bool {
    let is_apply = |kind: &HeaderValue| String::from_utf8_lossy(kind.as_bytes()).to_lowercase().contains("apply-patch");
    let applies = asked.verb == "patch" && head.headers.get_all(CONTENT_TYPE).iter().any(is_apply);
    !asked.name.is_empty() && asked.subresource.is_empty() && (asked.verb == "update" || applies)
}

/// Refuses a path that the member, or a proxy in front of it, could read as another than the hub did.
fn check_path(path: &str, asked: &Attributes<'_>) -> Result<()> {
    let mut decoded = path.as_bytes().to_vec();
    for _ in 0..3 {
        decoded = percent_decode(&decoded).collect();
    }
    let is_dots = |segment: &[u8]| matches!(segment.split(|byte| *byte == b';').next(), Some(b"." | b".."));
    let climbs = decoded.split(|byte| b"/\\".contains(byte)).any(is_dots);
    let has_gap = asked.subresource != "proxy" && decoded.windows(2).any(|pair| pair == b"//");
    if climbs || has_gap || percent_decode(&decoded).ne(decoded.iter().copied()) {
        return Err(Status::bad_request("a path into a member may not have an empty, \".\" or \"..\" segment"));
    }
    Ok(())
}

fn url(member: &Member, path: &str, query: Option<&str>) -> Result<Uri> {
    let mut url = String::from(if path.is_empty() { "/" } else { path });
    match (query, member.identity) {
        (None, _) => {}
        (Some(query), IdentityMode::Caller) => url.extend(["?", query]),
        // Go drops a parameter that is badly escaped, and the hub may have allowed the request because of it.
        (Some(query), IdentityMode::Shared) => {
            let pairs = form_urlencoded::parse(query.as_bytes());
            url.extend(["?", &form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()]);
        }
    }
    url.parse().map_err(Status::bad_request)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_a_path_leads_upwards() {
        let check = |path| check_path(path, &Attributes::default()).is_ok();
        for path in
            ["/..", "/a/../b", "/%2e%2E/b", "/a%2f..%2fb", "/%252e%252e/", "/a\\..\\b", "/..;/b", "/./", "/api//x"]
        {
            assert!(!check(path), "{path}");
        }
        for path in ["", "/", "/api/v1/", "/a..b/.well-known", "/roles/system%3Aa%40b"] {
            assert!(check(path), "{path}");
        }
    }
}
