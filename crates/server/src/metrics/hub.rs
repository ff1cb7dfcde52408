//! The metrics of the fleet and of propagation.

use std::sync::Arc;

use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use roadstead_fleet::Fleet;
use roadstead_propagation::Census;

use super::Label;

pub(crate) struct HubMetrics {
    pub fleet: Fleet,
    /// `None` if propagation is switched off.
    pub census: Option<Arc<Census>>,
}

impl HubMetrics {
    /// Adds the present values.
    pub(super) fn register(&self, registry: &mut Registry) {
        let members = Family::<[(&str, Label); 1], Gauge>::default();
        for member in self.fleet.members().values() {
            members.get_or_create(&[("cluster", member.name().into())]).set(member.outage().is_none().into());
        }
        registry.register("roadstead_fleet_member_ready", "Whether a member answers this replica", members);

        let Some(census) = &self.census else { return };
        let copies = Family::<[(&str, &str); 1], Gauge>::default();
        for (phase, count) in census.copies() {
            copies.get_or_create(&[("phase", phase)]).set(count as i64);
        }
        registry.register("roadstead_propagation_copies", "Copies on members, if this replica leads", copies);
        let removals = ConstCounter::new(census.removals());
        registry.register("roadstead_propagation_removals", "Copies that were removed from members", removals);
    }
}
