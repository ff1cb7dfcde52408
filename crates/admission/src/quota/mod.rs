//! ResourceQuota: what objects use, the charge at each write, and the controller's recount.

mod charge;
mod ledger;
mod limited;
mod pod;
#[cfg(test)]
mod tests;
mod usage;

pub(crate) use charge::ChargeQuota;
pub use ledger::Recount;
pub(crate) use limited::LimitedResources;
pub(crate) use pod::total as pod_total;
pub use usage::{Usage, is_measured, resource_of};

/// The name of ResourceQuotas in the store.
pub const QUOTAS: &str = "resourcequotas";
