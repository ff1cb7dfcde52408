//! Reading, writing and removing one copy on one member, in a user's name. Each write is in the hub's audit log.

mod adoption;
mod claims;
mod crd;
mod older;
mod secrets;
mod transport;

use std::borrow::Cow;
use std::sync::Arc;

use http::header::CONTENT_TYPE;
use http::{Method, Request};
use roadstead_access::audit::RequestOrigin;
use roadstead_access::authz::Attributes;
use roadstead_api::{Api, Call, DeletionPropagation};
use roadstead_fleet::{Fleet, IdentityMode, Member};
use roadstead_model::{GroupVersion, Status, Str, User, Value, json, value};
use roadstead_outbound::{ApiClient, ApiError, refusal};
use roadstead_store::{Key, Snapshot};

pub(crate) use self::transport::{Network, Transport, WatchedObjects};
use crate::copy::{self, ObservedCopy};
use crate::copy_status::{CopyStatus, Phase};
use crate::hub::HubView;
use crate::kind::{NAMESPACES, RemoteKind};
use crate::ledger::{Entry, Origin, policy_name};
use crate::marks::{MADE_BY, MANAGER, Marks};
use crate::render::Desired;
use crate::timeline::Signer;

/// No object has this version. An apply that names it creates its object, or fails if somebody else has been quicker.
const NO_VERSION: &str = "1";

const JSON: &str = "application/json";

/// The prefix of the labels that set a namespace's level of pod security.
const POD_SECURITY: &str = "pod-security.kubernetes.io/";

pub(crate) const CONFLICT: &str =
    "the cluster has an object of this name that is no copy; onConflict: Adopt would take it over";
pub(crate) const SELF_CONFLICT: &str = "it is the source itself: this member is the hub";

/// A client for one source's copy on one member.
#[derive(Clone)]
pub(crate) struct Remote {
    pub api: Api,
    pub fleet: Fleet,
    pub member: Arc<Member>,
    pub user: Arc<User>,
    pub signer: Signer,
    pub kind: Arc<RemoteKind>,
    pub key: Key,
    /// The name of the policy that the writes are for, or empty.
    pub policy: Str,
    pub dry_run: bool,
    pub transport: Arc<dyn Transport>,
}

/// The desired copy, with the replicas that it is to have now.
#[derive(Clone)]
pub(crate) struct ApplyContent {
    pub desired: Arc<Desired>,
    pub replicas: Option<i64>,
    pub has_autoscaler: bool,
}

/// Whose an object on a member is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ownership {
    /// The ledger has it as a copy, which it stays even after losing its marks.
    ObservedCopy,
    /// It has the marks of a copy, and the ledger does not know it.
    Marked,
    /// It is a namespace that the hub created to have room for copies.
    Provided,
    /// It is the member's own.
    Own,
    /// It is the source itself.
    Source,
}

impl From<ApiError> for CopyStatus {
    fn from(error: ApiError) -> Self {
        // A lost race or a busy member is no failure.
        let passes = matches!(error.code(), None | Some(409 | 429 | 502..=504));
        Self::new(if passes { Phase::Pending } else { Phase::Failed }, error)
    }
}

impl Remote {
    pub fn new(
        hub: &HubView,
        fleet: &Fleet,
        member: &Arc<Member>,
        user: &Arc<User>,
        kind: &Arc<RemoteKind>,
        key: &Key,
    ) -> Self {
        Self {
            api: hub.api.clone(),
            fleet: fleet.clone(),
            member: member.clone(),
            user: user.clone(),
            signer: Signer::new(&hub.snapshot, hub.id(), member.id()),
            kind: kind.clone(),
            key: key.clone(),
            policy: Str::default(),
            dry_run: false,
            transport: Arc::new(Network),
        }
    }

    fn attributes<'a>(&'a self, verb: &'a str) -> Attributes<'a> {
        self.kind.api_resource.attributes(verb, &self.key.namespace, &self.key.name)
    }

    fn client(&self, asked: &Attributes<'_>) -> Result<ApiClient, Status> {
        self.fleet.client(&self.member, &self.user, asked)
    }

    fn path(&self) -> String {
        self.kind.api_resource.path(&self.key.namespace, &self.key.name)
    }

