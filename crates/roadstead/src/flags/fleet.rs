//! The fleet.

use clap::Args;
use roadstead_model::Quantity;
use roadstead_outbound::AllowedPlugin;
use roadstead_server::{Config, FleetSettings};

use super::{GoSyntax, items};

/// What one value of the flag allows. clap would take a plain `Vec` in a `Vec` for groups of values.
type CommandLines = Vec<String>;

#[derive(Args)]
#[command(next_help_heading = "Fleet")]
pub struct FleetFlags {
    /// Keep in touch with the Clusters, and serve /fleet and /clusters/NAME
    #[arg(long, switch = true)]
    fleet: bool,

    /// A credential plugin that a member's kubeconfig may run, with all its variables and arguments, in which * stands
    /// for a name; may be repeated
    #[arg(long, value_name = "COMMAND_LINE", value_parser = command_lines)]
    fleet_allow_exec: Vec<CommandLines>,

    /// How much memory whole objects of members may take; beyond it, only their metadata is mirrored
    #[arg(long, value_name = "BYTES", default_value = "1Gi", value_parser = bytes)]
    fleet_cache_size: usize,
}

impl FleetFlags {
    pub fn apply(self, config: &mut Config) {
        let allowed_plugins = self.fleet_allow_exec.concat();
        config.fleet = FleetSettings { enabled: self.fleet, allowed_plugins, cache_bytes: self.fleet_cache_size };
    }
}

/// One command line, or bare commands with commas between them. A comma among arguments separates nothing: what
/// follows it would be allowed as a command by mistake.
fn command_lines(text: &str) -> Result<CommandLines, &'static str> {
    let is_one_line = text.trim().contains(|c: char| c.is_whitespace() || ['"', '\''].contains(&c));
    let lines = items(if is_one_line { vec![text.into()] } else { text.split(',').map(String::from).collect() });
    for line in &lines {
        line.parse::<AllowedPlugin>()?;
    }
    Ok(lines)
}

pub(super) fn bytes(text: &str) -> Result<usize, &'static str> {
    let size = Quantity::parse(text).ok().and_then(|size| size.units().try_into().ok());
    size.ok_or("give a size such as 512Mi or 2Gi")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_separate_only_bare_commands() {
        assert_eq!(command_lines("aws,kubelogin").unwrap(), ["aws", "kubelogin"]);
        assert_eq!(command_lines("signin --scopes a,sh").unwrap(), ["signin --scopes a,sh"]);
        assert!(command_lines("").unwrap().is_empty());
        assert!(command_lines("aws, kubelogin").is_err());
    }
}
