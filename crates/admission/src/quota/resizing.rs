//! What a pod may hold while it is being resized: the larger of the wanted and the actual amounts, or only the actual
//! ones if its node cannot give more.

use std::borrow::Cow;
use std::collections::HashMap;

use roadstead_kinds::core::pod::amounts::{self, Amounts};
use roadstead_kinds::core::pod::is_sidecar;
use roadstead_model::{Features, Gate, Map, Release, Value, value};

/// A stage that a resize passes through.
#[derive(Clone, Copy)]
enum Stage {
    /// The spec asks for it.
    Wanted,
    /// The node has set it aside.
    Allocated,
    /// The containers run with it.
    Actual,
}

const STAGES: [Stage; 3] = [Stage::Wanted, Stage::Allocated, Stage::Actual];

/// A pod's spec with each set of amounts that the pod may hold.
pub(super) struct Footprint<'a> {
    specs: Vec<Cow<'a, Value>>,
}

impl<'a> Footprint<'a> {
    pub fn of(pod: &'a Value, features: Features) -> Self {
        let report = ResizeReport::of(pod, features);
        let specs = if report.containers.is_empty() && !pod.has("status.resources") {
            vec![Cow::Borrowed(&pod["spec"])]
        } else if features.since(Release::V1_37) {
            // All containers are at one stage, so moving CPU from one to another costs nothing.
            STAGES.into_iter().map(|stage| Cow::Owned(report.spec_at(&[stage]))).collect()
        } else {
            vec![Cow::Owned(report.spec_at(&STAGES))]
        };
        Self { specs }
    }

    /// The most that the pod may hold of each resource. `side` is `requests` or `limits`.
    pub fn peak(&self, side: &str) -> Amounts<'_> {
        let mut peak = Amounts::new();
        for (name, amount) in self.specs.iter().flat_map(|spec| amounts::pod_total(spec, side)) {
            peak.entry(name).and_modify(|most| *most = amount.max(*most)).or_insert(amount);
        }
        peak
    }
}

/// What a pod's node says of its resources.
struct ResizeReport<'a> {
    pod: &'a Value,
    /// By name, the statuses of the containers whose resources are reported.
    containers: HashMap<&'a str, &'a Value>,
    is_infeasible: bool,
    /// Whether init containers that are no sidecars can be resized.
    covers_init_containers: bool,
}

impl<'a> ResizeReport<'a> {
    fn of(pod: &'a Value, features: Features) -> Self {
        let statuses =
            pod.at("status.containerStatuses").items().iter().chain(pod.at("status.initContainerStatuses").items());
        Self {
            pod,
            containers: statuses.filter(|it| it.has("resources")).map(|it| (it["name"].str(), it)).collect(),
            is_infeasible: pod.condition("PodResizePending").is_some_and(|it| it["reason"] == "Infeasible"),
            covers_init_containers: features.is_on(Gate::InPlacePodVerticalScalingInitContainers),
        }
    }

    /// The spec in which each container, and the pod as a whole, has its largest amounts among these stages.
    fn spec_at(&self, stages: &[Stage]) -> Value {
        let mut spec = self.pod["spec"].clone();
        for list in ["containers", "initContainers"] {
            for container in spec.each_mut(list) {
                let is_resizable = list == "containers" || is_sidecar(container) || self.covers_init_containers;
                if let Some(status) = self.containers.get(container["name"].str()).filter(|_| is_resizable) {
                    container.set("resources", self.resources_at(stages, &container["resources"], status));
                }
            }
        }
        if spec.has("resources") && self.pod.has("status.resources") {
            let mut own = self.resources_at(stages, &spec["resources"], &self.pod["status"]);
            // For what the pod leaves to its containers, its status has their former sum, which would hide their growth.
            for side in ["requests", "limits"] {
                own.entry(side).make_object().retain(|name, _| spec["resources"][side][name].is_set());
            }
            spec.set("resources", own);
        }
        spec
    }

    /// `status` is that of a container or of the pod, which name their resources alike.
    fn resources_at(&self, stages: &[Stage], wanted: &Value, status: &Value) -> Value {
        let largest = |side: &str| {
            let at_stage = |stage: &Stage| match stage {
                Stage::Wanted if self.is_infeasible => &Value::Null,
                Stage::Wanted => &wanted[side],
                Stage::Allocated if side == "requests" => &status["allocatedResources"],
                Stage::Allocated | Stage::Actual => &status["resources"][side],
            };
            let mut largest = Amounts::new();
            for (name, amount) in stages.iter().flat_map(|stage| at_stage(stage).entries().iter()) {
                let most = largest.entry(name).or_default();
                *most = amount.quantity().max(*most);
            }
            largest.into_iter().collect::<Map>()
        };
        value!({"requests": largest("requests"), "limits": largest("limits")})
    }
}
