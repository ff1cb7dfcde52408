//! `roadstead wait`, `drain`, `restart` and `rollback`. The server does the work; these ask for it, and watch.

mod drain;
mod flags;
mod follow;
mod history;
mod many;
mod members;
mod subject;
mod undo;
mod wait;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use roadstead_model::{Value, value};
use roadstead_operations::kind::{MAX_TIMEOUT_SECONDS, describe_target};
use roadstead_outbound::ApiError;
use tokio::signal::unix::{SignalKind, signal};

pub use self::flags::{ActionFlags, DryRun, OperateCommand};
use self::follow::{Ending, follow};
use self::members::{ClusterFlags, Hub};
pub use self::subject::OPERATIONS;
use self::subject::{NamedObject, NoTarget, TypedTarget};
use crate::client::{self, ConnectionFlags, ServerConnection};
use crate::propagation::rollback;
use crate::terminal::{self, remark, say};

const WRONG_COMMAND_LINE: u8 = 2;
pub const TIMED_OUT: u8 = 3;
const INTERRUPTED: u8 = 130;
const TERMINATED: u8 = 143;

/// How long after an operation's timeout the server may take to say so.
const GRACE: Duration = Duration::from_secs(15);

pub fn run(command: OperateCommand) -> ExitCode {
    let outcome = match command {
        OperateCommand::Wait(flags) => client::block_on(wait::run(flags)),
        OperateCommand::Drain(flags) => client::block_on(drain::run(flags)),
        OperateCommand::Restart { flags, clusters } => {
            client::block_on(act(flags, clusters, value!({"action": "Restart"})))
        }
        OperateCommand::Rollback { flags, clusters, to_revision } if rollback::is_for_policy(&flags) => {
            match clusters.clusters {
                Some(_) => Err(NoTarget::new("a policy is rolled back on all its clusters, without --clusters").into()),
                None => client::block_on(rollback::run(&flags, to_revision)),
            }
        }
        OperateCommand::Rollback { flags, clusters, to_revision } => {
            client::block_on(act(flags, clusters, value!({"action": "Rollback", "toRevision": to_revision})))
        }
        OperateCommand::History(flags) => client::block_on(history::run(flags)),
        OperateCommand::Undo(flags) => client::block_on(undo::run(flags)),
    };
    outcome.unwrap_or_else(|error| {
        let failure = terminal::fail(&error);
        if error.is::<NoTarget>() { WRONG_COMMAND_LINE.into() } else { failure }
    })
}

/// Starts an operation on a workload, and follows it unless told not to.
async fn act(flags: ActionFlags, clusters: ClusterFlags, mut spec: Value) -> anyhow::Result<ExitCode> {
    let hub = Hub::connect(&flags.connection, clusters.clusters.as_ref())?;
    let word = flags.target.word()?;
    let target =
        hub.locate(&TypedTarget::parse(&word, flags.target.namespace.as_deref(), Some("deployments"))?).await?;
    clusters.add_to(&mut spec);
    let operator = Operator {
        connection: &hub.connection,
        flags: &flags.connection,
        timeout: flags.timeout,
        detach: flags.detach,
    };
    operator.act_on(&target, spec).await
}

/// How a command runs its operations.
struct Operator<'a> {
    connection: &'a ServerConnection,
    flags: &'a ConnectionFlags,
    timeout: Duration,
    detach: bool,
}

impl Operator<'_> {
    async fn act_on(&self, target: &NamedObject, mut spec: Value) -> anyhow::Result<ExitCode> {
        let connection = self.connection;
        spec.set("target", target.reference.clone());
        spec.set("timeoutSeconds", whole_seconds(self.timeout));
        // Named here, so that the user learns the name even if the answer never comes.
        let operation = NamedObject::operation(&uuid::Uuid::new_v4().to_string());
        if self.detach {
            start(connection, &operation, target, spec).await?;
            say(&operation);
            return Ok(ExitCode::SUCCESS);
        }
        let following = async {
            let (shown, has_clusters) = (describe_target(&value!({"spec": &spec})), spec.has("clusterSelector"));
            start(connection, &operation, target, spec).await?;
            say(format_args!("{operation} started on {shown}"));
            let ending = follow(connection, &operation, "ready", self.timeout + GRACE).await;
            if has_clusters && !matches!(ending, Ending::Undecided(_)) {
                members::list_outcomes(connection, &operation).await;
            }
            Ok(match ending {
                Ending::Failed(message) => Ending::Failed(in_flags(&message)),
                ending => ending,
            })
        };
        conclude(&operation, self.flags, following).await
    }
}

