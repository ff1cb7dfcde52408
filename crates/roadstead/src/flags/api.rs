//! What is served, what is admitted, and what acts on it.

use clap::Args;
use roadstead_server::Config;

use super::{GoSyntax, items};

#[derive(Args)]
#[command(next_help_heading = "API")]
pub struct ApiFlags {
    /// Groups, versions and resources to turn on or off: batch/v1=false, api/all=false, apps/v1/daemonsets=false
    #[arg(long, value_name = "SETTINGS", list = ',')]
    runtime_config: Vec<String>,

    /// Admission plugins to run besides the default ones
    #[arg(long, value_name = "NAMES", list = ',')]
    enable_admission_plugins: Vec<String>,

    /// Default admission plugins to leave out
    #[arg(long, value_name = "NAMES", list = ',')]
    disable_admission_plugins: Vec<String>,

    /// Accept privileged containers
    #[arg(long, switch = true)]
    allow_privileged: bool,

    /// Controllers to run: * for all, none, NAME to add one, -NAME to leave one out
    #[arg(long, value_name = "NAMES", list = ',', default_value = "*", allow_hyphen_values = true)]
    controllers: Vec<String>,
}

impl ApiFlags {
    pub fn apply(self, config: &mut Config) -> anyhow::Result<()> {
        config.api.runtime_config = items(self.runtime_config).join(",").parse()?;
        config.api.enable_admission_plugins = items(self.enable_admission_plugins);
        config.api.disable_admission_plugins = items(self.disable_admission_plugins);
        config.api.allow_privileged = self.allow_privileged;
        config.control.controllers = items(self.controllers).join(",").parse()?;
        Ok(())
    }
}
