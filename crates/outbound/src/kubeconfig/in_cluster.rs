//! The way from a pod to its own cluster.

use roadstead_model::{Str, value};

use super::plugin::Setting;
use super::{Context, Result, invalid};

/// Where the kubelet puts the files of a pod's service account.
const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

impl Context {
    /// The cluster that this process is a pod of, as the pod's service account. Its token is read again as the kubelet
    /// renews it.
    pub fn in_cluster() -> Result<Self> {
        let variable = |name| {
            let value = std::env::var(name).ok().filter(|value| !value.is_empty());
            value.ok_or_else(|| invalid(format_args!("this is no pod: {name} is not set")))
        };
        let host = variable("KUBERNETES_SERVICE_HOST")?;
        let port = variable("KUBERNETES_SERVICE_PORT")?;
        let host = if host.contains(':') { format!("[{host}]") } else { host };

        let context = Self {
            namespace: Str::default(),
            cluster: value!({
                "server": format!("https://{host}:{port}"),
                "certificate-authority": format!("{ACCOUNT}/ca.crt"),
            }),
            user: value!({"tokenFile": format!("{ACCOUNT}/token")}),
            plugin_setting: Setting::Unattended,
            is_in_cluster: true,
        };
        context.with_certificates_inlined()?.checked()
    }
}
