//! The routes that describe the server itself: its version, its health, its metrics and its token keys.

use std::sync::Arc;

use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderValue, Response, StatusCode};
use roadstead_api::{Api, Result};
use roadstead_model::{Release, Status, Value, json, value};
use roadstead_virtual::kind::Setup;
use tokio_util::sync::CancellationToken;

use crate::health::Health;
use crate::incident::Cause;
use crate::metrics::{self, HubMetrics, ServerMetrics};
use crate::rest::OwnComponents;
use crate::zpages::ZPages;

/// Answers the support routes. The router authorizes them.
#[derive(Clone)]
pub(crate) struct ServerInfo {
    pub metrics: Arc<ServerMetrics>,
    pub components: OwnComponents,
    pub zpages: ZPages,
    health: Health,
    api: Api,
}

impl ServerInfo {
    pub fn new(
        api: Api,
        hub: Option<HubMetrics>,
        components: OwnComponents,
        zpages: ZPages,
        stopping: CancellationToken,
    ) -> Self {
        Self {
            metrics: Arc::new(ServerMetrics::new(hub)),
            components,
            zpages,
            health: Health { store: api.store().clone(), stopping },
            api,
        }
    }

    /// The routes of a virtual cluster, which show nothing of the host.
    pub fn of_guest(api: Api, setup: &Setup, stopping: CancellationToken) -> Self {
        let Ok(controllers) = setup.controllers.parse();
        let components = OwnComponents::of(&controllers, setup.simulated_nodes);
        Self::new(api.clone(), None, components, ZPages::new(&api, Default::default()), stopping)
    }

    /// The reply for a path, if it is a support route.
    pub async fn answer(&self, path: &str, query: &str) -> Result<Option<Response<Bytes>>> {
        let mut may_be_cached = false;
        let (status, format, body) = match path {
            "/version" | "/version/" => {
                (StatusCode::OK, "application/json", version(self.api.features().release()).into())
            }
            "/metrics" => (StatusCode::OK, metrics::CONTENT_TYPE, self.render_metrics().await?.into()),
            "/metrics/slis" => (StatusCode::OK, metrics::CONTENT_TYPE, self.metrics.render_health(&self.health).into()),
            _ if let Some((format, document)) = self.api.authenticator().issuer().document(path) => {
                may_be_cached = true;
                (StatusCode::OK, format, json::to_vec(&document).into())
            }
            _ => {
                let Some((status, text)) = self.health.answer(path, query) else { return Ok(None) };
                (status, "text/plain; charset=utf-8", text.into())
            }
        };
        let mut response = Response::new(body);
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(format));
        response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        if may_be_cached {
            response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("public, max-age=3600"));
        }
        if status == StatusCode::INTERNAL_SERVER_ERROR {
            response.extensions_mut().insert(Cause::new(self.health.explain()));
        }
        Ok(Some(response))
    }

    async fn render_metrics(&self) -> Result<String> {
        let (metrics, api) = (self.metrics.clone(), self.api.clone());
        tokio::task::spawn_blocking(move || metrics.render(&api, &version_info(api.features().release())))
            .await
            .map_err(Status::internal)
    }
}

pub(crate) fn version(release: Release) -> Vec<u8> {
    json::to_vec(&version_info(release))
}

fn version_info(release: Release) -> Value {
    let architecture = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    // The Python client refuses a reply that lacks one of the empty fields.
    value!({
        "major": "1",
        "minor": release.minor().to_string(),
        "emulationMajor": "1",
        "emulationMinor": release.minor().to_string(),
        "minCompatibilityMajor": "1",
        "minCompatibilityMinor": (release.minor() - 1).to_string(),
        "gitVersion": release.git_version(),
        "gitCommit": "",
        "gitTreeState": "",
        "buildDate": "",
        "goVersion": "",
        "compiler": "rustc",
        "platform": format!("{}/{architecture}", std::env::consts::OS.replace("macos", "darwin")),
    })
}
