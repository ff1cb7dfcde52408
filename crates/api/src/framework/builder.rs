//! Putting an API together from features.

use std::sync::Arc;

use prometheus_client::registry::Registry;
use roadstead_access::audit::AuditLog;
use roadstead_access::authn::Authenticator;
use roadstead_access::authz::{self, Authorizer, ImplicitGrant, Mode};
use roadstead_kinds::CompiledKind;
use roadstead_model::schema::Types;
use roadstead_model::{Features, GroupResource, SettingsError, Status};
use roadstead_store::{Store, Txn};
use tokio_util::sync::CancellationToken;

use super::action::Actions;
use super::admission::{Chain, DynamicPlugin, Plugin};
use super::extensions::Extensions;
use super::{Action, Api, ApiState, Hosting, Leadership, StartTask, VIRTUAL_CLUSTER_ANNOTATION, WriteHook};
use crate::catalog::{Blueprint, Catalog, CatalogRegistry};
use crate::crd::CrdSurroundings;
use crate::metrics::Metrics;
use crate::settings::Settings;
use crate::webhook::OutboundPolicy;
use crate::{Result, stored_release};

/// An API that is being put together. With nothing added, it stores Kubernetes' kinds and does nothing else.
///
/// Plugins, hooks and start tasks each run in the order in which they were added.
pub struct Builder {
    store: Store,
    settings: Settings,
    /// A mistake in the release or the gates is reported by [`build`](Self::build).
    features: Result<Features, SettingsError>,
    /// So is a mistake in these.
    authorizers: Result<authz::Chain, SettingsError>,
    kinds: Vec<CompiledKind>,
    grants: Vec<ImplicitGrant>,
    admission: Chain,
    write_hooks: Vec<Box<dyn WriteHook>>,
    actions: Actions,
    extensions: Extensions,
    start_tasks: Vec<StartTask>,
    metrics: Registry,
    hosting: Option<Hosting>,
}

impl Builder {
    /// Begins an API over this store.
    pub fn new(store: Store, mut settings: Settings) -> Self {
        // Features choose their plugins by the modes, so those of a file must be known from the beginning.
        let authorizers = authz::Chain::load(&settings.authorization_mode, &settings.authorization);
        if let Ok(chain) = &authorizers {
            settings.authorization_mode = chain.modes();
        }
        let release = stored_release::choose(&store.snapshot(), settings.emulated_version);
        Self {
            features: release.and_then(|release| settings.feature_gates.apply(release)),
            authorizers,
            store,
            settings,
            kinds: Vec::new(),
            grants: Vec::new(),
            admission: Chain::default(),
            write_hooks: Vec::new(),
            actions: Actions::default(),
            extensions: Extensions::default(),
            start_tasks: Vec::new(),
            metrics: Registry::default(),
            hosting: None,
        }
    }

    /// Begins the API of a guest. All guests of one host must be given the same kinds and actions.
    pub fn hosted(store: Store, settings: Settings, hosting: Hosting) -> Self {
        Self { hosting: Some(hosting), ..Self::new(store, settings) }
    }

    /// What the API will have of its host, if it is a guest.
    pub fn hosting(&self) -> Option<&Hosting> {
        self.hosting.as_ref()
    }

    /// The store that the API will have.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The settings that the API will have.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The release and the feature gates that the API will have.
    pub fn features(&self) -> Features {
        self.features.as_ref().copied().unwrap_or_default()
    }

    /// Where a feature registers its metrics.
    pub fn metrics(&mut self) -> &mut Registry {
        &mut self.metrics
    }

    /// Serves a kind. It is stored, unless its resource is given an [action](Self::action).
    pub fn kind(&mut self, kind: CompiledKind) {
        self.kinds.push(kind);
    }

    /// Has `action` answer each POST to a path such as `pods/eviction` or `tokenreviews.authentication.k8s.io`.
    pub fn action(&mut self, path: &'static str, action: Action) {
        let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
        self.actions.add(GroupResource::parse(resource), subresource, action);
    }

    /// Adds a plugin to the admission chain, ahead of all [dynamic](Self::dynamic_admission) ones.
    pub fn admission_plugin(&mut self, plugin: Arc<dyn Plugin>) {
        self.admission.plugins.push(plugin);
    }

    /// Adds a plugin that may wait, such as for a webhook, to the end of the admission chain.
    pub fn dynamic_admission(&mut self, plugin: Arc<dyn DynamicPlugin>) {
        self.admission.dynamic.push(plugin);
    }

    /// Has a hook take part in the writes that it [applies to](WriteHook::applies).
    pub fn write_hook(&mut self, hook: impl WriteHook + 'static) {
        self.write_hooks.push(Box::new(hook));
    }

    /// Gives rights that need no RoleBinding.
    pub fn grant(&mut self, grant: ImplicitGrant) {
        self.grants.push(grant);
    }

