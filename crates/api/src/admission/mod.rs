//! The last say over a write: plugins that complete it, and plugins that may refuse it.

mod certificates;
mod cluster_secret;
mod default_class;
mod dynamic;
mod escalation;
mod limit_ranger;
mod namespace_lifecycle;
mod node_restriction;
mod owner_permissions;
mod pod_security;
mod priority;
mod resource_quota;
mod runtime_class;
mod service_account;
mod taints;
mod volumes;

use std::fmt::Display;
use std::time::Duration;

use roadstead_model::{Status, Value};
use roadstead_store::{Record, Scan, Scope, Snapshot, Txn};

use crate::authz::Mode;
use crate::{Api, Call, Result, Settings, SettingsError, Target};

/// Every plugin of Kubernetes 1.34 that is on by default, and the optional ones that Roadstead has, in running order.
const PLUGINS: &[Entry] = &[
    on("NamespaceLifecycle", Some(&namespace_lifecycle::NamespaceLifecycle)),
    on("LimitRanger", Some(&limit_ranger::LimitRanger)),
    on("ServiceAccount", Some(&service_account::ServiceAccount)),
    optional(NODE_RESTRICTION, &node_restriction::NodeRestriction),
    on("TaintNodesByCondition", Some(&taints::NotReadyTaint)),
    on("PodSecurity", Some(&pod_security::PodSecurity)),
    on("Priority", Some(&priority::Priority)),
    on("DefaultTolerationSeconds", Some(&taints::DefaultTolerations)),
    on("DefaultStorageClass", Some(&default_class::STORAGE)),
    on("StorageObjectInUseProtection", Some(&volumes::InUseProtection)),
    optional("OwnerReferencesPermissionEnforcement", &owner_permissions::OwnerPermissions),
    on("PersistentVolumeClaimResize", Some(&volumes::ClaimResize)),
    on("RuntimeClass", Some(&runtime_class::RuntimeClass)),
    on("CertificateApproval", Some(&certificates::Approval)),
    on("CertificateSigning", Some(&certificates::Signing)),
    on("ClusterTrustBundleAttest", None),
    on("CertificateSubjectRestriction", Some(&certificates::SubjectRestriction)),
    on("DefaultIngressClass", Some(&default_class::INGRESS)),
    on("PodTopologyLabels", None),
    on("MutatingAdmissionPolicy", None),
    step("MutatingAdmissionWebhook", Step::MutatingWebhooks),
    step("ValidatingAdmissionPolicy", Step::Policies),
    step("ValidatingAdmissionWebhook", Step::ValidatingWebhooks),
    on("ResourceQuota", Some(&resource_quota::ResourceQuota)),
];

/// Rules that need the store, and that Kubernetes builds into a resource, so that no flag turns them off.
const BUILT_IN: &[&dyn Plugin] =
    &[&cluster_secret::ClusterSecret, &escalation::NoEscalation, &dynamic::ParameterAccess, &crate::operations::Guard];

/// On whenever the Node authorizer is, which by itself lets one node write to every other node and its pods.
const NODE_RESTRICTION: &str = "NodeRestriction";

/// How long a write waits for an object that a plugin expects.
const PATIENCE: Duration = Duration::from_secs(1);

struct Entry {
    name: &'static str,
    by_default: bool,
    /// `None` for a name that is accepted in flags and has nothing to do.
    step: Option<Step>,
}

/// One link of the chain. Those that are no [`Plugin`] may wait for another server.
#[derive(Clone, Copy)]
enum Step {
    Plugin(&'static dyn Plugin),
    MutatingWebhooks,
    Policies,
    ValidatingWebhooks,
}

const fn on(name: &'static str, plugin: Option<&'static dyn Plugin>) -> Entry {
    match plugin {
        Some(plugin) => step(name, Step::Plugin(plugin)),
        None => Entry { name, by_default: true, step: None },
    }
}

const fn step(name: &'static str, step: Step) -> Entry {
    Entry { name, by_default: true, step: Some(step) }
}

const fn optional(name: &'static str, plugin: &'static dyn Plugin) -> Entry {
    Entry { name, by_default: false, step: Some(Step::Plugin(plugin)) }
}

/// A rule over writes that decides from the store alone.
pub(crate) trait Plugin: Sync {
    /// Whether the plugin has anything to say about this request.
    fn applies(&self, request: &Request<'_>) -> bool;

    /// An object that [`mutate`](Self::mutate) will need, if it is missing and a controller is about to create it. The
    /// write then waits a moment for it.
    fn expects(&self, _request: &Request<'_>, _object: &Value) -> Option<Scope> {
        None
    }

    /// Completes the object before its strategy sees it. For a delete the object is null.
    fn mutate(&self, _request: &Request<'_>, _object: &mut Value) -> Result<()> {
        Ok(())
    }

    /// For a [built-in](BUILT_IN) rule: judges the object once it is complete, but before it is validated.
    fn screen(&self, _request: &Request<'_>, _object: &Value) -> Result<()> {
        Ok(())
    }

    /// Judges the final object. It may add conditions and writes to the transaction; if one of those conditions fails at
    /// the commit, the write starts over.
    fn validate(&self, _request: &Request<'_>, _object: &Value, _txn: &mut Txn) -> Result<()> {
        Ok(())
    }
}

/// What kind of write it is. A patch is an update, or a create if it makes the object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operation {
    Create,
    Update,
    Delete,
    /// No write, but a stream or a proxied request. Its object is its options.
    Connect,
}

/// A write, apart from its new object.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub api: &'a Api,
    pub call: &'a Call,
    pub target: &'a Target,
    pub operation: Operation,
    /// What is stored now, in the form of the route.
    pub old: Option<&'a Value>,
    /// The state that the write is based on.
    pub snapshot: &'a Snapshot,
}

