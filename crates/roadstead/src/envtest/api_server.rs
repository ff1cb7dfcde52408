//! The binary under the name `kube-apiserver`.

use std::env::{self, VarError};
use std::fmt::Display;
use std::path::Path;

use anyhow::{Context, anyhow, bail};
use clap::{CommandFactory, FromArgMatches, Parser};
use roadstead_server::{Config, Release, Storage};

use super::folder::{Choices, Folder};
use super::lacking_flags::{self, LackingFlag};
use super::{API_SERVER, arguments, etcd};
use crate::flags::ServeFlags;
use crate::{serve, terminal};

/// The controller of Roadstead's own Operations, which does nothing in a suite that creates none.
const DEFAULT_CONTROLLERS: &str = "operation";

/// kube-apiserver's defaults, where those of `roadstead serve` give other answers.
const DEFAULTS: [(&str, &str); 3] =
    [("allow-privileged", "false"), ("authorization-mode", "AlwaysAllow"), ("service-cluster-ip-range", "10.0.0.0/24")];

/// `roadstead serve` runs this plugin whenever it authorizes nodes, and kube-apiserver only when asked.
const NODE_RESTRICTION: &str = "NodeRestriction";

/// Roadstead, standing in for kube-apiserver under envtest. A flag that it lacks is ignored if it changes no answer.
///
/// It runs none of Kubernetes' controllers unless its folder or ROADSTEAD_CONTROLLERS names some.
/// ROADSTEAD_SIMULATED_NODES adds nodes. As in kube-apiserver, --allow-privileged is false, --authorization-mode is
/// AlwaysAllow and --service-cluster-ip-range is 10.0.0.0/24 unless they are given.
#[derive(Parser)]
#[command(name = API_SERVER, args_override_self = true)]
struct ApiServer {
    #[command(flatten)]
    serve: ServeFlags,
}

pub(super) fn run(program: &Path) -> anyhow::Result<()> {
    let folder = Folder::of(program);
    let outcome = start(folder.as_ref());
    if let (Some(folder), Err(error)) = (folder, &outcome) {
        folder.log(format_args!("failed: {error:#}"));
    }
    outcome
}

fn start(folder: Option<&Folder>) -> anyhow::Result<()> {
    let choices = folder.map(Folder::choices).transpose()?.unwrap_or_default();
    let mut config = configure(&choices)?;
    if let Some(folder) = folder {
        let ignored = choices.ignore_flags.iter().map(|name| format!(", without --{}", name.trim_start_matches('-')));
        folder.log(format_args!("starting {}{}", release(&config).git_version(), ignored.collect::<String>()));
    }
    serve::block_on(async {
        // With a real etcd, the store is kept in that.
        if let Storage::Etcd(options) = &config.storage
            && let Some(stand_in) = etcd::find_stand_in(options).await?
        {
            let own = stand_in.data_dir.join(options.prefix.trim_matches('/').replace(['/', '.'], "-"));
            config.data_dir.get_or_insert(own);
            (config.storage, config.store.fsync) = (Storage::Embedded, false);
            config.store.quota = stand_in.quota_bytes.or(config.store.quota);
            config.api.etcd_max_request_bytes = Some(stand_in.max_request_bytes);
        }
        serve::serve(config).await
    })
}

fn configure(choices: &Choices) -> anyhow::Result<Config> {
    let command = ApiServer::command().version(choices.emulated_version.unwrap_or(Release::NEWEST).git_version());
    let (given, lacking) = lacking_flags::partition_flags(command.clone(), arguments()?, |name| choices.ignores(name));
    let words = [API_SERVER.to_owned()].into_iter().chain(defaults(choices, &given)?).chain(given);
    let parsed = command.try_get_matches_from(words).and_then(|matches| ApiServer::from_arg_matches(&matches));
    let flags = match parsed {
        Ok(parsed) => parsed.serve,
        Err(help) if !help.use_stderr() => help.exit(),
        Err(error) => {
            let text = error.to_string();
            bail!("{}", text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: "));
        }
    };
    flags.logging.install();

    let mut config = flags.into_config_without_home()?;
    if !config.admission.enable_admission_plugins.iter().any(|plugin| plugin == NODE_RESTRICTION) {
        config.admission.disable_admission_plugins.push(NODE_RESTRICTION.into());
    }
    config.api.runtime_config = config.api.runtime_config.lenient();
    config.api.emulated_version = config.api.emulated_version.or(choices.emulated_version);
    config.api.feature_gates.apply(release(&config)).map_err(|cause| suggest_ignoring("feature-gates", cause))?;
    for flag in &lacking {
        follow(flag, choices)?;
    }
    Ok(config)
}

/// The release of a suite's store, which is new.
fn release(config: &Config) -> Release {
    config.api.emulated_version.unwrap_or(Release::NEWEST)
}

/// The flags that stand for what the suite leaves unsaid.
fn defaults(choices: &Choices, given: &[String]) -> anyhow::Result<Vec<String>> {
    let chosen = Some(choices.controllers.join(",")).filter(|names| !names.is_empty());
    let controllers = variable("ROADSTEAD_CONTROLLERS")?.or(chosen).unwrap_or_else(|| DEFAULT_CONTROLLERS.into());
    let nodes = variable("ROADSTEAD_SIMULATED_NODES")?.unwrap_or_else(|| choices.simulated_nodes.to_string());

    let is_given = |name| given.iter().any(|word| lacking_flags::split(word).is_some_and(|(flag, _)| flag == name));
    let defaults = DEFAULTS.into_iter().chain([("controllers", controllers.as_str()), ("simulated-nodes", &nodes)]);
    let names_authorizers = given.iter().any(|word| {
        lacking_flags::split(word).is_some_and(|(flag, value)| flag == "authorization-config" && value != Some(""))
    });
    let is_settled = |name| is_given(name) || (name == "authorization-mode" && names_authorizers);
    Ok(defaults.filter(|(name, _)| !is_settled(*name)).map(|(name, value)| format!("--{name}={value}")).collect())
}

fn variable(name: &str) -> anyhow::Result<Option<String>> {
    match env::var(name) {
        Ok(text) => Ok(Some(text).filter(|text| !text.is_empty())),
        Err(VarError::NotPresent) => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {name}")),
    }
}

/// Fails for a flag that `roadstead serve` lacks, unless it changes no answer or the user has chosen to do without.
fn follow(flag: &LackingFlag, choices: &Choices) -> anyhow::Result<()> {
    let name = flag.name.as_str();
    if choices.ignores(name) {
        terminal::remark(format_args!("warning: --{name} is ignored, as the folder says"));
        return Ok(());
    }
    flag.check_inert().map_err(|cause| suggest_ignoring(name, cause))
}

fn suggest_ignoring(flag: &str, cause: impl Display) -> anyhow::Error {
    anyhow!("{cause}; `roadstead envtest DIR --ignore-flags={flag}` runs the suite without it")
}
