//! How objects are shown: whole, as metadata or as a table's rows, in the encoding that the request accepts.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use http::HeaderMap;
use roadstead_api::catalog::Form;
use roadstead_api::query::Projection;
use roadstead_api::{Api, Object, Result, Target};
use roadstead_model::time::Timestamp;
use roadstead_model::{Status, Value, protobuf, value};
use roadstead_store::stored::Outline;
use roadstead_store::{Record, Revision, stored};

use super::{encoding_cache, query, row};
use crate::media::{self, Clause, Encoding};
use crate::reply::{self, Reply, STATUS};
use crate::route::{Route, Verb};

/// The forms of one version of `meta.k8s.io`.
pub(super) struct MetaForms {
    metadata: Form,
    table: Form,
}

static META_FORMS: LazyLock<[MetaForms; 2]> = LazyLock::new(|| {
    ["meta.k8s.io/v1", "meta.k8s.io/v1beta1"].map(|version| MetaForms {
        metadata: Form::meta(version, "PartialObjectMetadata"),
        table: Form::meta(version, "Table"),
    })
});

#[derive(Clone, Copy)]
pub(super) enum Presentation {
    Whole,
    Metadata(&'static MetaForms),
    Table(&'static MetaForms, RowObject),
}

/// `?includeObject=`
#[derive(Clone, Copy)]
pub(super) enum RowObject {
    None,
    Metadata,
    Whole,
}

#[derive(Clone)]
pub(super) struct Presenter {
    pub api: Api,
    pub target: Target,
    pub encoding: Encoding,
    pub view: Presentation,
    /// The only fields to show of each object. A table's cells are still made from all.
    pub projection: Option<Arc<Projection>>,
    /// Whether the request is a read. What a write returns is seldom asked for again, so its encoding is not cached.
    is_read: bool,
}

impl Presenter {
    /// A presenter for the whole object in the reply to a write.
    pub fn of_written(api: &Api, target: Target, encoding: Encoding) -> Self {
        Self { api: api.clone(), target, encoding, view: Presentation::Whole, projection: None, is_read: false }
    }

    /// A presenter for the best encoding and view that the request accepts.
    pub fn negotiate(api: &Api, headers: &HeaderMap, route: &Route<'_>, target: &Target) -> Result<Self> {
        let is_list = matches!(route.verb, Verb::List | Verb::DeleteCollection);
        let is_read = matches!(route.verb, Verb::Get | Verb::List | Verb::Watch);
        let offer = |clause: &Clause<'_>| {
            let view = view(clause, route, is_list)?;
            let encoding = clause.encoding().filter(|encoding| match (encoding, view) {
                (Encoding::Yaml, _) => route.verb != Verb::Watch,
                (Encoding::Protobuf, Presentation::Whole) => target.form().is_builtin(),
                (Encoding::Protobuf, Presentation::Table(..)) => false,
                _ => true,
            })?;
            Some(Self { api: api.clone(), target: target.clone(), encoding, view, projection: None, is_read })
        };
        let mut chosen = media::accepted(headers).iter().find_map(offer).ok_or_else(|| match route.verb {
            Verb::Watch => {
                media::none_of(&["application/json;stream=watch", "application/vnd.kubernetes.protobuf;stream=watch"])
            }
            _ => media::none_of(&Encoding::ALL.map(Encoding::media_type)),
        })?;
        if is_read {
            chosen.projection = query::projection(&route.query)?;
        }
        match (chosen.view, route.query.get("includeObject")) {
            (Presentation::Table(..), Some(other)) if !["None", "Metadata", "Object"].contains(&other) => {
                Err(Status::bad_request(format_args!("includeObject must be None, Metadata or Object, not {other:?}")))
            }
            _ => Ok(chosen),
        }
    }

    /// A presenter whose rows have at least its object's metadata.
    pub fn with_metadata(&self) -> Self {
        let view = match self.view {
            Presentation::Table(forms, RowObject::None) => Presentation::Table(forms, RowObject::Metadata),
            view => view,
        };
        Self { view, ..self.clone() }
    }

    /// Whether an object is shown with all the fields that its record has, and no others.
    pub fn is_verbatim(&self, record: &Record) -> bool {
        self.projection.is_none() && self.target.resource.is_verbatim(record)
    }

    /// The records' objects, with at least the fields that [`item`](Self::item) needs.
    pub async fn read_all(&self, records: &[Record]) -> Result<Vec<Value>> {
        match (&self.projection, self.view) {
            (None, _) | (_, Presentation::Table(..)) => self.target.resource.read_all(records).await,
            (Some(projection), _) => projection.read_all(&self.target.resource, records).await,
        }
    }

    /// The form of what is shown for one object.
    pub fn form(&self) -> &Form {
        match self.view {
            Presentation::Whole => self.target.form(),
            Presentation::Metadata(forms) => &forms.metadata,
            Presentation::Table(forms, _) => &forms.table,
        }
    }

    /// Whether the record's stored bytes are what is to be sent.
    pub fn can_copy(&self, record: &Record) -> bool {
        self.encoding == Encoding::Json && matches!(self.view, Presentation::Whole) && self.is_verbatim(record)
    }

    /// Whether what is to be sent is the record's stored bytes in protobuf.
    pub fn can_transcode(&self, record: &Record) -> bool {
        let is_whole = self.encoding == Encoding::Protobuf && matches!(self.view, Presentation::Whole);
        is_whole && self.is_verbatim(record)
    }

    /// The record's stored bytes as protobuf with the `resourceVersion` `revision`, in Kubernetes' protobuf envelope.
    pub fn transcode(&self, record: &Record, revision: Revision) -> Result<Vec<u8>> {
        let (form, message) = (self.form(), self.message(record, revision)?);
        let mut out = Vec::with_capacity(message.len() + 128);
        protobuf::envelop(&form.api_version, &form.kind, &mut out, |out| out.extend_from_slice(&message));
        Ok(out)
    }

    fn message<'r>(&self, record: &'r Record, revision: Revision) -> Result<Cow<'r, [u8]>> {
        match &self.form().shape {
            shape if self.is_read && revision == record.revision() => encoding_cache::message(&self.api, record, shape),
            shape => stored::to_protobuf(record, revision, shape).map(Cow::Owned),
        }
    }

    /// Whether [`copy_item`](Self::copy_item) can show the record.
    pub fn can_copy_item(&self, record: &Record) -> bool {
        let is_copied = match self.view {
            // A CRD's columns may read any field, `managedFields` too.
            Presentation::Table(_, RowObject::None | RowObject::Metadata) => self.target.form().is_builtin(),
            Presentation::Table(_, RowObject::Whole) => false,
            Presentation::Whole | Presentation::Metadata(_) => true,
        };
        self.can_transcode(record) || (is_copied && self.encoding == Encoding::Json && self.is_verbatim(record))
    }

    /// Appends what [`item`](Self::item) would make, copied from the record as far as it can be.
    pub fn copy_item(&self, record: &Record, now: Timestamp, out: &mut Vec<u8>) -> Result<()> {
        let revision = record.revision();
        match self.view {
            Presentation::Whole if self.can_transcode(record) => {
                protobuf::copy_list_item(&self.message(record, revision)?, out)
            }
            Presentation::Whole => {
                stored::write_json(record, revision, (!self.is_bare()).then(|| self.form().type_meta()), out)
            }
            Presentation::Metadata(forms) => {
                stored::write_metadata(record, Outline::of(record).metadata_end(), forms.metadata.type_meta(), out)
            }
            Presentation::Table(forms, included) => {
                let metadata_end =
                    encoding_cache::with_row(&self.api, record, &*self.target.form().strategy, now, |row| {
                        row.write(now, out);
                        row.metadata_end
                    })?;
                out.pop();
                out.extend_from_slice(br#","object":"#);
                match included {
                    RowObject::Metadata => {
                        stored::write_metadata(record, metadata_end, forms.metadata.type_meta(), out)
                    }
                    _ => out.extend_from_slice(b"null"),
                }
                out.push(b'}');
            }
        }
        Ok(())
    }

    /// Whether a list's items go without `apiVersion` and `kind`, as they do in Kubernetes' lists of built-in kinds.
    pub fn is_bare(&self) -> bool {
        matches!(self.view, Presentation::Whole) && self.form().is_builtin()
    }

    /// The reply with one object.
    pub async fn object(&self, code: u16, object: Object) -> Result<Reply> {
        let bytes = match object {
            Object::Stored(record) if self.can_copy(&record) => {
                let mut out = Vec::new();
                stored::write_json(&record, record.revision(), Some(self.form().type_meta()), &mut out);
                out.push(b'\n');
                out
            }
            Object::Stored(record) if self.can_transcode(&record) => self.transcode(&record, record.revision())?,
            Object::Made(status) if status["kind"] == "Status" && status["apiVersion"] == "v1" => {
                self.encoding.encode(&STATUS, &status)
            }
            other => {
                self.encoding.encode(self.form(), &self.single(other.into_value(&self.target.resource).await?, true))
            }
        };
        Ok(reply::new(code, self.encoding.media_type(), bytes))
    }

    /// One object as a document of its own. Only the first table of a watch has its `columns`.
    pub fn single(&self, object: Value, columns: bool) -> Value {
        let Presentation::Table(..) = self.view else { return self.item(object, self.api.now()) };
        let mut table = value!({
            "metadata": {"resourceVersion": object.at("metadata.resourceVersion")},
            "columnDefinitions": null,
            "rows": [self.item(object, self.api.now())],
        });
        if columns {
            table.set("columnDefinitions", self.columns());
        }
        self.form().stamp(&mut table);
        table
    }

    /// One object as an item of a list, or a row of a table.
    pub fn item(&self, object: Value, now: Timestamp) -> Value {
        let shown = |object: Value| match &self.projection {
            Some(projection) => projection.show(&object),
            None => object,
        };
        match self.view {
            Presentation::Whole => shown(object),
            Presentation::Metadata(forms) => forms.metadata_of(shown(object)),
            Presentation::Table(forms, included) => {
                let mut row = row::value(&object, &*self.target.form().strategy, now);
                match included {
                    RowObject::None => row.make_object().insert("object", Value::Null),
                    RowObject::Metadata => row.set("object", forms.metadata_of(shown(object))),
                    RowObject::Whole => row.set("object", shown(object)),
                }
                row
            }
        }
    }

    pub fn columns(&self) -> Value {
        self.target.form().strategy.columns().iter().map(|column| column.definition()).collect()
    }
}

impl MetaForms {
    fn metadata_of(&self, mut object: Value) -> Value {
        let mut partial = value!({"metadata": object.take("metadata")});
        self.metadata.stamp(&mut partial);
        partial
    }
}

/// What a clause's `as=`, `g=` and `v=` ask for, if it can be had.
fn view(clause: &Clause<'_>, route: &Route<'_>, is_list: bool) -> Option<Presentation> {
    let Some(kind) = clause.parameter("as") else { return Some(Presentation::Whole) };
    let forms = match (clause.parameter("g")?, clause.parameter("v")?) {
        ("meta.k8s.io", "v1") => &META_FORMS[0],
        ("meta.k8s.io", "v1beta1") => &META_FORMS[1],
        _ => return None,
    };
    let included = match route.query.get("includeObject") {
        Some("None") => RowObject::None,
        Some("Object") => RowObject::Whole,
        _ => RowObject::Metadata,
    };
    match (kind, is_list) {
        ("Table", _) => Some(Presentation::Table(forms, included)),
        ("PartialObjectMetadata", false) | ("PartialObjectMetadataList", true) => Some(Presentation::Metadata(forms)),
        _ => None,
    }
}
