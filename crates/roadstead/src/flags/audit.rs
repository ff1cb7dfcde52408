//! The audit log.

use std::path::PathBuf;

use clap::Args;
use roadstead_server::Config;

#[derive(Args)]
#[command(next_help_heading = "Audit")]
pub struct AuditFlags {
    /// An audit.k8s.io/v1 Policy that says what to record
    #[arg(long, value_name = "FILE")]
    audit_policy_file: Option<PathBuf>,

    /// Where to write the events; - is standard output
    #[arg(long, value_name = "FILE")]
    audit_log_path: Option<PathBuf>,

    /// Rotate the log at this size
    #[arg(long, value_name = "MIB", default_value_t = 100)]
    audit_log_maxsize: u64,

    /// Keep this many rotated logs; 0 keeps all
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    audit_log_maxbackup: usize,

    /// Keep rotated logs for this long; 0 keeps them for good
    #[arg(long, value_name = "DAYS", default_value_t = 0)]
    audit_log_maxage: u32,

    /// With blocking-strict, a request whose arrival cannot be recorded is refused
    #[arg(long, value_name = "MODE", default_value = "blocking", value_parser = ["blocking", "blocking-strict"])]
    audit_log_mode: String,
}

impl AuditFlags {
    pub fn apply(self, config: &mut Config) {
        config.api.audit = roadstead_access::audit::Settings {
            policy_file: self.audit_policy_file,
            log_path: self.audit_log_path,
            max_size: self.audit_log_maxsize,
            max_backups: self.audit_log_maxbackup,
            max_age_days: self.audit_log_maxage,
            strict: self.audit_log_mode == "blocking-strict",
        };
    }
}
