//! Why an object of a member is stuck, as its pods and its Events tell it. Both are read as the user.

use std::time::Duration;

use roadstead_access::authz::Attributes;
use roadstead_control::pods::PODS;
use roadstead_kinds::settled;
use roadstead_model::{Selector, Value};
use roadstead_outbound::escape;

use super::view::MemberView;

/// How many pods or Events are read.
const MAX_READ: usize = 200;

/// How long the search may delay the answer that it is for.
const TIMEOUT: Duration = Duration::from_secs(2);

/// What holds up the object that the last look has found, beyond what its own status says.
pub(super) async fn obstacle(view: &MemberView) -> Option<String> {
    let object = view.last_seen().filter(|object| settled::obstacle(object).is_none())?;
    let search = async {
        match stuck_pod(view, object).await {
            Some(obstacle) => Some(obstacle),
            None => warning(view, object).await,
        }
    };
    tokio::time::timeout(TIMEOUT, search).await.ok()?
}

async fn stuck_pod(view: &MemberView, workload: &Value) -> Option<String> {
    let is_workload = ["apps", "batch"].contains(&view.object.resource.version.group.as_str());
    let selector = workload.get("spec")?.get("selector").filter(|_| is_workload)?;
    let labels = Selector::from_label_selector(selector).ok()?.to_string();

    let mut pods = list(view, PODS, workload.namespace(), format!("labelSelector={}", escape(&labels))).await?;
    pods.each_mut("items").iter_mut().filter(|pod| !pod.is_deleting()).find_map(|pod| {
        // The items of a list have no kind.
        pod.set("kind", "Pod");
        Some(format!("pod {:?}: {}", pod.name(), settled::obstacle(pod)?))
    })
}

/// The last Event about the object, if that is a warning.
async fn warning(view: &MemberView, object: &Value) -> Option<String> {
    let namespace = Some(object.namespace()).filter(|namespace| !namespace.is_empty()).unwrap_or("default");
    let about = format!("fieldSelector=involvedObject.uid%3D{}", escape(object.uid()));
    let events = list(view, "events", namespace, about).await?;

    let time = |event: &&Value| event["lastTimestamp"].time().or(event["eventTime"].time());
    let last = events["items"].items().iter().max_by_key(time).filter(|event| event["type"] == "Warning")?;
    Some(format!("{}: {}", last["reason"].str(), last["message"].str()))
}

async fn list(view: &MemberView, resource: &str, namespace: &str, selector: String) -> Option<Value> {
    let asked = Attributes { verb: "list", version: "v1", resource, namespace, ..Attributes::default() };
    let path = format!("/api/v1/namespaces/{}/{resource}?{selector}&limit={MAX_READ}", escape(namespace));
    view.get(&view.client_for(&asked).ok()?, &path).await.ok()
}
