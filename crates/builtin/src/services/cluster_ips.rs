//! Cluster IPs, each of which is an IPAddress object.

use std::net::IpAddr;

use ipnet::IpNet;
use roadstead_api::{Attempt, Call, Change, Result, Target, WriteHook};
use roadstead_kinds::address::{self, Family};
use roadstead_kinds::core::service::Spec;
use roadstead_model::validation::format::PATH_SEGMENT;
use roadstead_model::{GroupResource, Status, Value, value};
use roadstead_store::{Expect, Key, Scope, Txn, stored};

use super::{Allocation, IP_ADDRESSES, KUBERNETES, SERVICE_CIDRS, SERVICES, pool, ranges, refused};
use crate::settings::settings;

/// A network that addresses are taken from.
struct AddressRange {
    network: IpNet,
    /// The ServiceCIDR that offers it, which must still do so at the commit. None for the server's own range.
    offered_by: Option<(Key, Expect)>,
}

impl Allocation<'_> {
    /// Gives the Service an address for each of its families, unless it has one already.
    pub(super) fn claim_cluster_ips(&mut self, service: &mut Value) -> Result<()> {
        if !Spec::of(service).needs_cluster_ips() {
            return Ok(());
        }
        let families: Vec<_> = service.at("spec.ipFamilies").strs().filter_map(Family::parse).collect();
        // Validation refuses a change to the addresses that the Service has.
        let had = if self.old.at("spec.clusterIP") == "None" { usize::MAX } else { cluster_ips(self.old).count() };
        for (index, family) in families.into_iter().enumerate().skip(had) {
            let sources = self.sources(family)?;
            if let Some(asked) = address::parse_ip(service.at("spec.clusterIPs")[index].str()) {
                self.claim_address(service, asked, sources)?;
                continue;
            }
            // As in Kubernetes, a dry run shows the network's own address, which no Service can have.
            let stand_in = sources.first().filter(|_| self.dry_run).map(|source| source.network.network());
            let chosen = stand_in.map_or_else(|| self.pick_address(family, &sources), Ok)?;
            service.push("spec.clusterIPs", chosen.to_string());
            service.set_default("spec.clusterIP", chosen.to_string());
            if stand_in.is_none() {
                self.claim_address(service, chosen, sources)?;
            }
        }
        Ok(())
    }

    pub(super) fn release_cluster_ips(&mut self, kept: &Value) {
        for ip in cluster_ips(self.old).filter(|ip| cluster_ips(kept).all(|kept| kept != *ip)) {
            self.txn.delete(key(ip));
        }
    }

    fn sources(&self, family: Family) -> Result<Vec<AddressRange>> {
        let own = settings(self.api).service_cluster_ip_range.networks().iter();
        let mut sources: Vec<_> = own.map(|&network| AddressRange { network, offered_by: None }).collect();
        for record in self.snapshot.scan(&Scope::resource(SERVICE_CIDRS), None) {
            if record.key().name == KUBERNETES || record.is_deleting() {
                continue;
            }
            let range = stored::decode(&record)?;
            if range.condition("Ready").is_none_or(|ready| ready["status"] == "True") {
                let offered_by = || Some((record.key().clone(), Expect::At(record.revision())));
                let networks = range.at("spec.cidrs").strs().filter_map(address::parse_cidr);
                sources.extend(networks.map(|network| AddressRange { network, offered_by: offered_by() }));
            }
        }
        sources.retain(|source| Family::of(source.network.addr()) == family);
        Ok(sources)
    }

    /// Whether an address can be given out. The first is kept for the `kubernetes` Service even while that is gone.
    fn is_address_free(&self, ip: IpAddr, for_the_api: bool) -> bool {
        self.snapshot.get(&key(ip)).is_none()
            && (for_the_api || ip != settings(self.api).service_cluster_ip_range.first_address())
    }

    fn pick_address(&self, family: Family, sources: &[AddressRange]) -> Result<IpAddr> {
        let pools: Vec<_> = sources.iter().map(|source| ranges::addresses(source.network)).collect();
        let found = pool::pick(&pools, |number| self.is_address_free(ranges::ip(family, number), false));
        found.map(|number| ranges::ip(family, number)).ok_or_else(|| {
            let family = family.name();
            Status::internal(format_args!(
                "failed to allocate a serviceIP: range is full; delete a Service, or add a ServiceCIDR for {family}"
            ))
        })
    }

    /// The message for an address outside every range. Kubernetes words it differently in a dry run.
    fn out_of_range(&self, ip: IpAddr) -> String {
        let mut own = settings(self.api).service_cluster_ip_range.networks().iter();
        match own.find(|network| self.dry_run && Family::of(network.addr()) == Family::of(ip)) {
            Some(range) => {
                format!("the provided IP ({ip}) is not in the valid range. The range of valid IPs is {range}")
            }
            None => "the provided network does not match the current range".into(),
        }
    }

    fn claim_address(&mut self, service: &Value, ip: IpAddr, sources: Vec<AddressRange>) -> Result<()> {
        let refuse = |why: &str| {
            let why = format!("failed to allocate IP {ip}: {why}");
            refused(service, "spec.clusterIPs", service.at("spec.clusterIPs"), &why).for_unallocated("spec.clusterIPs")
        };
        let offers = |source: &AddressRange| ranges::addresses(source.network).numbers.contains(&ranges::number(ip));
        let source = sources.into_iter().find(offers);
        let source = source.ok_or_else(|| refuse(&self.out_of_range(ip)))?;
        // Kubernetes lets a dry run name an address that is taken. A Service that no IPAddress can refer to fails validation.
        let (namespace, name) = (service.namespace(), service.name());
        if self.dry_run || name.is_empty() || !PATH_SEGMENT.accepts(name) || !PATH_SEGMENT.accepts(namespace) {
            return Ok(());
        }
        if !self.is_address_free(ip, (namespace, name) == ("default", KUBERNETES)) {
            return Err(refuse("provided IP is already allocated"));
        }
        let (key, claim) = (key(ip), ip_address(service, ip));
        let target = Target::new(self.api.builtin(IP_ADDRESSES), "", &key.name);
        self.api.stage_unadmitted(&Call::by_server(), &target, self.snapshot, claim, self.txn)?;
        if let Some((range, unchanged)) = source.offered_by {
            self.txn.require(range, unchanged);
        }
        Ok(())
    }
}

