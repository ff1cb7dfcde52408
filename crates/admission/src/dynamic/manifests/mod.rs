//! Static manifests: webhooks and policies from a plugin's `staticManifestsDir`. They are in force from the first
//! request, and the API can neither show nor change them.

mod files;
mod metrics;
mod objects;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use roadstead_api::admission::Request;
use roadstead_api::{Api, Builder};
use roadstead_model::time::Timestamp;
use roadstead_model::{Features, Gate, SettingsError, Value};

use self::files::Files;
use self::metrics::ReloadMetrics;
use super::{MUTATING_POLICIES, Sort};
use crate::Settings;
use crate::configuration::FLAG;

/// How often each folder is read again.
const POLL_INTERVAL: Duration = Duration::from_secs(2);

/// The valid objects of one folder, with their defaults, by name.
pub(super) type Manifests = Arc<Vec<Value>>;

/// The folders of all plugins that have one.
struct Folders(Vec<Arc<Folder>>);

struct Folder {
    sort: &'static Sort,
    path: PathBuf,
    /// The last content that was valid as a whole.
    loaded: ArcSwap<Vec<Value>>,
}

/// A plugin's manifests, unless it has none.
pub(super) fn in_force(request: &Request<'_>, sort: &Sort) -> Option<Manifests> {
    let Folders(folders) = request.api.extension::<Folders>()?;
    let manifests = folders.iter().find(|folder| folder.sort.plugin == sort.plugin)?.loaded.load_full();
    (!manifests.is_empty()).then_some(manifests)
}

/// Loads the manifests of the plugins that run, and has them reloaded when they change.
pub(crate) fn load_manifests(builder: &mut Builder, settings: &Settings) -> Result<(), SettingsError> {
    let runs = |sort: &Sort| !settings.disable_admission_plugins.iter().any(|name| name == sort.plugin);
    let wanted: Vec<_> = settings.configuration.manifests.iter().filter(|(sort, _)| runs(sort)).collect();
    if wanted.is_empty() {
        return Ok(());
    }

    let metrics = ReloadMetrics::register(builder.metrics());
    let mut folders = Vec::new();
    for &(sort, ref path) in wanted {
        let refuse = |why| SettingsError::new(FLAG, format!("the staticManifestsDir of {}: {why}", sort.plugin));
        let (files, objects) = load(sort, path, builder.features(), builder.settings().clock.now()).map_err(refuse)?;
        tracing::info!(plugin = sort.plugin, ?path, objects = objects.len(), "static manifests are loaded");
        metrics.set_hash(sort.plugin, None, &files.hash);

        let folder = Arc::new(Folder { sort, path: path.clone(), loaded: ArcSwap::from_pointee(objects) });
        folders.push(folder.clone());
        let metrics = metrics.clone();
        builder.background_task(move |api| folder.follow(api, files.hash, metrics));
    }
    builder.provide(Folders(folders));
    Ok(())
}

fn load(sort: &Sort, path: &Path, features: Features, now: Timestamp) -> Result<(Files, Vec<Value>), String> {
    if !features.is_on(Gate::ManifestBasedAdmissionControlConfig) {
        return Err("it requires the ManifestBasedAdmissionControlConfig feature gate, of 1.36 and later".into());
    }
    if sort.plugin == MUTATING_POLICIES.plugin && !features.is_on(Gate::MutatingAdmissionPolicy) {
        return Err("it requires the MutatingAdmissionPolicy feature gate".into());
    }
    let files = Files::read(path)?;
    let objects = objects::parse(sort, &files, features, now)?;
    Ok((files, objects))
}

/// What a look at a folder has found.
enum Change {
    None,
    /// The hash of new content, and its objects or what is wrong with it.
    Content(String, Result<Vec<Value>, String>),
    Unreadable(String),
}

impl Folder {
    /// Takes in each change. While the content is invalid the last valid one stays in force, so a slip opens nothing.
    async fn follow(self: Arc<Self>, api: Api, mut loaded_hash: String, metrics: ReloadMetrics) {
        let plugin = self.sort.plugin;
        // The hash, or why there is none. Each failure is reported once.
        let mut last_seen = loaded_hash.clone();
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let (folder, known, features, now) = (self.clone(), last_seen.clone(), api.features(), api.now());
            let change = tokio::task::spawn_blocking(move || folder.look(&known, features, now)).await;
            let (seen, outcome) = match change {
                Ok(Change::Content(hash, outcome)) => (hash, outcome),
                Ok(Change::Unreadable(why)) if why != last_seen => (why.clone(), Err(why)),
                _ => continue,
            };

            let is_valid = outcome.is_ok();
            match outcome {
                Ok(objects) => {
                    tracing::info!(plugin, objects = objects.len(), "static manifests are reloaded");
                    self.loaded.store(Arc::new(objects));
                    metrics.set_hash(plugin, Some(&loaded_hash), &seen);
                    loaded_hash.clone_from(&seen);
                }
                Err(why) => {
                    tracing::error!(plugin, ?why, "static manifests are not reloaded; the last valid ones stay")
                }
            }
            metrics.count_reload(plugin, is_valid, now);
            last_seen = seen;
        }
    }

    fn look(&self, known_hash: &str, features: Features, now: Timestamp) -> Change {
        match Files::read(&self.path) {
            Ok(files) if files.hash == known_hash => Change::None,
            Ok(files) => {
                let objects = objects::parse(self.sort, &files, features, now);
                Change::Content(files.hash, objects)
            }
            Err(why) => Change::Unreadable(why),
        }
    }
}
