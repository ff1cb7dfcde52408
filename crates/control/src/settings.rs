//! What the controllers are started with.

use std::fmt;
use std::sync::Arc;

use roadstead_store::{Record, Snapshot};

use crate::Selection;

/// The controllers' configuration.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// `--controllers`
    pub controllers: Selection,
    /// The certificates, in PEM, by which pods recognize the server.
    pub root_ca: String,
    /// `--simulated-nodes`
    pub simulated_nodes: u16,
    /// Which workloads are not to run here.
    pub managed_elsewhere: Option<Arc<dyn ManagedElsewhere>>,
}

/// Tells the workload controllers which objects something else looks after, as a hub does with what it propagates.
pub trait ManagedElsewhere: fmt::Debug + Send + Sync {
    /// Whether this workload is one of them.
    fn claims(&self, snapshot: &Snapshot, workload: &Record) -> bool;
}
