//! The fleet.

use clap::Args;
use roadstead_model::Quantity;
use roadstead_server::{Config, FleetSettings};

use super::{GoSyntax, items};

#[derive(Args)]
#[command(next_help_heading = "Fleet")]
pub struct FleetFlags {
    /// Keep in touch with the Clusters, and serve /fleet and /clusters/NAME
    #[arg(long, switch = true)]
    fleet: bool,

    /// The credential plugins that a member's kubeconfig may run, each as its `command` is written
    #[arg(long, value_name = "COMMANDS", list = ',')]
    fleet_allow_exec: Vec<String>,

    /// How much memory whole objects of members may take; beyond it, only their metadata is mirrored
    #[arg(long, value_name = "BYTES", default_value = "1Gi", value_parser = bytes)]
    fleet_cache_size: usize,
}

impl FleetFlags {
    pub fn apply(self, config: &mut Config) {
        let allowed_plugins = items(self.fleet_allow_exec);
        config.fleet = FleetSettings { enabled: self.fleet, allowed_plugins, cache_bytes: self.fleet_cache_size };
    }
}

fn bytes(text: &str) -> Result<usize, &'static str> {
    let size = Quantity::parse(text).ok().and_then(|size| size.units().try_into().ok());
    size.ok_or("give a size such as 512Mi or 2Gi")
}
