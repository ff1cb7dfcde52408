//! The prose for the built-in types, which the build script embeds.

use std::io::Read;

use flate2::read::DeflateDecoder;
use roadstead_model::{Value, json};

const COMPRESSED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptions.deflate"));

pub(crate) struct Descriptions(Value);

impl Descriptions {
    pub(crate) fn load() -> Self {
        let mut text = Vec::new();
        DeflateDecoder::new(COMPRESSED).read_to_end(&mut text).expect("the build script compressed it");
        Self(json::parse_stored(&text).expect("the build script wrote JSON"))
    }

    /// What is said about a type.
    pub(crate) fn of_type(&self, name: &str) -> Option<&str> {
        self.of_field(name, "")
    }

    /// What is said about a field of a type.
    pub(crate) fn of_field(&self, type_name: &str, field: &str) -> Option<&str> {
        self.0[type_name][field].as_str().or_else(|| self.of_beta_field(type_name, field))
    }

    /// A beta version is described in the words of `v1`, wherever that has the field.
    fn of_beta_field(&self, type_name: &str, field: &str) -> Option<&str> {
        let (package, name) = type_name.rsplit_once('.')?;
        let (group, _) = package.rsplit_once('.').filter(|(_, version)| version.contains("beta"))?;
        let in_stable = |name: &str, field: &str| self.0[format!("{group}.v1.{name}").as_str()][field].as_str();

        match (name, field) {
            ("Device", "basic") => in_stable("Device", ""),
            ("BasicDevice", _) => in_stable("Device", field),
            ("DeviceRequest", _) => in_stable(name, field).or_else(|| in_stable("ExactDeviceRequest", field)),
            _ => in_stable(name, field),
        }
    }

    /// What is said about `apiVersion`, `kind` or `metadata`, which mean the same in every kind.
    pub(crate) fn of_common_field(&self, field: &str) -> Option<&str> {
        self.of_field("io.k8s.api.core.v1.Pod", field)
    }
}
