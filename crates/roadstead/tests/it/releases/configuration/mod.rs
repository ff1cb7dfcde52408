//! The structured configuration of authentication and authorization.

mod authentication;
mod authorization;

use crate::harness::{Scratch, Value, value};

/// Writes a configuration file as an editor on Windows would, and returns its path.
fn write_config(dir: &Scratch, kind: &str, mut config: Value) -> String {
    config.make_object().extend(value!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": kind}).entries().iter());
    let text = String::from_utf8(roadstead_model::yaml::to_vec(&config)).unwrap();
    dir.write(kind, &format!("\u{feff}# ours\n{text}").replace('\n', "\r\n"))
}
