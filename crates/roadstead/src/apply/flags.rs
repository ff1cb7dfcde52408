//! The command lines of `apply` and `diff`.

use std::time::Duration;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;

use crate::client::ConnectionFlags;
use crate::flags::{GoSyntax, duration};
use crate::manifests::FileFlags;
use crate::operate::DryRun;

const APPLY_EXAMPLES: &str = "\
Examples:
  roadstead apply -f manifests/
  roadstead apply -f manifests/ -R -n shop --set web --wait --rollback-on-failure
  helm template web ./chart | roadstead apply -f - --dry-run

Exit codes: 0 success, 1 failure, 2 wrong command line, 3 timeout, 130 interrupted";

const DIFF_EXAMPLES: &str = "\
Examples:
  roadstead diff -f manifests/
  roadstead diff -f manifests/ -R -n shop --set web

Exit codes: 0 no differences, 1 differences, 2 an error";

#[derive(Args)]
#[command(after_help = APPLY_EXAMPLES)]
pub struct ApplyFlags {
    #[command(flatten)]
    pub change: ChangeFlags,

    /// Have the server try everything, and store nothing. The modes client and server are the same
    #[arg(long, value_name = "MODE", value_enum, default_value = "none")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "server")]
    pub dry_run: DryRun,

    /// Wait until every object is ready, and what was pruned is gone
    #[arg(long, switch = false)]
    pub wait: bool,

    /// Take the whole change back if an object fails, or the wait times out
    #[arg(long, switch = false, requires = "wait")]
    pub rollback_on_failure: bool,

    /// How long to wait. 0 is the longest time, a week
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration)]
    pub timeout: Duration,

    #[command(flatten)]
    pub connection: ConnectionFlags,
}

#[derive(Args)]
#[command(after_help = DIFF_EXAMPLES)]
pub struct DiffFlags {
    #[command(flatten)]
    pub change: ChangeFlags,

    #[command(flatten)]
    pub connection: ConnectionFlags,
}

/// What is to change. A diff takes all of these, so that it can show what an apply with the same flags would do.
#[derive(Args)]
pub struct ChangeFlags {
    #[command(flatten)]
    pub files: FileFlags,

    /// The namespace of the objects. One that names another is an error [default: each one's own, or else the context's]
    #[arg(short, long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub namespace: Option<String>,

    /// Keep the objects as a set of this name, and delete those that it had and the files no longer have
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub set: Option<String>,

    /// Where the set is recorded [default: -n, or else the context's namespace]
    #[arg(long, value_name = "NAME", requires = "set", value_parser = NonEmptyStringValueParser::new())]
    pub set_namespace: Option<String>,

    /// Let the set also delete Namespaces, CRDs, claims and volumes, with all that they hold
    #[arg(long, switch = false, requires = "set")]
    pub prune_data: bool,

    /// Who owns the fields that the files have. The default is that of `kubectl apply --server-side`
    #[arg(long, value_name = "NAME", default_value = "kubectl", value_parser = NonEmptyStringValueParser::new())]
    pub field_manager: String,

    /// Take fields from other managers, and objects from other sets
    #[arg(long, switch = false)]
    pub force_conflicts: bool,

    /// Every apply is one on the server. Scripts for kubectl pass this flag
    #[arg(long, hide = true)]
    pub server_side: bool,
}
