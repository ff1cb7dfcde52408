//! Counting an answered request in the metrics.

use std::time::Instant;

use http::header::CONTENT_TYPE;
use http::request::Parts;
use roadstead_api::Call;

use super::PROBES;
use super::site::Site;
use crate::media;
use crate::metrics::{Answered, Series};
use crate::reply::Reply;
use crate::route::{Mount, Route, Verb};

impl Site {
    /// Counts an answered request in the metrics. Only what the catalog has becomes a label, so that made-up paths
    /// cannot add series.
    pub(super) fn observe(
        &self,
        head: &Parts,
        route: &Route<'_>,
        call: &Call,
        reply: &Reply,
        started: Instant,
        has_timed_out: bool,
    ) {
        // A probe must not wait while the catalog takes in a large CRD.
        let is_own = route.mount == Mount::Hub && route.virtual_path.is_some() == self.api.hosting().is_some();
        let catalog = (is_own && !route.resource.is_empty()).then(|| self.api.catalog());
        let resource = catalog.as_ref().and_then(|it| it.find(&route.group, &route.version, &route.resource));
        let known =
            resource.is_some_and(|it| route.subresource.is_empty() || it.subresource(&route.subresource).is_some());
        let is_apply = || media::text(head.headers.get(CONTENT_TYPE)).starts_with("application/apply-patch");
        let verb = match route.verb {
            Verb::Patch if is_apply() => "APPLY",
            // As a GET, each wait that times out would count against the server's availability.
            _ if route.is_wait() => "WATCH",
            _ if route.is_stream() => "CONNECT",
            verb => verb.metric_label(),
        };
        let series = match PROBES.iter().find(|probe| route.path == **probe) {
            _ if known => Series::of(verb, route),
            // The host counts the requests of all its virtual clusters as one path.
            _ if !is_own && route.virtual_path.is_some() => Series::of_path(verb, "/virtual"),
            probe => Series::of_path(verb, probe.unwrap_or(&"")),
        };
        let dry_run = if route.query.get("dryRun") == Some("All") { "All" } else { "" };
        let (code, elapsed) = (reply.status().as_u16(), started.elapsed());
        let own_time = (!route.is_long_running()).then(|| elapsed.saturating_sub(call.webhook_time.total()));
        // An eviction's 429 is the answer of a disruption budget.
        let was_terminated = has_timed_out || (code == 429 && route.subresource != "eviction");
        self.server_info.metrics.requests.observe(Answered {
            series,
            dry_run,
            code,
            elapsed,
            own_time,
            was_terminated,
        });
    }
}
