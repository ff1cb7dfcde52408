//! `--runtime-config`: which built-in groups, versions and resources are served.

use std::collections::BTreeMap;
use std::str::FromStr;

use roadstead_model::SettingsError;

use super::Resource;

const FLAG: &str = "runtime-config";

/// Switches such as `api/all=false,apps/v1=true,apps/v1/daemonsets=false`. The most specific one wins. What none
/// mentions is served, unless it is a beta version of Kubernetes'.
#[derive(Clone, Debug, Default)]
pub struct RuntimeConfig {
    /// Whether each is on, by `group/version` or `group/version/resource`, where the core group is `api`.
    switches: BTreeMap<String, bool>,
    /// Whether a switch for an API that Roadstead lacks draws only a warning.
    is_lenient: bool,
}

impl FromStr for RuntimeConfig {
    type Err = SettingsError;

    fn from_str(text: &str) -> Result<Self, SettingsError> {
        let mut switches = BTreeMap::new();
        for switch in text.split(',').map(str::trim).filter(|switch| !switch.is_empty()) {
            let (key, setting) = switch.split_once('=').unwrap_or((switch, ""));
            let on =
                if setting.trim().is_empty() { Some(true) } else { roadstead_model::go::parse_bool(setting.trim()) };
            let on = on.ok_or_else(|| SettingsError::new(FLAG, format!("{switch:?} must end in =true or =false")))?;
            let key = key.trim().trim_start_matches('/');
            let key = if key == "v1" || key.starts_with("v1/") { format!("api/{key}") } else { key.to_owned() };
            switches.insert(key, on);
        }
        Ok(Self { switches, is_lenient: false })
    }
}

impl RuntimeConfig {
    /// These switches, of which one for an API that Roadstead lacks leaves that unserved, and does not stop the start.
    #[must_use]
    pub fn lenient(self) -> Self {
        Self { is_lenient: true, ..self }
    }

    /// Whether the resource is switched on or off, if either.
    pub(super) fn switch(&self, group: &str, version: &str, plural: &str) -> Option<bool> {
        if self.switches.is_empty() {
            return None;
        }
        let group = if group.is_empty() { "api" } else { group };
        let maturity = match version {
            _ if version.contains("alpha") => "api/alpha",
            _ if version.contains("beta") => "api/beta",
            _ => "api/ga",
        };
        let keys = [&format!("{group}/{version}/{plural}"), &format!("{group}/{version}"), maturity, "api/all"];
        keys.into_iter().find_map(|key| self.switches.get(key).copied())
    }

    /// Refuses a key that names nothing, so that a typo does not leave an API on. Switching off a version that Roadstead
    /// never serves is harmless.
    pub(super) fn check(&self, known: &[Resource]) -> Result<(), SettingsError> {
        for (key, on) in &self.switches {
            let in_group = |group: &str| {
                let group = if group == "api" { "" } else { group }.to_owned();
                known.iter().filter(move |it| it.name.group == group)
            };
            let names_something = match *key.split('/').collect::<Vec<_>>() {
                ["api", "all" | "ga" | "beta" | "alpha"] => true,
                [group, version, ..] if !on && (version.contains("alpha") || version.contains("beta")) => {
                    in_group(group).next().is_some()
                }
                [group, version] => in_group(group).any(|it| it.form.version.version == version),
                [group, version, plural] => {
                    in_group(group).any(|it| it.form.version.version == version && it.name.resource == plural)
                }
                _ => false,
            };
            if names_something {
                continue;
            }
            let problem = format!("{key:?} is not api/all, nor a group/version[/resource] that Roadstead serves");
            if !self.is_lenient {
                return Err(SettingsError::new(FLAG, problem));
            }
            tracing::warn!("--{FLAG}: {problem}");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use roadstead_model::schema::Types;
    use roadstead_model::{Features, Release};

    use super::*;
    use crate::catalog::{Blueprint, Catalog};

    fn checked(text: &str) -> Result<RuntimeConfig, SettingsError> {
        let config = text.parse()?;
        let (features, types) = (Features::default(), Types::of(Release::OLDEST));
        let blueprint =
            Blueprint { features, types, config: &config, is_action: &|_, _| false, actions_below: &|_| Vec::new() };
        Catalog::compile(&[], &blueprint)?;
        Ok(config)
    }

    #[test]
    fn the_most_specific_switch_wins() {
        let config = checked("apps/v1/daemonsets=false, api/all=false,apps/v1,v1/pods=true").unwrap();
        let asked = [("apps", "deployments"), ("apps", "daemonsets"), ("", "pods"), ("", "secrets"), ("batch", "jobs")];
        assert_eq!(
            asked.map(|(group, plural)| config.switch(group, "v1", plural)),
            [true, false, true, false, false].map(Some)
        );
    }

    #[test]
    fn a_typo_is_refused() {
        for text in ["bach/v1=false", "batch/v1/job=false", "batch=false", "batch/v1=no", "batch/v1beta1=true"] {
            assert!(checked(text).is_err(), "{text}");
        }
        assert!(checked("batch/v1beta1=false,api/alpha=false").is_ok());
    }
}
