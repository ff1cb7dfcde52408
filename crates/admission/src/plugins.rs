//! Every plugin under its name, in running order, and the flags that switch them.

use std::sync::Arc;

use roadstead_access::authz::Mode;
use roadstead_api::Builder;
use roadstead_api::admission::Plugin;
use roadstead_model::{Features, SettingsError};

use crate::namespace_lifecycle::NamespaceLifecycle;
use crate::node_features::DeclaredFeatures;
use crate::pod_resize::ResizeFitsNode;
use crate::topology_labels::TopologyLabels;
use crate::{
    Settings, certificates, default_class, dynamic, escalation, limit_ranger, node_restriction, owner_permissions,
    priority, quota, runtime_class, service_account, taints, volumes,
};

/// When a plugin runs although no flag names it.
#[derive(Clone, Copy)]
enum OnByDefault {
    Always,
    Never,
    /// Whenever the Node authorizer is on, which by itself lets one node write to every other node and its pods.
    WithNodeAuthorizer,
}

type Install = fn(&mut Builder, &Settings);

/// Every plugin of Kubernetes that is on by default, and the optional ones that Roadstead has. The name of one that
/// some releases lack begins with a [condition](Features::select).
const PLUGINS: &[(&str, OnByDefault, Install)] = {
    use OnByDefault::{Always, Never, WithNodeAuthorizer};
    &[
        ("NamespaceLifecycle", Always, namespace_lifecycle),
        ("LimitRanger", Always, |api, _| add(api, limit_ranger::LimitRanger)),
        ("ServiceAccount", Always, |api, _| add(api, service_account::ServiceAccount)),
        ("NodeRestriction", WithNodeAuthorizer, |api, _| add(api, node_restriction::NodeRestriction)),
        ("TaintNodesByCondition", Always, |api, _| add(api, taints::NotReadyTaint)),
        ("PodSecurity", Always, |api, settings| add(api, settings.configuration.pod_security.clone())),
        ("Priority", Always, |api, _| add(api, priority::Priority)),
        ("DefaultTolerationSeconds", Always, default_tolerations),
        ("DefaultStorageClass", Always, |api, _| add(api, default_class::STORAGE)),
        ("StorageObjectInUseProtection", Always, |api, _| add(api, volumes::InUseProtection)),
        ("[1.36-] PodGroupProtection", Always, behind_a_gate),
        ("OwnerReferencesPermissionEnforcement", Never, |api, _| add(api, owner_permissions::OwnerPermissions)),
        ("PersistentVolumeClaimResize", Always, |api, _| add(api, volumes::ClaimResize)),
        ("RuntimeClass", Always, |api, _| add(api, runtime_class::RuntimeClass)),
        ("CertificateApproval", Always, |api, _| add(api, certificates::CertificateApproval)),
        ("CertificateSigning", Always, |api, _| add(api, certificates::CertificateSigning)),
        ("ClusterTrustBundleAttest", Always, |api, _| add(api, certificates::TrustBundleAttest)),
        ("CertificateSubjectRestriction", Always, |api, _| add(api, certificates::SubjectRestriction)),
        ("DefaultIngressClass", Always, |api, _| add(api, default_class::INGRESS)),
        ("PodTopologyLabels", Always, |api, _| add(api, TopologyLabels)),
        ("[1.36-1.36] PodGroupWorkloadExists", Always, behind_a_gate),
        ("[1.35-] NodeDeclaredFeatureValidator", Always, |api, _| add(api, DeclaredFeatures)),
        ("[1.36-1.36] JobValidation", Always, behind_a_gate),
        ("[1.36-] PodResizeValidator", Always, |api, _| add(api, ResizeFitsNode)),
        ("MutatingAdmissionPolicy", Always, dynamic::MutatingPolicies::install),
        ("MutatingAdmissionWebhook", Always, dynamic::MutatingWebhooks::install),
        ("ValidatingAdmissionPolicy", Always, dynamic::ValidatingPolicies::install),
        ("ValidatingAdmissionWebhook", Always, dynamic::ValidatingWebhooks::install),
        ("ResourceQuota", Always, quota::ChargeQuota::install),
    ]
};

/// Adds the plugins that the settings choose, and the checks that Kubernetes builds into resources, which no flag
/// turns off.
pub fn install(builder: &mut Builder, settings: &Settings) -> Result<(), SettingsError> {
    check_names(settings, builder.features())?;
    let metrics = dynamic::WebhookMetrics::register(builder.metrics());
    builder.provide(metrics);
    dynamic::load_manifests(builder, settings)?;

    add(builder, crate::claim_status::ClaimStatusRights);
    add(builder, certificates::PodCertificateSigning);
    add(builder, escalation::NoEscalation);
    add(builder, dynamic::ParameterAccess);

    for (name, by_default, install) in plugins_of(builder.features()) {
        let is_default = match by_default {
            OnByDefault::Always => true,
            OnByDefault::Never => false,
            OnByDefault::WithNodeAuthorizer => builder.settings().authorization_mode.has(Mode::Node),
        };
        let is_enabled = settings.enable_admission_plugins.iter().any(|it| it == name);
        let is_disabled = settings.disable_admission_plugins.iter().any(|it| it == name);
        if (is_default || is_enabled) && !is_disabled {
            install(builder, settings);
        }
    }
    for plugin in &settings.plugins {
        builder.admission_plugin(Arc::new(crate::embedded::Checked(plugin.clone())));
    }
    Ok(())
}

/// The plugins of a release, in running order.
fn plugins_of(features: Features) -> impl Iterator<Item = (&'static str, OnByDefault, Install)> {
    PLUGINS.iter().filter_map(move |&(name, by_default, install)| Some((features.select(name)?, by_default, install)))
}

/// Whether a release has a plugin of this name.
pub(crate) fn exists(name: &str, features: Features) -> bool {
    plugins_of(features).any(|(known, ..)| known == name)
}

fn check_names(settings: &Settings, features: Features) -> Result<(), SettingsError> {
    let (enabled, disabled) = (&settings.enable_admission_plugins, &settings.disable_admission_plugins);
    let known: Vec<_> = plugins_of(features).map(|(name, ..)| name).collect();
    for (flag, names) in [("enable-admission-plugins", enabled), ("disable-admission-plugins", disabled)] {
        if let Some(unknown) = names.iter().find(|name| !known.contains(&name.as_str())) {
            return Err(SettingsError::new(
                flag,
                format!("unknown plugin {unknown:?}; there are {}", known.join(", ")),
            ));
        }
    }
    match enabled.iter().find(|name| disabled.contains(name)) {
        Some(both) => Err(SettingsError::new("enable-admission-plugins", format!("{both} is also disabled"))),
        None => Ok(()),
    }
}

fn add(builder: &mut Builder, plugin: impl Plugin + 'static) {
    builder.admission_plugin(Arc::new(plugin));
}

fn namespace_lifecycle(builder: &mut Builder, _: &Settings) {
    add(builder, NamespaceLifecycle);
    builder.write_hook(NamespaceLifecycle);
}

fn default_tolerations(builder: &mut Builder, settings: &Settings) {
    let not_ready_seconds = settings.default_not_ready_toleration_seconds;
    let unreachable_seconds = settings.default_unreachable_toleration_seconds;
    add(builder, taints::DefaultTolerations { not_ready_seconds, unreachable_seconds });
}

/// For a plugin whose feature gate is off. Flags may name it, and it has nothing to do.
fn behind_a_gate(_: &mut Builder, _: &Settings) {}
