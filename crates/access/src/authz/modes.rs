//! `--authorization-mode`.

use std::str::FromStr;

use roadstead_model::SettingsError;

/// An authorizer. Each can allow a request, and only a webhook can keep a later one from doing so.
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
    /// Asks another server.
    Webhook,
}

const NAMES: [(&str, Mode); 5] = [
    ("Node", Mode::Node),
    ("RBAC", Mode::Rbac),
    ("AlwaysAllow", Mode::AlwaysAllow),
    ("AlwaysDeny", Mode::AlwaysDeny),
    ("Webhook", Mode::Webhook),
];

impl Mode {
    pub(super) fn named(word: &str) -> Option<Self> {
        NAMES.iter().find(|(name, _)| *name == word).map(|(_, mode)| *mode)
    }

    pub(super) fn names() -> [&'static str; 5] {
        NAMES.map(|(name, _)| name)
    }
}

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

impl FromIterator<Mode> for Modes {
    fn from_iter<I: IntoIterator<Item = Mode>>(modes: I) -> Self {
        Self(Vec::from_iter(modes))
    }
}

impl FromStr for Modes {
    type Err = SettingsError;

    fn from_str(text: &str) -> Result<Self, SettingsError> {
        let refuse = |problem| SettingsError::new("authorization-mode", problem);
        let mut modes = Vec::new();
        for word in text.split(',').map(str::trim) {
            let Some(mode) = Mode::named(word) else {
                let known = Mode::names().join(", ");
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
