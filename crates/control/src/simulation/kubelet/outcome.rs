//! What becomes of a simulated pod's main containers, by its annotation and by their restart policies and rules.

use std::cell::LazyCell;
use std::collections::HashMap;

use roadstead_model::Value;

use super::containers::ContainerState;
use crate::World;

pub(super) const SIMULATE: &str = "roadstead.dev/simulate";

/// What the annotation has the containers do.
#[derive(Clone, Copy)]
enum Behaviour {
    /// Serve if they are meant to run for ever, and else succeed.
    Usual,
    Stay(ContainerState),
    Exit(i64),
}

impl Behaviour {
    fn of(pod: &Value) -> Option<Self> {
        Some(match pod.annotation(SIMULATE).unwrap_or_default().trim() {
            "" => Self::Usual,
            "unready" => Self::Stay(ContainerState::Running { is_ready: false }),
            "pull-error" => Self::Stay(ContainerState::Waiting("ImagePullBackOff")),
            "crash" => Self::Exit(1),
            other => Self::Exit(other.strip_prefix("exit=")?.parse::<u8>().ok()?.into()),
        })
    }
}

/// What is started again when a container has ended.
#[derive(Clone, Copy, PartialEq)]
enum Restart {
    Nothing,
    Container,
    AllContainers,
}

impl Restart {
    /// The first of the container's rules that matches the code decides, and otherwise its own policy or the pod's.
    fn after(code: i64, container: &Value, pod_policy: &str) -> Self {
        let matches = |rule: &&Value| {
            let is_listed = rule.at("exitCodes.values").items().iter().any(|listed| listed.int() == code);
            is_listed == (*rule.at("exitCodes.operator") == "In")
        };
        let rule = container["restartPolicyRules"].items().iter().find(matches);
        match (rule, container["restartPolicy"].as_str().unwrap_or(pod_policy), code) {
            (Some(rule), ..) if rule["action"] == "RestartAllContainers" => Self::AllContainers,
            (None, "Never", _) | (None, "OnFailure", 0) => Self::Nothing,
            _ => Self::Container,
        }
    }
}

/// The state of each main container; nothing if the pod's annotation cannot be read.
pub(super) fn main_states(world: &World, pod: &Value) -> Option<Vec<ContainerState>> {
    let (behaviour, policy) = (Behaviour::of(pod)?, pod.at("spec.restartPolicy").str());
    let containers = pod.at("spec.containers").items();
    let code = if let Behaviour::Exit(code) = behaviour { code } else { 0 };
    let restarts_all = containers.iter().any(|it| Restart::after(code, it, policy) == Restart::AllContainers);
    let restarts = LazyCell::new(|| retries_of_job(world, pod).unwrap_or(0).max(1));

    let statuses = pod.at("status.containerStatuses").items().iter();
    let earlier_exits: HashMap<_, _> =
        statuses.filter_map(|it| Some((it["name"].str(), it.at("state.terminated.exitCode").as_int()?))).collect();

    let state = |container: &Value| {
        let ends_for_good = |code| Restart::after(code, container, policy) == Restart::Nothing;
        // A container that has ended for good stays so when the annotation changes.
        if let Some(&earlier) = earlier_exits.get(container["name"].str()).filter(|code| ends_for_good(**code)) {
            return ContainerState::Exited(earlier);
        }
        match behaviour {
            Behaviour::Stay(state) => state,
            Behaviour::Usual if policy == "Always" || container["restartPolicy"] == "Always" => ContainerState::READY,
            _ if ends_for_good(code) && !restarts_all => ContainerState::Exited(code),
            _ => ContainerState::CrashLoop { code, restarts: *restarts },
        }
    };
    Some(containers.iter().map(state).collect())
}

/// The state of the main containers together: ready if all are, and ended once all have.
pub(super) fn overall(states: &[ContainerState]) -> ContainerState {
    let mut worst_code = 0;
    for state in states {
        match state {
            ContainerState::Exited(code) => worst_code = worst_code.max(*code),
            ContainerState::Running { .. } => {
                return ContainerState::Running { is_ready: states.iter().all(|it| *it == ContainerState::READY) };
            }
            lasting => return *lasting,
        }
    }
    ContainerState::Exited(worst_code)
}

/// A crash loop is reported once rather than played out, so a Job's pod uses up the Job's retries in that one step.
fn retries_of_job(world: &World, pod: &Value) -> Option<i64> {
    let owner = pod.controller().filter(|owner| owner["kind"] == "Job")?;
    world.find("jobs.batch", pod.namespace(), owner["name"].str())?.at("spec.backoffLimit").as_int()
}
