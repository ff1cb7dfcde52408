//! Writes to one object: the fleet's additions are undone, and nothing is created.

use http::Method;
use roadstead_api::{Answer, Result};
use roadstead_model::{Status, Value, schema, value};

use super::{FleetKind, MemberObject, MemberRequest, unknown_fields};
use crate::ApiResource;
use crate::access::Recency;
use crate::names::Unqualifier;

const APPLY: &str = "application/apply-patch+yaml";
const JSON_PATCH: &str = "application/json-patch+json";

impl FleetKind {
    /// The 405 for a request that would create an object.
    pub fn refuse_creation(&self) -> Status {
        Status::method_not_allowed(format_args!(
            "/fleet creates no objects: create {} in one member through /clusters/{{name}}, or in many with a Propagation",
            self.api_resource.plural
        ))
    }
}

impl MemberObject<'_> {
    /// Updates, patches or deletes it, or posts to its subresource.
    pub async fn write(&self, mut sent: MemberRequest<'_>) -> Result<Answer> {
        let request = self.request;
        let member = &self.member;
        let client = self.client().or_else(|refusal| request.noting(member, Err(refusal)))?;
        if self.source.is_converted() && sent.method != Method::DELETE {
            let wanted = &self.kind.api_resource.version;
            let served = &self.source.api_resource.version;
            let typed = self.source.api_resource.typed_in(served);
            let why = format!("it does not serve {wanted}: write in {served}, which kubectl calls {typed}");
            return Err(member.blame(Status::bad_request(why)));
        }
        let observer = self.observe()?;
        let unqualifier = Unqualifier {
            kind: &self.group_kind(),
            name: self.name,
            cluster: member.name(),
            is_member: &|name| request.members.contains_key(name),
            version: &|sent| observer.members_version(sent),
        };
        match sent.content_type {
            JSON_PATCH => {
                unqualifier.json_patch(&mut sent.body)?;
                self.provide_labels(&mut sent.body).await?;
            }
            _ => unqualifier.object(&mut sent.body)?,
        }
        let put_creates =
            sent.method == Method::PUT && self.kind.strategy().is_some_and(|it| it.traits().create_on_update);
        if put_creates || sent.content_type == APPLY {
            self.pin(&mut sent.body).await?;
        }

        let is_dry_run =
            sent.body.has("dryRun") || form_urlencoded::parse(sent.query.as_bytes()).any(|(name, _)| name == "dryRun");
        let outcome = request.send(member, &client, &self.path(), &sent).await;
        self.answer(outcome, observer, sent.method == Method::DELETE && !is_dry_run).await
    }

    /// Makes up for the fields that the hub does not know, and so has dropped from a body in protobuf.
    pub async fn restore_unknown_fields(&self, body: &mut Value) -> Result<()> {
        let ApiResource { version, kind, .. } = &self.source.api_resource;
        let shape = schema::of_kind(&version.group, &version.version, kind).filter(|_| self.group_kind().kind == *kind);
        // A write that the hub refuses goes no further anyway.
        let Some(shape) = shape.filter(|_| self.client().is_ok()) else { return Ok(()) };
        if let Some(present) = self.present().await? {
            unknown_fields::carry_over(&shape, &present, body);
        }
        Ok(())
    }

    /// The object as its member has it, read with the hub's own credential. It is never shown.
    async fn present(&self) -> Result<Option<Value>> {
        let path = self.source.api_resource.path(self.namespace, self.name);
        match self.request.fleet.call(&self.member, self.member.client()?.get(&path)).await {
            Err(failure) if failure.is_not_found() => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// Ties a write that could create its object to the uid of the one that exists.
    async fn pin(&self, body: &mut Value) -> Result<()> {
        if let Some(present) = self.present().await? {
            if body.uid().is_empty() && body.as_object().is_some() {
                body.set("metadata.uid", present.uid());
            }
            return Ok(());
        }
        // Only those who may write it learn that it does not exist.
        let asked = self.attributes(&self.request.verb);
        let allowed = self.request.fleet.check_access(&self.member, &self.request.user, &asked, Recency::Recent).await;
        self.request.noting(&self.member, allowed.require())?;
        self.request.fleet.check_version(&self.member, &self.kind.api_resource)?;
        Err(self.kind.refuse_creation())
    }

    /// Makes a JSON patch create `metadata.labels` if it needs that and the member's object has none. In the fleet's
    /// view every object has labels.
    async fn provide_labels(&self, patch: &mut Value) -> Result<()> {
        let needs_map = |operation: &Value| match operation["path"].str().strip_prefix("/metadata/labels") {
            Some("") => operation["op"] != "add",
            rest => rest.is_some(),
        };
        if patch.items().iter().any(needs_map)
            && let Some(present) = self.present().await?.filter(|it| it.labels().is_null())
        {
            let is_unchanged =
                value!({"op": "test", "path": "/metadata/resourceVersion", "value": present.resource_version()});
            patch
                .make_array()
                .splice(..0, [is_unchanged, value!({"op": "add", "path": "/metadata/labels", "value": {}})]);
        }
        Ok(())
    }
}
