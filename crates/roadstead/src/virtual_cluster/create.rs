//! `roadstead virtual create`.

use std::ffi::OsString;
use std::time::Duration;

use clap::{ArgGroup, Args, ValueHint};
use roadstead_model::{Value, value};

use super::host::HostedCluster;
use super::{ClusterFlags, import, kubeconfig};
use crate::flags::duration;

#[derive(Args)]
#[command(group(ArgGroup::new("origin").args(["from", "import", "from_cluster"])))]
#[command(after_help = r#"Examples:
  eval "$(roadstead virtual create base --simulated-nodes 3)"
  eval "$(roadstead virtual create pr-123 --from base --ephemeral --ttl 1h)"
  eval "$(roadstead virtual create rehearsal --import prod.kubeconfig)"

The connection flags are for the host. An import only reads its origin, and leaves out the values of Secrets."#)]
pub struct CreateFlags {
    /// Fork this virtual cluster of the same namespace
    #[arg(long, value_name = "NAME")]
    from: Option<String>,

    /// Copy the cluster that this kubeconfig leads to: a file, a list of files as in $KUBECONFIG, or - for standard
    /// input. It is read from here, so the host gets no credential for it
    #[arg(long, value_name = "KUBECONFIG", value_hint = ValueHint::FilePath, allow_hyphen_values = true)]
    import: Option<OsString>,

    /// The context of that kubeconfig [default: the current one]
    #[arg(long, value_name = "NAME", requires = "import")]
    import_context: Option<String>,

    /// Have the host copy this member of its fleet, in your name
    #[arg(long, value_name = "MEMBER")]
    from_cluster: Option<String>,

    /// Keep it in memory only, so that a restart of the host deletes it
    #[arg(long)]
    ephemeral: bool,

    /// How many simulated nodes it makes [default: as a fork's origin, or else none]
    #[arg(long, value_name = "N")]
    simulated_nodes: Option<u16>,

    /// Its release of Kubernetes, such as 1.36 [default: the origin's, or else the host's]
    #[arg(long, value_name = "VERSION")]
    emulated_version: Option<String>,

    /// Which controllers run, as for `serve` [default: as in a fork's origin, or else all]
    #[arg(long, value_name = "NAMES", allow_hyphen_values = true)]
    controllers: Option<String>,

    /// How much its objects may take, such as 256Mi [default: as in a fork's origin, or else 1Gi]
    #[arg(long, value_name = "QUANTITY")]
    storage_quota: Option<String>,

    /// Delete it once it has had no request for this long
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    ttl: Option<Duration>,

    #[command(flatten)]
    cluster: ClusterFlags,
}

pub async fn create(flags: &CreateFlags) -> anyhow::Result<()> {
    let (cluster, object) = (HostedCluster::of(&flags.cluster)?, flags.to_object());
    // Without a place for the kubeconfig, the command would fail and leave a cluster behind.
    kubeconfig::directory()?;

    if let Some(origin) = &flags.import {
        import::from_kubeconfig(&cluster, object, origin, flags.import_context.as_deref()).await?;
        return kubeconfig::export(&cluster);
    }
    if flags.from_cluster.is_some() {
        import::from_member(&cluster, &object).await?;
    } else {
        cluster.host.api.post(&cluster.collection_path(), &object).await.map_err(|error| cluster.explain(error))?;
    }
    cluster.warn_without_entry().await;
    kubeconfig::export(&cluster)
}

impl CreateFlags {
    fn to_object(&self) -> Value {
        let metadata = value!({"name": &self.cluster.name});
        let mut object = value!({"apiVersion": "roadstead.dev/v1", "kind": "VirtualCluster", "metadata": metadata});
        let seconds = self.ttl.map(|ttl| ttl.as_secs().saturating_add((ttl.subsec_nanos() > 0).into()));
        let fields: [(&str, Value); 9] = [
            ("spec.from.virtualCluster", self.from.as_deref().into()),
            ("spec.from.cluster", self.from_cluster.as_deref().into()),
            ("spec.from.upload", self.import.is_some().then_some(true).into()),
            ("spec.ephemeral", self.ephemeral.then_some(true).into()),
            ("spec.simulatedNodes", self.simulated_nodes.map(i64::from).into()),
            ("spec.emulatedVersion", self.emulated_version.as_deref().into()),
            ("spec.controllers", self.controllers.as_deref().into()),
            ("spec.storageQuota", self.storage_quota.as_deref().into()),
            ("spec.ttlSecondsAfterLastUse", seconds.into()),
        ];
        for (path, value) in fields.into_iter().filter(|(_, value)| value.is_set()) {
            object.set(path, value);
        }
        object
    }
}
