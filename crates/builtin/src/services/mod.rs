//! The addresses and node ports of Services.
//!
//! Each is a key of its own, created on condition that it is absent, in the transaction that stores the Service. So none is
//! given twice or lost, whatever races or crashes, and there is nothing to repair.

mod cluster_ips;
mod implied;
mod kubernetes;
mod node_ports;
mod pool;
mod ranges;
mod replicas;

use roadstead_kinds::core::service;
use roadstead_model::{Fault, FaultReason, GroupKind, Status, Value};
use roadstead_store::{Snapshot, Txn, stored};

use crate::settings::settings;

pub(crate) use implied::implied_records;
pub(crate) use kubernetes::{bootstrap_objects, follow};
pub use ranges::{PortRange, ServiceRanges};
pub use replicas::withdraw;

use roadstead_api::admission::Request;
use roadstead_api::{Api, Attempt, Builder, Change, Result, Target, WriteHook};

const SERVICES: &str = "services";
const IP_ADDRESSES: &str = "ipaddresses.networking.k8s.io";
const SERVICE_CIDRS: &str = "servicecidrs.networking.k8s.io";

/// The name of the API's own Service, and of the ServiceCIDR that shows `--service-cluster-ip-range`.
const KUBERNETES: &str = "kubernetes";

pub(crate) fn install(builder: &mut Builder) {
    builder.write_hook(Allocator);
    builder.write_hook(cluster_ips::AddressGuard);
    builder.provide(replicas::Withdrawal::default());
    builder.background_task(replicas::attend);
}

/// Gives a Service what it needs, and takes back what it no longer has.
struct Allocator;

impl WriteHook for Allocator {
    fn applies(&self, target: &Target) -> bool {
        target.resource.stored_as == SERVICES
    }

    fn before_validation(&self, request: &Request<'_>, service: &mut Value, txn: &mut Txn) -> Result<()> {
        let Request { api, call, snapshot, .. } = *request;
        let old = request.old.or(call.in_place_of.as_ref());
        let mut write = Allocation { api, snapshot, dry_run: !api.stores(call), txn, old: old.unwrap_or(&Value::Null) };

        service::carry_over(service, old);
        let families = settings(api).service_cluster_ip_range.families();
        service::choose_families(service, write.old, &families, api.features())
            .map_err(|faults| invalid(service, &faults))?;
        write.claim_cluster_ips(service)?;
        write.claim_node_ports(service)?;
        write.release_all_but(service);
        Ok(())
    }

    fn before_commit(&self, attempt: &Attempt<'_>, change: &Change<'_>, txn: &mut Txn) -> Result<()> {
        if let Some(removed) = change.removed() {
            let Attempt { api, call, snapshot, .. } = *attempt;
            let old = &stored::decode(removed)?;
            Allocation { api, snapshot, dry_run: !api.stores(call), txn, old }.release_all_but(&Value::Null);
        }
        Ok(())
    }
}

/// One write of a Service.
struct Allocation<'a> {
    api: &'a Api,
    snapshot: &'a Snapshot,
    dry_run: bool,
    txn: &'a mut Txn,
    /// The stored Service. Null for a new one.
    old: &'a Value,
}

impl Allocation<'_> {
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