    /// The member's object of this name, whoever's it is.
    pub async fn get(&self) -> Result<Option<Value>, ApiError> {
        let client = self.client(&self.attributes("get"))?;
        match self.transport.get(self.member.name(), &client, &self.path()).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            found => found.map(Some),
        }
    }

    pub fn ownership(&self, entry: Option<&Entry>, source_uid: &str, live: &Value) -> Ownership {
        match entry.filter(|entry| entry.uid == live.uid()) {
            _ if live.uid() == source_uid => Ownership::Source,
            Some(entry) if entry.origin == Origin::Own => Ownership::Own,
            Some(_) => Ownership::ObservedCopy,
            None if Marks::of(live, &self.signer.hub, &self.key).is_some() => Ownership::Marked,
            None if self.key.resource == NAMESPACES && live.annotation(MADE_BY) == Some(&self.signer.hub) => {
                Ownership::Provided
            }
            None => Ownership::Own,
        }
    }

    /// What to apply over `live`, with the conditions under which it may be.
    pub fn to_apply(&self, content: &ApplyContent, live: Option<&Value>) -> Value {
        let mut object = content.desired.object.clone();
        let mut replicas = content.replicas;
        match live {
            Some(live) => object.set("metadata.uid", live.uid()),
            None => object.set("metadata.resourceVersion", NO_VERSION),
        }
        let is_left = |live: &&Value| {
            ObservedCopy::read(&self.kind, &self.signer, (*live).clone()).is_none_or(|it| it.leaves_replicas(true))
        };
        if let Some(live) = live.filter(|_| content.has_autoscaler).filter(is_left) {
            // Leaving out a field that is still ours would reset it, so that stays as it is at this very version.
            replicas = self.kind.replicas_of(&copy::our_part(live));
            object.set("metadata.resourceVersion", replicas.map(|_| live.resource_version()));
        }
        if let (Some(path), Some(replicas)) = (&self.kind.replicas, replicas) {
            object.set(path, replicas);
        }
        object
    }

    pub async fn apply(&self, object: &Value, creates: bool) -> Result<Value, ApiError> {
        // A member that sees who is asking makes this check itself.
        if creates && self.member.identity() == IdentityMode::Shared {
            self.client(&self.attributes("create"))?;
        }
        let gates = older::gates_needed(object);
        let resource = self.api.compiled_catalog().of_kind(&self.kind.api_version, &self.kind.api_resource.kind);
        let Some(resource) = resource.filter(|_| !gates.is_empty()) else {
            return self.apply_what_it_knows(object).await;
        };

        let object = older::without_gated_defaults(resource, object, &gates);
        let gates = older::gates_needed(&object);
        if !gates.is_empty() {
            let rehearsal = Self { dry_run: true, ..self.clone() };
            older::require_gates(&gates, &rehearsal.apply_what_it_knows(&object).await?)?;
        }
        self.apply_what_it_knows(&object).await
    }

    /// Applies an object, without those of the hub's defaults that the member refuses.
    async fn apply_what_it_knows(&self, object: &Value) -> Result<Value, ApiError> {
        let mut object = Cow::Borrowed(object);
        let mut query = "&force=true";
        // Each further try has fewer fields.
        loop {
            let error = match self.patch("application/apply-patch+yaml", query, &object).await {
                Err(error) => error,
                applied => return applied,
            };
            if older::refuses_version(&error) && object.resource_version() == NO_VERSION {
                // Without force, an object that somebody has created since keeps its fields.
                object.to_mut().take("metadata.resourceVersion");
                query = "";
            } else {
                let catalog = self.api.catalog();
                let resource = catalog.of_kind(&self.kind.api_version, &self.kind.api_resource.kind);
                let lean = resource.and_then(|it| older::without_unknown_defaults(it, &object, &error));
                object = Cow::Owned(lean.ok_or(error)?);
            }
        }
    }

    async fn patch(&self, content_type: &str, query: &str, body: &Value) -> Result<Value, ApiError> {
        let dry_run = if self.dry_run { "&dryRun=All" } else { "" };
        let path = format!("{}?fieldManager={MANAGER}{query}{dry_run}", self.path());
        self.write(&self.attributes("patch"), Method::PATCH, &path, content_type, body).await
    }

    /// The copy's namespace as the hub creates it, which is as strict about pods as the hub's own.
    pub fn new_namespace(&self, snapshot: &Snapshot) -> Result<Value, Status> {
        let name = &self.key.namespace;
        let mut namespace = value!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        namespace.set_annotation(MADE_BY, &self.signer.hub);
        let ours = snapshot.find(NAMESPACES, "", name).ok_or_else(|| Status::unavailable("its namespace is gone"))?;
        for (key, value) in ours.labels().filter(|(key, _)| key.starts_with(POD_SECURITY)) {
            namespace.set_label(key, value);
        }
        Ok(namespace)
    }

    pub async fn create_namespace(&self) -> Result<(), ApiError> {
        let namespace = self.new_namespace(&self.api.store().snapshot())?;
        let api_resource = RemoteKind::named(GroupVersion::new("", "v1"), "Namespace", NAMESPACES, false).api_resource;
        match self
            .write(
                &api_resource.attributes("create", "", ""),
                Method::POST,
                &api_resource.path("", ""),
                JSON,
                &namespace,
            )
            .await
        {
            Err(error) if error.code() != Some(409) => Err(error),
            _ => Ok(()),
        }
    }

    /// Deletes this very copy, and not a later object of the same name. Tells whether it was there.
    pub async fn remove(&self, uid: &str, propagation: DeletionPropagation) -> Result<bool, ApiError> {
        let dry_run = self.dry_run.then(|| value!(["All"]));
        let options =
            value!({"propagationPolicy": policy_name(propagation), "preconditions": {"uid": uid}, "dryRun": dry_run});
        match self.write(&self.attributes("delete"), Method::DELETE, &self.path(), JSON, &options).await {
            Ok(_) => Ok(true),
            Err(error) if matches!(error.code(), Some(404 | 409)) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Sends a write, and audits it as the same request through `/clusters/{name}` would be. The member is told the
    /// audit id.
    async fn write(
        &self,
        asked: &Attributes<'_>,
        method: Method,
        path: &str,
        content_type: &str,
        body: &Value,
    ) -> Result<Value, ApiError> {
        let client = self.client(asked)?;
        let cluster = self.member.name();
        let id = uuid::Uuid::new_v4().to_string();
        let mut call = Call::new(self.user.clone(), MANAGER);
        if !self.dry_run {
            let uri = format!("/clusters/{cluster}{path}");
            let origin = || RequestOrigin { id: id.clone(), uri, source_ips: Vec::new(), user_agent: MANAGER.into() };
            call.audit = self.api.audit_log().begin(&self.user, asked, origin)?;
        }
        if let Some(audit) = &mut call.audit {
            audit.admitted().await?;
            audit.requested(body);
        }
        call.annotate("fleet.roadstead.dev/consulted", cluster);
        if !self.policy.is_empty() {
            call.annotate("roadstead.dev/policy", self.policy.as_str());
        }

        let request =
            Request::builder().method(method).uri(path).header(CONTENT_TYPE, content_type).header("audit-id", id);
        let request = request.body(json::to_vec(body).into()).map_err(Status::bad_request)?;
        let outcome = match self.transport.send(cluster, &client, request).await {
            Ok(reply) if reply.status().is_success() => Ok(reply),
            Ok(reply) if asked.group.is_empty() && asked.resource == secrets::SECRETS => {
                Err(ApiError::from(secrets::withhold(&refusal(&reply))))
            }
            Ok(reply) => Err(ApiError::from(refusal(&reply))),
            Err(error) => Err(error),
        };
        match &outcome {
            Ok(reply) => call.conclude(Ok(reply.status().as_u16())),
            Err(error) => call.conclude(Err(&error.clone().into())),
        };
        let unreadable = |why| Status::new(502, "", format_args!("its answer is not JSON: {why}")).into();
        json::parse_stored(outcome?.body()).map_err(unreadable)
    }
}

pub(crate) fn lacks_namespace(error: &ApiError) -> bool {
    matches!(error, ApiError::Refused(status) if status.is_not_found() && status.details["kind"] == NAMESPACES)
}
