//! What is checked and noted when an operation comes to a cluster: the same as when one is created on the hub.

use std::sync::Arc;

use roadstead_api::{Api, Target};
use roadstead_fleet::{ApiResource, Fleet, Member, ObjectInMember};
use roadstead_kinds::roadstead::propagation::{CLUSTER_PROPAGATIONS, PROPAGATIONS};
use roadstead_model::{Fault, FaultReason, GroupVersion, Status, User, Value};
use roadstead_store::{Snapshot, stored};

use super::view::{MemberView, Reader};
use crate::controller::ClusterView;
use crate::kind::{Checkpoint, OperationAction};
use crate::requests::{self, RESTARTED_AT, fingerprint, unfit};

/// The annotation in which a workload has the uid of the operation that last rolled it back. A hub that was restored
/// from a backup has no other way to know that, and a second rollback would go forward again.
pub(super) const ROLLED_BACK_BY: &str = "roadstead.dev/rolled-back-by";

/// The annotations by which a propagated copy names its policy, and the manager of its fields.
const POLICY: &str = "roadstead.dev/policy";
const POLICY_UID: &str = "roadstead.dev/policy-uid";
const PROPAGATION_MANAGER: &str = "roadstead-propagation";

/// Why an operation does not begin.
pub(crate) enum Objection {
    /// A field of the operation does not fit the cluster.
    Unfit(Fault),
    /// The hub or the member has refused, or has not answered.
    Refused(Status),
}

impl Objection {
    pub fn into_status(self, of_fault: impl FnOnce(Fault) -> Status) -> Status {
        match self {
            Self::Unfit(fault) => of_fault(fault),
            Self::Refused(status) => status,
        }
    }
}

impl From<Fault> for Objection {
    fn from(fault: Fault) -> Self {
        Self::Unfit(fault)
    }
}

impl From<Status> for Objection {
    fn from(status: Status) -> Self {
        Self::Refused(status)
    }
}

/// The view of an operation's target in a member. `begun` is the checkpoint there, if it has one.
pub(super) async fn view_of(
    fleet: &Fleet,
    member: Arc<Member>,
    operation: &Value,
    begun: Option<&Checkpoint>,
) -> Result<MemberView, Objection> {
    let target = operation.at("spec.target");
    let [api_version, kind, namespace, name] = ["apiVersion", "kind", "namespace", "name"].map(|it| target[it].str());
    let version = GroupVersion::parse(api_version).unwrap_or_default();

    let resource = match begun {
        // The kind may have gone since, which is the end of the target and no mistake in the operation.
        Some(checkpoint) => ApiResource {
            plural: checkpoint.resource.split('.').next().unwrap_or_default().into(),
            version,
            kind: kind.into(),
            namespaced: !namespace.is_empty(),
            ..ApiResource::default()
        },
        None => {
            let is_wanted = |it: &ApiResource| it.kind == kind && it.version == version && it.allows("watch");
            let found = fleet.find_resource(&member, is_wanted).await?;
            check_reference(found, &member, target)?
        }
    };

    let object = ObjectInMember::new(member, resource, namespace, name)?;
    let creator = Arc::new(User::from_value(operation.at("status.creator")));
    let only_reads = OperationAction::of(operation) == Some(OperationAction::Settle);
    Ok(MemberView::new(fleet, object, creator, if only_reads { Reader::User } else { Reader::UserOrHub }))
}

fn check_reference(found: Option<ApiResource>, member: &Member, target: &Value) -> Result<ApiResource, Fault> {
    let kind = target["kind"].str();
    let Some(resource) = found else {
        let why = format!("cluster {:?} stores no such kind in {:?}", member.name(), target["apiVersion"].str());
        return Err(Fault::new(FaultReason::Invalid, "spec.target.kind", why).showing(&target["kind"]));
    };
    let (reason, why) = match (resource.namespaced, target["namespace"].is_zero()) {
        (true, true) => (FaultReason::Required, format!("a {kind} lives in a namespace")),
        (false, false) => (FaultReason::Forbidden, format!("a {kind} has no namespace")),
        _ => return Ok(resource),
    };
    Err(Fault::new(reason, "spec.target.namespace", why))
}

