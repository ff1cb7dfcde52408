//! What a change on a hub would do on its members: the PropagationPlan that `roadstead plan` asks for.

use std::collections::HashSet;

use roadstead_model::{Value, value};
use roadstead_outbound::ApiError;

use super::change_set::ChangeSet;
use super::redaction::Redaction;
use crate::propagation::plan;
use crate::terminal::remark;

const CLUSTERS: &str = "/apis/roadstead.dev/v1/clusters?limit=1";

/// The lines of the members' diffs, given the changes on the hub. There are none if every copy stays as it is.
pub async fn diff(change_set: &ChangeSet<'_>, changes: &[Value]) -> anyhow::Result<Vec<String>> {
    if !change_set.server_has("propagationplans") {
        return Ok(Vec::new());
    }
    let connection = &change_set.connection;
    let is_hub = connection.api.get(CLUSTERS).await.ok().map(|list| !list["items"].is_zero());
    if is_hub == Some(false) {
        return Ok(Vec::new());
    }

    // Whoever may not list the Clusters may still have copies on one. But on most servers they have none, and would be
    // puzzled by trouble with members.
    let unknown = |why: String| {
        if is_hub == Some(true) {
            remark(format_args!("warning: the diff does not cover the members: {why}"));
        }
        Ok(Vec::new())
    };
    // The plan of all the objects also shows the copies that have drifted.
    let mut answer = ask(change_set, changes, change_set.objects().cloned().collect()).await;
    if answer.as_ref().is_err_and(|error| error.code() == Some(413)) {
        answer = ask(change_set, changes, changing(change_set, changes)).await;
    }
    match answer {
        Ok(plan) if concerns_members(&plan) => Ok(plan::show(&plan)),
        Ok(_) => Ok(Vec::new()),
        // A plan knows less than a change set of the objects that come before one, and needs `get` on each.
        Err(ApiError::Refused(status)) if status.code < 500 => {
            unknown(Redaction::of(change_set.objects()).message(&status.message))
        }
        Err(error) => Err(connection.explain(error).context("cannot compare the members")),
    }
}

/// The plan of applying some of the objects, and of pruning.
async fn ask(change_set: &ChangeSet<'_>, changes: &[Value], objects: Value) -> Result<Value, ApiError> {
    let deleted = changes.iter().filter(|change| change["action"] == "Delete");
    let deleted: Value = deleted.map(|change| change["target"].clone()).collect();
    let mut request = value!({"spec": {"deleted": deleted, "fieldManager": change_set.flags.field_manager.as_str()}});
    request.set("spec.objects", objects);
    plan::ask(&change_set.connection, &request).await
}

/// The objects that change on the hub.
fn changing(change_set: &ChangeSet<'_>, changes: &[Value]) -> Value {
    let targets = changes.iter().filter(|change| change["action"] != "None").map(|change| &change["target"]);
    let changed: HashSet<_> = targets.map(|it| [&it["kind"], &it["namespace"], &it["name"]].map(Value::str)).collect();
    let changes = |object: &&Value| changed.contains(&[object["kind"].str(), object.namespace(), object.name()]);
    change_set.objects().filter(changes).cloned().collect()
}

fn concerns_members(plan: &Value) -> bool {
    let mut changes = plan["clusters"].items().iter().flat_map(|cluster| cluster["changes"].items());
    changes.any(|change| change["action"] != "Keep")
}
