//! For the tests of crates that build on the fleet, and that have no member to probe.

use roadstead_outbound::ApiClient;

use crate::{Fleet, Outage};

impl Fleet {
    /// Makes a member reachable through a client, or unreachable, as a probe would.
    ///
    /// Its Cluster must name a Secret that does not exist, so that no real probe says otherwise.
    pub fn set_contact(&self, name: &str, contact: Result<ApiClient, Outage>) {
        self.amend_members(|member| {
            if member.name == name {
                member.id = format!("id-of-{name}").into();
                member.epoch += u64::from(contact.is_ok());
                member.contact = contact.clone();
            }
        });
    }
}
