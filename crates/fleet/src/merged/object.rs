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
use super::{Bodies, FleetKind, FleetRequest, listing};
use crate::access::Recency;
use crate::mirror::entry::Mirrored;
use crate::mirror::source::ListSource;
use crate::mirror::versions::ObjectObserver;
use crate::proxy::read_failure;
use crate::{Member, ObjectInMember, names};

/// How long the members have to say whether they hold an object whose cluster was not given.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(2);

/// An object or one of its subresources, in its member.
pub struct MemberObject<'a> {
    pub(super) request: &'a FleetRequest,
    pub(super) kind: &'a FleetKind,
    pub(super) member: Arc<Member>,
    pub(super) source: ListSource,
    pub(super) namespace: &'a str,
    pub(super) name: &'a str,
    pub(super) subresource: &'a str,
}

/// A request to a member, without its path.
pub struct MemberRequest<'a> {
    /// The method.
    pub method: Method,
    /// The parameters that are for the member, encoded.
    pub query: &'a str,
    /// The body's media type, which is one of JSON's.
    pub content_type: &'a str,
    /// The body, or null.
    pub body: Value,
}

impl FleetRequest {
    /// Resolves `name@cluster` to an object in one member. A name without a known cluster gets 400, since a 404 would
    /// say that there is no such object.
    pub async fn address<'a>(
        &'a self,
        kind: &'a FleetKind,
        namespace: &'a str,
        name: &'a str,
        subresource: &'a str,
    ) -> Result<MemberObject<'a>> {
        let (namespace, namespace_cluster) = match names::split(namespace) {
            Some((bare, cluster)) => check_segment("namespace", bare).map(|()| (bare, Some(cluster)))?,
            None => (namespace, None),
        };
        check_namespace(namespace)?;
        // The name of a proxy's target may end in a port.
        let parts =
            names::split_of(&kind.api_resource.version.group, &kind.api_resource.plural, name).map(|(bare, rest)| {
                (bare, rest.split_once(':').filter(|_| subresource == "proxy").map_or(rest, |it| it.0))
            });
        let Some((bare, cluster)) = parts.filter(|(_, cluster)| self.members.contains_key(*cluster)) else {
            return Err(self.ambiguity(kind, namespace, name).await);
        };
        if let Some(other) = namespace_cluster.filter(|other| *other != cluster) {
            return Err(Status::bad_request(format_args!(
                "the namespace is that of the cluster {other:?}, but {name:?} is in {cluster:?}"
            )));
        }
        check_segment("name", bare)?;
        if !subresource.is_empty() {
            check_segment("subresource", subresource)?;
        }
        let member = self.named(cluster)?.clone();
        let source =
            self.fleet.source(&member, &kind.api_resource).unwrap_or_else(|| ListSource::exact(&kind.api_resource));
        Ok(MemberObject { request: self, kind, member, source, namespace, name: bare, subresource })
    }

    /// The 400 for a name without a known cluster. It lists the members that have an object of that name.
    async fn ambiguity(&self, kind: &FleetKind, namespace: &str, name: &str) -> Status {
        let (bare, fault) = match names::split(name) {
            Some((bare, cluster)) => (bare, format!("there is no cluster {cluster:?}")),
            None => (name, format!("{name:?} does not say its cluster")),
        };
        // An @ can be part of a name, as in that of a binding for bob@example.com.
        let readings = if bare == name { vec![name] } else { vec![name, bare] };
        let search = async |member: &Member, bare: &str| {
            check_segment("name", bare).ok()?;
            let asked = kind.api_resource.attributes("get", namespace, bare);
            let path = kind.api_resource.path(namespace, bare);
            let client = self.fleet.client(member, &self.user, &asked);
            let found = async { self.fleet.call_within(member, SEARCH_TIMEOUT, client?.get(&path)).await };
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
        sent: &MemberRequest<'_>,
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

impl MemberObject<'_> {
    pub(super) fn attributes<'a>(&'a self, verb: &'a str) -> Attributes<'a> {
        Attributes {
            subresource: self.subresource,
            ..self.source.api_resource.attributes(verb, self.namespace, self.name)
        }
    }

    pub(super) fn path(&self) -> String {
        let path = self.source.api_resource.path(self.namespace, self.name);
        if self.subresource.is_empty() { path } else { format!("{path}/{}", escape(self.subresource)) }
    }

    /// The kind that this path takes and returns.
    pub(super) fn group_kind(&self) -> GroupKind {
        let below = self.source.api_resource.subresources.iter().find(|it| it.name == self.subresource);
        below.map_or_else(|| self.kind.group_kind(), |it| GroupKind::new(&it.version.group, &it.kind))
    }

    pub(super) fn client(&self) -> Result<ApiClient> {
        self.request.fleet.client(&self.member, &self.request.user, &self.attributes(&self.request.verb))
    }

    pub(super) fn observe(&self) -> Result<ObjectObserver<'_>> {
        let Self { request, member, kind, namespace, name, .. } = self;
        Ok(ObjectObserver::new(&request.fleet, request.tenure()?, member, &kind.api_resource, namespace, name))
    }

    /// Reads the object from its member. While the member does not answer, the object is as last seen, unless
    /// `require_live`.
    pub async fn get(&self, not_before: Option<Revision>, require_live: bool, bodies: Bodies) -> Result<Object> {
        let (FleetRequest { fleet, user, .. }, member) = (self.request, &self.member);
        let asked = self.attributes("get");
        self.request.noting(member, fleet.authorize(member, user, &asked))?;
        let observer = self.observe()?;
        if let (Some(mirror), Some(version)) = (observer.mirror(), not_before.filter(|version| version.0 > 0)) {
            mirror.check_issued(version)?;
        }
        let sent = MemberRequest { method: Method::GET, query: "", content_type: "", body: Value::Null };
        let outcome = async { self.request.send(member, &self.client()?, &self.path(), &sent).await }.await;
        let code = outcome.as_ref().map_or_else(|failure| failure.code, |(code, _)| *code);
        if self.subresource.is_empty() && matches!(code, 200 | 403 | 404) {
            member.learn(user, &asked, code != 403);
        }
        match outcome {
            Err(failure) if code >= 500 && self.subresource.is_empty() && !require_live => {
                self.request.note_unreachable(member, &failure);
                self.request
                    .noting(member, fleet.check_access(member, user, &asked, Recency::Recent).await.require())?;
                match observer.last_seen().await {
                    None => Err(failure),
                    Some(record) if !record.is_thin() => Ok(Object::Stored(record)),
                    Some(_) if bodies == Bodies::Required => Err(only_metadata(&failure)),
                    Some(record) => Ok(Object::Stored(bodiless(&record))),
                }
            }
            outcome => Ok(self.answer(outcome, observer, false).await?.object),
        }
    }

    /// The object under its member's own names.
    pub fn in_member(&self) -> ObjectInMember {
        ObjectInMember {
            member: self.member.clone(),
            resource: self.source.api_resource.clone(),
            namespace: self.namespace.into(),
            name: self.name.into(),
            subresource: self.subresource.into(),
        }
    }

    /// Turns the outcome of a read [in the member](Self::in_member) into the fleet's answer.
    pub async fn answer_with(&self, outcome: Result<Value>) -> Result<Answer> {
        let has_cluster = |failure: &Status| failure.message.starts_with(&format!("cluster {:?}", self.member.name()));
        let outcome =
            outcome.map_err(|failure| if has_cluster(&failure) { failure } else { self.member.blame(failure) });
        self.answer(outcome.map(|object| (200, object)), self.observe()?, false).await
    }

    /// Gives a member's answer the fleet's names and version, once the mirror shows what it says.
    pub(super) async fn answer(
        &self,
        outcome: Result<(u16, Value)>,
        observer: ObjectObserver<'_>,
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
        let (code, mut object) = self.request.noting(&self.member, outcome).map_err(|mut failure| {
            rename(&mut failure.details);
            failure
        })?;
        if object["kind"] == "Status" && object["apiVersion"] == "v1" {
            if let Some(details) = object.get_mut("details") {
                rename(details);
            }
            if is_deletion {
                observer.await_removal().await;
            }
            return Ok(Answer { code, object: Object::Made(object) });
        }
        if !object.resource_version().is_empty() {
            let version = observer.hubs_version(&object).await;
            stored::set_revision(&mut object, version);
        }
        if object["kind"] == self.source.api_resource.kind.as_str() {
            object = self.source.convert(object).await?;
        }
        names::qualify(&mut object, &self.group_kind(), cluster);
        Ok(Answer { code, object: Object::Made(object) })
    }

    /// Fails if a 404 is only about the version, in which the member does not serve the object.
    async fn check_absence(&self, failure: &Status) -> Result<()> {
        let fleet = &self.request.fleet;
        let api_resource = &self.kind.api_resource;
        let is_about_path = failure.code == 404 && failure.details["name"].is_zero();
        let may_be_subresource = !self.subresource.is_empty() && fleet.source(&self.member, api_resource).is_some();
        if !is_about_path || may_be_subresource {
            return Ok(());
        }
        self.request.noting(&self.member, fleet.confirm_absence(&self.member, api_resource).await)
    }

    /// Passes on a request for logs, a terminal, a port or a proxy. `sent_name` is the name in the path, and `tail`
    /// what follows the subresource there; both are decoded.
    pub async fn relay(
        &self,
        sent_name: &str,
        tail: &str,
        head: &Parts,
        body: impl Into<Upload>,
    ) -> Result<Response<Relayed>> {
        let (FleetRequest { fleet, user, verb, .. }, member) = (self.request, &self.member);
        let port = sent_name.get(self.name.len() + 1 + member.name().len()..).unwrap_or_default();
        let name = format!("{}{port}", self.name);
        let mut path = format!("{}/{}", self.source.api_resource.path(self.namespace, &name), escape(self.subresource));
        path.extend(tail.split('/').skip(1).map(|segment| format!("/{}", escape(segment))));
        let asked = Attributes { name: &name, ..self.attributes(verb) };
        let outcome = async {
            let reply = fleet.relay(user, member, &path, &asked, head, body.into()).await?;
            if reply.status().as_u16() < 400 || self.subresource == "proxy" {
                return Ok(reply);
            }
            Err(member.blame(refusal(&read_failure(reply).await)))
        };
        self.request.noting(member, outcome.await)
    }
}
