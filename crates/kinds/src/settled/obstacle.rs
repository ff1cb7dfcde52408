//! What an object's own status says about why it is stuck.

use roadstead_model::Value;

use super::{group_version, with_remarks};

/// The length to which a reason is cut, as a webhook or a container may say anything.
const MAX_OBSTACLE_BYTES: usize = 800;

/// The reasons for which every container waits at first.
const STARTING: [&str; 2] = ["ContainerCreating", "PodInitializing"];

/// A message, followed by the obstacle unless it tells of that already.
pub fn explained(message: &str, obstacle: Option<String>) -> String {
    match obstacle.as_deref().map(|text| &text[..text.floor_char_boundary(MAX_OBSTACLE_BYTES)]) {
        Some(obstacle) if !message.contains(obstacle) => format!("{message}; {obstacle}"),
        _ => message.into(),
    }
}

/// What keeps an object from settling, or from going if it is being deleted: a refused pod, an image, a finalizer.
pub fn obstacle(object: &Value) -> Option<String> {
    if object.is_deleting() {
        return of_deletion(object);
    }
    match (group_version(object).0, object["kind"].str()) {
        ("", "Pod") => of_pod(object),
        ("apps", _) | ("", "ReplicationController") => {
            let no_pod = object.condition("ReplicaFailure").filter(|it| it["status"] == "True");
            let no_set = object.condition("Progressing").filter(|it| it["reason"] == "ReplicaSetCreateError");
            no_pod.or(no_set).map(|refusal| refusal["message"].str().into())
        }
        ("batch", "Job") if object.at("spec.suspend").is_true() => Some("it is suspended".into()),
        _ => None,
    }
}

fn of_deletion(object: &Value) -> Option<String> {
    let finalizers = object.finalizers().collect::<Vec<_>>().join(", ");
    let mut obstacles = Vec::new();
    if !finalizers.is_empty() {
        obstacles.push(format!("it is held by the finalizers {finalizers}"));
    }
    if object["kind"] == "Namespace" {
        // Each of a namespace's conditions tells of something that is left in it.
        let holding = object.at("status.conditions").items().iter().filter(|it| it["status"] == "True");
        obstacles.extend(holding.map(|condition| condition["message"].str().into()));
    }
    (!obstacles.is_empty()).then(|| obstacles.join("; "))
}

fn of_pod(pod: &Value) -> Option<String> {
    if let Some(refusal) = pod.condition("PodScheduled").filter(|it| it["status"] == "False") {
        return Some(with_remarks("it cannot be scheduled".into(), refusal));
    }
    let phase = pod.at("status.phase").str();
    if phase == "Pending" && pod.at("spec.nodeName").is_zero() {
        return Some("no scheduler has given it a node".into());
    }
    let mut containers =
        ["initContainerStatuses", "containerStatuses"].iter().flat_map(|it| pod["status"][*it].items());
    containers.find_map(of_container).filter(|_| phase != "Succeeded")
}

fn of_container(status: &Value) -> Option<String> {
    let container = || format!("the container {:?} with the image {:?}", status["name"].str(), status["image"].str());
    let waiting = status.at("state.waiting");
    let ended = status.at("state.terminated");
    if ended["exitCode"].int() != 0 {
        return Some(with_remarks(format!("{} has ended with code {}", container(), ended["exitCode"]), ended));
    }
    if waiting.is_null() || STARTING.contains(&waiting["reason"].str()) {
        return None;
    }
    let text = with_remarks(format!("{} waits", container()), waiting);
    Some(match status.at("lastState.terminated") {
        Value::Null => text,
        last => format!("{text}; it last ended with code {} ({})", last["exitCode"], last["reason"].str()),
    })
}
