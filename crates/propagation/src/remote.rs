//! Reading, writing and removing one copy on one member, in a user's name.

use std::sync::Arc;

use http::Method;
use roadstead_fleet::{Fleet, Identity, Member};
use roadstead_model::{GroupVersion, Status, Str, User, Value, value};
use roadstead_outbound::{ApiClient, ApiError};
use roadstead_store::Key;

use crate::copy::{self, Copy};
use crate::kind::{Kind, NAMESPACES};
use crate::marks::{MADE_BY, MANAGER, Marks};
use crate::render::Desired;
use crate::verdict::{Phase, Verdict};

/// No object has this version. An apply that names it creates its object, or fails if somebody else has been quicker.
const NO_VERSION: &str = "1";

pub(crate) struct Remote {
    pub fleet: Fleet,
    pub member: Arc<Member>,
    pub user: Arc<User>,
    pub hub: Str,
    pub kind: Arc<Kind>,
    pub key: Key,
    pub dry_run: bool,
}

/// A copy to write, and what decides whether an object that is there already may become it.
#[derive(Clone)]
pub(crate) struct Delivery {
    pub desired: Arc<Desired>,
    pub source_uid: Str,
    pub adopts: bool,
    pub has_autoscaler: bool,
    /// The uid of our copy, if one was seen. That object is ours even after losing its marks.
    pub known: Option<Str>,
}

impl From<ApiError> for Verdict {
    fn from(error: ApiError) -> Self {
        // A lost race or a busy member is no failure.
        let passes = matches!(error.code(), None | Some(409 | 429 | 503 | 504));
        Self::new(if passes { Phase::Pending } else { Phase::Failed }, error)
    }
}

impl Remote {
    fn client(&self, verb: &str) -> Result<ApiClient, Status> {
        self.fleet.client(
            &self.member,
            &self.user,
            &self.kind.route.attributes(verb, &self.key.namespace, &self.key.name),
        )
    }

    fn path(&self) -> String {
        self.kind.route.path(&self.key.namespace, &self.key.name)
    }

    /// The member's object of this name, whoever's it is.
    pub async fn get(&self) -> Result<Option<Value>, ApiError> {
        match self.client("get")?.get(&self.path()).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            found => found.map(Some),
        }
    }

    /// Why this object of the member's is to be left alone, if it is.
    pub fn dispute(&self, delivery: &Delivery, live: &Value) -> Option<&'static str> {
        let is_ours = Marks::of(live, &self.hub, &self.key).is_some()
            || delivery.known.as_deref() == Some(live.uid())
            || (self.key.resource == NAMESPACES && live.annotation(MADE_BY) == Some(&self.hub));
        match is_ours || delivery.adopts {
            _ if live.uid() == delivery.source_uid => Some("it is the source itself: this member is the hub"),
            true => None,
            false => {
                Some("the cluster has an object of this name that is no copy; onConflict: Adopt would take it over")
            }
        }
    }

    /// Writes a copy, and returns it as the member has stored it. `is_there` says that it is the one that is known.
    pub async fn deliver(&self, delivery: &Delivery, is_there: bool) -> Result<Value, Verdict> {
        let live = match &delivery.known {
            Some(uid) if is_there && !delivery.has_autoscaler => Some(value!({"metadata": {"uid": uid}})),
            _ => self.get().await?,
        };
        if let Some(why) = live.as_ref().and_then(|live| self.dispute(delivery, live)) {
            return Err(Verdict::new(Phase::Conflict, why));
        }
        let object = self.to_apply(delivery, live.as_ref());
        match self.apply(&object, live.is_none()).await {
            Err(error) if lacks_namespace(&error) => {
                self.create_namespace().await?;
                Ok(self.apply(&object, true).await?)
            }
            outcome => Ok(outcome?),
        }
    }

    /// What to apply over `live`, with the conditions under which it may be.
    pub fn to_apply(&self, delivery: &Delivery, live: Option<&Value>) -> Value {
        let (mut object, mut replicas) = (delivery.desired.object.clone(), delivery.desired.replicas);
        match live {
            Some(live) => object.set("metadata.uid", live.uid()),
            None => object.set("metadata.resourceVersion", NO_VERSION),
        }
        let is_left = |live: &&Value| {
            Copy::read(&self.kind, &self.hub, (*live).clone()).is_none_or(|it| it.leaves_replicas(true))
        };
        if let Some(live) = live.filter(|_| delivery.has_autoscaler).filter(is_left) {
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
        if creates && self.member.identity() == Identity::Shared {
            self.client("create")?;
        }
        let dry_run = if self.dry_run { "&dryRun=All" } else { "" };
        let path = format!("{}?force=true&fieldManager={MANAGER}{dry_run}", self.path());
        self.client("patch")?.call(Method::PATCH, &path, "application/apply-patch+yaml", object).await
    }

    async fn create_namespace(&self) -> Result<(), ApiError> {
        let route = Kind::named(GroupVersion::new("", "v1"), "Namespace", NAMESPACES, false).route;
        let client = self.fleet.client(&self.member, &self.user, &route.attributes("create", "", ""))?;
        let mut namespace =
            value!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": &self.key.namespace}});
        namespace.set_annotation(MADE_BY, &self.hub);
        match client.post(&route.path("", ""), &namespace).await {
            Err(error) if error.code() != Some(409) => Err(error),
            _ => Ok(()),
        }
    }

    /// Deletes this very copy, and not a later object of the same name.
    pub async fn remove(&self, uid: &str) -> Result<(), ApiError> {
        let dry_run = self.dry_run.then(|| value!(["All"]));
        let options = value!({"propagationPolicy": "Background", "preconditions": {"uid": uid}, "dryRun": dry_run});
        match self.client("delete")?.delete(&self.path(), &options).await {
            Err(error) if !matches!(error.code(), Some(404 | 409)) => Err(error),
            _ => Ok(()),
        }
    }
}

pub(crate) fn lacks_namespace(error: &ApiError) -> bool {
    matches!(error, ApiError::Refused(status) if status.is_not_found() && status.details["kind"] == NAMESPACES)
}