pub(super) fn key(ip: IpAddr) -> Key {
    Key::new(IP_ADDRESSES, "", &ip.to_string())
}

/// The IPAddress by which a Service holds an address.
pub(super) fn ip_address(service: &Value, ip: IpAddr) -> Value {
    let labels = value!({
        "ipaddress.kubernetes.io/ip-family": Family::of(ip).name(),
        "ipaddress.kubernetes.io/managed-by": "ipallocator.k8s.io",
    });
    value!({
        "metadata": {"name": ip.to_string(), "labels": labels},
        "spec": {"parentRef": {"resource": SERVICES, "namespace": service.namespace(), "name": service.name()}},
    })
}

pub(super) fn cluster_ips(service: &Value) -> impl Iterator<Item = IpAddr> {
    service.at("spec.clusterIPs").strs().filter_map(address::parse_ip)
}

/// Keeps the IPAddress of a Service for as long as the Service has it: once gone, it could be given to another.
pub(super) struct AddressGuard;

impl WriteHook for AddressGuard {
    fn applies(&self, target: &Target) -> bool {
        target.resource.stored_as == IP_ADDRESSES
    }

    fn before_commit(&self, attempt: &Attempt<'_>, change: &Change<'_>, _: &mut Txn) -> Result<()> {
        let Some(removed) = change.removed() else { return Ok(()) };
        let claim = stored::decode(removed)?;
        let parent = claim.at("spec.parentRef");
        let (namespace, name) = (parent["namespace"].str(), parent["name"].str());
        let Some(service) = attempt.snapshot.find(SERVICES, namespace, name) else { return Ok(()) };
        if cluster_ips(&stored::decode(service)?).any(|ip| Some(ip) == address::parse_ip(claim.name())) {
            let why = format!("it is a cluster IP of the Service {namespace}/{name}, and goes when that does");
            return Err(Status::forbidden(&GroupResource::parse(IP_ADDRESSES), claim.name(), why));
        }
        Ok(())
    }
}