impl Request<'_> {
    /// Connections are for webhooks and policies alone.
    fn concerns(&self, plugin: &dyn Plugin) -> bool {
        self.operation != Operation::Connect && plugin.applies(self)
    }

    /// Whether this is a write to the resource itself, and not to a subresource.
    pub fn is(&self, group: &str, resource: &str) -> bool {
        self.target.resource.name.is(group, resource) && self.target.subresource.is_none()
    }

    /// Whether this creates an object of the resource.
    pub fn creates(&self, group: &str, resource: &str) -> bool {
        self.operation == Operation::Create && self.is(group, resource)
    }

    /// A cluster-scoped object that configures writes, such as a class.
    pub fn class(&self, resource: &str, name: &str) -> Result<Option<&Value>> {
        self.snapshot.find(resource, "", name).map(crate::stored::cached).transpose()
    }

    /// Every record of a resource.
    pub fn all(&self, resource: &str) -> Vec<Record> {
        self.snapshot.scan(&Scope::resource(resource), None).collect()
    }

    /// The records of a resource in the request's namespace.
    pub fn neighbours(&self, resource: &str) -> Scan {
        self.snapshot.scan(&Scope::resource(resource).in_namespace(&self.target.namespace), None)
    }

    /// The 403 that refuses it.
    pub fn forbid(&self, object: &Value, why: impl Display) -> Status {
        let names = [self.target.name.as_str(), object.name(), object.at("metadata.generateName").str()];
        Status::forbidden(
            &self.target.resource.name,
            names.into_iter().find(|name| !name.is_empty()).unwrap_or("Unknown"),
            why,
        )
    }
}

/// The plugins that are switched on.
pub(crate) struct Chain {
    steps: Vec<Step>,
    mutating_webhooks: dynamic::MutatingWebhooks,
    policies: dynamic::Policies,
    validating_webhooks: dynamic::ValidatingWebhooks,
}

impl Chain {
    pub fn new(settings: &Settings) -> Result<Self, SettingsError> {
        let (enabled, disabled) = (&settings.enable_admission_plugins, &settings.disable_admission_plugins);
        for (flag, names) in [("enable-admission-plugins", enabled), ("disable-admission-plugins", disabled)] {
            if let Some(unknown) = names.iter().find(|name| PLUGINS.iter().all(|entry| entry.name != *name)) {
                let known = PLUGINS.iter().map(|entry| entry.name).collect::<Vec<_>>().join(", ");
                return Err(SettingsError::new(flag, format!("unknown plugin {unknown:?}; there are {known}")));
            }
        }
        if let Some(both) = enabled.iter().find(|name| disabled.contains(name)) {
            return Err(SettingsError::new("enable-admission-plugins", format!("{both} is also disabled")));
        }
        let listed = |names: &[String], entry: &Entry| names.iter().any(|name| name == entry.name);
        let has_nodes = settings.authorization_mode.has(Mode::Node);
        let by_default = |entry: &Entry| entry.by_default || (entry.name == NODE_RESTRICTION && has_nodes);
        let runs = |entry: &&Entry| (by_default(entry) || listed(enabled, entry)) && !listed(disabled, entry);
        let chosen = PLUGINS.iter().filter(runs).filter_map(|entry| entry.step);
        Ok(Self {
            steps: BUILT_IN.iter().copied().map(Step::Plugin).chain(chosen).collect(),
            mutating_webhooks: dynamic::MutatingWebhooks::new(),
            policies: dynamic::Policies::new(),
            validating_webhooks: dynamic::ValidatingWebhooks::new(),
        })
    }

    pub async fn mutate(&self, request: &Request<'_>, object: &mut Value) -> Result<()> {
        for step in &self.steps {
            match step {
                Step::Plugin(plugin) if request.concerns(*plugin) => {
                    if let Some(expected) = plugin.expects(request, object)
                        && let Ok(mut watch) = request.api.store().watch(expected, request.snapshot.revision())
                    {
                        drop(tokio::time::timeout(PATIENCE, watch.next()).await);
                    }
                    plugin.mutate(request, object)?;
                }
                Step::MutatingWebhooks => {
                    self.mutating_webhooks.mutate(request, object, |object| self.mutate_again(request, object)).await?;
                }
                _ => {}
            }
        }

        let mut screens = BUILT_IN.iter().filter(|plugin| request.concerns(**plugin));
        screens.try_for_each(|plugin| plugin.screen(request, object))
    }

    pub async fn validate(&self, request: &Request<'_>, object: &Value, txn: &mut Txn) -> Result<()> {
        crate::definitions::guard_conversion(request, object, txn).await?;
        for step in &self.steps {
            match step {
                Step::Plugin(plugin) if request.concerns(*plugin) => plugin.validate(request, object, txn)?,
                Step::Policies => self.policies.validate(request, object).await?,
                Step::ValidatingWebhooks => self.validating_webhooks.validate(request, object).await?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Lets the plugins complete what a webhook added, such as a container.
    fn mutate_again(&self, request: &Request<'_>, object: &mut Value) -> Result<()> {
        self.steps.iter().try_for_each(|step| match step {
            Step::Plugin(plugin) if request.concerns(*plugin) => plugin.mutate(request, object),
            _ => Ok(()),
        })
    }
}
