//! Validation of a container's volume mounts. Kubernetes reports errors in several of their fields without the index.

use roadstead_model::{Cursor, Value};

use super::PodScope;
use super::paths::DESCENDING;
use crate::core::pod::seen::Seen;
use crate::core::volume_source::NO_BACKSTEPS;

pub(super) fn mounts(mounts: Cursor<'_>, container: &Value, scope: &PodScope<'_>) {
    let devices = &container["volumeDevices"];
    let device_names = texts(devices, "name");
    let device_paths = texts(devices, "devicePath");
    let mut paths = Seen::default();
    for mount in mounts.each() {
        let name = mount.field("name");
        let path = mount.field("mountPath");
        name.required();
        if !scope.volumes.contains_key(name.str()) {
            name.not_found();
        }
        name.check(!device_names.contains(name.str()), "must not already exist in volumeDevices");
        path.required();
        path.check(paths.insert(mount.value()["mountPath"].str()), "must be unique");
        path.check(!device_paths.contains(path.str()), "must not already exist as a path in volumeDevices");
        for (option, field) in mounts.holding(mount.value()).each_field() {
            match option {
                "mountPropagation" => propagation(field, container),
                "recursiveReadOnly" => recursive_read_only(field, &mount),
                "subPath" => _ = field.is(DESCENDING),
                "subPathExpr" => {
                    mount.field(option).check(!mount.has("subPath"), "subPathExpr and subPath are mutually exclusive");
                    field.is(DESCENDING);
                }
                _ => {}
            }
        }
    }
}

pub(super) fn devices(devices: Cursor<'_>, container: &Value, scope: &PodScope<'_>) {
    let mounts = &container["volumeMounts"];
    let mount_names = texts(mounts, "name");
    let mount_paths = texts(mounts, "mountPath");
    let mut names = Seen::default();
    let mut paths = Seen::default();
    for device in devices.each() {
        let name = device.field("name");
        let path = device.field("devicePath");
        let name_text = device.value()["name"].str();
        let path_text = device.value()["devicePath"].str();
        name.required();
        name.check(name.is_zero() || names.insert(name_text), "must be unique");
        match scope.volumes.get(name_text) {
            Some(volume) if volume.has("persistentVolumeClaim") || volume.has("ephemeral") => {}
            Some(_) => {
                name.invalid("can only use volume source type of PersistentVolumeClaim or Ephemeral for block mode")
            }
            None => name.not_found(),
        }
        name.check(!mount_names.contains(name_text), "must not already exist in volumeMounts");
        path.required();
        if path.check(NO_BACKSTEPS.accepts(path_text), "can not contain backsteps ('..')") {
            path.check(paths.insert(path_text), "must be unique");
        }
        path.check(!mount_paths.contains(path_text), "must not already exist as a path in volumeMounts");
    }
}

fn texts<'a>(list: &'a Value, field: &str) -> Seen<&'a str> {
    list.items().iter().map(|item| item[field].str()).collect()
}

fn propagation(mode: Cursor<'_>, container: &Value) {
    mode.one_of(&["Bidirectional", "HostToContainer", "None"]);
    if *mode == "Bidirectional" && !container.at("securityContext.privileged").is_true() {
        mode.forbidden("Bidirectional mount propagation is available only to privileged containers");
    }
}

fn recursive_read_only(mode: Cursor<'_>, mount: &Value) {
    if mode.one_of(&["Disabled", "Enabled", "IfPossible"]) && *mode != "Disabled" {
        if !mount["readOnly"].is_true() {
            mode.forbidden("may only be specified when readOnly is true");
        }
        if mount["mountPropagation"].as_str().is_some_and(|propagation| propagation != "None") {
            mode.forbidden("may only be specified when mountPropagation is None or not specified");
        }
    }
}
