//! The object that a command is about.

use std::fmt;

use anyhow::bail;
use roadstead_model::{Value, value};
use roadstead_operations::kind::describe_target;
use roadstead_outbound::escape;

use super::flags::TargetFlags;
use crate::client::ServerConnection;

pub const OPERATIONS: &str = "/apis/roadstead.dev/v1/operations";

/// The command line cannot name an object, whatever the server has.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NoTarget(String);

pub struct NamedObject {
    /// As the `spec.target` of an operation.
    pub reference: Value,
    /// The path that lists it.
    pub collection: String,
}

impl NamedObject {
    /// What the command line names. The object need not exist.
    pub async fn find(
        connection: &ServerConnection,
        flags: &TargetFlags,
        default_kind: Option<&str>,
    ) -> anyhow::Result<Self> {
        let (typed, namespace) = (flags.words.join("/"), flags.namespace.as_deref());
        let parts: Vec<_> = typed.split('/').collect();
        let (kind, namespace, name) = match (parts.as_slice(), default_kind) {
            _ if parts.iter().copied().chain(namespace).any(|part| ["", ".", ".."].contains(&part)) => {
                bail!(NoTarget(format!("{typed:?} or its namespace has a part that is no name")))
            }
            (&[name], Some(kind)) | (&[kind, name], _) => (kind, namespace, name),
            // As `kubectl get operations` shows a target.
            (&[kind, own, name], _) if flags.words.len() == 1 && namespace.is_none_or(|flag| flag == own) => {
                (kind, Some(own), name)
            }
            _ => {
                let words = flags.words.join(" ");
                bail!(NoTarget(format!("give one target as KIND/NAME, such as deployment/web, not {words:?}")))
            }
        };
        let (resource, namespace) = (connection.resource(kind).await?, namespace.unwrap_or(&connection.namespace));
        let mut reference =
            value!({"apiVersion": resource.api_version(), "kind": resource.kind.as_str(), "name": name});
        reference.set("namespace", resource.namespaced.then_some(namespace));
        Ok(Self { reference, collection: resource.collection(namespace) })
    }

    pub fn operation(name: &str) -> Self {
        let reference = value!({"apiVersion": "roadstead.dev/v1", "kind": "Operation", "name": name});
        Self { reference, collection: OPERATIONS.into() }
    }

    pub fn is_operation(&self) -> bool {
        self.collection == OPERATIONS
    }

    pub fn name(&self) -> &str {
        self.reference["name"].str()
    }

    pub fn path(&self) -> String {
        format!("{}/{}", self.collection, escape(self.name()))
    }
}

impl fmt::Display for NamedObject {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&describe_target(&value!({"spec": {"target": &self.reference}})))
    }
}
