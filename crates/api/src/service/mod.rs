//! The addresses and node ports of Services.
//!
//! Each is a key of its own, created on condition that it is absent, in the transaction that stores the Service. So none is
//! given twice or lost, whatever races or crashes, and there is nothing to repair.

mod cluster_ips;
mod kubernetes;
mod node_ports;
mod pool;
mod ranges;
mod replicas;

use roadstead_kinds::core::service;
use roadstead_model::{Fault, FaultReason, GroupKind, Status, Value};
use roadstead_store::{Snapshot, Txn};

pub(crate) use cluster_ips::Guard;
pub(crate) use kubernetes::{follow, seeds};
pub use ranges::{PortRange, ServiceRanges};
pub(crate) use replicas::{attend, withdraw};

use crate::effects::{Change, Effects};
use crate::{Api, Result};

const SERVICES: &str = "services";
const IP_ADDRESSES: &str = "ipaddresses.networking.k8s.io";
const SERVICE_CIDRS: &str = "servicecidrs.networking.k8s.io";

/// The name of the API's own Service, and of the ServiceCIDR that shows `--service-cluster-ip-range`.
const KUBERNETES: &str = "kubernetes";

/// Gives a Service what it needs, and takes back what it no longer has.
pub(crate) struct Allocator;

impl Effects for Allocator {
    fn stage(&self, api: &Api, change: Change<'_>, txn: &mut Txn) -> Result<()> {
        let Change { snapshot, object, old, dry_run } = change;
        let mut write = Write { api, snapshot, dry_run, txn, old: old.unwrap_or(&Value::Null) };
        let Some(service) = object else {
            write.release_all_but(&Value::Null);
            return Ok(());
        };
        service::carry_over(service, old);
        let families = api.settings().service_cluster_ip_range.families();
        service::choose_families(service, write.old, &families).map_err(|faults| invalid(service, &faults))?;
        write.claim_cluster_ips(service)?;
        write.claim_node_ports(service)?;
        write.release_all_but(service);
        Ok(())
    }
}

/// One write of a Service.
struct Write<'a> {
    api: &'a Api,
    snapshot: &'a Snapshot,
    dry_run: bool,
    txn: &'a mut Txn,
    /// Null for a new Service.
    old: &'a Value,
}

impl Write<'_> {
    fn release_all_but(&mut self, kept: &Value) {
        self.release_node_ports(kept);
        self.release_cluster_ips(kept);
    }
}

fn invalid(service: &Value, faults: &[Fault]) -> Status {
    Status::invalid(&GroupKind::new("", "Service"), service.name(), faults)
}

/// The Service cannot have the `value` that it asks for in `field`.
fn refused(service: &Value, field: &str, value: &Value, why: &str) -> Status {
    invalid(service, &[Fault::new(FaultReason::Invalid, field, why).showing(value)])
}
