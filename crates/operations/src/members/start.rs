//! Choosing the clusters of a new operation. They stay the same from then on.

use std::sync::Arc;
use std::time::Duration;

use roadstead_api::admission::Request;
use roadstead_fleet::{Fleet, Member};
use roadstead_model::{Fault, FaultReason, Selector, Value, time, value};
use roadstead_store::Txn;

use super::begin::{Objection, begin, view_of};
use super::driver::Access;
use super::timeline::{Timeline, paused_because};
use super::{NO_FLEET, format_marker};
use crate::drain_rules::some_of;
use crate::kind::{Checkpoint, OperationAction};

/// How many clusters one operation may have. Their states must fit into it.
const MAX_CLUSTERS: usize = 2000;

/// How long a member has to say whether a new operation's target will do. After that, the operation finds out.
const CHECK_TIMEOUT: Duration = Duration::from_secs(5);

/// Gives a new, valid operation its `status.clusters`.
pub(crate) async fn start(
    request: &Request<'_>,
    action: OperationAction,
    operation: &mut Value,
    txn: &mut Txn,
) -> Result<(), Objection> {
    let cluster = operation.at("spec.target.cluster").as_str().map(String::from);
    let field = if cluster.is_some() { "spec.target.cluster" } else { "spec.clusterSelector" };
    let fleet = Fleet::of(request.api).ok_or_else(|| Fault::new(FaultReason::Forbidden, field, NO_FLEET))?;
    let target = operation.at("spec.target");
    if target["kind"] == "Operation" && target["apiVersion"].str().starts_with("roadstead.dev/") {
        return Err(Fault::new(FaultReason::Forbidden, "spec.target.kind", "an operation cannot be a target").into());
    }
    if action == OperationAction::Restart {
        Checkpoint { to: Some(time::format_micro(request.now)), ..Checkpoint::default() }.store_in(operation);
    }

    let verb = if action == OperationAction::Settle { "get" } else { "patch" };
    let members = match &cluster {
        Some(name) => {
            let unknown = || Fault::new(FaultReason::NotFound, field, "").showing(&name.as_str().into());
            vec![fleet.member_for(&request.call.user, verb, name).await?.ok_or_else(unknown)?]
        }
        None => selected(request, &fleet, verb, operation.at("spec.clusterSelector")).await?,
    };

    // An operation that waited for the end of such a pause would look like one from before it.
    let (hub, names) = (request.snapshot, || members.iter().map(|member| member.name()));
    if action != OperationAction::Settle
        && let Some(cause) = names().find_map(|name| paused_because(hub, name))
    {
        let paused = some_of(names().filter(|name| paused_because(hub, name).is_some()).map(String::from));
        let why = format!("the hub has paused {paused}, because {cause}; `roadstead resume` must come first");
        return Err(Fault::new(FaultReason::Forbidden, field, why).into());
    }

    let mut entries = Vec::new();
    for member in &members {
        let mut entry = value!({"name": member.name(), "uid": member.uid(), "phase": "Pending"});
        if let Access::Held(why) = Access::to(request.api, &fleet, member.name(), member.uid(), action) {
            request.call.warn(format!("the operation waits for cluster {:?}: {why}", member.name()));
            // No driver will come to say it.
            entry.set("message", request.call.dry_run.then_some(why));
        }
        entries.push(entry);
    }
    if cluster.is_some() {
        entries[0].set("checkpoint", first_checkpoint(request, &fleet, &members[0], operation).await?);
    }
    operation.set("status.clusters", Value::from_iter(entries));
    txn.put(format_marker(operation), Timeline::now(hub, names()).encode());
    Ok(())
}

async fn selected(
    request: &Request<'_>,
    fleet: &Fleet,
    verb: &str,
    selector: &Value,
) -> Result<Vec<Arc<Member>>, Objection> {
    let refuse = |why: String| Objection::from(Fault::new(FaultReason::Invalid, "spec.clusterSelector", why));
    let selector = Selector::from_label_selector(selector).map_err(|why| refuse(why.to_string()))?;
    let chosen = fleet.members_for(&request.call.user, verb, &selector).await?;

    if !chosen.typos.is_empty() {
        let typos = some_of(chosen.typos.into_iter());
        return Err(refuse(format!("{typos}, so the selector may choose other clusters than it means")));
    }
    if !chosen.left_out.is_empty() {
        let names = some_of(chosen.left_out.iter().map(|name| name.to_string()));
        request.call.warn(format!("for want of {verb} on clusters/proxy, these clusters are left out: {names}"));
    }
    match chosen.permitted.len() {
        0 => Err(refuse("it selects no cluster that you may act in".into())),
        1..=MAX_CLUSTERS => Ok(chosen.permitted),
        count => Err(refuse(format!("it selects {count} clusters, and an operation may have {MAX_CLUSTERS}"))),
    }
}

/// Refuses what the hub would refuse of an operation on its own objects. Null if the member cannot say now.
async fn first_checkpoint(
    request: &Request<'_>,
    fleet: &Fleet,
    member: &Arc<Member>,
    operation: &Value,
) -> Result<Value, Objection> {
    let check = async {
        let mut view = view_of(fleet, member.clone(), operation, None).await?;
        begin(request.api, &mut view, operation).await
    };
    match tokio::time::timeout(CHECK_TIMEOUT, check).await {
        Ok(Ok(checkpoint)) => Ok(checkpoint.to_value()),
        Ok(Err(Objection::Refused(failure))) if failure.code >= 429 => Ok(Value::Null),
        Ok(Err(objection)) => Err(objection),
        Err(_) => Ok(Value::Null),
    }
}
