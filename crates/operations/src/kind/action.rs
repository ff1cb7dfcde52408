//! `spec.action`.

use roadstead_model::Value;

/// What an Operation does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OperationAction {
    /// Waits until the target has settled, or is gone.
    Settle,
    /// Cordons a node, and evicts its pods.
    Drain,
    /// Replaces a workload's pods.
    Restart,
    /// Gives a workload an earlier pod template.
    Rollback,
    /// Deletes an object, and creates another in its place.
    Replace,
    /// Stores every object of a resource again.
    MigrateStorage,
    /// Gives an object an earlier state, or brings a deleted one back.
    Undo,
}

impl OperationAction {
    pub(super) const ALL: [Self; 7] =
        [Self::Settle, Self::Drain, Self::Restart, Self::Rollback, Self::Replace, Self::MigrateStorage, Self::Undo];

    /// The action of an Operation. `None` for one that only a newer server knows.
    pub fn of(operation: &Value) -> Option<Self> {
        Self::named(operation.at("spec.action").str())
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|action| action.name() == name)
    }

    /// Its name in `spec.action`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Settle => "Settle",
            Self::Drain => "Drain",
            Self::Restart => "Restart",
            Self::Rollback => "Rollback",
            Self::Replace => "Replace",
            Self::MigrateStorage => "MigrateStorage",
            Self::Undo => "Undo",
        }
    }

    /// The `apiVersion` and the kinds of its targets; `None` for any.
    pub(super) fn targets(self) -> Option<(&'static str, &'static [&'static str])> {
        match self {
            Self::Drain => Some(("v1", &["Node"])),
            Self::Restart | Self::Rollback => Some(("apps/v1", &["Deployment", "StatefulSet", "DaemonSet"])),
            Self::Settle | Self::Replace | Self::MigrateStorage | Self::Undo => None,
        }
    }

    /// The fields of the spec that are for this action alone.
    pub(super) fn options(self) -> &'static [&'static str] {
        match self {
            Self::Settle => &["waitFor"],
            Self::Drain => &[
                "force",
                "deleteEmptyDirData",
                "gracePeriodSeconds",
                "ignoreDaemonSets",
                "podSelector",
                "disableEviction",
                "skipWaitForDeleteTimeoutSeconds",
            ],
            Self::Rollback => &["toRevision"],
            Self::Replace => &["object"],
            Self::Undo => &["toResourceVersion"],
            Self::Restart | Self::MigrateStorage => &[],
        }
    }
}
