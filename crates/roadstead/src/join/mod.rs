//! `roadstead join`: adds a member to a hub, or gives one a new credential.

mod agent;
mod enrolment;
mod member;

use std::ffi::{OsStr, OsString};
use std::time::Duration;

use anyhow::{Context, bail};
use clap::{Args, ValueEnum, ValueHint};
use roadstead_kinds::roadstead::cluster::NAME;
use roadstead_model::{Value, value};
use roadstead_outbound::Kubeconfig;

use self::agent::AgentJoinFlags;
use self::enrolment::{CLUSTERS, Enrolment};
use self::member::{JoiningCluster, Likeness};
use crate::client::{self, ConnectionFlags, ServerConnection};
use crate::flags::duration;
use crate::terminal::{remark, say};

#[derive(Args)]
#[command(after_help = "Examples:
  roadstead join eu --from eu.kubeconfig --label env=prod
  roadstead join us --from ~/.kube/config --from-context us-east --identity Shared
  kind get kubeconfig --name test | roadstead join test --from -
  roadstead join edge --agent > hub.kubeconfig

The connection flags are for the hub. Joining a member again replaces its credential, and keeps its labels.")]
pub struct JoinFlags {
    /// The member's name in the fleet
    #[arg(value_parser = name)]
    name: String,

    /// The kubeconfig that leads to the member: a file, a list of files as in $KUBECONFIG, or - for standard input.
    /// Only the one context is stored, with the files that it names
    #[arg(long, value_name = "KUBECONFIG", value_hint = ValueHint::FilePath, allow_hyphen_values = true)]
    #[arg(required_unless_present = "agent")]
    from: Option<OsString>,

    /// Its context [default: the current one]
    #[arg(long, value_name = "NAME")]
    from_context: Option<String>,

    /// A label for cluster selectors to match; may be repeated
    #[arg(short, long = "label", value_name = "KEY=VALUE", value_parser = label, value_delimiter = ',')]
    labels: Vec<(String, String)>,

    /// As whom the hub calls the member [default: Caller, or what the member has]
    #[arg(long, ignore_case = true)]
    identity: Option<MemberIdentity>,

    /// How long the hub has to reach the member
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    timeout: Duration,

    #[command(flatten)]
    agent: AgentJoinFlags,

    #[command(flatten)]
    hub: ConnectionFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
#[value(rename_all = "verbatim")]
enum MemberIdentity {
    /// Impersonate each caller, so that the member decides what they may do
    Caller,
    /// Use the credential as it is, so that the hub decides
    Shared,
}

fn name(text: &str) -> Result<String, &'static str> {
    if NAME.accepts(text) { Ok(text.into()) } else { Err("give up to 63 lower-case letters, digits, '-' and '.'") }
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("give KEY=VALUE")
}

pub fn run(flags: &JoinFlags) -> anyhow::Result<()> {
    match &flags.from {
        Some(from) => client::block_on(join(flags, from)),
        None => client::block_on(agent::join(flags)),
    }
}

async fn join(flags: &JoinFlags, from: &OsStr) -> anyhow::Result<()> {
    let name = flags.name.as_str();
    let context = Kubeconfig::load_list(from).and_then(|it| it.context(flags.from_context.as_deref()));
    let context = context.context("--from")?;
    let hub = flags.hub.connect().context("the hub's kubeconfig")?;
    let clusters = clusters(&hub).await?;
    let present = clusters["items"].items().iter().find(|cluster| cluster.name() == name);

    let member = JoiningCluster::meet(&context, present).await?;
    refuse_mix_ups(name, &member, clusters["items"].items())?;
    let is_shared = present.is_some_and(|cluster| *cluster.at("spec.identity") == "Shared");
    let identity = flags.identity.unwrap_or(if is_shared { MemberIdentity::Shared } else { MemberIdentity::Caller });
    member.check_rights(identity).await?;
    if present.is_some_and(|cluster| cluster.has("status.id") && member.likeness(cluster) == Likeness::Unknown) {
        remark(format_args!(
            "warning: cannot tell whether this is the cluster that joined as {name:?}: \
             the old credential or the new one may not get the namespace kube-system"
        ));
    }

    let mut wanted = value!({"metadata": {"name": name}, "spec": {"identity": format!("{identity:?}")}});
    flags.labels.iter().for_each(|(key, value)| wanted.set_label(key, value));
    let enrolment = Enrolment { hub: &hub, wanted, present };
    let cluster = enrolment.carry_out(&context.to_standalone(name)?, flags.timeout).await?;
    let (done, version) = (if present.is_some() { "updated" } else { "joined" }, cluster.at("status.version").str());
    say(format_args!("cluster/{name} {done}: Kubernetes {version} at {}", context.server()));
    Ok(())
}

async fn clusters(hub: &ServerConnection) -> anyhow::Result<Value> {
    match hub.api.get(CLUSTERS).await {
        Err(error) if error.code() == Some(404) => {
            bail!("{} has no Clusters: point $KUBECONFIG at the hub, and --from at the member", hub.server)
        }
        listed => listed.map_err(|error| hub.explain(error)),
    }
}

/// Refuses a cluster that has joined under another name, and a name that stands for another cluster. The first would be
/// listed twice, and the second would send its writes to the wrong cluster.
fn refuse_mix_ups(name: &str, member: &JoiningCluster, clusters: &[Value]) -> anyhow::Result<()> {
    for cluster in clusters {
        match (cluster.name() == name, member.likeness(cluster)) {
            (true, _) if cluster.is_deleting() => bail!("the member {name:?} is still being removed"),
            (true, Likeness::Different) => {
                bail!(
                    "{name:?} is the name of another cluster: choose another, or first `kubectl delete cluster {name}`"
                )
            }
            (false, Likeness::Same) if !cluster.is_deleting() => {
                bail!("this cluster has joined already, as {:?}", cluster.name())
            }
            _ => {}
        }
    }
    Ok(())
}
