//! `pods/log`, which only a pod on a simulated node can answer.

use roadstead_api::{Api, Object, Result, Target};
use roadstead_control::simulated_node_of;
use roadstead_model::Status;
use roadstead_model::time::{self, Timestamp};

use crate::reply::{self, Reply};
use crate::route::{Route, Verb};

pub(super) fn is_asked_for(route: &Route<'_>) -> bool {
    route.subresource == "log"
        && route.resource == "pods"
        && route.group.is_empty()
        && matches!(route.verb, Verb::Get)
        && !route.has_tail
}

pub(super) async fn reply(api: &Api, route: &Route<'_>) -> Result<Reply> {
    let pods = api.catalog().find("", &route.version, "pods").cloned().ok_or_else(Status::no_route)?;
    let target = Target::new(pods, &route.namespace, &route.name);
    let (pod, snapshot) = (api.get(&target, Default::default()).await?, api.store().snapshot());
    let node = match &pod {
        Object::Stored(pod) => simulated_node_of(&snapshot, pod),
        Object::Made(_) => None,
    };
    let Some(node) = node else {
        return Err(target.subresource("log").map_or_else(Status::no_route, |log| log.unimplemented()));
    };
    let mut line = format!("This pod is simulated: the node {} runs no containers.\n", node.key().name);
    // Log viewers that ask for timestamps take the first word for one.
    if route.query.flag("timestamps") == Some(true) {
        line = format!("{} {line}", time::format_micro(Timestamp::now()));
    }
    Ok(reply::new(200, "text/plain", line.into_bytes()))
}
