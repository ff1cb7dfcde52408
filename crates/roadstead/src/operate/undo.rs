//! `roadstead undo`: starts the Operation Undo, follows it, and lists what has not come back as it was.

use std::process::ExitCode;

use anyhow::anyhow;
use clap::Args;
use roadstead_model::{Value, value};

use super::flags::ActionFlags;
use super::follow::follow;
use super::subject::NamedObject;
use super::{GRACE, conclude, start, whole_seconds};
use crate::client::ServerConnection;
use crate::terminal::{remark, say};

#[derive(Args)]
pub struct UndoFlags {
    /// A version that `roadstead history` shows [default: the state before the latest change]
    #[arg(long, value_name = "VERSION", value_parser = clap::value_parser!(u64).range(1..))]
    to: Option<u64>,

    #[command(flatten)]
    action: ActionFlags,
}

pub async fn run(UndoFlags { to, action: flags }: UndoFlags) -> anyhow::Result<ExitCode> {
    let connection = flags.connection.connect()?;
    let target = NamedObject::find(&connection, &flags.target, None).await?;
    let mut spec = value!({"action": "Undo", "target": &target.reference});
    spec.set("timeoutSeconds", whole_seconds(flags.timeout));
    spec.set("toResourceVersion", to.map(|version| version.to_string()));

    let operation = NamedObject::operation(&uuid::Uuid::new_v4().to_string());
    let starting = async {
        let started = start(&connection, &operation, &target, spec).await;
        started.map_err(|error| anyhow!("cannot undo {target}: {}", in_own_words(&format!("{error:#}"))))
    };
    if flags.detach {
        starting.await?;
        say(&operation);
        return Ok(ExitCode::SUCCESS);
    }

    let following = async {
        starting.await?;
        say(format_args!("{operation} started on {target}"));
        let ending = follow(&connection, &operation, "ready", flags.timeout + GRACE).await;
        list_remarks(&connection, &operation).await;
        Ok(ending)
    };
    conclude(&operation, &flags.connection, following).await
}

/// The server's refusal without the field and the value that it begins with, and with the flag in place of its field.
fn in_own_words(refusal: &str) -> String {
    let why = refusal.split_once(": Invalid value: \"").and_then(|(_, rest)| rest.split_once("\": "));
    why.map_or(refusal, |(_, why)| why).replace("spec.toResourceVersion", "--to")
}

async fn list_remarks(connection: &ServerConnection, operation: &NamedObject) {
    // The ending, which is printed next, says why the server does not answer.
    let Ok(operation) = connection.api.get(&operation.path()).await else { return };
    for (path, heading) in [("status.caveats", "note"), ("status.unrestored", "not brought back")] {
        for entry in operation.at(path).items() {
            remark(format_args!("{heading}: {}: {}", name_of(entry), entry["message"].str()));
        }
    }
}

fn name_of(entry: &Value) -> String {
    let parts = ["resource", "namespace", "name"].map(|field| entry[field].as_str());
    parts.into_iter().flatten().collect::<Vec<_>>().join("/")
}
