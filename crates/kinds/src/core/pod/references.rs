//! The objects that a pod, or a template of one, refers to by name.

use roadstead_model::{Str, Value};

/// The sources of volumes that name a secret in `secretRef`.
pub const WITH_SECRET_REF: [&str; 7] = ["cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos"];

/// The objects of a resource that a pod refers to in its namespace.
pub fn names_in(pod: &Value, resource: &str) -> Vec<Str> {
    let volumes = || pod.at("spec.volumes").items().iter();
    let mut names: Vec<&Value> = Vec::new();
    let mut generated = Vec::new();
    match resource {
        "serviceaccounts" => names.push(pod.at("spec.serviceAccountName")),
        "configmaps" => {
            names.extend(in_environment(pod, "configMapRef.name", "valueFrom.configMapKeyRef.name"));
            names.extend(volumes().chain(projections(pod)).map(|source| source.at("configMap.name")));
        }
        "secrets" => {
            names.extend(in_environment(pod, "secretRef.name", "valueFrom.secretKeyRef.name"));
            names.extend(pod.at("spec.imagePullSecrets").items().iter().map(|secret| &secret["name"]));
            names.extend(projections(pod).map(|source| source.at("secret.name")));
            for volume in volumes() {
                let paths = ["secret.secretName", "azureFile.secretName", "csi.nodePublishSecretRef.name"];
                names.extend(paths.map(|path| volume.at(path)));
                names.extend(WITH_SECRET_REF.map(|source| volume[source].at("secretRef.name")));
            }
        }
        "persistentvolumeclaims" => {
            names.extend(volumes().map(|volume| volume.at("persistentVolumeClaim.claimName")));
            let ephemeral = volumes().filter(|volume| volume.has("ephemeral"));
            generated.extend(ephemeral.map(|volume| Str::from([pod.name(), "-", volume["name"].str()].concat())));
        }
        "resourceclaims" => {
            let claims = ["spec.resourceClaims", "status.resourceClaimStatuses"].map(|path| pod.at(path).items());
            let claims = claims.into_iter().flatten().chain([pod.at("status.extendedResourceClaimStatus")]);
            names.extend(claims.map(|claim| &claim["resourceClaimName"]));
        }
        _ => {}
    }
    names.into_iter().filter(|name| !name.is_zero()).map(|name| name.str().into()).chain(generated).collect()
}

/// The sources of a pod's projected volumes.
pub fn projections(pod: &Value) -> impl Iterator<Item = &Value> {
    pod.at("spec.volumes").items().iter().flat_map(|volume| volume.at("projected.sources").items())
}

fn in_environment<'a>(pod: &'a Value, whole: &'static str, key: &'static str) -> impl Iterator<Item = &'a Value> {
    let lists = ["initContainers", "containers", "ephemeralContainers"].map(|list| pod["spec"][list].items());
    lists.into_iter().flatten().flat_map(move |container| {
        let sources = container["envFrom"].items().iter().map(move |source| source.at(whole));
        sources.chain(container["env"].items().iter().map(move |variable| variable.at(key)))
    })
}
