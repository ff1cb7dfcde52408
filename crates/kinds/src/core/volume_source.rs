//! The sources of storage that both pods and PersistentVolumes can name.

use roadstead_model::validation::Format;
use roadstead_model::validation::format::{DNS_LABEL, DNS_SUBDOMAIN};
use roadstead_model::{Cursor, Value};

/// The longest name of a CSI driver.
const MAX_DRIVER_NAME: usize = 63;

/// The longest name of a Quobyte tenant.
const MAX_TENANT: usize = 64;

/// An iSCSI initiator is named after the volume and the portal, in at most this many bytes.
const MAX_INITIATOR: usize = 64;

const HOST_PATH_TYPES: &[&str] =
    &["", "BlockDevice", "CharDevice", "Directory", "DirectoryOrCreate", "File", "FileOrCreate", "Socket"];

/// A path that never steps up.
pub const NO_BACKSTEPS: Format = Format::new(|path| path.split('/').all(|part| part != ".."), "must not contain '..'");

const REGISTRY_RULE: &str = "must be a host:port pair or multiple pairs separated by commas";

/// Fills in the defaults of whichever source a volume, or a PersistentVolume's spec, holds.
pub fn apply_defaults(holder: &mut Value) {
    for (kind, source) in holder.as_object_mut().into_iter().flat_map(|fields| fields.iter_mut()) {
        let defaults: &[(&str, &str)] = match kind {
            _ if source.is_null() => &[],
            "azureDisk" => {
                source.set_default("readOnly", false);
                &[("cachingMode", "ReadWrite"), ("fsType", "ext4"), ("kind", "Shared")]
            }
            "hostPath" => &[("type", "")],
            "iscsi" => &[("iscsiInterface", "default")],
            "rbd" => &[("keyring", "/etc/ceph/keyring"), ("pool", "rbd"), ("user", "admin")],
            "scaleIO" => &[("fsType", "xfs"), ("storageMode", "ThinProvisioned")],
            _ => &[],
        };
        defaults.iter().for_each(|(field, default)| source.set_default(field, *default));
    }
}

/// The rules that a source has in pods and PersistentVolumes alike. `kind` is the name of its field, such as `nfs`.
pub fn validate(kind: &str, source: Cursor<'_>) {
    for field in required_fields(kind) {
        source.field(field).required();
    }
    match kind {
        "awsElasticBlockStore" | "gcePersistentDisk" => {
            let partition = source.field("partition");
            if !partition.is_zero() {
                partition.within(1..=255);
            }
        }
        "azureDisk" => azure_disk(source),
        "cinder" => secret_is_named(source),
        "fc" => fibre_channel(source),
        "flexVolume" => flex_options(source.field("options")),
        "flocker" => flocker(source),
        "hostPath" if !source["path"].is_zero() => {
            source.field("path").is(NO_BACKSTEPS);
            source.field("type").one_of(HOST_PATH_TYPES);
        }
        "iscsi" => iscsi(source),
        "nfs" => _ = source.field("path").check(source["path"].str().starts_with('/'), "must be an absolute path"),
        "quobyte" => quobyte(source),
        "storageos" => {
            source.field("volumeName").is_empty_or(DNS_LABEL);
            source.field("volumeNamespace").is_empty_or(DNS_LABEL);
            secret_is_named(source);
        }
        _ => {}
    }
}

/// The name of a CSI driver, which may have capitals.
pub fn validate_driver_name(name: Cursor<'_>) {
    name.required();
    name.max_bytes(MAX_DRIVER_NAME);
    name.object_to(name.str(), DNS_SUBDOMAIN.objections(&name.str().to_lowercase()));
}

/// Requires the `name` of a volume to leave room for the iSCSI initiator that is derived from it.
pub fn validate_initiator_length(blamed: Cursor<'_>, name: &str, iscsi: &Value) {
    if iscsi.has("initiatorName") && name.len() + 1 + iscsi["targetPortal"].str().len() > MAX_INITIATOR {
        blamed.invalid(format_args!(
            "Total length of <volume name>:<iscsi.targetPortal> must be under {MAX_INITIATOR} characters \
             if iscsi.initiatorName is specified."
        ));
    }
}

/// How long a service account's token for a volume may last: from ten minutes to what 32 bits hold.
pub fn token_lifetime(seconds: Cursor<'_>) {
    seconds.check(seconds.int() >= 600, "may not specify a duration less than 10 minutes");
    seconds.check(seconds.int() <= 1 << 32, "may not specify a duration larger than 2^32 seconds");
}

fn required_fields(kind: &str) -> &'static [&'static str] {
    match kind {
        "awsElasticBlockStore" | "cinder" | "portworxVolume" => &["volumeID"],
        "azureDisk" => &["diskName", "diskURI"],
        "azureFile" => &["secretName", "shareName"],
        "cephfs" => &["monitors"],
        "flexVolume" => &["driver"],
        "gcePersistentDisk" => &["pdName"],
        "glusterfs" => &["endpoints", "path"],
        "hostPath" => &["path"],
        "iscsi" => &["targetPortal", "iqn"],
        "nfs" => &["server", "path"],
        "photonPersistentDisk" => &["pdID"],
        "quobyte" => &["volume"],
        "rbd" => &["monitors", "image"],
        "scaleIO" => &["gateway", "system", "volumeName"],
        "storageos" => &["volumeName"],
        "vsphereVolume" => &["volumePath"],
        _ => &[],
    }
}

