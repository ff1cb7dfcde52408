//! The status of a ValidatingAdmissionPolicy, which clients wait for although the policy is in force once it is stored.

use roadstead_model::Value;
use roadstead_store::Key;

use crate::{Controller, Plan, Trigger, World};

const POLICIES: &str = "validatingadmissionpolicies.admissionregistration.k8s.io";

pub(crate) struct PolicyStatus;

impl Controller for PolicyStatus {
    fn triggers(&self) -> Vec<Trigger> {
        vec![Trigger::itself(POLICIES)]
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let mut plan = Plan::default();
        if let Some(old) = world.get(key).filter(|it| it.at("status.observedGeneration").int() < it.generation()) {
            let mut policy = old.clone();
            policy.set("status.observedGeneration", old.generation());
            // Expressions are not checked against schemas, so there is never a warning in it.
            policy.set("status.typeChecking", Value::object());
            plan.set_status(POLICIES, &old, policy);
        }
        plan
    }
}
