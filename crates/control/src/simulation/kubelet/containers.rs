//! The status of one simulated container.

use roadstead_model::time::Timestamp;
use roadstead_model::{Value, value};

/// The final state of a simulated container.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ContainerState {
    /// It cannot start, for this reason.
    Waiting(&'static str),
    Running {
        is_ready: bool,
    },
    /// It has ended with this code at least `restarts` times, and waits for its next turn.
    CrashLoop {
        code: i64,
        restarts: i64,
    },
    /// It has ended for good, with this code.
    Exited(i64),
    /// It is an init container that has done its work.
    Initialized,
}

impl ContainerState {
    pub const READY: Self = Self::Running { is_ready: true };
}

pub(super) struct Container<'a> {
    pub pod_uid: &'a str,
    pub spec: &'a Value,
    /// The container's status so far, or null.
    pub old: &'a Value,
}

impl Container<'_> {
    /// The status in this state. Given its own result as the old status, it changes nothing.
    pub fn status(&self, state: ContainerState, now: Timestamp) -> Value {
        let (old, name, image) = (self.old, self.spec["name"].str(), self.spec["image"].str());
        if matches!(state, ContainerState::Initialized | ContainerState::Exited(_)) && old.has("state.terminated") {
            return self.with_resources(old.clone());
        }
        let mut restarts = old["restartCount"].int();
        let mut last = old.at("lastState.terminated").clone();
        let mut started_at = old.at("state.running.startedAt").time();
        let was_running = started_at.is_some();
        let ended = |code: i64, started_at: Option<Timestamp>| {
            value!({
                "exitCode": code,
                "reason": if code == 0 { "Completed" } else { "Error" },
                "startedAt": started_at.unwrap_or(now),
                "finishedAt": now,
            })
        };
        let current = match state {
            ContainerState::Waiting(reason) => {
                value!({"waiting": {"reason": reason, "message": format!("simulated for the image {image:?}")}})
            }
            ContainerState::Running { .. } => {
                if was_running && self.must_restart() {
                    last = ended(0, started_at.take());
                }
                restarts += i64::from(started_at.is_none() && last.is_set());
                value!({"running": {"startedAt": started_at.unwrap_or(now)}})
            }
            ContainerState::CrashLoop { code, restarts: at_least } => {
                if was_running || last["exitCode"].as_int() != Some(code) {
                    last = ended(code, started_at);
                    restarts = at_least.max(restarts + 1);
                }
                value!({"waiting": {"reason": "CrashLoopBackOff", "message": "the crash is simulated"}})
            }
            ContainerState::Exited(code) => value!({"terminated": ended(code, started_at)}),
            ContainerState::Initialized => value!({"terminated": ended(0, None)}),
        };
        let exists = !matches!(state, ContainerState::Waiting(_));
        let status = value!({
            "name": name,
            "image": image,
            "imageID": if exists { format!("simulated://{image}") } else { String::new() },
            "containerID": exists.then(|| format!("simulated://{}-{name}-{restarts}", self.pod_uid)),
            "state": current,
            "lastState": {"terminated": last},
            "ready": matches!(state, ContainerState::Running { is_ready: true } | ContainerState::Initialized),
            "started": matches!(state, ContainerState::Running { .. }),
            "restartCount": restarts.min(i32::MAX.into()),
        });
        if exists { self.with_resources(status) } else { status }
    }

    /// Grants the container what it asks for.
    fn with_resources(&self, mut status: Value) -> Value {
        let resources = Some(&self.spec["resources"]).filter(|resources| !resources.is_zero());
        status.set("resources", resources);
        status.set("allocatedResources", resources.map(|resources| &resources["requests"]));
        status
    }

    /// A new image restarts a container, and so does a resize if its policy says so.
    fn must_restart(&self) -> bool {
        let is_resized = |resource: &str| {
            let amounts = |of: &Value| ["requests", "limits"].map(|side| of["resources"][side][resource].quantity());
            amounts(self.spec) != amounts(self.old)
        };
        let mut policies = self.spec["resizePolicy"].items().iter();
        self.old["image"] != self.spec["image"]
            || policies.any(|it| it["restartPolicy"] == "RestartContainer" && is_resized(it["resourceName"].str()))
    }
}
