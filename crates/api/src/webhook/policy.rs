//! Whether a cluster may call the servers that its objects name.

use std::sync::Arc;

use super::WebhookError;

/// Whether the server calls webhooks, aggregated API servers, kubelets and pods for a cluster.
#[derive(Clone)]
pub enum OutboundPolicy {
    /// It always does.
    Allowed,
    /// It does whenever this says so.
    Conditional(Arc<dyn Fn() -> bool + Send + Sync>),
    /// It never does, as the cluster is a copy of one whose servers are not ours. Admission goes on without its webhooks.
    Imported,
}

impl OutboundPolicy {
    /// Fails unless a call may be made now. It can wait for an authorization webhook, so hold no lock across it.
    pub fn check(&self) -> Result<(), WebhookError> {
        match self {
            Self::Allowed => Ok(()),
            Self::Conditional(allows) if allows() => Ok(()),
            Self::Conditional(_) => {
                Err(WebhookError::Barred("its creator may not create webhook configurations on the host"))
            }
            Self::Imported => Err(WebhookError::Barred("it is an import")),
        }
    }

    /// Whether the cluster is an import, or a fork of one.
    pub fn is_imported(&self) -> bool {
        matches!(self, Self::Imported)
    }
}
