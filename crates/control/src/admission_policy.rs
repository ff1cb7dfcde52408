//! The status of a ValidatingAdmissionPolicy, which clients wait for although the policy is in force once it is stored.

use roadstead_model::value;
use roadstead_store::Key;

use crate::{Controller, Plan, Trigger, World, Write};

const POLICIES: &str = "validatingadmissionpolicies.admissionregistration.k8s.io";
const MANAGER: &str = "validatingadmissionpolicy-status";

pub(crate) struct PolicyStatus;

impl Controller for PolicyStatus {
    fn triggers(&self) -> Vec<Trigger> {
        vec![Trigger::itself(POLICIES)]
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let mut plan = Plan::default();
        if let Some(old) = world.get(key).filter(|it| it.at("status.observedGeneration").int() < it.generation()) {
            // Expressions are not checked against schemas, so there is never a warning in it.
            let status = value!({"status": {"observedGeneration": old.generation(), "typeChecking": {}}});
            plan.add(Write::apply(POLICIES, &old, MANAGER, status).through("status"));
        }
        plan
    }
}
