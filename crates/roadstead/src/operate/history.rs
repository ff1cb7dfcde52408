//! `roadstead history`: who changed what, as diffs.

use std::process::ExitCode;

use anyhow::{bail, ensure};
use clap::Args;
use roadstead_model::validation::format::DNS_LABEL;
use roadstead_model::{Value, time};
use roadstead_outbound::{ApiError, escape};

use super::flags::TargetFlags;
use super::subject::NamedObject;
use crate::client::{ConnectionFlags, ServerConnection};
use crate::object_diff;
use crate::terminal::{remark, say};

/// How many changes are asked for at a time.
const PAGE: usize = 100;

const NAMESPACES: &str = "/api/v1/namespaces";

#[derive(Args)]
pub struct HistoryFlags {
    /// KIND/NAME or KIND NAME for one object, KIND for all of a kind, or nothing for all in the namespace
    #[arg(value_name = "TARGET", num_args = 0..=2)]
    words: Vec<String>,

    /// The namespace [default: the context's]
    #[arg(short, long)]
    namespace: Option<String>,

    /// Only changes within a duration such as 15m, or since a time such as 2026-01-02T15:04:05Z. With namespace/NAME,
    /// also those of all in it
    #[arg(long, value_name = "WHEN", value_parser = since)]
    since: Option<String>,

    /// Only this many of the latest changes
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,

    /// Remove all of one object's history, for good. The object stays
    #[arg(long, requires = "words", conflicts_with_all = ["since", "limit"])]
    purge: bool,

    #[command(flatten)]
    connection: ConnectionFlags,
}

/// `--since` as a parameter. The server counts a duration from its own time.
fn since(text: &str) -> Result<String, &'static str> {
    match crate::flags::duration(text) {
        Ok(duration) if !duration.is_zero() => Ok(format!("sinceSeconds={}", super::whole_seconds(duration))),
        _ if time::parse(text).is_some() => Ok(format!("sinceTime={}", escape(text))),
        _ => Err("give a duration such as 15m or 1h30m, or a time such as 2026-01-02T15:04:05Z"),
    }
}

pub async fn run(flags: HistoryFlags) -> anyhow::Result<ExitCode> {
    let connection = flags.connection.connect()?;
    let namespace = flags.namespace.as_deref().unwrap_or(&connection.namespace);
    ensure!(DNS_LABEL.accepts(namespace), "{namespace:?} is not the name of a namespace");
    let mut printer = Printer { connection: &connection, flags: &flags, printed: 0 };

    match flags.words.as_slice() {
        [] => printer.print(&format!("{NAMESPACES}/{}?contents=true&", escape(namespace))).await?,
        [kind] if !kind.contains('/') && !flags.purge => {
            printer.print(&format!("{}?", connection.resource(kind).await?.collection(namespace))).await?;
        }
        words => {
            let named = TargetFlags { words: words.to_vec(), namespace: flags.namespace.clone() };
            let object = NamedObject::find(&connection, &named, None).await?;
            if flags.purge {
                return purge(&connection, &object).await;
            }
            printer.print_object(&object).await?;
        }
    }

    if printer.printed == 0 {
        remark("No changes are recorded. Events, Leases and objects with a controller have no history.");
    }
    Ok(ExitCode::SUCCESS)
}

async fn purge(connection: &ServerConnection, object: &NamedObject) -> anyhow::Result<ExitCode> {
    match connection.api.delete(&format!("{}/history", object.path()), &Value::object()).await {
        Ok(status) => say(format_args!("{object}: {}", status["message"].str())),
        Err(ApiError::Refused(status)) if status.code == 404 && !status.message.ends_with("has no history") => {
            bail!(keeps_none(connection))
        }
        Err(error) => return Err(connection.explain(error)),
    }
    Ok(ExitCode::SUCCESS)
}

fn keeps_none(connection: &ServerConnection) -> String {
    format!("{} keeps no history: it is no Roadstead, or one from before history", connection.server)
}

struct Printer<'a> {
    connection: &'a ServerConnection,
    flags: &'a HistoryFlags,
    printed: usize,
}

impl Printer<'_> {
    async fn print_object(&mut self, object: &NamedObject) -> anyhow::Result<()> {
        let own = format!("{}?", object.path());
        if object.collection != NAMESPACES || self.flags.since.is_none() {
            return self.print(&own).await;
        }
        // The right to see what is in a namespace does not include the Namespace itself.
        let probe = self.connection.api.get(&format!("{own}history=true&limit=1")).await;
        if !probe.is_err_and(|error| error.code() == Some(403)) {
            self.print(&own).await?;
        }
        self.print(&format!("{own}contents=true&")).await
    }

    /// Prints the pages at a path, which ends where another parameter can follow.
    async fn print(&mut self, path: &str) -> anyhow::Result<()> {
        let since = self.flags.since.as_ref().map(|since| format!("&{since}")).unwrap_or_default();
        let most = self.flags.limit.map_or(usize::MAX, |limit| limit as usize);
        let mut token = String::new();

        while self.printed < most {
            let url = format!("{path}history=true&limit={PAGE}{since}&continue={}", escape(&token));
            let page = self.connection.api.get(&url).await.map_err(|error| self.connection.explain(error))?;
            ensure!(page["kind"] == "ObjectHistory", keeps_none(self.connection));
            if let Some(version) = page["gapsUntil"].as_str().filter(|_| token.is_empty()) {
                remark(format_args!("warning: history lacked room, so changes up to version {version} may be missing"));
            }

            for change in page["items"].items().iter().take(most - self.printed) {
                object_diff::print(&describe(change));
                self.printed += 1;
            }
            token = page.at("metadata.continue").str().to_owned();
            if token.is_empty() {
                break;
            }
        }
        Ok(())
    }
}

/// A change as a heading and a diff.
fn describe(change: &Value) -> Vec<String> {
    let object = &change["object"];
    let kind = object["kind"].as_str().map_or_else(|| change["resource"].str().to_owned(), str::to_lowercase);
    let name = format!("{kind}/{}", change["name"].str());
    let (verb, before, after) = match change["action"].str() {
        "Create" => ("created", &Value::Null, object),
        "Delete" => ("deleted", object, &Value::Null),
        _ => ("changed", &change["previous"], object),
    };

    let when = change["time"].time().map(time::format).unwrap_or_default();
    let user = change["user"].str();
    let who = change["impersonator"].as_str().map_or_else(|| user.to_owned(), |caller| format!("{caller} as {user}"));
    let mut heading = format!("# version {}, {when}: {who} {verb} {name}", change["resourceVersion"].str());
    if let Some(version) = before.at("metadata.resourceVersion").as_str().filter(|_| change["action"] == "Update") {
        heading += &format!(" from version {version}");
    }
    if let Some(operation) = change["operation"].as_str() {
        heading += &format!(" by operation/{operation}");
    }

    let mut lines = vec![heading];
    if object.is_null() {
        lines.push("# History has a gap here, and lacks what this change led to.".into());
    } else {
        lines.extend(object_diff::unified(&name, before, after));
    }
    if lines.len() == 1 {
        lines.push("# Nothing differs that a diff shows.".into());
    }
    lines.push(String::new());
    lines
}
