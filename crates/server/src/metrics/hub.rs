//! The metrics of the fleet and of propagation.

use std::sync::Arc;

use roadstead_fleet::Fleet;
use roadstead_propagation::PropagationMetrics;

use super::page::MetricsPage;

pub(crate) struct HubMetrics {
    pub fleet: Fleet,
    /// `None` if propagation is switched off.
    pub propagation: Option<Arc<PropagationMetrics>>,
}

impl HubMetrics {
    pub(super) fn add_to(&self, page: &mut MetricsPage) {
        let members = page.gauges("roadstead_fleet_member_ready", "Whether a member answers this replica");
        for member in self.fleet.members().values() {
            members.add(&[("cluster", member.name())], member.outage().is_none());
        }

        let Some(propagation) = &self.propagation else { return };
        let copies = page.gauges("roadstead_propagation_copies", "Copies on members, if this replica leads");
        for (phase, count) in propagation.copies() {
            copies.add(&[("phase", phase)], count);
        }
        page.counter("roadstead_propagation_removals", "Copies that were removed from members", propagation.removals());
    }
}
