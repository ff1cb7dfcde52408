//! What guests in memory cost their host. It has none of their records, so its quota is told.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Image;
use crate::publisher::Publisher;
use crate::{Priority, QuotaError};

/// Bytes that count against a namespace of the host until this is dropped.
pub(super) struct Charge {
    host: Arc<Publisher>,
    namespace: String,
    bytes: AtomicU64,
    /// The charge for the records that these are built on.
    _below: Option<Arc<Charge>>,
}

impl Charge {
    /// An empty charge, on top of the one for an image. Guests that share records share their charge.
    pub fn above(image: Option<&Image>, host: &Arc<Publisher>, namespace: &str) -> Result<Self, QuotaError> {
        let below = image.map(|image| Self::for_image(image, host, namespace)).transpose()?;
        Ok(Self { host: host.clone(), namespace: namespace.into(), bytes: AtomicU64::new(0), _below: below })
    }

    fn for_image(image: &Image, host: &Arc<Publisher>, namespace: &str) -> Result<Arc<Self>, QuotaError> {
        let mut known = image.charge.lock();
        if let Some(charge) = known.upgrade() {
            return Ok(charge);
        }
        let charge = Arc::new(Self::above(image.parent.as_deref(), host, namespace)?);
        charge.adjust(image.own_bytes.cast_signed(), Priority::Ordinary)?;
        *known = Arc::downgrade(&charge);
        Ok(charge)
    }

    /// Takes more room, if the host has it for a write of this priority, or gives some back.
    pub fn adjust(&self, growth: i64, priority: Priority) -> Result<(), QuotaError> {
        let room = self.host.quota.admit_bytes(growth, &self.namespace, priority).map_err(|_| QuotaError::OfHost)?;
        self.host.quota.count_elsewhere(&self.namespace, growth);
        self.bytes.fetch_add(growth.cast_unsigned(), Ordering::Relaxed);
        drop(room);
        Ok(())
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.host.quota.count_elsewhere(&self.namespace, -self.bytes.get_mut().cast_signed());
    }
}
