//! Extracts the descriptions of the built-in types from `k8s-openapi`, so that the binary carries them compressed.
//!
//! The result is one JSON object: type name, then field name (empty for the type itself), then text.

use std::collections::BTreeMap;
use std::error::Error;
use std::io::Write;
use std::path::PathBuf;

use flate2::Compression;
use flate2::write::DeflateEncoder;
use k8s_openapi::api::*;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions;
use k8s_openapi::apimachinery::pkg::apis::meta;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration;
use schemars::SchemaGenerator;

/// The schemas of these kinds and of every type inside them.
macro_rules! schemas {
    ($($group:ident :: $version:ident : $($kind:ident)+;)+) => {{
        let mut generator = SchemaGenerator::default();
        $($(generator.subschema_for::<$group::$version::$kind>();)+)+
        generator.take_definitions(false)
    }};
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let schemas = schemas! {
        admissionregistration::v1: MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration
            ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration;
        apiextensions::v1: CustomResourceDefinition;
        apiregistration::v1: APIService;
        apps::v1: ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet;
        authentication::v1: SelfSubjectReview TokenRequest TokenReview;
        authorization::v1: LocalSubjectAccessReview SelfSubjectAccessReview SelfSubjectRulesReview SubjectAccessReview;
        autoscaling::v1: HorizontalPodAutoscaler Scale;
        autoscaling::v2: HorizontalPodAutoscaler;
        batch::v1: CronJob Job;
        certificates::v1: CertificateSigningRequest ClusterTrustBundle PodCertificateRequest;
        coordination::v1: Lease;
        core::v1: Binding ComponentStatus ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume
            PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount;
        discovery::v1: EndpointSlice;
        events::v1: Event;
        flowcontrol::v1: FlowSchema PriorityLevelConfiguration;
        meta::v1: APIGroupList APIResourceList APIVersions DeleteOptions Patch Status;
        networking::v1: IPAddress Ingress IngressClass NetworkPolicy ServiceCIDR;
        node::v1: RuntimeClass;
        policy::v1: Eviction PodDisruptionBudget;
        rbac::v1: ClusterRole ClusterRoleBinding Role RoleBinding;
        resource::v1: DeviceClass DeviceTaintRule ResourceClaim ResourceClaimTemplate ResourceSlice;
        scheduling::v1: PriorityClass;
        storage::v1: CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttachment VolumeAttributesClass;
        storagemigration::v1: StorageVersionMigration;
    };
    let mut descriptions: BTreeMap<&str, BTreeMap<&str, &str>> = BTreeMap::new();
    for (name, schema) in &schemas {
        let fields = schema["properties"].as_object().into_iter().flatten().map(|(name, field)| (name.as_str(), field));
        let texts = fields.chain([("", schema)]).filter_map(|(name, of)| Some((name, of["description"].as_str()?)));
        descriptions.insert(name, texts.collect());
    }
    let mut compressed = DeflateEncoder::new(Vec::new(), Compression::best());
    compressed.write_all(&serde_json::to_vec(&descriptions)?)?;
    let target = PathBuf::from(std::env::var("OUT_DIR")?).join("descriptions.deflate");
    Ok(std::fs::write(target, compressed.finish()?)?)
}
