//! Quantities as CEL has them.

use crate::ExactQuantity;

pub(in crate::cel) struct Amount {
    pub quantity: ExactQuantity,
    /// Kubernetes cannot compare a quantity with a sum or a difference on the right of `==`.
    pub is_computed: bool,
}
