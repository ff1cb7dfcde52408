//! `roadstead wait`, `drain`, `restart` and `rollback`. The server does the work; these ask for it, and watch.

mod flags;
mod follow;
mod history;
mod subject;
mod undo;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use roadstead_model::{Value, value};
use roadstead_outbound::ApiError;
use tokio::signal::unix::{SignalKind, signal};

pub use self::flags::OperateCommand;
use self::flags::{ActionFlags, WaitFlags};
use self::follow::{Ending, follow};
use self::subject::{NamedObject, NoTarget, OPERATIONS};
use crate::client::{self, ConnectionFlags, ServerConnection};
use crate::terminal::{self, remark, say};

const WRONG_COMMAND_LINE: u8 = 2;
const TIMED_OUT: u8 = 3;

/// How long after an operation's timeout the server may take to say so.
const GRACE: Duration = Duration::from_secs(15);

pub fn run(command: OperateCommand) -> ExitCode {
    let outcome = match command {
        OperateCommand::Wait(flags) => client::block_on(wait(flags)),
        OperateCommand::Drain { flags, force, delete_emptydir_data, grace_period } => {
            let mut spec = value!({"action": "Drain", "gracePeriodSeconds": grace_period});
            spec.set("force", force.then_some(true));
            spec.set("deleteEmptyDirData", delete_emptydir_data.then_some(true));
            client::block_on(act(flags, "nodes", spec))
        }
        OperateCommand::Restart { flags } => client::block_on(act(flags, "deployments", value!({"action": "Restart"}))),
        OperateCommand::Rollback { flags, to_revision } => {
            client::block_on(act(flags, "deployments", value!({"action": "Rollback", "toRevision": to_revision})))
        }
        OperateCommand::History(flags) => client::block_on(history::run(flags)),
        OperateCommand::Undo(flags) => client::block_on(undo::run(flags)),
    };
    outcome.unwrap_or_else(|error| {
        let failure = terminal::fail(&error);
        if error.is::<NoTarget>() { WRONG_COMMAND_LINE.into() } else { failure }
    })
}

async fn wait(flags: WaitFlags) -> anyhow::Result<ExitCode> {
    let connection = flags.connection.connect()?;
    let subject = NamedObject::find(&connection, &flags.target, None).await?;
    let following = async { Ok(follow(&connection, &subject, &flags.goal, flags.timeout).await) };
    conclude(&subject, &flags.connection, following).await
}

/// Starts an operation, and follows it unless told not to.
async fn act(flags: ActionFlags, default_kind: &str, mut spec: Value) -> anyhow::Result<ExitCode> {
    let connection = flags.connection.connect()?;
    let target = NamedObject::find(&connection, &flags.target, Some(default_kind)).await?;
    spec.set("target", target.reference.clone());
    spec.set("timeoutSeconds", whole_seconds(flags.timeout));
    // Named here, so that the user learns the name even if the answer never comes.
    let operation = NamedObject::operation(&uuid::Uuid::new_v4().to_string());
    if flags.detach {
        start(&connection, &operation, &target, spec).await?;
        say(&operation);
        return Ok(ExitCode::SUCCESS);
    }
    let following = async {
        start(&connection, &operation, &target, spec).await?;
        say(format_args!("{operation} started on {target}"));
        Ok(match follow(&connection, &operation, "ready", flags.timeout + GRACE).await {
            Ending::Failed(message) => Ending::Failed(in_flags(&message)),
            ending => ending,
        })
    };
    conclude(&operation, &flags.connection, following).await
}

async fn start(
    connection: &ServerConnection,
    operation: &NamedObject,
    target: &NamedObject,
    spec: Value,
) -> anyhow::Result<()> {
    match connection.api.post(OPERATIONS, &value!({"metadata": {"name": operation.name()}, "spec": spec})).await {
        Ok(_) => Ok(()),
        Err(error @ ApiError::NoReply(_)) => {
            Err(connection.explain(error)).context(format!("{operation} may or may not have started"))
        }
        Err(error) if error.code() == Some(404) => bail!("{} has no Operations: it is no Roadstead", connection.server),
        // The message would begin with the name of an operation that never was.
        Err(ApiError::Refused(status)) if status.code == 422 => {
            match status.message.split_once(" is invalid: ").map_or(&*status.message, |(_, faults)| faults) {
                faults if faults.starts_with("spec.target.name: Not found") => bail!("{target} not found"),
                faults => bail!("{}", in_flags(faults)),
            }
        }
        Err(error) => Err(connection.explain(error)),
    }
}

/// The server's message, with the flags in place of the fields that they set.
fn in_flags(message: &str) -> String {
    const FLAGS: [(&str, &str); 4] = [
        ("spec.deleteEmptyDirData", "--delete-emptydir-data"),
        ("spec.force", "--force"),
        ("spec.gracePeriodSeconds", "--grace-period"),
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
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let left_running = |code: i32| {
        if subject.is_operation() {
            let (flags, patch) = (flags.to_words(), r#"'{"spec":{"cancel":true}}'"#);
            remark(format_args!("{subject} goes on without this command."));
            remark(format_args!("  To follow it: roadstead wait {subject}{flags}"));
            remark(format_args!("  To cancel it: kubectl patch {subject} --type=merge -p {patch}{flags}"));
        }
        Ok(ExitCode::from(u8::try_from(code)?))
    };
    let ending = tokio::select! {
        ending = following => ending?,
        // The codes that a shell gives a program which the signal has killed.
        _ = interrupt.recv() => return left_running(128 + SignalKind::interrupt().as_raw_value()),
        _ = terminate.recv() => return left_running(128 + SignalKind::terminate().as_raw_value()),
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
            left_running(TIMED_OUT.into())
        }
    }
}

/// Rounded up, as the API counts no fractions.
fn whole_seconds(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis().div_ceil(1000)).unwrap_or(i64::MAX)
}
