//! `--authorization-mode`.

use std::str::FromStr;

use roadstead_model::SettingsError;

/// An authorizer. Each can allow a request; none overrules a later one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// Lets a kubelet reach what its pods need.
    Node,
    /// Follows roles and bindings.
    Rbac,
    /// Allows everything.
    AlwaysAllow,
    /// Allows nothing.
    AlwaysDeny,
}

const NAMES: [(&str, Mode); 4] =
    [("Node", Mode::Node), ("RBAC", Mode::Rbac), ("AlwaysAllow", Mode::AlwaysAllow), ("AlwaysDeny", Mode::AlwaysDeny)];

/// The authorizers, in the order in which they are asked.
#[derive(Clone, Debug, PartialEq)]
pub struct Modes(Vec<Mode>);

impl Modes {
    /// Whether this authorizer is among them.
    pub fn has(&self, mode: Mode) -> bool {
        self.0.contains(&mode)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Mode> {
        self.0.iter().copied()
    }
}

impl Default for Modes {
    fn default() -> Self {
        Self(vec![Mode::Node, Mode::Rbac])
    }
}

impl FromStr for Modes {
    type Err = SettingsError;

    fn from_str(text: &str) -> Result<Self, SettingsError> {
        let refuse = |problem| SettingsError::new("authorization-mode", problem);
        let mut modes = Vec::new();
        for word in text.split(',').map(str::trim) {
            let Some(&(_, mode)) = NAMES.iter().find(|(name, _)| *name == word) else {
                let known = NAMES.map(|(name, _)| name).join(", ");
                return Err(refuse(format!("Roadstead has no mode {word:?}; there are {known}")));
            };
            if modes.contains(&mode) {
                return Err(refuse(format!("{word} is listed twice")));
            }
            modes.push(mode);
        }
        Ok(Self(modes))
    }
}
