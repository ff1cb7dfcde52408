//! One object, by `name@cluster`. Its member is called as the caller.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use http::header::{CONTENT_TYPE, WARNING};
use http::request::Parts;
use http::{Method, Request, Response};
use roadstead_access::authz::Attributes;
use roadstead_api::{Answer, Object, Result};
use roadstead_model::{GroupKind, Status, Value, json};
use roadstead_outbound::{ApiClient, Relayed, Upload, escape, refusal};
use roadstead_store::{Revision, stored};

use super::bodies::{bodiless, only_metadata};
use super::collection::{check_namespace, check_segment};
use super::{Bodies, Kind, Visit, listing};
use crate::access::Recency;
use crate::mirror::entry::Mirrored;
use crate::mirror::source::Source;
use crate::mirror::versions::Lookout;
use crate::proxy::read_failure;
use crate::{Member, names};

/// How long the members have to say whether they hold an object whose cluster was not given.
const SEARCH_PATIENCE: Duration = Duration::from_secs(2);

/// An object or one of its subresources, in its member.
pub struct Addressed<'a> {
    pub(super) visit: &'a Visit,
    pub(super) kind: &'a Kind,
    pub(super) member: Arc<Member>,
    pub(super) source: Source,
    pub(super) namespace: &'a str,
    pub(super) name: &'a str,
    pub(super) subresource: &'a str,
}

/// What is sent to a member besides the path.
pub struct Sent<'a> {
    /// The method.
    pub method: Method,
    /// The parameters that are for the member, encoded.
    pub query: &'a str,
    /// The body's media type, which is one of JSON's.
    pub content_type: &'a str,
    /// The body, or null.
    pub body: Value,
}

impl Visit {
    /// Finds the member that a name means. Without one it is 400, since a 404 would say that there is no such object.
    pub async fn address<'a>(
        &'a self,
        kind: &'a Kind,
        namespace: &'a str,
        name: &'a str,
        subresource: &'a str,
    ) -> Result<Addressed<'a>> {
        check_namespace(namespace)?;
        // The name of a proxy's target may end in a port.
        let parts = names::split(name).map(|(bare, rest)| {
            (bare, rest.split_once(':').filter(|_| subresource == "proxy").map_or(rest, |it| it.0))
        });
        let Some((bare, cluster)) = parts.filter(|(_, cluster)| self.members.contains_key(*cluster)) else {
            return Err(self.ambiguity(kind, namespace, name).await);
        };
        check_segment("name", bare)?;
        if !subresource.is_empty() {
            check_segment("subresource", subresource)?;
        }
        let member = self.named(cluster)?.clone();
        let source = self.fleet.source(&member, &kind.offered).unwrap_or_else(|| Source::exact(&kind.offered));
        Ok(Addressed { visit: self, kind, member, source, namespace, name: bare, subresource })
    }

    async fn ambiguity(&self, kind: &Kind, namespace: &str, name: &str) -> Status {
        let (bare, fault) = match names::split(name) {
            Some((bare, cluster)) => (bare, format!("there is no cluster {cluster:?}")),
            None => (name, format!("{name:?} does not say its cluster")),
        };
        // An @ can be part of a name, as in that of a binding for bob@example.com.
        let readings = if bare == name { vec![name] } else { vec![name, bare] };
        let search = async |member: &Member, bare: &str| {
            check_segment("name", bare).ok()?;
            let (asked, path) = (kind.offered.attributes("get", namespace, bare), kind.offered.path(namespace, bare));
            let client = self.fleet.client(member, &self.user, &asked);
            let found = async { self.fleet.call_within(member, SEARCH_PATIENCE, client?.get(&path)).await };
            match found.await.map_err(|failure| failure.code) {
                Ok(_) => Some(format!("{bare}@{}", member.name())),
                Err(500..) => {
                    Some(format!("{bare}@{} (if that cluster, which does not answer, has it)", member.name()))
                }
                Err(_) => None,
            }
        };
        let mut searches = Vec::new();
        for reading in &readings {
            for member in &self.permitted {
                searches.push(search(member, reading));
            }
        }
        let found: Vec<_> = join_all(searches).await.into_iter().flatten().collect();
        let advice = match found.is_empty() {
            true => format!(
                "write {}@CLUSTER, where the clusters are: {}",
                readings.join("@CLUSTER or "),
                listing(self.permitted.iter().map(|it| it.name().into()))
            ),
            false => format!("the candidates are: {}", listing(found.into_iter())),
        };
        Status::bad_request(format_args!("{fault}; {advice}"))
    }

    /// Calls a member, and passes its warnings on.
    pub(super) async fn send(
        &self,
        member: &Member,
        client: &ApiClient,
        path: &str,
        sent: &Sent<'_>,
    ) -> Result<(u16, Value)> {
        let request =
            Request::builder().method(&sent.method).uri(format!("{path}?{}", sent.query).trim_end_matches('?'));
        let request = match &sent.body {
            Value::Null => request.body(Bytes::new()),
            body => request.header(CONTENT_TYPE, sent.content_type).body(json::to_vec(body).into()),
        };
        let mut request = request.map_err(Status::bad_request)?;
        request.headers_mut().extend(self.headers.clone());
        // The caller's own client retries, and `kubectl drain` needs to see the 429 of a disruption budget.
        let reply = self.fleet.call(member, client.without_retries().send(request)).await?;
        for warning in reply.headers().get_all(WARNING) {
            let text = String::from_utf8_lossy(warning.as_bytes());
            let quoted =
                text.split_once('"').and_then(|(_, rest)| rest.rsplit_once('"')).map_or(&*text, |(inner, _)| inner);
            self.warn(format!("cluster {:?}: {}", member.name(), quoted.replace("\\\"", "\"").replace("\\\\", "\\")));
        }
        if !reply.status().is_success() {
            return Err(member.blame(refusal(&reply)));
        }
        let unreadable = |why| member.blame(Status::new(502, "", format_args!("its answer is not JSON: {why}")));
        Ok((reply.status().as_u16(), json::parse_stored(reply.body()).map_err(unreadable)?))
    }
}

