//! What kubectl will do with a list, by the command that it names in `Kubectl-Command`.
//!
//! `scale --all`, `cordon -l` and many others list, and then write each object by name. Only their list shows that no
//! cluster was chosen.

use http::HeaderMap;
use roadstead_fleet::Completeness;

use crate::media;

/// The commands that write nothing of what they list, with all their subcommands.
const READING: [&str; 12] = [
    "__complete",
    "__completeNoDesc",
    "apply view-last-applied",
    "cluster-info",
    "describe",
    "diff",
    "events",
    "get",
    "logs",
    "rollout history",
    "rollout status",
    "top",
];

/// The command's words, unless the client is not kubectl.
pub(super) fn command(headers: &HeaderMap) -> Option<&str> {
    // The first word is the program, which is `oc` for OpenShift's.
    let (_, command) = media::text(Some(headers.get("kubectl-command")?)).split_once(' ').unwrap_or_default();
    Some(command)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ListPurpose {
    /// The client is not kubectl, and may keep a cache.
    Unknown,
    Print,
    /// `kubectl wait`, whose success vouches for the objects as they are now, or for their absence.
    Wait,
    /// Any command that is not known to do something else.
    Change,
}

impl ListPurpose {
    pub fn of(headers: &HeaderMap) -> Self {
        let Some(command) = command(headers) else { return Self::Unknown };
        let is = |name: &str| command.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '));
        match command {
            "wait" => Self::Wait,
            _ if READING.into_iter().any(is) => Self::Print,
            _ => Self::Change,
        }
    }

    pub fn completeness(self) -> Completeness {
        match self {
            Self::Print => Completeness::Nothing,
            Self::Unknown => Completeness::SeenBefore,
            Self::Wait | Self::Change => Completeness::Current,
        }
    }
}
