//! What the commands that talk to a server share.

mod discovery;

use std::path::PathBuf;

use anyhow::Context as _;
use clap::{Args, ValueHint};
use roadstead_outbound::{ApiClient, ApiError, CallError, Context, Kubeconfig};

pub use self::discovery::DiscoveredResource;

/// Which server to talk to, and as whom. The flags are kubectl's.
#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub struct ConnectionFlags {
    /// The kubeconfig [default: $KUBECONFIG, or else ~/.kube/config]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    kubeconfig: Option<PathBuf>,

    /// Its context [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,

    /// A user to impersonate
    #[arg(long = "as", value_name = "USER")]
    user: Option<String>,

    /// A group to impersonate; may be repeated
    #[arg(long = "as-group", value_name = "GROUP", requires = "user")]
    groups: Vec<String>,
}

/// A connection to a server, made from a kubeconfig.
pub struct ServerConnection {
    pub api: ApiClient,
    /// The server's URL.
    pub server: String,
    /// The context's namespace.
    pub namespace: String,
}

impl ConnectionFlags {
    /// Reads the kubeconfig. Nothing is sent yet.
    pub fn connect(&self) -> anyhow::Result<ServerConnection> {
        ServerConnection::to(&self.context()?)
    }

    /// The context that these flags choose, with their impersonation.
    pub fn context(&self) -> anyhow::Result<Context> {
        let context = Kubeconfig::load(self.kubeconfig.as_deref())?.context(self.context.as_deref())?;
        Ok(match &self.user {
            Some(name) if name.is_empty() => anyhow::bail!("--as needs the name of a user"),
            Some(name) => context.acting_as(name, &self.groups),
            None => context,
        })
    }

    /// These flags again, each after a space, for a command that the user is to paste into a shell.
    pub fn to_words(&self) -> String {
        let kubeconfig = self.kubeconfig.iter().map(|path| ("kubeconfig", path.to_string_lossy()));
        let others = [("context", self.context.as_slice()), ("as", self.user.as_slice()), ("as-group", &self.groups)];
        let others = others.into_iter().flat_map(|(flag, values)| values.iter().map(move |value| (flag, value.into())));
        let word = |value: &str| String::from_utf8_lossy(&crate::terminal::shell_word(value.as_bytes())).into_owned();
        kubeconfig.chain(others).map(|(flag, value)| format!(" --{flag}={}", word(&value))).collect()
    }
}

impl ServerConnection {
    pub fn to(context: &Context) -> anyhow::Result<Self> {
        Ok(Self {
            // A person may have to sign in first.
            api: ApiClient::new(&context.with_terminal())?.waiting_for_plugin(),
            server: context.server().into(),
            namespace: context.namespace().into(),
        })
    }

    /// A failed call as the user is to read it: the server's own words, or else which server did not answer.
    pub fn explain(&self, error: ApiError) -> anyhow::Error {
        match error {
            ApiError::NoReply(CallError::NoCredential(why)) => anyhow::anyhow!(why),
            ApiError::NoReply(cause) => anyhow::anyhow!("no answer from {}: {cause}", self.server),
            ApiError::Refused(status) if status.code == 401 => {
                anyhow::anyhow!("{} does not accept the kubeconfig's credentials", self.server)
            }
            ApiError::Refused(status) => anyhow::anyhow!("{}", status.message),
        }
    }
}

/// Runs a command on this thread.
pub fn block_on<T>(command: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start")?;
    let outcome = runtime.block_on(command);
    // A credential plugin or a name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}
