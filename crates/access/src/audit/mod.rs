//! The audit log: who asked for what, and what came of it, as `audit.k8s.io/v1` events.

mod context;
mod file;
mod log;
mod policy;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use roadstead_model::{Clock, Features, SettingsError, User, Value, value};

pub use context::{AuditContext, RequestOrigin};

use crate::Result;
use crate::authz::Attributes;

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

struct Auditor {
    clock: Clock,
    policy: policy::AuditPolicy,
    log: log::Log,
    strict: bool,
}

impl Auditor {
    fn new(settings: &Settings, features: Features, clock: Clock) -> Result<Option<Arc<Self>>, SettingsError> {
        // A policy without a log, or a log without a policy, would record nothing while its operator believes
        // otherwise.
        let (policy_file, log_path) = match (&settings.policy_file, &settings.log_path) {
            (None, None) => return Ok(None),
            (Some(policy_file), Some(log_path)) => (policy_file, log_path),
            (Some(_), None) => return Err(SettingsError::new("audit-policy-file", "it needs --audit-log-path")),
            (None, Some(_)) => return Err(SettingsError::new("audit-log-path", "it needs --audit-policy-file")),
        };
        let policy = std::fs::read(policy_file)
            .map_err(|error| error.to_string())
            .and_then(|text| policy::AuditPolicy::parse(&text, features));
        let policy =
            policy.map_err(|why| SettingsError::new("audit-policy-file", format!("{policy_file:?}: {why}")))?;
        let log = log::Log::open(log_path, settings);
        let log = log.map_err(|why| SettingsError::new("audit-log-path", format!("{log_path:?}: {why}")))?;
        Ok(Some(Arc::new(Self { clock, policy, log, strict: settings.strict })))
    }
}

/// The audit log of one cluster, which may be switched off.
#[derive(Default)]
pub struct AuditLog {
    auditor: Option<Arc<Auditor>>,
    /// The annotations that all of its events have.
    annotations: Value,
}

impl AuditLog {
    /// Reads the policy and opens the log.
    pub fn open(settings: &Settings, features: Features, clock: Clock) -> Result<Self, SettingsError> {
        Ok(Self { auditor: Auditor::new(settings, features, clock)?, annotations: Value::Null })
    }

    /// The same log under the same policy, for events that all have this annotation.
    #[must_use]
    pub fn annotating(&self, key: &str, text: &str) -> Self {
        Self { auditor: self.auditor.clone(), annotations: value!({key: text}) }
    }

    /// Begins the record of a request, if the policy wants one. `caller` is who authenticated, before any impersonation.
    pub fn begin(
        &self,
        caller: &User,
        asked: &Attributes<'_>,
        origin: impl FnOnce() -> RequestOrigin,
    ) -> Result<Option<Box<AuditContext>>> {
        let Some(auditor) = &self.auditor else { return Ok(None) };
        let Some(detail) = auditor.policy.detail(caller, asked) else { return Ok(None) };
        Ok(Some(Box::new(AuditContext::begin(auditor.clone(), detail, caller, asked, origin(), &self.annotations)?)))
    }

    /// Waits until the events so far are written. Returns `false` if the log is stuck, or at the `limit`.
    pub async fn flush(&self, limit: Duration) -> bool {
        let Some(auditor) = &self.auditor else { return true };
        tokio::time::timeout(limit, auditor.log.flush()).await == Ok(true)
    }

    /// Makes requests give up sooner on a stuck log, so that they do not hold up a shutdown.
    pub fn hurry(&self) {
        if let Some(auditor) = &self.auditor {
            auditor.log.hurry();
        }
    }
}
