//! Containers of all three sorts.

use roadstead_model::validation::format::{DNS_LABEL, PORT_NAME};
use roadstead_model::{Cursor, FaultReason, Value};

use super::{PodScope, env, mounts, probe, requirements, restart, security};
use crate::core::pod::is_sidecar;
use crate::core::pod::seen::Seen;
use crate::port;

/// What only a container that keeps running may have.
const LONG_RUNNING: [&str; 4] = ["lifecycle", "livenessProbe", "readinessProbe", "startupProbe"];

/// What a container that joins a running pod may not have, besides [`LONG_RUNNING`].
const PLANNED: [&str; 5] = ["ports", "resizePolicy", "resources", "restartPolicy", "restartPolicyRules"];

/// A port on the node: address, protocol and number.
type HostPort<'a> = (&'a str, &'a str, i64);

pub(super) fn validate_all(spec: Cursor<'_>, scope: &PodScope<'_>) {
    let [regular, init, ephemeral] =
        ["containers", "initContainers", "ephemeralContainers"].map(|list| spec.field(list));
    let mut names = Seen::default();
    let mut host_ports = Seen::default();
    regular.required();
    for container in regular.each() {
        common(container, scope, true);
        restart::container(container, scope);
        unique_name(container, &mut names);
        free_host_ports(container, &mut host_ports);
        if scope.spec["hostNetwork"].is_true() {
            host_network_ports(container, scope.is_pod);
        }
    }
    for container in init.each() {
        let sidecar = is_sidecar(&container);
        common(container, scope, sidecar);
        restart::init_container(container, scope);
        if !container["name"].is_zero() {
            unique_name(container, &mut names);
        }
        // Init containers run one at a time, and Kubernetes reports the port errors of any of them at the first.
        free_host_ports(init.item(0).holding(container.value()), &mut Seen::default());
        for field in LONG_RUNNING.iter().filter(|_| !sidecar) {
            container.field(field).absent("may not be set for init containers without restartPolicy=Always");
        }
    }
    let mut ephemeral_names = Seen::default();
    for container in ephemeral.each() {
        common(container, scope, false);
        image_is_trimmed(container);
        if names.contains(container["name"].str()) {
            container.field("name").duplicate();
        }
        unique_name(container, &mut ephemeral_names);
        let target = container.field("targetContainerName");
        if !target.is_zero() && !names.contains(target.str()) {
            target.not_found();
        }
        takes_nothing_new(container);
    }
}

/// A template may have a blank image for a controller to fill in; a pod may not.
pub(in crate::core::pod) fn image_is_trimmed(container: Cursor<'_>) {
    let image = container.field("image");
    image.check(image.str().trim() == image.str(), "must not have leading or trailing whitespace");
}

fn common(container: Cursor<'_>, scope: &PodScope<'_>, long_running: bool) {
    let name = container.field("name");
    if name.required() {
        name.is(DNS_LABEL);
    }
    container.field("image").required();
    for (name, field) in container.each_field() {
        match name {
            "env" => env::variables(field, scope),
            "envFrom" => env::sources(field),
            "imagePullPolicy" => _ = field.one_of(&["Always", "IfNotPresent", "Never"]),
            "lifecycle" if long_running => probe::lifecycle(field, scope.spec),
            "livenessProbe" | "startupProbe" if long_running => probe::fatal(field),
            "ports" => ports(field),
            "readinessProbe" if long_running => probe::readiness(field),
            "resizePolicy" => requirements::resize_policies(field, scope.spec),
            "resources" => requirements::container(field, scope),
            "securityContext" => security::container(field, scope),
            "terminationMessagePolicy" => _ = field.one_of(&["File", "FallbackToLogsOnError"]),
            "volumeDevices" => mounts::devices(field, &container, scope),
            "volumeMounts" => mounts::mounts(field, &container, scope),
            _ => {}
        }
    }
}

fn unique_name<'a>(container: Cursor<'a>, names: &mut Seen<&'a str>) {
    if !names.insert(container.value()["name"].str()) {
        container.field("name").duplicate();
    }
}

fn ports(ports: Cursor<'_>) {
    let mut names = Seen::default();
    for port in ports.each() {
        let name = port.field("name");
        let number = port.field("containerPort");
        if !name.is_zero() && name.is(PORT_NAME) && !names.insert(port.value()["name"].str()) {
            name.duplicate();
        }
        if number.required() {
            port::number(number);
        }
        if !port["hostPort"].is_zero() {
            port::number(port.field("hostPort"));
        }
        port.field("protocol").one_of(port::PROTOCOLS);
    }
}

fn free_host_ports<'a>(container: Cursor<'a>, taken: &mut Seen<HostPort<'a>>) {
    for (index, port) in container.value()["ports"].items().iter().enumerate() {
        let wanted @ (address, protocol, number) =
            (port["hostIP"].str(), port["protocol"].str(), port["hostPort"].int());
        if number != 0 && !taken.insert(wanted) {
            let shown = Value::from(format!("{protocol}/{address}/{number}"));
            container.field("ports").item(index).field("hostPort").fault_showing(FaultReason::Duplicate, &shown, "");
        }
    }
}

fn host_network_ports(container: Cursor<'_>, is_pod: bool) {
    for port in container.field("ports").each() {
        let host = port.field("hostPort");
        let same = host.int() == port["containerPort"].int() || host.is_zero() && !is_pod;
        host.check(same, "must match `containerPort` when `hostNetwork` is true");
    }
}

fn takes_nothing_new(container: Cursor<'_>) {
    const RULE: &str = "cannot be set for an Ephemeral Container";
    for (name, field) in container.each_field() {
        if LONG_RUNNING.contains(&name) || PLANNED.contains(&name) && !(name == "resources" && field.is_zero()) {
            field.forbidden(RULE);
        }
    }
    for mount in container.field("volumeMounts").each() {
        mount.field("subPath").absent(RULE);
        mount.field("subPathExpr").absent(RULE);
    }
}
