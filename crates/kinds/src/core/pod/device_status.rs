//! The rules for what a pod's status says of its devices: their claims and their health.

use std::collections::{HashMap, HashSet};

use roadstead_model::validation::format::{DNS_LABEL, DNS_SUBDOMAIN};
use roadstead_model::{Cursor, Release, Value};

const MAX_HEALTH_MESSAGE_BYTES: usize = 1024;

const CLAIM_PREFIX: &str = "claim:";

pub(super) fn validate(status: Cursor<'_>, spec: &Value) {
    claims(status.field("resourceClaimStatuses"), spec);
    if let Some(claim) = status.field("extendedResourceClaimStatus").present() {
        extended_claim(claim, spec);
    }
    health(status, "initContainerStatuses", &spec["initContainers"]);
    health(status, "containerStatuses", &spec["containers"]);
    for container in status.field("ephemeralContainerStatuses").each() {
        container.field("allocatedResourcesStatus").absent("must not be specified in container status");
    }
}

fn claims(statuses: Cursor<'_>, spec: &Value) {
    let known: HashSet<_> = spec["resourceClaims"].items().iter().map(|claim| claim["name"].str()).collect();
    let mut seen = HashSet::new();
    for status in statuses.each() {
        let name = status.field("name");
        name.check(known.contains(name.str()), "must match the name of an entry in `spec.resourceClaims`");
        name.unique(&mut seen);
        if let Some(claim) = status.field("resourceClaimName").present() {
            let blamed = if status.features().since(Release::V1_36) { claim } else { name };
            blamed.text_is(claim.str(), DNS_SUBDOMAIN);
        }
    }
}

/// The claim that the scheduler has made for the containers' extended resources.
fn extended_claim(claim: Cursor<'_>, spec: &Value) {
    const NO_CONTAINER: &str = "must match the name of an entry in spec.initContainers.name or spec.containers.name";
    const NO_RESOURCE: &str = "must match the extended resource name of an entry in \
        spec.initContainers.resources.requests or spec.containers.resources.requests";

    let name = claim.field("resourceClaimName");
    if name.required() {
        name.is(DNS_SUBDOMAIN);
    }
    let mappings = claim.field("requestMappings");
    mappings.needed("at least one request mapping is required");

    // From 1.35 on, several requests may serve one resource of a container.
    let key = ["containerName", "resourceName", "requestName"];
    let key = if claim.features().since(Release::V1_35) { &key[..] } else { &key[..2] };
    let containers = by_name(spec["initContainers"].items().iter().chain(spec["containers"].items()));
    let mut seen = HashSet::new();
    for (mapping, value) in mappings.each().zip(mappings.value().items()) {
        let resource = mapping.field("resourceName");
        match containers.get(value["containerName"].str()) {
            Some(container) => _ = resource.check(requests(container, resource.str()), NO_RESOURCE),
            None => mapping.field("containerName").invalid_showing(value["containerName"].str(), NO_CONTAINER),
        }
        // Kubernetes leaves the mapping out of this path.
        claim.field("requestName").holding(&value["requestName"]).is(DNS_LABEL);
        if !seen.insert(key.iter().map(|field| value[*field].str()).collect::<Vec<_>>()) {
            key.iter().for_each(|field| mapping.field(field).duplicate());
        }
    }
}

fn health(pod_status: Cursor<'_>, list: &str, containers: &Value) {
    let statuses = pod_status.field(list);
    if !statuses.items().iter().any(|status| status.has("allocatedResourcesStatus")) {
        return;
    }
    let containers = by_name(containers.items().iter());
    let claimed = claimed_names(&containers, pod_status);
    for status in statuses.each() {
        let container = containers.get_key_value(status["name"].str());
        for resource in status.field("allocatedResourcesStatus").each() {
            let name = resource.field("name");
            match (container, name.str().strip_prefix(CLAIM_PREFIX)) {
                (Some((container, _)), Some(claim)) => {
                    let parts = claim.split_once('/').filter(|(_, request)| !request.is_empty());
                    let (claim, request) = parts.unwrap_or((claim, ""));
                    let rule = "must match one of the container's resource claims in a format \
                        'claim:<claimName>/<request>' or 'claim:<claimName>' if request is empty";
                    name.check(claimed.contains(&[*container, claim, request]), rule);
                }
                (Some((_, container)), None) => {
                    name.check(requests(container, name.str()), "must match one of the container's resource requests");
                }
                // Kubernetes accepts the status of a container that the pod does not have.
                (None, _) => {}
            }
            devices(resource.field("resources"));
        }
    }
}

/// Each container, claim and request by which a status may name devices. The request is empty for a whole claim.
fn claimed_names<'a>(containers: &HashMap<&'a str, &'a Value>, pod_status: Cursor<'a>) -> HashSet<[&'a str; 3]> {
    let mut names = HashSet::new();
    for (&name, &container) in containers {
        let claims = container.at("resources.claims").items();
        names.extend(claims.iter().map(|claim| [name, claim["name"].str(), claim["request"].str()]));
    }
    if pod_status.features().since(Release::V1_37) {
        let claim = &pod_status.value()["extendedResourceClaimStatus"];
        for mapping in claim["requestMappings"].items() {
            names.insert([
                mapping["containerName"].str(),
                claim["resourceClaimName"].str(),
                mapping["requestName"].str(),
            ]);
        }
    }
    names
}

fn devices(devices: Cursor<'_>) {
    let mut ids = HashSet::new();
    for device in devices.each() {
        device.field("resourceID").unique(&mut ids);
        device.field("health").one_of(&["Healthy", "Unhealthy", "Unknown"]);
        if let Some(message) = device.field("message").present() {
            message.needed("must be non-empty if specified");
            message.max_bytes(MAX_HEALTH_MESSAGE_BYTES);
        }
    }
}

fn by_name<'a>(containers: impl Iterator<Item = &'a Value>) -> HashMap<&'a str, &'a Value> {
    containers.map(|container| (container["name"].str(), container)).collect()
}

fn requests(container: &Value, resource: &str) -> bool {
    container.at("resources.requests")[resource].is_set()
}
