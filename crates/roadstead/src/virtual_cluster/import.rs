//! `--import` and `--from-cluster`. Either leaves a whole copy, or nothing.

use std::ffi::OsStr;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use indicatif::ProgressBar;
use roadstead_model::{Status, Value, value};
use roadstead_outbound::{ApiError, Kubeconfig};
use roadstead_virtual::import::{Batch, Destination, Notes, ReadProgress, Reader, UPLOAD_PATH, end_of_upload};
use tokio::time::sleep;

use super::host::HostedCluster;
use crate::client::ServerConnection;
use crate::interruption::Interruption;
use crate::progress;
use crate::terminal::{printable, remark};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// How long the host may be away, as it is during a restart, before the import is given up.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(30);

/// Reads a cluster from here, and uploads it.
pub async fn from_kubeconfig(
    cluster: &HostedCluster,
    mut object: Value,
    kubeconfig: &OsStr,
    context: Option<&str>,
) -> anyhow::Result<()> {
    let context = Kubeconfig::load_list(kubeconfig).and_then(|it| it.context(context)).context("--import")?;
    let origin = ServerConnection::to(&context).context("--import")?;
    let surveyed = Reader::survey(origin.api.clone()).await.map_err(|failure| origin.explain(failure.into()));
    let reader = surveyed.with_context(|| format!("--import: cannot read {}", origin.server))?;
    cluster.require_entry().await?;
    object.set_default("spec.emulatedVersion", reader.release().to_string());

    let bar = progress::on_standard_error();
    let upload = Upload { cluster, bar: &bar };
    let send = async {
        let notes = reader.copy_to(&upload).await.map_err(|failure| cluster.host.explain(failure.into()))?;
        upload.post(&end_of_upload(&notes)).await.map_err(|error| cluster.host.explain(error))?;
        Ok(())
    };
    carry_out(cluster, &object, &bar, send).await
}

/// Has the host read a member of its fleet.
pub async fn from_member(cluster: &HostedCluster, object: &Value) -> anyhow::Result<()> {
    carry_out(cluster, object, &progress::on_standard_error(), async { Ok(()) }).await
}

/// Creates the cluster, does this side's part of the import, and waits for the host's.
async fn carry_out(
    cluster: &HostedCluster,
    object: &Value,
    bar: &ProgressBar,
    own_part: impl Future<Output = anyhow::Result<()>>,
) -> anyhow::Result<()> {
    ensure!(cluster.may("get", "").await, "to follow an import you need `get` on virtualclusters");

    // The create is never cut short, or it would not be known whether there is anything to delete.
    let mut interruption = Interruption::catch()?;
    let created = cluster.host.api.post(&cluster.collection_path(), object).await;
    let created = created.map_err(|error| cluster.explain(error))?;

    let import = async {
        own_part.await?;
        until_imported(cluster, created.uid(), bar).await
    };
    let outcome = interruption.unless(import).await.and_then(|outcome| outcome);
    bar.finish_and_clear();
    match outcome {
        Ok(imported) => {
            imported.at("status.importNotes").strs().for_each(|note| remark(format_args!("warning: {note}")));
            remark(format_args!("imported {} objects", imported.at("status.objects").int()));
            Ok(())
        }
        Err(failure) => {
            let deleted = interruption.unless(delete(cluster, created.uid())).await.and_then(|outcome| outcome);
            if let Err(error) = deleted {
                remark(format_args!("warning: the unfinished virtual cluster is still there: {error}"));
            }
            Err(failure.context("the import has failed"))
        }
    }
}

/// Returns the VirtualCluster once it is ready.
pub async fn until_imported(cluster: &HostedCluster, uid: &str, bar: &ProgressBar) -> anyhow::Result<Value> {
    let mut last_answer = Instant::now();
    loop {
        sleep(POLL_INTERVAL).await;
        let object = match cluster.host.api.get(&cluster.object_path()).await {
            Ok(object) if object.uid() == uid && !object.is_deleting() => object,
            Err(error) if error.code().is_none_or(|code| code >= 500) && last_answer.elapsed() < OUTAGE_PATIENCE => {
                continue;
            }
            Err(error) if error.code() != Some(404) => return Err(cluster.host.explain(error)),
            _ => bail!("the virtual cluster has been deleted"),
        };
        last_answer = Instant::now();

        let ready = object.condition("Ready").cloned().unwrap_or_default();
        let message = ready["message"].str();
        match ready["reason"].str() {
            _ if ready["status"] == "True" => return Ok(object),
            "ImportFailed" => bail!("{message}"),
            _ => bar.set_message(printable(format_args!("{} objects, {message}", object.at("status.objects").int()))),
        }
    }
}

pub async fn delete(cluster: &HostedCluster, uid: &str) -> anyhow::Result<()> {
    match cluster.host.api.delete(&cluster.object_path(), &value!({"preconditions": {"uid": uid}})).await {
        Err(error) if !matches!(error.code(), Some(404 | 409)) => Err(cluster.host.explain(error)),
        _ => Ok(()),
    }
}

struct Upload<'a> {
    cluster: &'a HostedCluster,
    bar: &'a ProgressBar,
}

impl Upload<'_> {
    async fn post(&self, body: &Value) -> Result<Value, ApiError> {
        self.cluster.host.api.post(&format!("{}{UPLOAD_PATH}", self.cluster.inner_path()), body).await
    }
}

impl Destination for Upload<'_> {
    async fn store(&self, batch: Batch) -> Result<Notes, Status> {
        Ok(Notes::from_value(&self.post(&batch.into_value()).await?["notes"]))
    }

    fn show(&self, read: &ReadProgress) {
        let message = format!("{} objects, reading {}", read.objects, read.resource);
        progress::count(self.bar, read.resources_done, read.resources, &message);
    }
}