fn secret_is_named(source: Cursor<'_>) {
    if source.has("secretRef") {
        source.field("secretRef.name").required();
    }
}

fn azure_disk(disk: Cursor<'_>) {
    disk.field("cachingMode").absent_or_one_of(&["None", "ReadOnly", "ReadWrite"]);
    disk.field("kind").absent_or_one_of(&["Dedicated", "Managed", "Shared"]);
    let (prefix, form) = match disk["kind"].str() {
        "Managed" => (
            "/subscriptions/",
            "/subscriptions/{sub-id}/resourcegroups/{group-name}/providers/microsoft.compute/disks/{disk-id}",
        ),
        _ => ("https://", "https://{account-name}.blob.core.windows.net/{container-name}/{disk-name}.vhd"),
    };
    if !disk["diskURI"].str().starts_with(prefix) {
        disk.field("diskURI").unsupported(&[form]);
    }
}

fn fibre_channel(source: Cursor<'_>) {
    let targets = source.field("targetWWNs");
    let lun = source.field("lun");
    if !targets.is_zero() {
        targets.check(source["wwids"].is_zero(), "targetWWNs and wwids can not be specified simultaneously");
        if lun.needed_set("lun is required if targetWWNs is specified") {
            lun.within(0..=255);
        }
    } else if source["wwids"].is_zero() {
        targets.missing("must specify either targetWWNs or wwids, but not both");
    }
}

fn flex_options(options: Cursor<'_>) {
    for (key, option) in options.each_entry() {
        let domain = format!(".{}", key.split('/').next().unwrap_or_default().to_lowercase());
        let reserved = domain.ends_with(".kubernetes.io") || domain.ends_with(".k8s.io");
        option.holding(&key.into()).check(!reserved, "kubernetes.io and k8s.io namespaces are reserved");
    }
}

fn flocker(source: Cursor<'_>) {
    let name = source.field("datasetName");
    match (name.is_zero(), source["datasetUUID"].is_zero()) {
        (true, true) => source.missing("one of datasetName and datasetUUID is required"),
        (false, false) => {
            source.invalid_showing("resource", "datasetName and datasetUUID can not be specified simultaneously")
        }
        _ => {}
    }
    name.check(!name.str().contains('/'), "must not contain '/'");
}

fn iscsi(source: Cursor<'_>) {
    source.field("lun").within(0..=255);
    if source["chapAuthDiscovery"].is_true() || source["chapAuthSession"].is_true() {
        source.field("secretRef").required_set();
    }
}

/// The names of an iSCSI target and initiator. `hint` follows the refusal of a name that has none of the known forms.
pub fn validate_iscsi_names(source: Cursor<'_>, hint: &str) {
    let target = source.field("iqn");
    let initiator = source.field("initiatorname").holding(&source["initiatorName"]);
    for name in [Some(target).filter(|target| !target.is_zero()), initiator.present()].into_iter().flatten() {
        let hint = if matches!(name.str().get(..3), Some("iqn" | "eui" | "naa")) { "" } else { hint };
        name.check(is_iscsi_name(name.str()), format_args!("must be valid format{hint}"));
    }
}

fn is_iscsi_name(name: &str) -> bool {
    let digits = |count: usize| name.len() == 4 + count && name.bytes().skip(4).all(|b| b.is_ascii_alphanumeric());
    match name.get(..3) {
        Some("eui") => digits(16),
        Some("naa") => digits(32),
        Some("iqn") => {
            let Some((authority, target)) = name.split_once(':') else { return false };
            let shape = b"iqn.0000-00.";
            let dated = authority.bytes().zip(shape).all(|(b, &like)| b == like || like == b'0' && b.is_ascii_digit());
            dated
                && authority.len() > shape.len()
                && authority.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.'))
                && !target.is_empty()
                && !target.bytes().any(|byte| byte.is_ascii_whitespace() || b",;*&$|".contains(&byte))
        }
        _ => false,
    }
}

fn quobyte(source: Cursor<'_>) {
    let registry = source.field("registry");
    if !registry.needed(REGISTRY_RULE) {
        return;
    }
    if source["tenant"].str().len() > MAX_TENANT {
        return source
            .field("tenant")
            .missing(format_args!("must be a UUID and may not exceed a length of {MAX_TENANT} characters"));
    }
    let has_port = |address: &str| {
        let bracketed = |host: &str| host.starts_with('[') && host.ends_with(']');
        address.rsplit_once(':').is_some_and(|(host, _)| bracketed(host) || !host.contains([':', '[', ']']))
    };
    registry.check(registry.str().split(',').all(has_port), REGISTRY_RULE);
}
