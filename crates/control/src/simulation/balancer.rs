//! An address for each Service of the type LoadBalancer, without which `helm install --wait` never ends.

use roadstead_model::value;
use roadstead_store::Key;

use crate::{Controller, Plan, Trigger, World};

const SERVICES: &str = "services";

#[derive(Default)]
pub(crate) struct Balancer;

impl Controller for Balancer {
    fn triggers(&self) -> Vec<Trigger> {
        vec![Trigger::itself(SERVICES)]
    }

    fn yields_to_others(&self) -> bool {
        true
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let mut plan = Plan::default();
        let Some(old) = world.get(key).filter(|service| *service.at("spec.type") == "LoadBalancer") else {
            return plan;
        };
        let is_anothers = old.has("spec.loadBalancerClass") || !old.at("status.loadBalancer.ingress").is_zero();
        if !is_anothers && !old.is_deleting() && !world.is_managed_elsewhere(key) {
            // The cluster IP is unique, and is the one address that already stands for the Service.
            let mut service = old.clone();
            service.set("status.loadBalancer.ingress", value!([{"ip": old.at("spec.clusterIP")}]));
            plan.set_status(SERVICES, &old, service);
        }
        plan
    }
}
