//! `--controllers`.

use std::convert::Infallible;
use std::str::FromStr;

use roadstead_model::SettingsError;

use crate::ControllerName;

/// The controllers of kube-controller-manager that Roadstead lacks, by their names without `-controller` and their
/// aliases. Switching one off is no error, so that a list that was written for kube-controller-manager works here.
const ABSENT: &[&str] = &[
    "attachdetach",
    "bootstrap-signer",
    "bootstrapsigner",
    "certificatesigningrequest-approving",
    "cloud-node-lifecycle",
    "csrapproving",
    "ephemeral-volume",
    "horizontal-pod-autoscaler",
    "horizontalpodautoscaling",
    "legacy-service-account-token-cleaner",
    "legacy-serviceaccount-token-cleaner",
    "node-ipam",
    "node-lifecycle",
    "node-route",
    "nodeipam",
    "nodelifecycle",
    "persistentvolume-attach-detach",
    "persistentvolume-binder",
    "persistentvolume-expander",
    "resource-claim",
    "resourceclaim",
    "route",
    "selinux-warning",
    "service",
    "service-lb",
    "storage-version-gc",
    "storageversion-garbage-collector",
    "taint-eviction",
    "token-cleaner",
    "tokencleaner",
    "ttl",
    "validatingadmissionpolicy-status",
];

/// Which controllers run: `*` for all, `none`, `name` to add one and `-name` to leave one out.
#[derive(Clone, Debug)]
pub struct ControllerSelection {
    all: bool,
    /// The controllers that are switched on or off by name. Of several switches for one controller, the first counts.
    switches: Vec<Switch>,
}

#[derive(Clone, Debug)]
struct Switch {
    name: String,
    is_on: bool,
}

impl Default for ControllerSelection {
    fn default() -> Self {
        Self { all: true, switches: Vec::new() }
    }
}

/// Any name is taken here, since features and programs add controllers. [`ControllerSelection::check`] refuses unknown ones.
impl FromStr for ControllerSelection {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let mut selection = Self { all: false, switches: Vec::new() };
        for word in text.split(',').map(str::trim) {
            match (word, word.strip_prefix('-')) {
                ("" | "none", _) => {}
                ("*", _) => selection.all = true,
                (_, Some(name)) => selection.switches.push(Switch { name: name.into(), is_on: false }),
                (name, None) => selection.switches.push(Switch { name: name.into(), is_on: true }),
            }
        }
        Ok(selection)
    }
}

impl ControllerSelection {
    /// Refuses a name that none of these controllers has.
    pub fn check(&self, known: &[ControllerName]) -> Result<(), SettingsError> {
        let is_known = |name: &str| known.iter().any(|controller| controller.is(name));
        let is_absent = |name: &str| ABSENT.contains(&name.strip_suffix("-controller").unwrap_or(name));
        let is_usable = |switch: &&Switch| is_known(&switch.name) || (!switch.is_on && is_absent(&switch.name));
        let Some(Switch { name, .. }) = self.switches.iter().find(|switch| !is_usable(switch)) else { return Ok(()) };

        let mut names: Vec<_> = known.iter().map(|controller| controller.name).collect();
        names.sort_unstable();
        names.dedup();
        let problem = format!("there is no controller {name:?}; there are {}", names.join(", "));
        Err(SettingsError::new("controllers", problem))
    }

    /// Whether this controller runs.
    pub fn includes(&self, controller: ControllerName) -> bool {
        self.switch(controller).unwrap_or(self.all)
    }

    /// Whether the selection asks for no controller at all.
    pub fn is_empty(&self) -> bool {
        !self.all && !self.switches.iter().any(|switch| switch.is_on)
    }

    /// Whether the selection switches this controller on or off by name, if it names it.
    pub(crate) fn switch(&self, controller: ControllerName) -> Option<bool> {
        self.switches.iter().find(|switch| controller.is(&switch.name)).map(|switch| switch.is_on)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KNOWN: [ControllerName; 2] = [
        ControllerName { name: "serviceaccount-controller", alias: "serviceaccount" },
        ControllerName { name: "job-controller", alias: "job" },
    ];

    fn checked(text: &str) -> Result<ControllerSelection, SettingsError> {
        let Ok(selection) = text.parse::<ControllerSelection>();
        selection.check(&KNOWN).map(|()| selection)
    }

    #[test]
    fn controllers_are_chosen_by_either_name() {
        for (text, expected) in [
            ("*", [true, true]),
            ("*,-nodelifecycle,-ttl-controller", [true, true]),
            ("none", [false, false]),
            ("*,-serviceaccount", [false, true]),
            ("serviceaccount-controller", [true, false]),
        ] {
            let selection = checked(text).unwrap();
            assert_eq!(KNOWN.map(|name| selection.includes(name)), expected, "{text}");
        }
    }

    #[test]
    fn a_controller_that_is_not_there_can_only_be_left_out() {
        assert!(checked("*,nodelifecycle").is_err());
        assert!(checked("*,-typo").unwrap_err().to_string().contains("\"typo\""));
    }
}
