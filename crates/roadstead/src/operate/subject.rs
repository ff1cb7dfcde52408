//! The object that a command is about.

use std::fmt;

use anyhow::bail;
use roadstead_model::{Value, value};
use roadstead_operations::kind::describe_target;
use roadstead_outbound::escape;

use super::flags::TargetFlags;
use super::members::prefix_of;
use crate::client::{DiscoveredResource, ServerConnection};

pub const OPERATIONS: &str = "/apis/roadstead.dev/v1/operations";

/// The command line cannot name an object, whatever the server has.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NoTarget(String);

impl NoTarget {
    pub fn new(why: impl Into<String>) -> Self {
        Self(why.into())
    }
}

/// An object as the command line spells it.
pub struct TypedTarget<'a> {
    pub kind: &'a str,
    pub namespace: Option<&'a str>,
    pub name: &'a str,
}

impl<'a> TypedTarget<'a> {
    /// `KIND/NAME`, or `KIND/NAMESPACE/NAME` as `kubectl get operations` shows a target. With a default kind, also `NAME`.
    pub fn parse(word: &'a str, namespace: Option<&'a str>, default_kind: Option<&'a str>) -> anyhow::Result<Self> {
        let parts: Vec<_> = word.split('/').collect();
        if parts.iter().copied().chain(namespace).any(|part| ["", ".", ".."].contains(&part)) {
            bail!(NoTarget(format!("{word:?} or its namespace has a part that is no name")));
        }
        match (parts.as_slice(), default_kind) {
            (&[name], Some(kind)) | (&[kind, name], _) => Ok(Self { kind, namespace, name }),
            (&[kind, own, name], _) if namespace.is_none_or(|flag| flag == own) => {
                Ok(Self { kind, namespace: Some(own), name })
            }
            _ => bail!(NoTarget(format!("give a target as KIND/NAME, such as deployment/web, not {word:?}"))),
        }
    }

    /// `KIND/NAME KIND/NAME …` or `KIND NAME NAME …`.
    pub fn several(words: &'a [String], namespace: Option<&'a str>) -> anyhow::Result<Vec<Self>> {
        match words {
            [kind, names @ ..] if !kind.contains('/') && !names.is_empty() => {
                if let Some(name) = names.iter().find(|name| name.contains('/')) {
                    bail!(NoTarget(format!("give {name:?} without a kind, or give each target as KIND/NAME")));
                }
                names.iter().map(|name| Self::parse(name, namespace, Some(kind))).collect()
            }
            _ => words.iter().map(|word| Self::parse(word, namespace, None)).collect(),
        }
    }
}

impl TargetFlags {
    /// The one target, as one word.
    pub fn word(&self) -> anyhow::Result<String> {
        if self.words.len() > 1 && self.words.iter().any(|word| word.contains('/')) {
            let words = self.words.join(" ");
            bail!(NoTarget(format!("give one target as KIND/NAME, such as deployment/web, not {words:?}")));
        }
        Ok(self.words.join("/"))
    }
}

#[derive(Clone)]
pub struct NamedObject {
    /// As the `spec.target` of an operation.
    pub reference: Value,
    /// The path that lists it.
    pub collection: String,
}

impl NamedObject {
    /// The one object that the command line names. It need not exist.
    pub async fn find(
        connection: &ServerConnection,
        flags: &TargetFlags,
        default_kind: Option<&str>,
    ) -> anyhow::Result<Self> {
        let word = flags.word()?;
        let typed = TypedTarget::parse(&word, flags.namespace.as_deref(), default_kind)?;
        let resource = connection.resource(typed.kind).await?;
        Ok(Self::of(&resource, typed.namespace.unwrap_or(&connection.namespace), typed.name))
    }

    /// The namespace is passed over if the resource has none.
    pub fn of(resource: &DiscoveredResource, namespace: &str, name: &str) -> Self {
        let mut reference =
            value!({"apiVersion": resource.api_version(), "kind": resource.kind.as_str(), "name": name});
        reference.set("namespace", resource.namespaced.then_some(namespace));
        Self { reference, collection: resource.collection(namespace) }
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

    /// The member that has it, unless it is the server's own.
    pub fn cluster(&self) -> Option<&str> {
        self.reference["cluster"].as_str()
    }

    /// What the paths into its cluster begin with.
    pub fn prefix(&self) -> String {
        self.cluster().map(prefix_of).unwrap_or_default()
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
