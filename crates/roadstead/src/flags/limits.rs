//! How much the server takes on.

use std::time::Duration;

use clap::Args;
use roadstead_server::{Config, Limits, VirtualClusterSettings};

use super::duration;

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub struct LimitFlags {
    /// Reads in flight, shared fairly between users; 0 is no limit
    #[arg(long, value_name = "COUNT", default_value_t = Limits::default().reads)]
    max_requests_inflight: usize,

    /// Writes in flight, shared fairly between users; 0 is no limit
    #[arg(long, value_name = "COUNT", default_value_t = Limits::default().writes)]
    max_mutating_requests_inflight: usize,

    /// Open watches, shared fairly between users; 0 is no limit
    #[arg(long, value_name = "COUNT", default_value_t = Limits::default().watches)]
    max_watches: usize,

    /// How many VirtualClusters there may be; 0 allows none
    #[arg(long, value_name = "COUNT", default_value_t = VirtualClusterSettings::default().max_clusters)]
    max_virtual_clusters: usize,

    /// How long a request has to arrive and to be answered, and how long a reply may go unread
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = duration)]
    request_timeout: Duration,
}

impl LimitFlags {
    pub fn apply(self, config: &mut Config) {
        config.limits = Limits {
            reads: self.max_requests_inflight,
            writes: self.max_mutating_requests_inflight,
            watches: self.max_watches,
            request_timeout: self.request_timeout,
        };
        config.virtual_clusters.max_clusters = self.max_virtual_clusters;
    }
}
