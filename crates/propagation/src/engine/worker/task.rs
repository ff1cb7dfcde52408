//! The calls to a member that one source needs, and what they add to the ledger.

use std::sync::Arc;

use roadstead_api::{Api, DeletionPropagation};
use roadstead_model::{User, Value, value};
use roadstead_outbound::ApiError;
use roadstead_store::{Key, Txn};

use crate::copy::ObservedCopy;
use crate::copy_status::{CopyStatus, Phase};
use crate::engine::informer::version_of;
use crate::engine::trace;
use crate::engine::work_item::{CopyGoal, Outcome};
use crate::kind::{CRDS, RemoteKind};
use crate::ledger::{Entry, Order, Origin};
use crate::marks::{Marks, WRITTEN};
use crate::metrics::PropagationMetrics;
use crate::pause;
use crate::policy::ParsedPolicy;
use crate::remote::{ApplyContent, CONFLICT, Ownership, Remote, SELF_CONFLICT, lacks_namespace};
use crate::timeline::Term;

/// A call to a member that is due, with all that its task needs.
pub(super) struct Work {
    pub goal: CopyGoal,
    pub kind: Arc<RemoteKind>,
    /// The copy as the watch shows it.
    pub copy: Option<Arc<ObservedCopy>>,
    pub task: CopyTask,
}

/// What a task does about one copy.
pub(super) enum CopyTask {
    Deliver(Box<Delivery>),
    Remove(Removal),
    /// Asks whether a copy that the watch does not show is really gone. It writes nothing to the member.
    Forget(Arc<Entry>),
}

pub(super) struct Delivery {
    pub content: ApplyContent,
    pub policy: Arc<ParsedPolicy>,
    /// The ledger's present entry.
    pub stored: Option<Arc<Entry>>,
    /// The entry to record if a copy is created.
    pub fresh: Entry,
    /// Whether a missing copy may be created. It may not if it runs once, and has vanished with its outcome unknown.
    pub may_create: bool,
}

pub(super) struct Removal {
    pub entry: Arc<Entry>,
    /// `None` once the policy has been deleted.
    pub policy: Option<Arc<ParsedPolicy>>,
    pub user: Arc<User>,
    pub propagation: DeletionPropagation,
    pub cause: &'static str,
    /// Whether the claims that the copy owns are to stay. Only the deletion of its source takes those along.
    pub spares_claims: bool,
}

impl CopyTask {
    /// The policy that it is done for, if that is in force.
    pub fn policy(&self) -> Option<&Arc<ParsedPolicy>> {
        match self {
            Self::Deliver(delivery) => Some(&delivery.policy),
            Self::Remove(removal) => removal.policy.as_ref(),
            Self::Forget(_) => None,
        }
    }

    /// In whose name it writes, if it writes.
    pub fn writer(&self) -> Option<&Arc<User>> {
        match self {
            Self::Deliver(delivery) => Some(&delivery.policy.author),
            Self::Remove(removal) => Some(&removal.user),
            Self::Forget(_) => None,
        }
    }
}

impl Work {
    pub async fn run(&self, remote: &Remote, term: &Term, metrics: &PropagationMetrics) -> Result<Outcome, CopyStatus> {
        // No fence reaches a member, so a leader that has been replaced or paused must find out before it writes.
        let snapshot = remote.api.latest().await.map_err(ApiError::from)?;
        if self.task.writer().is_some()
            && let Some(why) = pause::reason(&snapshot, remote.member.name(), self.task.policy().map(|it| &it.key))
        {
            return Err(CopyStatus::new(Phase::Paused, why));
        }
        drop(snapshot);
        match &self.task {
            CopyTask::Deliver(delivery) => delivery.run(remote, self.copy.as_deref(), term).await,
            CopyTask::Remove(removal) => removal.run(remote, metrics).await,
            CopyTask::Forget(entry) => forget(remote, entry).await,
        }
    }
}

impl Delivery {
    async fn run(&self, remote: &Remote, copy: Option<&ObservedCopy>, term: &Term) -> Result<Outcome, CopyStatus> {
        let (live, new_origin) = match copy {
            Some(copy) if copy.is_applied && !self.content.has_autoscaler => {
                (Some(value!({"metadata": {"uid": &copy.uid}})), None)
            }
            _ => self.prepare(remote).await?,
        };
        let stamp = term.stamp(&remote.api, self.fresh.since).await.map_err(ApiError::from)?;
        let mut object = remote.to_apply(&self.content, live.as_ref());
        object.set_annotation(WRITTEN, &remote.signer.sign(&remote.key, &stamp));
        let written = match remote.apply(&object, live.is_none()).await {
            Err(error) if lacks_namespace(&error) => {
                remote.create_namespace().await?;
                remote.apply(&object, true).await?
            }
            outcome => outcome?,
        };
        if let Some(origin) = new_origin {
            self.record(&remote.api, written.uid(), origin).await?;
            if origin == Origin::Adopted {
                tracing::info!(cluster = remote.member.name(), object = ?remote.key.to_string(), "adopted an object");
            }
        }
        let version = version_of(&written);
        match ObservedCopy::read(&remote.kind, &remote.signer, written) {
            Some(copy) => Ok(Outcome::Written(Box::new(copy), version)),
            None => Err(CopyStatus::new(Phase::Failed, "the cluster does not keep the marks of a copy")),
        }
    }

