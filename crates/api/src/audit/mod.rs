//! The audit log: who asked for what, and what came of it, as `audit.k8s.io/v1` events.

mod file;
mod log;
mod policy;
mod trail;

use std::path::PathBuf;
use std::sync::Arc;

use roadstead_model::User;

pub use trail::{Origin, Trail};

use crate::authz::Attributes;
use crate::{Api, Call, Result, SettingsError};

/// The `--audit-*` flags. Without a path nothing is audited.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The `Policy` that says what to record.
    pub policy_file: Option<PathBuf>,
    /// Where events go; `-` is standard output.
    pub log_path: Option<PathBuf>,
    /// The size in MiB at which the log is rotated; 0 is 100.
    pub max_size: u64,
    /// How many rotated logs are kept; 0 keeps all.
    pub max_backups: usize,
    /// For how many days rotated logs are kept; 0 keeps them for good.
    pub max_age_days: u32,
    /// Whether a request is refused if its arrival cannot be recorded.
    pub strict: bool,
}

pub(crate) struct Auditor {
    policy: policy::Policy,
    log: log::Log,
    strict: bool,
}

impl Auditor {
    pub fn new(settings: &Settings) -> Result<Option<Arc<Self>>, SettingsError> {
        // One without the other would record nothing, while its operator believes otherwise.
        let (policy_file, log_path) = match (&settings.policy_file, &settings.log_path) {
            (None, None) => return Ok(None),
            (Some(policy_file), Some(log_path)) => (policy_file, log_path),
            (Some(_), None) => return Err(SettingsError::new("audit-policy-file", "it needs --audit-log-path")),
            (None, Some(_)) => return Err(SettingsError::new("audit-log-path", "it needs --audit-policy-file")),
        };
        let policy =
            std::fs::read(policy_file).map_err(|error| error.to_string()).and_then(|text| policy::Policy::parse(&text));
        let policy =
            policy.map_err(|why| SettingsError::new("audit-policy-file", format!("{policy_file:?}: {why}")))?;
        let log = log::Log::open(log_path, settings);
        let log = log.map_err(|why| SettingsError::new("audit-log-path", format!("{log_path:?}: {why}")))?;
        Ok(Some(Arc::new(Self { policy, log, strict: settings.strict })))
    }
}

impl Api {
    /// Begins the record of a request, if the policy wants one. `caller` is who authenticated, before any impersonation.
    pub fn audit(
        &self,
        caller: &User,
        asked: &Attributes<'_>,
        origin: impl FnOnce() -> Origin,
    ) -> Result<Option<Box<Trail>>> {
        let Some(auditor) = &self.0.auditor else { return Ok(None) };
        let begin = |detail| Trail::begin(auditor.clone(), detail, caller, asked, origin()).map(Box::new);
        auditor.policy.detail(caller, asked).map(begin).transpose()
    }

    /// Like [`authorize`](Self::authorize), with the decision noted in the call's audit event.
    pub fn authorize_call(&self, call: &Call, asked: &Attributes<'_>) -> Result<()> {
        let decision = self.decide(&call.user, asked);
        if call.trail.is_some() {
            call.annotate("authorization.k8s.io/decision", if decision.is_allowed() { "allow" } else { "forbid" });
            call.annotate("authorization.k8s.io/reason", decision.reason(&call.user));
        }
        decision.require(&call.user, asked)
    }
}
