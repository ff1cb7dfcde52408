//! How objects are shown: whole, as metadata or as a table's rows, in the encoding that the request accepts.

use std::sync::LazyLock;

use http::HeaderMap;
use roadstead_api::catalog::Form;
use roadstead_api::{Object, Result, Target, stored};
use roadstead_model::time::Timestamp;
use roadstead_model::{Status, Value, value};
use roadstead_store::Record;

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
pub(super) enum View {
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

pub(super) struct Presenter {
    pub target: Target,
    pub encoding: Encoding,
    pub view: View,
}

impl Presenter {
    /// The best of what the request accepts.
    pub fn negotiate(headers: &HeaderMap, route: &Route<'_>, target: &Target) -> Result<Self> {
        let is_list = matches!(route.verb, Verb::List | Verb::DeleteCollection);
        let offer = |clause: &Clause<'_>| {
            let view = view(clause, route, is_list)?;
            let encoding = clause.encoding().filter(|encoding| match (encoding, view) {
                (Encoding::Yaml, _) => route.verb != Verb::Watch,
                (Encoding::Protobuf, View::Whole) => target.form().is_builtin(),
                (Encoding::Protobuf, View::Table(..)) => false,
                _ => true,
            })?;
            Some(Self { target: target.clone(), encoding, view })
        };
        let chosen = media::accepted(headers).iter().find_map(offer).ok_or_else(|| {
            let offered = Encoding::ALL.map(Encoding::media_type).join(", ");
            Status::not_acceptable(format_args!("only the following media types are accepted: {offered}"))
        })?;
        match (chosen.view, route.query.get("includeObject")) {
            (View::Table(..), Some(other)) if !["None", "Metadata", "Object"].contains(&other) => {
                Err(Status::bad_request(format_args!("includeObject must be None, Metadata or Object, not {other:?}")))
            }
            _ => Ok(chosen),
        }
    }

    /// The form of what is shown for one object.
    pub fn form(&self) -> &Form {
        match self.view {
            View::Whole => self.target.form(),
            View::Metadata(forms) => &forms.metadata,
            View::Table(forms, _) => &forms.table,
        }
    }

    /// Whether the record's stored bytes are what is to be sent.
    pub fn can_copy(&self, record: &Record) -> bool {
        self.encoding == Encoding::Json && matches!(self.view, View::Whole) && self.target.resource.is_verbatim(record)
    }

    /// The reply with one object.
    pub async fn object(&self, code: u16, object: Object) -> Result<Reply> {
        let bytes = match object {
            Object::Stored(record) if self.can_copy(&record) => {
                let mut out = Vec::new();
                stored::write_json(&record, record.revision(), Some(self.form()), &mut out);
                out.push(b'\n');
                out
            }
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
        let View::Table(..) = self.view else { return self.item(object, Timestamp::now()) };
        let mut table = value!({
            "metadata": {"resourceVersion": object.at("metadata.resourceVersion")},
            "columnDefinitions": null,
            "rows": [self.item(object, Timestamp::now())],
        });
        if columns {
            table.set("columnDefinitions", self.columns());
        }
        self.form().stamp(&mut table);
        table
    }

    /// One object as an item of a list, or a row of a table.
    pub fn item(&self, object: Value, now: Timestamp) -> Value {
        match self.view {
            View::Whole => object,
            View::Metadata(forms) => forms.metadata_of(object),
            View::Table(forms, included) => {
                let strategy = &self.target.form().strategy;
                value!({
                    "cells": strategy.columns().iter().map(|column| column.read(&object, now)).collect::<Value>(),
                    "conditions": strategy.row_conditions(&object),
                    "object": match included {
                        RowObject::None => Value::Null,
                        RowObject::Metadata => forms.metadata_of(object),
                        RowObject::Whole => object,
                    },
                })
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
fn view(clause: &Clause<'_>, route: &Route<'_>, is_list: bool) -> Option<View> {
    let Some(kind) = clause.parameter("as") else { return Some(View::Whole) };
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
        ("Table", _) => Some(View::Table(forms, included)),
        ("PartialObjectMetadata", false) | ("PartialObjectMetadataList", true) => Some(View::Metadata(forms)),
        _ => None,
    }
}