    /// The object that is there and may be written over, and what the write makes it if it is no copy yet.
    async fn prepare(&self, remote: &Remote) -> Result<(Option<Value>, Option<Origin>), CopyStatus> {
        let Some(live) = remote.get().await? else {
            if !self.may_create {
                let why = "its copy was deleted before the hub saw it end, and is not run twice; delete the source and \
                           create it again to run it";
                return Err(CopyStatus::failed("CopyVanished", why));
            }
            return Ok((None, Some(Origin::Created)));
        };
        let stored = self.stored.as_deref();
        let new_origin = match remote.ownership(stored, &self.fresh.source_uid, &live) {
            Ownership::ObservedCopy => None,
            Ownership::Provided => Some(Origin::Adopted),
            Ownership::Source => return Err(CopyStatus::new(Phase::Conflict, SELF_CONFLICT)),
            // The watch is about to show it, and it enters the ledger then.
            Ownership::Marked => return Err(CopyStatus::pending("it is being written")),
            Ownership::Own => {
                let is_known = |it: &Entry| (&*it.uid, &it.source_uid) == (live.uid(), &self.fresh.source_uid);
                if !stored.is_some_and(is_known) {
                    self.record(&remote.api, live.uid(), Origin::Own).await?;
                }
                if !self.policy.adopts {
                    return Err(CopyStatus::new(Phase::Conflict, CONFLICT));
                }
                Some(Origin::Adopted)
            }
        };
        if new_origin.or(stored.map(|it| it.origin)) == Some(Origin::Adopted) && remote.awaits_takeover(&live) {
            return Ok((Some(remote.take_over(live).await?), new_origin));
        }
        Ok((Some(live), new_origin))
    }

    async fn record(&self, api: &Api, uid: &str, origin: Origin) -> Result<(), ApiError> {
        let present = api.store().snapshot().get(&self.fresh.key());
        let revision = present.map(|record| record.revision());
        let mut txn = Txn::new();
        Entry { uid: uid.into(), origin, revision, ..self.fresh.clone() }.stage(&mut txn);
        Ok(api.commit_bookkeeping(txn).await?)
    }
}

impl Removal {
    async fn run(&self, remote: &Remote, metrics: &PropagationMetrics) -> Result<Outcome, CopyStatus> {
        if remote.key.resource == CRDS {
            spare_objects(remote).await?;
        }
        if self.spares_claims {
            remote.spare_claims(&self.entry.uid).await?;
        }
        if remote.remove(&self.entry.uid, self.propagation).await? {
            metrics.count_removal();
            trace::removal(remote, &self.entry, self.cause).await;
        }
        Ok(Outcome::Done)
    }
}

/// Fails for as long as removing a CRD would take objects with it.
async fn spare_objects(remote: &Remote) -> Result<(), CopyStatus> {
    let Some(crd) = remote.get().await? else { return Ok(()) };
    let objects = remote.objects_of(&crd).await?;
    let snapshot = remote.api.store().snapshot();
    let is_leaving = |(key, object): &(Key, Value)| {
        Entry::find(&snapshot, key, remote.member.id())
            .is_some_and(|entry| entry.uid == object.uid() && Order::find(&snapshot, key, &entry.source_uid).is_some())
    };
    if objects.is_empty() {
        Ok(())
    } else if objects.iter().all(is_leaving) {
        Err(CopyStatus::pending("its objects are being removed"))
    } else {
        let why = "its source was deleted, but the cluster still has objects of it that would go too; it is removed once \
                   they have been deleted there";
        Err(CopyStatus::new(Phase::Held, why))
    }
}

/// Takes an entry off the ledger once the member confirms that its copy is gone. It reads with the hub's own
/// credential, since nobody is shown the answer.
async fn forget(remote: &Remote, entry: &Entry) -> Result<Outcome, CopyStatus> {
    let path = remote.kind.api_resource.path(&remote.key.namespace, &remote.key.name);
    let client = remote.member.client().map_err(ApiError::from)?;
    let live = match remote.transport.get(remote.member.name(), client, &path).await {
        Err(error) if error.code() == Some(404) => Value::Null,
        found => found?,
    };
    if live.uid() == entry.uid && Marks::of(&live, &remote.signer.hub, &remote.key).is_some() {
        return Err(CopyStatus::pending("the hub's watch has yet to show its former copy"));
    }
    let mut txn = Txn::new();
    entry.stage_deletion(&mut txn);
    remote.api.commit_bookkeeping(txn).await.map_err(ApiError::from)?;
    Ok(Outcome::Done)
}
