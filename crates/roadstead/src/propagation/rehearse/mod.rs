//! `roadstead plan --rehearse`: carries a plan out on an import of each member, and deletes the imports.

mod outcome;

use std::time::Duration;

use anyhow::{Context as _, ensure};
use futures_util::future::join_all;
use indicatif::ProgressBar;
use roadstead_model::{Value, value};
use roadstead_outbound::ApiError;

use self::outcome::{Import, Outcome};
use super::plan::Verdict;
use crate::client::ConnectionFlags;
use crate::interruption::Interruption;
use crate::terminal::{remark, say};
use crate::virtual_cluster::host::HostedCluster;
use crate::virtual_cluster::import::{delete, until_imported};

/// How many imports exist at a time. Each holds a whole cluster in the hub's memory.
const IMPORTS_AT_ONCE: usize = 4;

/// After this long without a request, the hub deletes an import that a killed command has left.
const IMPORT_TTL_SECONDS: i64 = 900;

pub struct Rehearsal<'a> {
    pub connection: &'a ConnectionFlags,
    /// The namespace of the hub in which the imports are made.
    pub namespace: &'a str,
    /// How long a change may take to settle on one import.
    pub timeout: Duration,
}

/// An import that exists on the hub.
struct Stage {
    cluster: HostedCluster,
    uid: String,
}

impl Rehearsal<'_> {
    /// Rehearses on each cluster of a plan that has something to write or delete, and prints what comes of it.
    pub async fn run(&self, plan: &Value) -> anyhow::Result<Verdict> {
        let has_work = |cluster: &&Value| cluster["changes"].items().iter().any(outcome::is_write);
        let members: Vec<_> = plan["clusters"].items().iter().filter(has_work).collect();
        if members.is_empty() {
            say("# there is nothing to rehearse");
        }

        let mut interruption = Interruption::catch()?;
        let mut verdict = Verdict::Sound;
        for batch in members.chunks(IMPORTS_AT_ONCE) {
            // No create is cut short, or it would not be known whether there is anything to delete.
            let stages = join_all(batch.iter().map(|member| self.create(member["name"].str()))).await;
            let rehearsals = batch.iter().zip(&stages).map(|(member, stage)| self.rehearse(member, stage));
            let outcomes = interruption.unless(join_all(rehearsals)).await;
            join_all(stages.iter().flatten().map(Stage::delete)).await;
            let Ok(outcomes) = outcomes else { return Ok(Verdict::Interrupted) };

            for (member, outcome) in batch.iter().zip(outcomes) {
                verdict = verdict.max(report(member["name"].str(), outcome));
            }
        }
        Ok(verdict)
    }

    async fn create(&self, member: &str) -> anyhow::Result<Stage> {
        let mut cluster = HostedCluster::on(self.connection, Some(self.namespace), "")?;
        let spec =
            value!({"from": {"cluster": member}, "ephemeral": true, "ttlSecondsAfterLastUse": IMPORT_TTL_SECONDS});
        let object = value!({"metadata": {"generateName": "rehearsal-"}, "spec": spec});
        for (verb, subresource) in [("get", ""), ("delete", ""), ("get", "proxy")] {
            ensure!(
                cluster.may(verb, subresource).await,
                "you need create, get and delete on virtualclusters, and get on virtualclusters/proxy, in the namespace {:?}",
                self.namespace
            );
        }
        let created = cluster.host.api.post(&cluster.collection_path(), &object).await;
        let created = created.map_err(|error| cluster.explain(error))?;
        cluster.name = created.name().into();
        Ok(Stage { cluster, uid: created.uid().into() })
    }

    async fn rehearse(&self, member: &Value, stage: &anyhow::Result<Stage>) -> anyhow::Result<Outcome> {
        let Stage { cluster, uid } = stage.as_ref().map_err(|error| anyhow::anyhow!("{error:#}"))?;
        let imported = until_imported(cluster, uid, &ProgressBar::hidden()).await.context("the import has failed")?;
        let import = Import { host: &cluster.host, prefix: cluster.inner_path() };
        let carried_out = import.carry_out(member["changes"].items(), self.timeout).await;
        let mut outcome = carried_out.map_err(|error: ApiError| cluster.host.explain(error))?;
        outcome.notes.extend(imported.at("status.importNotes").strs().map(String::from));
        Ok(outcome)
    }
}

impl Stage {
    async fn delete(&self) {
        if let Err(error) = delete(&self.cluster, &self.uid).await {
            let minutes = IMPORT_TTL_SECONDS / 60;
            let name = &self.cluster.name;
            remark(format_args!("warning: the virtual cluster {name} stays for {minutes} minutes more: {error}"));
        }
    }
}

fn report(member: &str, outcome: anyhow::Result<Outcome>) -> Verdict {
    let outcome = match outcome {
        Ok(outcome) => outcome,
        Err(error) => {
            remark(format_args!("error: cannot rehearse on {member}: {error:#}"));
            return Verdict::Unknown;
        }
    };
    match outcome.troubles.len() {
        0 => say(format_args!("# rehearsal on {member}: everything settles")),
        1 => say(format_args!("# rehearsal on {member}: 1 problem")),
        count => say(format_args!("# rehearsal on {member}: {count} problems")),
    }
    for trouble in &outcome.troubles {
        say(format_args!("# {} {member}/{}: {}", trouble.heading, trouble.subject, trouble.why));
    }
    for note in &outcome.notes {
        say(format_args!("# note: {member}: {note}"));
    }
    if outcome.troubles.is_empty() { Verdict::Sound } else { Verdict::Failing }
}
