//! Names in the form in which a client will look for them.
//!
//! A client that lists `shop@eu` as a namespace looks the objects up under that namespace, so they must have it.
//!
//! k9s does so, and it also parses a node's name as the value of a label before it shows the node's pods. That fails
//! for `n1@eu`, with no request that could be answered otherwise. So k9s is shown `n1_eu`.

use http::header::USER_AGENT;
use roadstead_api::{Object, Result};
use roadstead_model::{Str, Value};
use roadstead_store::{Envelope, Record, stored};

use super::{FleetKind, FleetRequest};
use crate::names::{self, NODE_SEPARATOR};

/// How the objects in the reply to one request differ from those in the mirror.
#[derive(Clone)]
pub struct Spelling {
    /// The namespace in the request's path, if that has a cluster.
    namespace: Option<Str>,
    /// The field that names a node, if the client cannot take an `@` there.
    node_field: Option<&'static str>,
}

impl FleetRequest {
    /// The spelling for a request with this namespace in its path. `None` if the objects are shown as they are.
    pub fn spelling(&self, kind: &FleetKind, namespace: &str) -> Option<Spelling> {
        let is_k9s = self.headers.get(USER_AGENT).is_some_and(|agent| agent.as_bytes().starts_with(b"k9s"));
        let node_field = if is_k9s { names::node_field(&kind.group_kind()) } else { None };
        let namespace = names::split(namespace).map(|_| Str::from(namespace));
        (namespace.is_some() || node_field.is_some()).then_some(Spelling { namespace, node_field })
    }
}

impl Spelling {
    /// A record as the client is to see it.
    pub fn record(&self, record: &Record) -> Result<Record> {
        let mut object = stored::decode(record)?;
        self.apply(&mut object);
        let envelope = Envelope {
            version: record.version(),
            uid: record.uid(),
            labels: &record.labels().collect::<Vec<_>>(),
            fields: &record.fields().collect::<Vec<_>>(),
            owners: &[],
            deleting: record.is_deleting(),
            hidden: record.hidden(),
            body: &stored::body_of(&object),
        };
        Ok(Record::new(record.key().clone(), record.revision(), envelope.encode()))
    }

    /// An object as the client is to see it.
    pub fn object(&self, object: Object) -> Result<Object> {
        Ok(match object {
            Object::Stored(record) => Object::Stored(self.record(&record)?),
            Object::Made(mut object) => {
                self.apply(&mut object);
                Object::Made(object)
            }
        })
    }

    fn apply(&self, object: &mut Value) {
        if let Some(namespace) = &self.namespace
            && !object.namespace().is_empty()
        {
            object.set("metadata.namespace", namespace);
        }
        if let Some(field) = self.node_field
            && let Some((node, cluster)) = names::split(object.at(field).str())
        {
            let spelled = format!("{node}{NODE_SEPARATOR}{cluster}");
            object.set(field, spelled);
        }
    }
}
