//! `roadstead agent`: keeps a tunnel open to the hub, for a member that the hub cannot reach.
//!
//! `credential` has the kubeconfig for the hub, and renews it. `member` answers what the hub sends through the tunnel.

mod credential;
mod member;

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, anyhow};
use clap::{Args, ValueHint};
use http::Request;
use roadstead_fleet::{AGENT_PROCESS_HEADER, AGENT_TUNNEL_PATH};
use roadstead_outbound::{ApiClient, ApiError, Context, Kubeconfig, Tunnel};
use tokio::time::{Instant, sleep};

use self::credential::{HubCredential, SecretName};
use self::member::MemberProxy;
use crate::flags::LoggingFlags;
use crate::interruption::Interruption;
use crate::serve;

/// How long the hub has to answer a call.
const HUB_TIMEOUT: Duration = Duration::from_secs(15);

/// The pause before the next call doubles from the first to the longest. Up to half of it is left out by chance, so that
/// the agents of a hub that has restarted do not all call at once.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

#[derive(Args)]
#[command(after_help = "Examples:
  roadstead join edge --agent > hub.kubeconfig                        on the hub's side
  roadstead agent --hub hub.kubeconfig --kubeconfig edge.kubeconfig   beside the member
  roadstead agent --hub /etc/hub/kubeconfig --hub-secret roadstead-agent/hub   in a pod of the member

The agent renews its credential for the hub, and writes the new one to the file or the Secret.")]
pub struct AgentFlags {
    /// The kubeconfig that `roadstead join --agent` has printed
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    hub: PathBuf,

    /// The member's Secret that the file is mounted from, under the key kubeconfig. Renewed credentials are written there
    #[arg(long, value_name = "NAMESPACE/NAME")]
    hub_secret: Option<SecretName>,

    #[command(flatten)]
    member: MemberFlags,

    #[command(flatten)]
    logging: LoggingFlags,
}

#[derive(Args, Clone)]
struct MemberFlags {
    /// The kubeconfig that leads to the member [default: the pod's service account]
    #[arg(long, value_name = "MEMBER", value_hint = ValueHint::FilePath)]
    kubeconfig: Option<PathBuf>,

    /// Its context [default: the current one]
    #[arg(long, value_name = "NAME", requires = "kubeconfig")]
    context: Option<String>,
}

impl MemberFlags {
    /// `$KUBECONFIG` is not read, since it may well lead to the hub.
    fn context(&self) -> anyhow::Result<Context> {
        match &self.kubeconfig {
            Some(path) => {
                Kubeconfig::load(Some(path)).and_then(|it| it.context(self.context.as_deref())).context("--kubeconfig")
            }
            None => Context::in_cluster().context("without --kubeconfig, the agent needs a pod's service account"),
        }
    }
}

/// The way to the member. Its files are read again for each tunnel, so that a new certificate or authority is taken up.
struct MemberAccess {
    flags: MemberFlags,
    /// What was read at the start. It stands in for a pipe, and for a file that has gone.
    first: Context,
}

impl MemberAccess {
    fn client(&self) -> anyhow::Result<ApiClient> {
        let can_be_read_again = self.flags.kubeconfig.as_ref().is_none_or(|path| path.is_file());
        let latest = can_be_read_again.then(|| self.flags.context()).and_then(Result::ok);
        ApiClient::new(latest.as_ref().unwrap_or(&self.first)).context("the member's credential")
    }
}

/// Runs until SIGTERM or SIGINT.
pub fn run(flags: AgentFlags) -> anyhow::Result<()> {
    flags.logging.install();
    let hub = HubCredential::read(flags.hub, flags.hub_secret).context("--hub")?;
    let member = MemberAccess { first: flags.member.context()?, flags: flags.member };
    member.client()?;

    serve::block_on(async {
        let mut interruption = Interruption::catch()?;
        let work = async { tokio::join!(stay_connected(&hub, &member), hub.keep_renewed(&member)) };
        interruption.unless(work).await.ok();
        tracing::info!("stopping");
        Ok(())
    })
}

async fn stay_connected(hub: &HubCredential, member: &MemberAccess) -> Infallible {
    let process = uuid::Uuid::new_v4().to_string();
    let mut pause = FIRST_PAUSE;
    let mut last_failure = String::new();
    loop {
        match serve_tunnel(hub, member, &process).await {
            Ok(lasted) => {
                last_failure.clear();
                if lasted > LONGEST_PAUSE {
                    pause = FIRST_PAUSE;
                }
            }
            Err(error) => {
                let failure = format!("{error:#}");
                if failure != last_failure {
                    tracing::warn!("cannot connect, and will keep trying: {failure:?}");
                }
                last_failure = failure;
            }
        }
        sleep(pause.mul_f64(1.0 - fastrand::f64() / 2.0)).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

/// Opens a tunnel and serves it. Returns how long it has lasted.
async fn serve_tunnel(hub: &HubCredential, member: &MemberAccess, process: &str) -> anyhow::Result<Duration> {
    let proxy = Arc::new(MemberProxy::new(member.client()?));
    let (context, token) = hub.current();
    let request = Request::get(AGENT_TUNNEL_PATH).header(AGENT_PROCESS_HEADER, process).body(())?;
    let dialed = hub_client(&context)?.dial_tunnel(request).await;
    let socket = dialed.map_err(|error| explain(error, token.cluster()))?;
    tracing::info!(cluster = %token.cluster(), hub = %context.server(), "connected");
    hub.note_accepted();

    let began = Instant::now();
    let serving = Tunnel::serve(socket, |request| {
        if let Some(stream) = request.accept() {
            tokio::spawn(proxy.clone().serve(stream));
        }
    });
    let cause = tokio::select! {
        failure = serving => failure.to_string(),
        () = proxy.outdated() => "the member has another identity, or refuses the credential".to_owned(),
    };
    tracing::warn!("disconnected: {cause:?}");
    Ok(began.elapsed())
}

/// A client with no connection yet, since one that an earlier call has left may be dead.
fn hub_client(context: &Context) -> anyhow::Result<ApiClient> {
    Ok(ApiClient::new(context)?.with_timeout(HUB_TIMEOUT).without_retries())
}

fn explain(error: ApiError, cluster: &str) -> anyhow::Error {
    match error {
        ApiError::Refused(status) if status.code == 401 => anyhow!(
            "the hub does not accept the credential ({}); `roadstead join {cluster} --agent` prints a new one",
            status.message
        ),
        ApiError::Refused(status) => anyhow!("the hub has refused: {}", status.message),
        ApiError::NoReply(cause) => anyhow!("no answer from the hub: {cause}"),
    }
}
