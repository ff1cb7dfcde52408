//! The namespace that each object of the files is meant for.

use std::collections::HashMap;

use anyhow::ensure;
use roadstead_model::Value;

use super::Manifests;
use crate::client::DiscoveredResource;

impl Manifests {
    /// Gives each object of a namespaced kind a namespace, and takes it from the others.
    ///
    /// As with kubectl, an object that names another namespace than `-n` is an error: `-n staging` must not write to
    /// production.
    pub fn place(&mut self, resources: &[DiscoveredResource], flag: Option<&str>, default: &str) -> anyhow::Result<()> {
        let mut is_namespaced = HashMap::new();
        for crd in self.objects.iter().map(|it| &it.object).filter(|it| it["kind"] == "CustomResourceDefinition") {
            let kind = (crd.at("spec.group").str().to_owned(), crd.at("spec.names.kind").str().to_owned());
            is_namespaced.insert(kind, *crd.at("spec.scope") != "Cluster");
        }
        is_namespaced.extend(resources.iter().map(|it| ((it.group.clone(), it.kind.clone()), it.namespaced)));

        for manifest in &mut self.objects {
            let object = &mut manifest.object;
            // The server has the better words for a kind that does not exist.
            if is_namespaced.get(&group_and_kind(object)) == Some(&false) {
                object.take("metadata.namespace");
            } else if object.namespace().is_empty() {
                object.set("metadata.namespace", flag.unwrap_or(default));
            } else if let Some(flag) = flag {
                let (origin, own) = (&manifest.origin, object.namespace());
                ensure!(own == flag, "{origin} names the namespace {own:?}, but -n says {flag:?}");
            }
        }
        Ok(())
    }
}

/// What identifies an object's kind, whichever version it is written in.
pub fn group_and_kind(object: &Value) -> (String, String) {
    let group = object["apiVersion"].str().split_once('/').map_or("", |(group, _)| group);
    (group.into(), object["kind"].str().into())
}