/// Follows an operation that has this timeout, and reports its ending.
pub async fn attend(
    connection: &ServerConnection,
    flags: &ConnectionFlags,
    name: &str,
    timeout: Duration,
) -> anyhow::Result<ExitCode> {
    let operation = NamedObject::operation(name);
    conclude(&operation, flags, async { Ok(follow(connection, &operation, "ready", timeout + GRACE).await) }).await
}

async fn start(
    connection: &ServerConnection,
    operation: &NamedObject,
    target: &NamedObject,
    spec: Value,
) -> anyhow::Result<()> {
    // An older server would drop a field that it does not know, such as the selector that spares most of a node's pods.
    let path = format!("{OPERATIONS}?fieldValidation=Strict");
    match connection.api.post(&path, &value!({"metadata": {"name": operation.name()}, "spec": spec})).await {
        Ok(_) => Ok(()),
        Err(error @ ApiError::NoReply(_)) => {
            Err(connection.explain(error)).context(format!("{operation} may or may not have started"))
        }
        Err(ApiError::Refused(status)) if status.message.contains(" is invalid: spec.target.name: Not found") => {
            bail!("{target} not found")
        }
        Err(error) => Err(explain_refusal(connection, error)),
    }
}

/// Why the server has not taken a new operation.
fn explain_refusal(connection: &ServerConnection, error: ApiError) -> anyhow::Error {
    match error {
        error if error.code() == Some(404) => anyhow!("{} has no Operations: it is no Roadstead", connection.server),
        // The message would begin with the name of an operation that never was.
        ApiError::Refused(status) if status.code == 422 => {
            anyhow!(in_flags(status.message.split_once(" is invalid: ").map_or(&*status.message, |(_, faults)| faults)))
        }
        error => connection.explain(error),
    }
}

/// The server's message, with the flags in place of the fields that they set.
fn in_flags(message: &str) -> String {
    const FLAGS: [(&str, &str); 8] = [
        ("spec.clusterSelector", "--clusters"),
        ("spec.deleteEmptyDirData", "--delete-emptydir-data"),
        ("spec.force", "--force"),
        ("spec.gracePeriodSeconds", "--grace-period"),
        ("spec.ignoreDaemonSets", "--ignore-daemonsets"),
        ("spec.maxConcurrent", "--max-concurrent"),
        ("spec.podSelector", "--pod-selector"),
        ("spec.toRevision", "--to-revision"),
    ];
    FLAGS.iter().fold(message.into(), |message, (field, flag)| message.replace(field, flag))
}

/// Waits for the ending or for a signal, and reports it.
async fn conclude(
    subject: &NamedObject,
    flags: &ConnectionFlags,
    following: impl Future<Output = anyhow::Result<Ending>>,
) -> anyhow::Result<ExitCode> {
    let signal = interrupted()?;
    let left_running = |code: u8| {
        if subject.is_operation() {
            let (flags, patch) = (flags.to_words(), r#"'{"spec":{"cancel":true}}'"#);
            remark(format_args!("{subject} goes on without this command."));
            remark(format_args!("  To follow it: roadstead wait {subject}{flags}"));
            remark(format_args!("  To cancel it: kubectl patch {subject} --type=merge -p {patch}{flags}"));
        }
        Ok(ExitCode::from(code))
    };
    let ending = tokio::select! {
        ending = following => ending?,
        code = signal => return left_running(code),
    };
    match ending {
        Ending::Met(message) => {
            say(format_args!("{subject} {message}"));
            Ok(ExitCode::SUCCESS)
        }
        Ending::Failed(message) => Err(anyhow!(terminal::printable(message))),
        Ending::Expired(message) => {
            remark(format_args!("error: {message}"));
            Ok(TIMED_OUT.into())
        }
        Ending::Undecided(message) => {
            remark(format_args!("error: {message}"));
            left_running(TIMED_OUT)
        }
    }
}

/// Catches SIGINT and SIGTERM. The future gives the code that a shell gives a program which the signal has killed.
fn interrupted() -> std::io::Result<impl Future<Output = u8>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => INTERRUPTED,
            _ = terminate.recv() => TERMINATED,
        }
    })
}

pub fn is_interruption(code: ExitCode) -> bool {
    code == INTERRUPTED.into() || code == TERMINATED.into()
}

/// The timeout of an operation for the value of `--timeout`. For kubectl 0 is no limit, but every operation has one.
pub fn operation_timeout(flag: Duration) -> Duration {
    let longest = Duration::from_secs(MAX_TIMEOUT_SECONDS.unsigned_abs());
    if flag.is_zero() { longest } else { flag.min(longest) }
}

/// Rounded up, as the API counts no fractions.
pub fn whole_seconds(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis().div_ceil(1000)).unwrap_or(i64::MAX)
}
