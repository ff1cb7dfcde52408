//! ResourceQuota: what objects use, the charge at each write, and the controller's recount.

mod charge;
mod extended;
mod ledger;
mod limited;
mod pod;
mod resizing;
#[cfg(test)]
mod tests;
mod usage;

pub(crate) use charge::ChargeQuota;
pub use extended::{DEVICE_CLASSES, ExtendedResources};
pub use ledger::Recount;
pub(crate) use limited::LimitedResources;
pub use usage::{Usage, is_measured, resources_of};

/// The name of ResourceQuotas in the store.
pub const QUOTAS: &str = "resourcequotas";
