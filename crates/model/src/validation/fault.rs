//! What validation reports.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt;

use super::shown;
use crate::schema::{self, Shape};
use crate::{Features, Path, Value};

/// How many faults of one object are reported.
pub const MAX_FAULTS: usize = 1000;

/// Why a field is at fault: the `reason` of a cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FaultReason {
    /// It is missing or empty.
    Required,
    /// Its value is malformed or out of range.
    Invalid,
    /// Its value is not one of those allowed.
    NotSupported,
    /// It may not be set, or changed, here.
    Forbidden,
    /// Its value must be unique.
    Duplicate,
    /// It refers to something that does not exist.
    NotFound,
    /// Its value is too long.
    TooLong,
    /// It has too many items.
    TooMany,
    /// Its value has the wrong type.
    TypeInvalid,
    /// It could not be checked.
    Internal,
}

impl FaultReason {
    /// The word in a cause's `reason`.
    pub fn as_str(self) -> &'static str {
        self.words().0
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Required => ("FieldValueRequired", "Required value"),
            Self::Invalid => ("FieldValueInvalid", "Invalid value"),
            Self::NotSupported => ("FieldValueNotSupported", "Unsupported value"),
            Self::Forbidden => ("FieldValueForbidden", "Forbidden"),
            Self::Duplicate => ("FieldValueDuplicate", "Duplicate value"),
            Self::NotFound => ("FieldValueNotFound", "Not found"),
            Self::TooLong => ("FieldValueTooLong", "Too long"),
            Self::TooMany => ("FieldValueTooMany", "Too many"),
            Self::TypeInvalid => ("FieldValueTypeInvalid", "Invalid value"),
            Self::Internal => ("InternalError", "Internal error"),
        }
    }
}

/// One thing wrong with one field: Kubernetes' `field.Error`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// What kind of fault it is.
    pub reason: FaultReason,
    /// The field's path.
    pub field: String,
    /// The value at fault, as Kubernetes prints it, where showing it helps.
    pub shown: Option<String>,
    /// What the rule is. May be empty.
    pub detail: String,
}

impl Fault {
    /// A fault that shows no value.
    pub fn new(reason: FaultReason, field: impl fmt::Display, detail: impl fmt::Display) -> Self {
        Self { reason, field: field.to_string(), shown: None, detail: detail.to_string() }
    }

    /// Shows the value at fault.
    pub fn showing(mut self, value: &Value) -> Self {
        self.shown = Some(shown::print(value, None));
        self
    }

    /// Shows the value at fault, which is of the built-in type with this OpenAPI name, or a list of such.
    pub fn showing_as(mut self, value: &Value, type_name: &str) -> Self {
        self.shown = Some(shown::print(value, schema::builtin(type_name).as_ref()));
        self
    }

    /// The message without the field's path.
    pub fn body(&self) -> String {
        let parts = [self.reason.words().1, self.shown.as_deref().unwrap_or_default(), &self.detail];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
    }

    /// Several faults as one message, which says nothing twice.
    pub fn join(faults: &[Fault]) -> String {
        let mut seen = HashSet::new();
        let mut messages: Vec<_> = faults.iter().map(Fault::to_string).collect();
        messages.retain(|message| seen.insert(message.clone()));
        if messages.len() == 1 { messages.remove(0) } else { format!("[{}]", messages.join(", ")) }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.field, self.body())
    }
}

/// One spelling for the two that a map's entry has in paths: `a[b]` and `a.b`. A path in a CRD's schema starts at that
/// schema, since the errors of one that all versions share are reported at `spec.validation`.
fn dotted(path: &str) -> String {
    let path = path.split_once("openAPIV3Schema").map_or(path, |(_, inside)| inside);
    path.replace('[', ".").replace(']', "")
}

/// Collects the faults and warnings of one object, so that all are reported together.
#[derive(Debug, Default)]
pub struct Report {
    faults: RefCell<Vec<Fault>>,
    warnings: RefCell<Vec<String>>,
    shape: Option<Shape>,
    /// The paths of the lists and maps that the object came with empty, and that canonical form has dropped.
    sent_empty: HashSet<String>,
    features: Features,
}

impl Report {
    /// A report that knows the object's type, by which it shows values as Kubernetes does.
    pub fn about(shape: &Shape) -> Self {
        Self { shape: Some(shape.clone()), ..Self::default() }
    }

    /// Prints the value that a fault at `path` shows. To Go, a field that is left out holds its type's zero.
    pub(super) fn print(&self, path: &Path<'_>, value: &Value) -> String {
        let Some(root) = &self.shape else { return shown::print(value, None) };
        match shown::field_at(root, path) {
            Some(field) if value.is_null() && !field.pointer && !matches!(field.shape, Shape::Bytes) => {
                shown::print(&schema::zero(&field.shape), Some(&field.shape))
            }
            _ => shown::print(value, shown::shape_at(root, path)),
        }
    }

    /// Tells the report which release and gates its rules are to follow.
    pub fn under(self, features: Features) -> Self {
        Self { features, ..self }
    }

    pub(super) fn features(&self) -> Features {
        self.features
    }

    /// Tells the report that the object came with empty lists or maps at these paths.
    pub fn knowing(self, sent_empty: Vec<String>) -> Self {
        Self { sent_empty: sent_empty.iter().map(|path| dotted(path)).collect(), ..self }
    }

    pub(super) fn was_sent_empty(&self, path: &Path<'_>) -> bool {
        !self.sent_empty.is_empty() && self.sent_empty.contains(&dotted(&path.to_string()))
    }

    /// Adds a fault, unless it is there already or [`MAX_FAULTS`] is reached.
    pub fn add(&self, fault: impl FnOnce() -> Fault) {
        if self.count() < MAX_FAULTS {
            let fault = fault();
            let mut faults = self.faults.borrow_mut();
            if !faults.contains(&fault) {
                faults.push(fault);
            }
        }
    }

    /// Adds a warning for the client, which does not refuse the request.
    pub fn warn(&self, warning: impl fmt::Display) {
        let mut warnings = self.warnings.borrow_mut();
        if warnings.len() < MAX_FAULTS {
            warnings.push(warning.to_string());
        }
    }

    /// How many faults there are so far.
    pub fn count(&self) -> usize {
        self.faults.borrow().len()
    }

    /// Whether there is a fault for one of these reasons.
    pub(crate) fn has_any(&self, reasons: &[FaultReason]) -> bool {
        self.faults.borrow().iter().any(|fault| reasons.contains(&fault.reason))
    }

    /// Removes and returns the faults.
    pub fn take_faults(&self) -> Vec<Fault> {
        self.faults.take()
    }

    /// Removes and returns the warnings.
    pub fn take_warnings(&self) -> Vec<String> {
        self.warnings.take()
    }
}
