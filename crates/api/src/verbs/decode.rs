//! Decodes a client's document into a canonical object of the route's kind, and words failures as Kubernetes does.

use std::fmt::Display;

use roadstead_model::json::{self, Parsed};
use roadstead_model::schema::{self, ConformError, Decoder, Dropped};
use roadstead_model::{Fault, FaultReason, GroupKind, GroupVersion, Status, Str, Value, ownership};

use super::metadata;
use crate::catalog::Form;
use crate::query::refuse_projected;
use crate::{Call, FieldValidation, Result, Target};

/// Where a document comes from. Kubernetes reads each in another way.
#[derive(Clone, Copy)]
pub(super) enum DocumentSource<'a> {
    /// The document is the body of a POST or PUT.
    Body,
    /// The document is the result of this JSON patch or merge patch.
    Patch(&'a Value),
    /// The document is the result of this strategic merge patch.
    Strategic(&'a Value),
    /// The document is the result of a server-side apply of this object.
    Apply(&'a Value),
}

/// Decodes the body of a POST or PUT.
pub(super) fn decode_body(call: &Call, target: &Target, document: Parsed) -> Result<Value> {
    let mut object = decode(call, target.form(), DocumentSource::Body, document)?;
    metadata::place(target, &mut object)?;
    Ok(object)
}

/// Makes a document a canonical object of this form, with its defaults.
pub(super) fn decode(call: &Call, form: &Form, source: DocumentSource<'_>, document: Parsed) -> Result<Value> {
    let Parsed { value: mut object, duplicates } = document;
    let decoding = Decoding { form, source };
    if object.is_null() {
        object = Value::object();
    }
    decoding.check_type(&object)?;
    refuse_projected(&object, || form.group_kind())?;

    let Dropped { unknown, empty } = decoding.conform(&mut object)?;
    report_strays(call, strays(&duplicates, &unknown)).map_err(|why| decoding.refuse(why))?;
    *call.sent_empty.lock() = empty;

    // An empty list clears the owners, as a list of one empty entry does, but would not survive canonical form.
    if let Some(Value::Array(entries)) = object.at_mut("metadata.managedFields")
        && entries.is_empty()
    {
        entries.push(Value::object());
    }
    if !form.is_custom() {
        form.stamp(&mut object);
    }
    form.complete(&mut object);
    Ok(object)
}

/// The messages for repeated and unknown fields.
pub(super) fn strays(duplicates: &[String], unknown: &[String]) -> Vec<String> {
    let duplicates = duplicates.iter().map(|path| format!("duplicate field {path:?}"));
    duplicates.chain(unknown.iter().map(|path| format!("unknown field {path:?}"))).collect()
}

/// Handles repeated and unknown fields as `?fieldValidation=` asks: ignores them, warns, or returns why they are
/// refused.
pub(super) fn report_strays(call: &Call, strays: Vec<String>) -> Result<(), String> {
    match call.field_validation {
        FieldValidation::Strict if !strays.is_empty() => {
            return Err(format!("strict decoding error: {}", strays.join(", ")));
        }
        FieldValidation::Warn => strays.into_iter().for_each(|stray| call.warn(stray)),
        _ => {}
    }
    Ok(())
}

/// The refusal of a patch whose result is no object of its kind.
pub(super) fn bad_patch(patch: &Value, why: impl Display) -> Status {
    let fault = Fault::new(FaultReason::Invalid, "patch", why).showing(&patch.to_string().into());
    Status::invalid(&GroupKind::default(), "", &[fault])
}

/// The refusal of a body whose kind cannot be told.
pub fn unrecognized(form: &Form, why: impl Display) -> Status {
    Status::bad_request(format_args!("the object provided is unrecognized (must be of type {}): {why}", form.kind))
}

#[derive(Clone, Copy)]
struct Decoding<'a> {
    form: &'a Form,
    source: DocumentSource<'a>,
}

impl Decoding<'_> {
    fn conform(self, object: &mut Value) -> Result<Dropped> {
        let decoder = match self.source {
            // Kubernetes does not prune what an apply has made until it is stored, so validation sees the nulls.
            DocumentSource::Apply(_) if self.form.is_custom() => {
                let metadata = Decoder::Rewritten.conform(&schema::object_meta(), object.entry("metadata"));
                return metadata.map(|_| Dropped::default()).map_err(|error| self.refuse(error.problem));
            }
            DocumentSource::Apply(_) | DocumentSource::Strategic(_) => Decoder::Converter,
            DocumentSource::Body | DocumentSource::Patch(_) => Decoder::Json,
        };
        decoder.conform(&self.form.shape, object).map_err(|error| self.refuse(with_place(&error)))
    }

    /// Requires the document's `apiVersion` and `kind` to fit the route.
    fn check_type(self, object: &Value) -> Result<()> {
        if object.as_object().is_none() {
            let why = format!("json: cannot unmarshal {} into Go value of type struct", json::type_in_messages(object));
            return Err(self.refuse_unrecognized(format_args!("couldn't get version/kind; json parse error: {why}")));
        }
        let (api_version, kind) = (object["apiVersion"].str(), object["kind"].str());
        match self.source {
            // The type that a strategic patch or an apply states is ignored. Ansible's scale patch has the workload's
            // type.
            DocumentSource::Strategic(_) | DocumentSource::Apply(_) => Ok(()),
            _ if self.form.is_custom() => self.check_custom_type(object),
            _ => {
                let api_version = if api_version.is_empty() { self.form.api_version.as_str() } else { api_version };
                self.check_builtin_type(api_version, if kind.is_empty() { &self.form.kind } else { kind })
            }
        }
    }

    /// Requires a custom object to state both `apiVersion` and `kind`. If its kind is wrong, its strategy reports that
    /// field.
    fn check_custom_type(self, object: &Value) -> Result<()> {
        let (given, kind) = (object["apiVersion"].str(), object["kind"].str());
        if kind.is_empty() {
            return Err(
                self.refuse_unrecognized(format_args!("Object 'Kind' is missing in '{:.1024}'", object.to_string()))
            );
        }

        match self.source {
            _ if given == self.form.api_version => Ok(()),
            DocumentSource::Body => Err(self.refuse_version(given)),
            _ => {
                let group = GroupVersion::parse(given).unwrap_or_default().group;
                let fault =
                    Fault::new(FaultReason::Invalid, "apiVersion", format_args!("must be {}", self.form.api_version));
                Err(Status::invalid(&GroupKind::new(&group, kind), object.name(), &[fault.showing(&given.into())]))
            }
        }
    }

    fn check_builtin_type(self, api_version: &str, kind: &str) -> Result<()> {
        let form = self.form;
        if api_version == form.api_version && kind == form.kind {
            return Ok(());
        }
        let Some(GroupVersion { group, version }) = GroupVersion::parse(api_version) else {
            return Err(self.refuse_unrecognized(format_args!("unexpected GroupVersion string: {api_version}")));
        };

        let is_former = schema::is_former_version(api_version, kind);
        let is_known = is_former || schema::of_kind(&group, &version, kind).is_some();
        let why = match self.source {
            _ if !is_known => format!("no kind {kind:?} is registered for version {api_version:?}"),
            _ if kind != form.kind => {
                let package = form.version.group.split('.').next().filter(|it| !it.is_empty()).unwrap_or("core");
                format!("converting ({version}.{kind}) to ({package}.{}): unknown conversion", form.kind)
            }
            DocumentSource::Patch(_) if is_former => return Ok(()),
            // Drain tools built before 1.22 send an Eviction in its former version.
            _ if is_former && kind == "Eviction" => return Ok(()),
            _ => return Err(self.refuse_version(api_version)),
        };
        Err(self.refuse_as(kind, &version, why))
    }

    fn refuse(self, why: impl Display) -> Status {
        self.refuse_as(&self.form.kind, &self.form.version.version, why)
    }

    /// Refuses a document that says it is of this kind and version.
    fn refuse_as(self, kind: &str, version: &Str, why: impl Display) -> Status {
        let Form { kind: wanted, version: GroupVersion { group, version: own }, .. } = self.form;
        match self.source {
            DocumentSource::Body => Status::bad_request(format_args!(
                "{kind} in version {version:?} cannot be handled as a {wanted}: {why}"
            )),
            DocumentSource::Patch(patch) | DocumentSource::Strategic(patch) => bad_patch(patch, why),
            DocumentSource::Apply(applied) => {
                let identity = ownership::identity_in_messages(applied);
                let why = format!("unable to convert unstructured object to {group}/{own}, Kind={wanted}: {why}");
                Status::new(500, "", format_args!("failed to convert new object ({identity}) to proper version: {why}"))
            }
        }
    }

    fn refuse_unrecognized(self, why: impl Display) -> Status {
        if matches!(self.source, DocumentSource::Body) { unrecognized(self.form, why) } else { self.refuse(why) }
    }

    fn refuse_version(self, given: &str) -> Status {
        let expected = &self.form.api_version;
        let why = format!("the API version in the data ({given}) does not match the expected API version ({expected})");
        if matches!(self.source, DocumentSource::Body) { Status::bad_request(why) } else { self.refuse(why) }
    }
}

/// Kubernetes' message, and the path of the value if that message does not have it.
fn with_place(error: &ConformError) -> String {
    let ConformError { path, problem, .. } = error;
    if problem.starts_with(path.as_str()) || problem.contains("Go struct field") {
        return problem.clone();
    }
    format!("{problem} (at {path})")
}