impl Addressed<'_> {
    pub(super) fn attributes<'a>(&'a self, verb: &'a str) -> Attributes<'a> {
        Attributes { subresource: self.subresource, ..self.source.offered.attributes(verb, self.namespace, self.name) }
    }

    pub(super) fn path(&self) -> String {
        let path = self.source.offered.path(self.namespace, self.name);
        if self.subresource.is_empty() { path } else { format!("{path}/{}", escape(self.subresource)) }
    }

    /// The kind that this path takes and returns.
    pub(super) fn group_kind(&self) -> GroupKind {
        let below = self.source.offered.subresources.iter().find(|it| it.name == self.subresource);
        below.map_or_else(|| self.kind.group_kind(), |it| GroupKind::new(&it.version.group, &it.kind))
    }

    pub(super) fn client(&self) -> Result<ApiClient> {
        self.visit.fleet.client(&self.member, &self.visit.user, &self.attributes(&self.visit.verb))
    }

    pub(super) fn look_out(&self) -> Result<Lookout<'_>> {
        let Self { visit, member, kind, namespace, name, .. } = self;
        Ok(Lookout::new(&visit.fleet, visit.tenure()?, member, &kind.offered, namespace, name))
    }

    /// Reads it from its member. While that does not answer, it is as last seen, unless `require_live`.
    pub async fn get(&self, not_before: Option<Revision>, require_live: bool, bodies: Bodies) -> Result<Object> {
        let (Visit { fleet, user, .. }, member) = (self.visit, &self.member);
        let asked = self.attributes("get");
        self.visit.noting(member, fleet.authorize(member, user, &asked))?;
        let lookout = self.look_out()?;
        if let (Some(mirror), Some(version)) = (lookout.mirror(), not_before.filter(|version| version.0 > 0)) {
            mirror.check_issued(version)?;
        }
        let sent = Sent { method: Method::GET, query: "", content_type: "", body: Value::Null };
        let outcome = async { self.visit.send(member, &self.client()?, &self.path(), &sent).await }.await;
        let code = outcome.as_ref().map_or_else(|failure| failure.code, |(code, _)| *code);
        if self.subresource.is_empty() && matches!(code, 200 | 403 | 404) {
            member.learn(user, &asked, code != 403);
        }
        match outcome {
            Err(failure) if code >= 500 && self.subresource.is_empty() && !require_live => {
                self.visit.note_unreachable(member, &failure);
                self.visit.noting(member, fleet.may(member, user, &asked, Recency::Recent).await.require())?;
                match lookout.last_seen().await {
                    None => Err(failure),
                    Some(record) if !record.is_thin() => Ok(Object::Stored(record)),
                    Some(_) if bodies == Bodies::Required => Err(only_metadata(&failure)),
                    Some(record) => Ok(Object::Stored(bodiless(&record))),
                }
            }
            outcome => Ok(self.answer(outcome, lookout, false).await?.object),
        }
    }

    /// A member's answer as the fleet's, once the mirror shows what it says.
    pub(super) async fn answer(
        &self,
        outcome: Result<(u16, Value)>,
        lookout: Lookout<'_>,
        is_deletion: bool,
    ) -> Result<Answer> {
        let cluster = self.member.name();
        let rename = |details: &mut Value| {
            if details["name"] == self.name {
                details.set("name", names::join(self.name, cluster));
            }
        };
        if let Err(failure) = &outcome {
            self.check_absence(failure).await?;
        }
        let (code, mut object) = self.visit.noting(&self.member, outcome).map_err(|mut failure| {
            rename(&mut failure.details);
            failure
        })?;
        if object["kind"] == "Status" && object["apiVersion"] == "v1" {
            object.get_mut("details").map(rename);
            if is_deletion {
                lookout.await_removal().await;
            }
            return Ok(Answer { code, object: Object::Made(object) });
        }
        if !object.resource_version().is_empty() {
            let version = lookout.hubs_version(&object).await;
            stored::set_revision(&mut object, version);
        }
        if object["kind"] == self.source.offered.kind.as_str() {
            object = self.source.convert(object).await?;
        }
        names::qualify(&mut object, &self.group_kind(), cluster);
        Ok(Answer { code, object: Object::Made(object) })
    }

    /// Fails if a 404 is only about the version, in which the member does not serve the object.
    async fn check_absence(&self, failure: &Status) -> Result<()> {
        let (fleet, offered) = (&self.visit.fleet, &self.kind.offered);
        let is_about_path = failure.code == 404 && failure.details["name"].is_zero();
        let may_be_subresource = !self.subresource.is_empty() && fleet.source(&self.member, offered).is_some();
        if !is_about_path || may_be_subresource {
            return Ok(());
        }
        self.visit.noting(&self.member, fleet.confirm_absence(&self.member, offered).await)
    }

    /// Passes on a request for logs, a terminal, a port or a proxy. `sent_name` is the name in the path, and `tail` what
    /// follows the subresource there; both are decoded.
    pub async fn relay(
        &self,
        sent_name: &str,
        tail: &str,
        head: &Parts,
        body: impl Into<Upload>,
    ) -> Result<Response<Relayed>> {
        let (Visit { fleet, user, verb, .. }, member) = (self.visit, &self.member);
        let port = sent_name.get(self.name.len() + 1 + member.name().len()..).unwrap_or_default();
        let name = format!("{}{port}", self.name);
        let mut path = format!("{}/{}", self.source.offered.path(self.namespace, &name), escape(self.subresource));
        path.extend(tail.split('/').skip(1).map(|segment| format!("/{}", escape(segment))));
        let asked = Attributes { name: &name, ..self.attributes(verb) };
        let outcome = async {
            let reply = fleet.relay(user, member, &path, &asked, head, body.into()).await?;
            if reply.status().as_u16() < 400 || self.subresource == "proxy" {
                return Ok(reply);
            }
            Err(member.blame(refusal(&read_failure(reply).await)))
        };
        self.visit.noting(member, outcome.await)
    }
}
