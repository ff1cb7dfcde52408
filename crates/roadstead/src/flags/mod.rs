//! The flags of `roadstead serve`, one struct for each topic. Where kube-apiserver has a flag for the same thing, ours
//! has its name and syntax.

mod api;
mod audit;
mod authentication;
mod authorization;
mod connect;
mod etcd;
mod fleet;
mod front_proxy;
mod limits;
mod logging;
mod oidc;
mod service_accounts;
mod serving;
mod shown;
mod storage;
#[cfg(test)]
mod tests;

use clap::{Arg, ArgAction, Args, builder::BoolishValueParser};
use roadstead_server::Config;

pub use self::logging::LoggingFlags;
pub use self::storage::{StoreFlags, default_to_home};

#[derive(Args)]
#[command(after_help = "Examples:
  roadstead serve
  roadstead serve --in-memory --simulated-nodes=3
  roadstead serve --data-dir=/var/lib/roadstead --etcd-servers=https://etcd.example.com:2379")]
pub struct ServeFlags {
    // It must come first, since each of the others takes its values out of the matches.
    #[command(flatten)]
    shown: shown::ShownFlags,
    #[command(flatten)]
    storage: storage::StorageFlags,
    #[command(flatten)]
    serving: serving::ServingFlags,
    #[command(flatten)]
    authentication: authentication::AuthenticationFlags,
    #[command(flatten)]
    service_accounts: service_accounts::ServiceAccountFlags,
    #[command(flatten)]
    oidc: oidc::OidcFlags,
    #[command(flatten)]
    front_proxy: front_proxy::FrontProxyFlags,
    #[command(flatten)]
    authorization: authorization::AuthorizationFlags,
    #[command(flatten)]
    api: api::ApiFlags,
    #[command(flatten)]
    connect: connect::ConnectFlags,
    #[command(flatten)]
    audit: audit::AuditFlags,
    #[command(flatten)]
    limits: limits::LimitFlags,
    #[command(flatten)]
    fleet: fleet::FleetFlags,
    #[command(flatten)]
    pub logging: logging::LoggingFlags,
}

impl ServeFlags {
    pub fn into_config(self) -> anyhow::Result<Config> {
        let mut config = self.into_config_without_home()?;
        default_to_home(&mut config)?;
        Ok(config)
    }

    /// Without `--data-dir`, the server's files are temporary.
    pub fn into_config_without_home(self) -> anyhow::Result<Config> {
        let mut config = Config { shown_flags: self.shown.0, ..Config::default() };
        self.storage.apply(&mut config)?;
        self.serving.apply(&mut config);
        self.authentication.apply(&mut config);
        self.service_accounts.apply(&mut config);
        self.oidc.apply(&mut config);
        self.front_proxy.apply(&mut config);
        self.authorization.apply(&mut config)?;
        self.api.apply(&mut config)?;
        self.connect.apply(&mut config);
        self.audit.apply(&mut config);
        self.limits.apply(&mut config);
        self.fleet.apply(&mut config);
        Ok(config)
    }
}

/// The syntax of Go's flags, for use in `#[arg(…)]`.
pub trait GoSyntax {
    /// `--flag`, `--flag=true` or `--flag=false`. With no default, a flag that is left out is `None`.
    fn switch(self, default: impl Into<Option<bool>>) -> Self;
    /// Repeated, separated by a character, or both.
    fn list(self, separator: char) -> Self;
}

impl GoSyntax for Arg {
    fn switch(self, default: impl Into<Option<bool>>) -> Self {
        self.action(ArgAction::Set)
            .value_parser(BoolishValueParser::new())
            .value_name("BOOL")
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true")
            .default_value(default.into().map(|is_on| if is_on { "true" } else { "false" }))
            .hide_possible_values(true)
    }

    fn list(self, separator: char) -> Self {
        self.action(ArgAction::Append).value_delimiter(separator)
    }
}

/// The items of a list without the spaces around them. `--flag=` is an empty list.
fn items(list: Vec<String>) -> Vec<String> {
    list.iter().map(|item| item.trim()).filter(|item| !item.is_empty()).map(String::from).collect()
}

/// The file that a flag names. An empty value is how a script leaves it out.
fn file(value: Option<std::ffi::OsString>) -> Option<std::path::PathBuf> {
    value.filter(|path| !path.is_empty()).map(Into::into)
}

/// A duration in Go's syntax that is not negative.
pub fn duration(text: &str) -> Result<std::time::Duration, &'static str> {
    let read = roadstead_model::time::parse_duration(text).and_then(|duration| duration.try_into().ok());
    read.ok_or("give a duration such as 90s, 15m or 1h30m")
}