    /// Has [`Api::start`] wait for a task, and fail if that does. Work that goes on belongs in [`Api::spawn`].
    pub fn on_start<F>(&mut self, task: impl FnOnce(Api) -> F + Send + 'static)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.start_tasks.push(Box::new(|api| Box::pin(task(api))));
    }

    /// Runs a task in the background, from the start until it ends or the API shuts down.
    pub fn background_task<F>(&mut self, task: impl FnOnce(Api) -> F + Send + 'static)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.on_start(async |api| {
            api.spawn(task(api.clone()));
            Ok(())
        });
    }

    /// Keeps a feature's state with the API, where [`Api::extension`] finds it. It must not hold the API, or neither
    /// would ever be freed.
    pub fn provide<T: Send + Sync + 'static>(&mut self, state: T) {
        self.extensions.insert(state);
    }

    /// The [provided](Self::provide) state of this type, for a list to which several features add.
    pub fn extension_mut<T: Default + Send + Sync + 'static>(&mut self) -> &mut T {
        self.extensions.get_or_default()
    }

    /// The API, which has yet to be [started](Api::start). Nothing has been written to the store.
    pub fn build(self) -> Result<Api, SettingsError> {
        let Self { store, mut settings, mut kinds, actions, mut start_tasks, hosting, .. } = self;
        let features = self.features?;
        let stopping = hosting.as_ref().map_or_else(CancellationToken::new, |hosting| hosting.host.end().child_token());

        kinds.extend(&settings.kinds);
        let is_action = |resource: &GroupResource, subresource: &str| actions.find(resource, subresource).is_some();
        // Another replica may be at a later release, whose fields this one must keep.
        let exact = Types::of(features.release());
        let types = if store.is_shared() { exact.widened() } else { exact };
        let (config, actions_below) = (&settings.runtime_config, &|resource: &GroupResource| actions.below(resource));
        let blueprint = Blueprint { features, types, config, is_action: &is_action, actions_below };
        let compile = || Catalog::compile(&kinds, &blueprint);
        let compiled = match &hosting {
            Some(hosting) => hosting.host.shared.guest_catalogs.get_or_compile(features, compile)?,
            None => Arc::new(compile()?),
        };
        if !hosting.as_ref().is_some_and(|hosting| hosting.is_established) {
            compiled.check_stored(&store.snapshot())?;
            stored_release::warn_of_hidden(&store.snapshot(), &compiled);
        }

        let switch = stored_release::switch(&store.snapshot(), &compiled, types)?;
        if !switch.is_empty() {
            start_tasks.insert(0, Box::new(|api| Box::pin(record_release(api, switch))));
        }

        // As in kube-apiserver: the two together would hand the cluster to whoever can reach the port.
        if settings.authorization_mode.has(Mode::AlwaysAllow) {
            settings.authentication.anonymous = false;
        }

        start_tasks.push(Box::new(|api| Box::pin(follow_config_files(api))));

        let clock = &settings.clock;
        let audit_log = match &hosting {
            Some(Hosting { name, .. }) if name.is_empty() => AuditLog::default(),
            Some(Hosting { host, name, .. }) => host.audit_log().annotating(VIRTUAL_CLUSTER_ANNOTATION, name),
            None => AuditLog::open(&settings.audit, features, clock.clone())?,
        };
        let outbound = hosting.as_ref().map_or(OutboundPolicy::Allowed, |hosting| hosting.outbound.clone());
        let surroundings = CrdSurroundings { store: store.clone(), outbound, stopping: stopping.clone() };
        let state = ApiState {
            catalogs: CatalogRegistry::new(compiled, surroundings),
            authenticator: Authenticator::new(&settings.authentication, store.clone(), clock.clone())?,
            authorizer: Authorizer::new(self.authorizers?, self.grants, store.clone(), features, clock.clone()),
            audit_log,
            admission: self.admission,
            write_hooks: self.write_hooks,
            extensions: self.extensions,
            start_tasks: start_tasks.into(),
            leadership: Leadership::default(),
            reservations: Default::default(),
            last_lull: Default::default(),
            metrics: Metrics::new(self.metrics),
            store,
            settings,
            features,
            actions,
            stopping,
            hosting,
            guest_catalogs: Default::default(),
        };
        Ok(Api { shared: Arc::new(state), term: None, staging: None })
    }
}

async fn follow_config_files(api: Api) -> Result<()> {
    let own = api.clone();
    api.spawn(async move {
        tokio::join!(own.authenticator().follow_config(), own.authorizer().follow_config());
    });
    Ok(())
}

/// Commits the switch to the API's release. Replicas that start together all try, and must have chosen the same.
async fn record_release(api: Api, switch: Txn) -> Result<()> {
    let release = api.features().release();
    if api.commit(switch).await?.is_none() && !stored_release::is_at(&api.latest().await?, release) {
        let why = format!("another replica has just started at a release other than {release}; start this one again");
        return Err(Status::unavailable(why));
    }
    Ok(())
}
