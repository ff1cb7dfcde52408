//! Priority: a pod's priority comes from its class, and only one class is the default.

use roadstead_api::Result;
use roadstead_api::admission::{Operation, Plugin, Request};
use roadstead_model::Value;
use roadstead_store::{Record, stored};

const CLASSES: &str = "priorityclasses.scheduling.k8s.io";

pub(super) struct Priority;

impl Plugin for Priority {
    fn applies(&self, request: &Request<'_>) -> bool {
        request.operation != Operation::Delete
            && (request.is("", "pods") || request.is("scheduling.k8s.io", "priorityclasses"))
    }

    fn mutate(&self, request: &Request<'_>, pod: &mut Value) -> Result<()> {
        if !request.is("", "pods") {
            return Ok(());
        }
        if let Some(old) = request.old {
            pod.set_default("spec.priority", old.at("spec.priority"));
            pod.set_default("spec.preemptionPolicy", old.at("spec.preemptionPolicy"));
            return Ok(());
        }
        let default;
        let class = match pod.at("spec.priorityClassName").str() {
            "" => {
                default = default_class(request);
                default.as_ref().map(stored::cached).transpose()?
            }
            name => {
                let missing = || request.forbid(pod, format_args!("no PriorityClass with name {name} was found"));
                Some(request.class(CLASSES, name)?.ok_or_else(missing)?)
            }
        };
        let policy = class.and_then(|class| class["preemptionPolicy"].as_str()).unwrap_or("PreemptLowerPriority");
        let priority = class.map_or(0, |class| class["value"].int());
        for (path, what, decided) in [
            ("spec.priority", "integer value of priority", Value::from(priority)),
            ("spec.preemptionPolicy", "string value of PreemptionPolicy", policy.into()),
        ] {
            if pod.has(path) && *pod.at(path) != decided {
                let [given, decided] =
                    [pod.at(path), &decided].map(|it| it.as_str().map_or(it.to_string(), Into::into));
                let why = format!(
                    "the {what} ({given}) must not be provided in pod spec; \
                     priority admission controller computed {decided} from the given PriorityClass name"
                );
                return Err(request.forbid(pod, why));
            }
            pod.set(path, decided);
        }
        pod.set("spec.priorityClassName", class.map(Value::name));
        Ok(())
    }

    fn validate(&self, request: &Request<'_>, class: &Value) -> Result<()> {
        if !class["globalDefault"].is_true() {
            return Ok(());
        }
        match default_class(request) {
            Some(other) if request.old.is_none() || other.key().name != class.name() => {
                let why = format!(
                    "PriorityClass {} is already marked as default. Only one default can exist",
                    other.key().name
                );
                Err(request.forbid(class, why))
            }
            _ => Ok(()),
        }
    }
}

/// The default PriorityClass. Racing creates can leave two; the lower one then counts.
fn default_class(request: &Request<'_>) -> Option<Record> {
    let value = |record: &Record| {
        stored::cached(record).ok().filter(|it| it["globalDefault"].is_true()).map(|it| it["value"].int())
    };
    request.all(CLASSES).into_iter().filter(|record| value(record).is_some()).min_by_key(value)
}
