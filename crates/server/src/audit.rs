//! What the audit log learns from HTTP.

use std::net::IpAddr;

use http::header::USER_AGENT;
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue};
use roadstead_access::audit::{AuditContext, RequestOrigin};
use roadstead_api::{Call, MAX_OBJECT_BYTES, Object, Page, Resource, Result};
use roadstead_model::{Value, value};

use crate::media;
use crate::route::VirtualPath;

pub(crate) const AUDIT_ID: HeaderName = HeaderName::from_static("audit-id");

const MAX_ID_BYTES: usize = 128;
const MAX_AGENT_BYTES: usize = 1024;
const MAX_FORWARDED: usize = 16;

/// The request's audit id: the caller's own, by which a proxy ties its log to ours, or else a new one.
pub(crate) fn id(headers: &HeaderMap) -> HeaderValue {
    let is_plain =
        |id: &&HeaderValue| (1..=MAX_ID_BYTES).contains(&id.len()) && id.as_bytes().iter().all(u8::is_ascii_graphic);
    headers.get(AUDIT_ID).filter(is_plain).cloned().unwrap_or_else(|| {
        let mut buffer = uuid::Uuid::encode_buffer();
        HeaderValue::from_str(uuid::Uuid::new_v4().hyphenated().encode_lower(&mut buffer))
            .expect("a UUID is plain text")
    })
}

pub(crate) fn origin(head: &Parts, id: &HeaderValue, peer: IpAddr) -> RequestOrigin {
    let claimed =
        ["x-forwarded-for", "x-real-ip"].into_iter().flat_map(|name| media::text(head.headers.get(name)).split(','));
    let mut addresses: Vec<IpAddr> =
        claimed.filter_map(|text| text.trim().parse().ok()).take(MAX_FORWARDED).chain([peer]).collect();
    addresses.dedup();
    let agent = media::text(head.headers.get(USER_AGENT));
    let prefix = head.extensions.get().map_or("", VirtualPath::prefix);
    let query = head.uri.query().map(|query| format!("?{}", redact(query))).unwrap_or_default();
    RequestOrigin {
        id: media::text(Some(id)).into(),
        uri: [prefix, head.uri.path(), &query].concat(),
        source_ips: addresses.iter().map(|address| address.to_canonical().to_string()).collect(),
        user_agent: agent[..agent.floor_char_boundary(MAX_AGENT_BYTES)].into(),
    }
}

/// Hides credentials in a query. No parameter authenticates, but some clients try.
fn redact(query: &str) -> String {
    let pairs = query.split('&').map(|pair| match pair.split_once('=') {
        Some((name, _)) if name.to_ascii_lowercase().ends_with("token") => format!("{name}=REDACTED"),
        _ => pair.into(),
    });
    pairs.collect::<Vec<_>>().join("&")
}

pub(crate) fn body(call: &mut Call, body: &Value) {
    if let Some(audit) = &mut call.audit {
        audit.requested(body);
    }
}

fn wanting_response(call: &mut Call) -> Option<&mut AuditContext> {
    call.audit.as_deref_mut().filter(|audit| audit.wants_response())
}

pub(crate) async fn object(call: &mut Call, resource: &Resource, object: &Object) -> Result<()> {
    match (&mut call.audit, object) {
        (Some(audit), Object::Stored(record)) => audit.created(&record.key().name),
        (Some(audit), Object::Made(made)) if made["kind"] == "Status" && made["apiVersion"] == "v1" => {
            audit.succeeded(made)
        }
        _ => {}
    }
    if let Some(audit) = wanting_response(call) {
        audit.responded(object.clone().into_value(resource).await?);
    }
    Ok(())
}

/// Records a list's reply in its audit event. A list that is larger than an object may be is left out, and the event
/// says so.
pub(crate) async fn page(call: &mut Call, resource: &Resource, page: &Page) -> Result<()> {
    let Some(audit) = wanting_response(call) else { return Ok(()) };
    if page.records.iter().map(|record| record.body().len()).sum::<usize>() > MAX_OBJECT_BYTES {
        call.annotate("audit.k8s.io/truncated", "true");
        return Ok(());
    }
    audit.responded(value!({
        "kind": &resource.list_kind,
        "apiVersion": &resource.form.api_version,
        "metadata": {"resourceVersion": page.revision.to_string()},
        "items": resource.read_all(&page.records).await?,
    }));
    Ok(())
}
