//! How far one source is on one cluster.

use std::fmt::Display;
use std::sync::Arc;

use roadstead_kinds::settled::Standing;

use crate::copy::ObservedCopy;

/// The length at which a message is cut. A member or its webhooks may say anything, at any length.
const MAX_MESSAGE_BYTES: usize = 600;

/// The phase of a copy, ordered from the least advanced to the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Phase {
    Unreachable,
    Failed,
    Conflict,
    /// A removal waits for a person.
    Held,
    /// A write is due, and the policy, the cluster or the hub is paused.
    Paused,
    Pending,
    /// The member has not been looked at since the hub started or it returned. Whatever was reported before stands.
    #[default]
    Unknown,
    Applied,
    Ready,
}

impl Phase {
    /// The phases that appear in a status. `Unknown` is reported as `Pending`.
    pub const ALL: [Self; 8] = [
        Self::Unreachable,
        Self::Failed,
        Self::Conflict,
        Self::Held,
        Self::Paused,
        Self::Pending,
        Self::Applied,
        Self::Ready,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unreachable => "Unreachable",
            Self::Failed => "Failed",
            Self::Conflict => "Conflict",
            Self::Held => "Held",
            Self::Paused => "Paused",
            Self::Pending | Self::Unknown => "Pending",
            Self::Applied => "Applied",
            Self::Ready => "Ready",
        }
    }
}

/// The status of one source's copy on one cluster.
#[derive(Clone, Default)]
pub(crate) struct CopyStatus {
    pub phase: Phase,
    pub message: String,
    /// The reason of a failure that no retry can mend.
    pub failure: Option<String>,
    /// The copy as it was last seen.
    pub copy: Option<Arc<ObservedCopy>>,
    /// Whether `copy` is the one that is desired now.
    pub is_current: bool,
}

impl CopyStatus {
    pub fn new(phase: Phase, message: impl Display) -> Self {
        let mut message = message.to_string();
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        Self { phase, message, ..Self::default() }
    }

    pub fn pending(message: impl Display) -> Self {
        Self::new(Phase::Pending, message)
    }

    pub fn unknown() -> Self {
        Self::new(Phase::Unknown, "it has not been looked at yet")
    }

    /// The status on a cluster that the policy's author may not know of.
    pub fn closed() -> Self {
        Self::new(
            Phase::Failed,
            "the policy's author may not reach every cluster that it selects: that needs clusters/proxy",
        )
    }

    pub fn failed(reason: &str, message: impl Display) -> Self {
        Self { failure: Some(reason.into()), ..Self::new(Phase::Failed, message) }
    }

    /// The status of a copy that is as desired.
    pub fn current(copy: Arc<ObservedCopy>) -> Self {
        let copy_status = match &copy.standing {
            Standing::Settled => Self::new(Phase::Ready, ""),
            Standing::Pending(missing) => Self::new(Phase::Applied, missing),
            Standing::Failed { reason, message } => {
                Self::failed(reason, if message.is_empty() { reason } else { message })
            }
        };
        Self { copy: Some(copy), is_current: true, ..copy_status }
    }

    /// Sums up a source's statuses, each given with the name of its cluster. A cluster that is not to be named has an
    /// empty name.
    pub fn standing<'a>(statuses: impl Iterator<Item = (&'a str, &'a Self)>) -> Standing {
        let Some((cluster, least)) = statuses.min_by_key(|(_, it)| (it.failure.is_none(), it.phase)) else {
            return Standing::Pending("its policy selects no cluster".into());
        };
        let message = match cluster {
            "" => least.message.clone(),
            cluster => format!("cluster {cluster:?}: {}", least.message),
        };
        match (&least.failure, least.phase) {
            (Some(reason), _) => Standing::Failed { reason: reason.clone(), message },
            (None, Phase::Ready) => Standing::Settled,
            (None, _) => Standing::Pending(message),
        }
    }
}
