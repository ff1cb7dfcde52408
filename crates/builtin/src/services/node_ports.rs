//! Node ports. Each one that is allocated is a bookkeeping record, which no resource shows.

use std::collections::{HashMap, HashSet};

use roadstead_api::Result;
use roadstead_kinds::core::service::Spec;
use roadstead_model::{Status, Value};
use roadstead_store::{Envelope, Expect, Key};

use super::{Allocation, pool, refused};
use crate::settings::settings;

const NODE_PORTS: &str = "roadstead:node-ports";
const HEALTH_CHECK: &str = "spec.healthCheckNodePort";
const TAKEN: &str = "provided port is already allocated";

impl Allocation<'_> {
    pub(super) fn claim_node_ports(&mut self, service: &mut Value) -> Result<()> {
        if !Spec::of(service).may_have_node_ports() {
            return Ok(());
        }
        let mut mine = self.claim_named_ports(service)?;
        if Spec::of(service).needs_health_check() && !Spec::of(self.old).needs_health_check() {
            let number = match service.at(HEALTH_CHECK).as_int() {
                Some(asked) if mine.insert(asked) => self.claim_port(asked).map(|()| asked),
                Some(_) => Err(TAKEN.into()),
                None => Ok(self.pick_port(&mut mine)?),
            };
            let asked = service.at(HEALTH_CHECK).int();
            let failure = |why| {
                Status::internal(format_args!("failed to allocate requested HealthCheck NodePort {asked}: {why}"))
                    .for_unallocated(HEALTH_CHECK)
            };
            service.set(HEALTH_CHECK, number.map_err(failure)?);
        }
        if Spec::of(service).needs_node_ports() {
            self.fill_node_ports(service, &mut mine)?;
        }
        Ok(())
    }

    pub(super) fn release_node_ports(&mut self, kept: &Value) {
        for number in held(self.old).difference(&held(kept)) {
            self.txn.delete(key(*number));
        }
    }

    /// Claims the node ports that the Service names, and returns them.
    fn claim_named_ports(&mut self, service: &Value) -> Result<HashSet<i64>> {
        let mut had = held(self.old);
        had.remove(&self.old.at(HEALTH_CHECK).int());
        let (mut first_users, mut uses) = (HashMap::new(), HashSet::new());
        for (index, port) in Spec::of(service).ports().iter().enumerate() {
            let Some(number) = port["nodePort"].as_int() else { continue };
            let protocol = port["protocol"].str();
            if self.old.is_set() && !uses.insert((protocol, number)) {
                return Err(Status::new(500, "", format_args!("duplicate nodePort: {{{protocol} {number}}}")));
            }
            let claimed = match first_users.insert(number, &port["port"]) {
                // In a new Service, only the protocols of one port share a node port.
                Some(other) if self.old.is_null() && *other != port["port"] => Err(TAKEN.into()),
                None if !had.contains(&number) => self.claim_port(number),
                _ => Ok(()),
            };
            claimed.map_err(|why| {
                let field = format!("spec.ports[{index}].nodePort");
                refused(service, &field, &number.into(), &why).for_unallocated(&field)
            })?;
        }
        Ok(first_users.into_keys().collect())
    }

    /// Gives a node port to each port that has none. In a new Service, the protocols of one port get the same.
    fn fill_node_ports(&mut self, service: &mut Value, mine: &mut HashSet<i64>) -> Result<()> {
        let named = Spec::of(service).ports().iter().rev();
        let mut shared: HashMap<_, _> =
            named.filter_map(|port| Some((port["port"].int(), port["nodePort"].as_int()?))).collect();
        for port in service.each_mut("spec.ports").iter_mut().filter(|port| !port.has("nodePort")) {
            let number = match shared.get(&port["port"].int()) {
                Some(number) if self.old.is_null() => *number,
                _ => self.pick_port(mine)?,
            };
            shared.insert(port["port"].int(), number);
            port.set("nodePort", number);
        }
        Ok(())
    }

    /// Claims a free port that is not among `mine`, the ports that the Service is getting already, and adds it to them.
    fn pick_port(&mut self, mine: &mut HashSet<i64>) -> Result<i64> {
        let range = settings(self.api).service_node_port_range;
        let is_free = |number: u128| !mine.contains(&(number as i64)) && self.is_port_free(number as i64);
        let number = pool::pick(&[range.pool()], is_free).ok_or_else(|| {
            Status::internal(format_args!("failed to allocate a nodePort: range is full; all of {range} are in use"))
        })? as i64;
        mine.insert(number);
        self.claim_port(number).map_err(Status::internal)?;
        Ok(number)
    }

    fn is_port_free(&self, number: i64) -> bool {
        self.snapshot.get(&key(number)).is_none()
    }

    fn claim_port(&mut self, number: i64) -> Result<(), String> {
        let range = settings(self.api).service_node_port_range;
        // Kubernetes lets a dry run name a port outside the range.
        if !range.contains(number) && !self.dry_run {
            return Err(format!("provided port is not in the valid range. The range of valid ports is {range}"));
        }
        if !self.is_port_free(number) {
            return Err(TAKEN.into());
        }
        self.txn.require(key(number), Expect::Absent).put(key(number), Envelope::default().encode());
        Ok(())
    }
}

pub(super) fn key(number: i64) -> Key {
    Key::new(NODE_PORTS, "", itoa::Buffer::new().format(number))
}

/// The ports that were claimed for a Service. Those written on an ExternalName Service are only text.
pub(super) fn held(service: &Value) -> HashSet<i64> {
    let spec = Spec::of(service);
    spec.node_ports().chain(service.at(HEALTH_CHECK).as_int()).filter(|_| spec.may_have_node_ports()).collect()
}
