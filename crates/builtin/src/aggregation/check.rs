//! Whether an aggregated API server answers, and the condition `Available` that says so.

use std::time::Duration;

use futures_util::future::select_ok;
use http::{HeaderMap, Method};
use roadstead_api::in_process::WriteVerb;
use roadstead_api::webhook::WebhookError;
use roadstead_api::{Api, Call, Result, Target};
use roadstead_model::time::Timestamp;
use roadstead_model::{User, Value, json, value};
use roadstead_outbound::{Limits, refusal};
use tokio::time::sleep;

use super::{API_SERVICES, AggregatedApi, AggregatedResource, OpenApi, RETRY, changed, registry};

const LIMITS: Limits = Limits { timeout: Duration::from_secs(5), reply_bytes: 4 << 20 };
/// The pause after a check that passed, and after one that failed.
const PAUSES: [Duration; 2] = [Duration::from_secs(10), Duration::from_secs(2)];
/// The least pause, however often requests fail or endpoints change.
const LEAST_PAUSE: Duration = Duration::from_millis(200);
/// How many of a Service's endpoints one check asks. One good answer is enough.
const MAX_ASKED: usize = 3;

/// Whether an APIService's group version is served.
#[derive(Clone, Debug, PartialEq)]
pub enum Availability {
    /// This server serves it itself.
    Local,
    /// The first check is under way. Requests are tried meanwhile.
    Unchecked,
    /// The aggregated API server answered.
    Passed,
    /// The aggregated API server did not answer, for this reason and with this message.
    Failed(&'static str, String),
}

impl Availability {
    fn condition(&self, now: Timestamp) -> Value {
        let (status, reason, message) = match self {
            Self::Local => ("True", "Local", "Local APIServices are always available"),
            Self::Unchecked => ("Unknown", "Unchecked", "the first check is under way"),
            Self::Passed => ("True", "Passed", "all checks passed"),
            Self::Failed(reason, message) => ("False", *reason, message.as_str()),
        };
        value!({
            "type": "Available", "status": status, "reason": reason, "message": message,
            "lastTransitionTime": now,
        })
    }
}

/// The user as whom the server calls aggregated API servers, under kube-apiserver's name for it.
pub(super) fn aggregator() -> User {
    User::new("system:kube-aggregator", &[User::MASTERS])
}

pub(super) async fn repeat(api: &Api, name: &str, mut aggregated_api: AggregatedApi) {
    loop {
        let revision = api.store().revision();
        let outcome = check(api, &aggregated_api).await;
        if let Err(Availability::Failed(reason, _)) = &outcome
            && !matches!(aggregated_api.availability, Availability::Failed(..))
        {
            super::aggregator(api).outages.get(name, &[("reason", reason)]).inc();
        }
        match outcome {
            Ok(listing) => {
                (aggregated_api.availability, aggregated_api.resources) =
                    (Availability::Passed, AggregatedResource::all_in(&listing))
            }
            Err(failure) => (aggregated_api.availability, aggregated_api.openapi) = (failure, OpenApi::default()),
        }
        registry::publish(api, &aggregated_api);
        if let Err(error) = report(api, name, &aggregated_api.availability).await {
            tracing::debug!(name, "cannot write the status of an APIService: {error}");
        }
        let has_passed = aggregated_api.availability == Availability::Passed;
        if has_passed {
            aggregated_api.openapi = OpenApi::fetch(api, &aggregated_api).await;
            registry::publish(api, &aggregated_api);
        }
        sleep(LEAST_PAUSE).await;
        let [service, slices] = aggregated_api.link.service.scopes();
        tokio::select! {
            () = sleep(PAUSES[usize::from(!has_passed)]) => {}
            () = changed(api, service, revision) => {}
            () = changed(api, slices, revision) => {}
            () = aggregated_api.link.suspected.notified() => {}
        }
    }
}

/// The aggregated API server's `APIResourceList`, or null if it answers with something else.
async fn check(api: &Api, aggregated_api: &AggregatedApi) -> Result<Value, Availability> {
    let mut endpoints = aggregated_api.link.service.locate(&api.store().snapshot()).map_err(|error| {
        let reason = match error {
            WebhookError::NoService(_) => "ServiceNotFound",
            WebhookError::NoPort(..) => "ServicePortError",
            WebhookError::NoSlices(_) => "EndpointsNotFound",
            _ => "MissingEndpoints",
        };
        Availability::Failed(reason, error.to_string())
    })?;
    fastrand::shuffle(&mut endpoints);
    let (path, user) = (format!("/apis/{}", aggregated_api.version), aggregator());
    let ask = async |endpoint: &str| {
        let request = aggregated_api.link.request(api, endpoint, &user, Method::GET, &path, HeaderMap::new());
        let (client, request) = request.map_err(|error| error.message.clone())?;
        match client.send(request, LIMITS).await {
            Ok(reply) if reply.status().is_success() => Ok(json::parse(reply.body()).unwrap_or_default().value),
            Ok(reply) => Err(format!("{}: {:.256}", reply.status(), refusal(&reply).message)),
            Err(error) => Err(error.to_string()),
        }
    };
    let asked: Vec<_> = endpoints.iter().take(MAX_ASKED).map(|endpoint| Box::pin(ask(endpoint))).collect();
    select_ok(asked).await.map(|(listing, _)| listing).map_err(|cause| {
        let host = aggregated_api.link.service.host();
        Availability::Failed(
            "FailedDiscoveryCheck",
            format!("failing or missing response from https://{host}{path}: {cause}"),
        )
    })
}

/// Writes a condition that needs no check, however long that takes.
pub(super) async fn declare(api: &Api, name: &str, availability: &Availability) {
    while report(api, name, availability).await.is_err() {
        sleep(RETRY).await;
    }
}

async fn report(api: &Api, name: &str, availability: &Availability) -> Result<()> {
    let target = Target::new(api.builtin(API_SERVICES), "", name).subresource("status");
    let target = target.expect("APIServices have a status");
    let Some(record) = api.store().snapshot().get(&target.key()) else { return Ok(()) };
    let old = target.resource.read(&record).await?;
    let mut new = old.clone();
    new.set_condition(availability.condition(api.now()));
    if new != old {
        let written = api.submit(Call::by_server(), &target, WriteVerb::Update(new)).await;
        if let Err(error) = &written
            && !error.is_conflict()
        {
            tracing::warn!(name, error = ?error.message, "the status of an APIService cannot be written");
        }
        written?;
        tracing::info!(name, ?availability, "an APIService has a new status");
    }
    Ok(())
}
