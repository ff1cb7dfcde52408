//! Records on a token Secret the day of its last use. kube-controller-manager retires those that go unused for a year.

use roadstead_api::in_process::WriteVerb;
use roadstead_api::{Api, Call, Patch, Target};
use roadstead_model::value;

use crate::bootstrap::BootstrapObject;

/// The ConfigMap that says since when the uses of token Secrets are recorded.
pub(crate) fn bootstrap_object(api: &Api) -> BootstrapObject {
    let metadata = value!({"namespace": "kube-system", "name": "kube-apiserver-legacy-service-account-token-tracking"});
    BootstrapObject {
        resource: "configmaps",
        object: value!({"metadata": metadata, "data": {"since": today(api)}}),
        kept: false,
    }
}

pub(super) async fn record(api: Api) {
    while let Some(secret) = api.authenticator().secret_usage().next().await {
        let target = Target::new(api.builtin("secrets"), &secret.namespace, &secret.name);
        let patch = value!({"metadata": {"labels": {"kubernetes.io/legacy-token-last-used": today(&api)}}});
        if let Err(error) = api.submit(Call::by_server(), &target, WriteVerb::Patch(Patch::Merge, patch)).await {
            tracing::warn!(secret = ?secret.to_string(), error = ?error.message, "a token's use is not recorded");
        }
    }
}

fn today(api: &Api) -> String {
    api.now().strftime("%Y-%m-%d").to_string()
}