/// Checks the creator's rights and the target, and returns the first checkpoint. Nothing is written.
pub(super) async fn begin(api: &Api, view: &mut MemberView, operation: &Value) -> Result<Checkpoint, Objection> {
    view.look(|view| plan(view, &api.store().snapshot(), operation)).await?
}

fn plan(view: &MemberView, hub: &Snapshot, operation: &Value) -> Result<Checkpoint, Objection> {
    let key = view.key();
    let (Some(action), Some(resource)) = (OperationAction::of(operation), view.resource(&key.resource)) else {
        return Err(Status::bad_request("this server does not know the action").into());
    };
    let route = Target::new(resource, &key.namespace, &key.name);
    requests::rights(action, &route).iter().try_for_each(|asked| view.require(&view.user, asked))?;

    let mut checkpoint = Checkpoint::new(&route, None);
    let target = match view.target(&key) {
        Some(target) => target,
        None if *operation.at("spec.waitFor") == "deleted" => return Ok(checkpoint),
        None => {
            let missing = Fault::new(FaultReason::NotFound, "spec.target.name", "");
            return Err(missing.showing(operation.at("spec.target.name")).into());
        }
    };
    checkpoint.uid = target.uid().into();

    match action {
        OperationAction::Restart => {
            if let Some(policy) = active_policy(hub, &target).filter(|_| is_restarted_by_source(&target)) {
                return Err(put_back(&policy, "restart its source on the hub").into());
            }
            requests::plan_restart(&target, view.now(), &mut checkpoint)?;
            // One time for all clusters, so that the template alone shows whether it has been restarted.
            checkpoint.to = Checkpoint::of(operation).to;
        }
        OperationAction::Rollback if is_rolled_back_by(operation, &target) => {
            checkpoint.to = Some(fingerprint(target.at("spec.template")).into());
        }
        OperationAction::Rollback => {
            if let Some(policy) = active_policy(hub, &target) {
                return Err(put_back(&policy, "roll back the policy, or pause it first").into());
            }
            let asked = operation.at("spec.toRevision").int();
            requests::plan_rollback(&view.revisions(&target), &target, asked, &mut checkpoint)?;
        }
        _ => {}
    }
    Ok(checkpoint)
}

pub(super) fn is_rolled_back_by(operation: &Value, workload: &Value) -> bool {
    workload.annotation(ROLLED_BACK_BY) == Some(operation.uid())
}

/// The policy of this hub that keeps a copy as its source is, as `propagation/NAME`.
fn active_policy(hub: &Snapshot, copy: &Value) -> Option<String> {
    let (name, uid) = (copy.annotation(POLICY)?, copy.annotation(POLICY_UID)?);
    let places = [("propagation", PROPAGATIONS, copy.namespace()), ("clusterpropagation", CLUSTER_PROPAGATIONS, "")];
    places.into_iter().find_map(|(kind, resource, namespace)| {
        let policy = hub.find(resource, namespace, name).filter(|policy| policy.uid() == uid)?;
        let is_paused = stored::decode_lean(policy).is_ok_and(|policy| policy.at("spec.paused").is_true());
        (!is_paused).then(|| format!("{kind}/{name}"))
    })
}

/// Whether the annotation that a restart sets is one of the fields that propagation writes.
fn is_restarted_by_source(copy: &Value) -> bool {
    let mut managers = copy.at("metadata.managedFields").items().iter();
    managers.any(|entry| {
        let annotations = &entry["fieldsV1"]["f:spec"]["f:template"]["f:metadata"]["f:annotations"];
        entry["manager"] == PROPAGATION_MANAGER && annotations.get(&format!("f:{RESTARTED_AT}")).is_some()
    })
}

fn put_back(policy: &str, advice: &str) -> Fault {
    unfit(&format!("it is a copy that {policy} would change back at once: {advice}"))
}
