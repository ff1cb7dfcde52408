//! A policy or a Cluster that a command is about.

use std::fmt;
use std::str::FromStr;

use roadstead_model::Value;
use roadstead_model::validation::format::DNS_SUBDOMAIN;
use roadstead_outbound::escape;

use crate::client::{ListQuery, ServerConnection};

/// How often an object is read anew because somebody else has written it meanwhile.
const TRIES: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub enum HubKind {
    Propagation,
    ClusterPropagation,
    Cluster,
}

impl HubKind {
    fn singular(self) -> &'static str {
        match self {
            Self::Propagation => "propagation",
            Self::ClusterPropagation => "clusterpropagation",
            Self::Cluster => "cluster",
        }
    }

    /// Its objects in all namespaces.
    pub async fn list(self, connection: &ServerConnection) -> anyhow::Result<Vec<(HubObject, Value)>> {
        self.list_where(connection, |_| true).await
    }

    /// Those of its objects that `is_kept` picks.
    pub async fn list_where(
        self,
        connection: &ServerConnection,
        is_kept: impl Fn(&Value) -> bool,
    ) -> anyhow::Result<Vec<(HubObject, Value)>> {
        let path = format!("/apis/roadstead.dev/v1/{}s", self.singular());
        let with_target = |object: Value| {
            let target = HubObject { kind: self, namespace: object.namespace().into(), name: object.name().into() };
            is_kept(&object).then_some((target, object))
        };
        connection.list(&path, ListQuery::ALL, with_target).await.map_err(|error| connection.explain(error))
    }
}

#[derive(Clone)]
pub struct HubObject {
    pub kind: HubKind,
    /// The object's namespace. It is empty unless this is a Propagation that has been [placed](Self::in_namespace).
    namespace: String,
    name: String,
}

impl FromStr for HubObject {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        let advice = "give propagation/NAME, clusterpropagation/NAME or cluster/NAME";
        let (kind, name) = word.split_once('/').filter(|(_, name)| DNS_SUBDOMAIN.accepts(name)).ok_or(advice)?;
        let kind = match kind.to_lowercase().trim_end_matches(".roadstead.dev") {
            "propagation" | "propagations" | "prop" => HubKind::Propagation,
            "clusterpropagation" | "clusterpropagations" | "cprop" => HubKind::ClusterPropagation,
            "cluster" | "clusters" => HubKind::Cluster,
            _ => return Err(advice),
        };
        Ok(Self { kind, namespace: String::new(), name: name.into() })
    }
}

impl HubObject {
    /// The target in the namespace of the command line, or else in that of the context.
    pub fn in_namespace(&self, flag: Option<&str>, connection: &ServerConnection) -> Self {
        let namespace = if self.kind == HubKind::Propagation { flag.unwrap_or(&connection.namespace) } else { "" };
        Self { namespace: namespace.into(), ..self.clone() }
    }

    pub fn path(&self) -> String {
        let scope = match self.kind {
            HubKind::Propagation => format!("/namespaces/{}", escape(&self.namespace)),
            _ => String::new(),
        };
        format!("/apis/roadstead.dev/v1{scope}/{}s/{}", self.kind.singular(), escape(&self.name))
    }

    pub async fn get(&self, connection: &ServerConnection) -> anyhow::Result<Value> {
        connection.api.get(&self.path()).await.map_err(|error| connection.explain(error))
    }

    /// The object, unless it does not exist.
    pub async fn find(&self, connection: &ServerConnection) -> anyhow::Result<Option<Value>> {
        match connection.api.get(&self.path()).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            outcome => outcome.map(Some).map_err(|error| connection.explain(error)),
        }
    }

    /// Changes the object by an update, and returns it as it was before. It is sent even if nothing changes, so that whoever
    /// may not update it is told so.
    pub async fn update(&self, connection: &ServerConnection, change: impl Fn(&mut Value)) -> anyhow::Result<Value> {
        let mut tries = 0;
        loop {
            let before = self.get(connection).await?;
            let mut after = before.clone();
            change(&mut after);
            tries += 1;
            match connection.api.put(&self.path(), &after).await {
                Ok(_) => return Ok(before),
                Err(error) if error.code() == Some(409) && tries < TRIES => {}
                Err(error) => return Err(connection.explain(error)),
            }
        }
    }
}

impl fmt::Display for HubObject {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.kind.singular(), self.name)?;
        if self.namespace.is_empty() { Ok(()) } else { write!(out, " in {}", self.namespace) }
    }
}
