//! A value that knows its own path, so that rules never assemble one.

use std::collections::HashSet;
use std::fmt::Display;
use std::ops::{Deref, RangeInclusive};

use super::{Fault, FaultReason, Format, Quoted, Report};
use crate::{Features, Path, Str, Value};

/// A position in the object being validated, whether or not anything is there. It reads like the [`Value`] there.
///
/// A check reports its own fault and returns whether it passed. So a check that makes sense only after another is
/// written `if name.required() { name.is(DNS_LABEL); }`, and reports one fault at most.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    value: &'a Value,
    path: Path<'a>,
    report: &'a Report,
}

impl Deref for Cursor<'_> {
    type Target = Value;

    fn deref(&self) -> &Value {
        self.value
    }
}

/// Moving.
impl<'a> Cursor<'a> {
    /// The top of an object.
    pub fn new(value: &'a Value, report: &'a Report) -> Self {
        Self { value, path: Path::Root, report }
    }

    /// The field at a dotted path below this place.
    pub fn field<'b>(&'b self, path: &'b str) -> Cursor<'b> {
        Cursor { value: self.value.at(path), path: self.path.field(path), report: self.report }
    }

    /// This list's items.
    pub fn each(&self) -> impl ExactSizeIterator<Item = Cursor<'_>> + Clone {
        (0..self.value.items().len()).map(|index| self.item(index))
    }

    /// One of this list's items.
    pub fn item(&self, index: usize) -> Cursor<'_> {
        Cursor { value: &self.value[index], path: self.path.index(index), report: self.report }
    }

    /// This map's entries, each at `path[key]`.
    pub fn each_entry(&self) -> impl Iterator<Item = (&'a str, Cursor<'_>)> {
        let report = self.report;
        self.value.entries().iter().map(move |(key, value)| (key, Cursor { value, path: self.path.key(key), report }))
    }

    /// This object's fields that are set, each at `path.name`. Cheaper than asking for many that are mostly absent.
    pub fn each_field(&self) -> impl Iterator<Item = (&'a str, Cursor<'_>)> {
        let report = self.report;
        let set = self.value.entries().iter().filter(|(_, value)| value.is_set());
        set.map(move |(name, value)| (name, Cursor { value, path: self.path.field(name), report }))
    }

    /// One of this map's entries, at `path[key]`.
    pub fn key<'b>(&'b self, key: &'b str) -> Cursor<'b> {
        Cursor { value: &self.value[key], path: self.path.key(key), report: self.report }
    }

    /// This path with another value, for when Kubernetes reports an error at a path other than the value's own.
    pub fn holding<'b>(&self, value: &'b Value) -> Cursor<'b>
    where
        'a: 'b,
    {
        Cursor { value, path: self.path, report: self.report }
    }

    /// This cursor, unless its place is null or absent.
    pub fn present(self) -> Option<Self> {
        self.value.is_set().then_some(self)
    }

    /// The value, for as long as the object lives.
    pub fn value(&self) -> &'a Value {
        self.value
    }

    /// The text or `""`, for as long as the object lives.
    pub fn str(&self) -> &'a str {
        self.value.str()
    }

    /// The path of this place.
    pub fn path(&self) -> &Path<'a> {
        &self.path
    }

    /// Whether the client sent an empty list or map here. Kubernetes refuses that in a few places that must be absent.
    pub fn was_sent_empty(&self) -> bool {
        self.report.was_sent_empty(&self.path)
    }

    /// The release and the gates that rules are to follow.
    pub fn features(&self) -> Features {
        self.report.features()
    }

    /// Where faults go.
    pub fn report(&self) -> &'a Report {
        self.report
    }
}

/// Reporting.
impl Cursor<'_> {
    /// Reports a fault here, without the value.
    #[cold]
    pub fn fault(&self, reason: FaultReason, detail: impl Display) {
        self.report.add(|| Fault::new(reason, self.path, detail));
    }

    /// Reports a fault here, showing `value`.
    #[cold]
    pub fn fault_showing(&self, reason: FaultReason, value: &Value, detail: impl Display) {
        let shown = || Some(self.report.print(&self.path, value));
        self.report.add(|| Fault { shown: shown(), ..Fault::new(reason, self.path, detail) });
    }

    /// Reports a fault here, and shows the value as the built-in type with this OpenAPI name. This is for when the path
    /// does not lead to the value, so that its type cannot be looked up.
    #[cold]
    pub fn fault_showing_as(&self, reason: FaultReason, type_name: &str, detail: impl Display) {
        self.report.add(|| Fault::new(reason, self.path, detail).showing_as(self.value, type_name));
    }

    /// `Invalid value`, showing something other than the value.
    #[cold]
    pub fn invalid_showing(&self, shown: impl Into<Value>, detail: impl Display) {
        self.fault_showing(FaultReason::Invalid, &shown.into(), detail);
    }

    /// `Required value`.
    pub fn missing(&self, detail: impl Display) {
        self.fault(FaultReason::Required, detail);
    }

    /// `Invalid value`, showing it.
    pub fn invalid(&self, detail: impl Display) {
        self.fault_showing(FaultReason::Invalid, self.value, detail);
    }

    /// `Forbidden`.
    pub fn forbidden(&self, detail: impl Display) {
        self.fault(FaultReason::Forbidden, detail);
    }

    /// `Duplicate value`, showing it.
    pub fn duplicate(&self) {
        self.fault_showing(FaultReason::Duplicate, self.value, "");
    }

    /// `Not found`, showing the value.
    pub fn not_found(&self) {
        self.fault_showing(FaultReason::NotFound, self.value, "");
    }

    /// `Unsupported value`, listing the supported ones.
    #[cold]
    pub fn unsupported(&self, allowed: &[&str]) {
        let quoted: Vec<_> = allowed.iter().map(|word| Quoted(word).to_string()).collect();
        let shown = if self.is_null() { &Value::from("") } else { self.value };
        self.fault_showing(FaultReason::NotSupported, shown, format_args!("supported values: {}", quoted.join(", ")));
    }

    /// Warns the client about this place, without refusing the request.
    pub fn warn(&self, detail: impl Display) {
        self.report.warn(format_args!("{}: {detail}", self.path));
    }
}

/// Rules.
impl Cursor<'_> {
    /// Reports `Invalid value` unless `holds`, and returns `holds`.
    pub fn check(&self, holds: bool, detail: impl Display) -> bool {
        otherwise(holds, || self.invalid(detail))
    }

    /// Reports `Required value` if the value is absent, `""`, `0`, `[]` or `{}`.
    pub fn required(&self) -> bool {
        otherwise(!self.is_zero(), || self.missing(""))
    }

    /// Reports `Required value`, with a detail, if the value is absent, `""`, `0`, `[]` or `{}`.
    pub fn needed(&self, detail: impl Display) -> bool {
        otherwise(!self.is_zero(), || self.missing(detail))
    }

    /// Reports `Required value`, with a detail, if the value is absent. Zero and empty values pass.
    pub fn needed_set(&self, detail: impl Display) -> bool {
        otherwise(self.is_set(), || self.missing(detail))
    }

    /// Reports `Required value` if the value is absent. Zero and empty values pass.
    pub fn required_set(&self) -> bool {
        otherwise(self.is_set(), || self.missing(""))
    }

    /// Reports `Forbidden` unless the value is absent.
    pub fn absent(&self, detail: impl Display) -> bool {
        otherwise(self.is_null(), || self.forbidden(detail))
    }

    /// Requires the text to have this format. An absent value reads as `""`.
    pub fn is(&self, format: Format) -> bool {
        self.text_is(self.str(), format)
    }

    /// Requires the text to have this format, unless it is empty.
    pub fn is_empty_or(&self, format: Format) -> bool {
        self.str().is_empty() || self.is(format)
    }

    /// Requires some other text, such as a map's key, to have this format, and reports its faults here.
    pub fn text_is(&self, text: &str, format: Format) -> bool {
        self.object_to(text, format.objections(text))
    }

    /// Reports `Invalid value` for each of these messages, showing `text`. Returns whether there are none.
    pub fn object_to(&self, text: &str, objections: Vec<String>) -> bool {
        for objection in &objections {
            self.invalid_showing(text, objection);
        }
        objections.is_empty()
    }

    /// Requires the text to be one of these. An absent value reads as `""`.
    pub fn one_of(&self, allowed: &[&str]) -> bool {
        otherwise(allowed.contains(&self.str()), || self.unsupported(allowed))
    }

    /// Requires the text to be one of these, if the field is there.
    pub fn absent_or_one_of(&self, allowed: &[&str]) -> bool {
        self.is_null() || self.one_of(allowed)
    }

    /// Requires the integer to be at least `least`, if the field is there.
    pub fn at_least(&self, least: i64) -> bool {
        self.is_null() || self.check(self.int() >= least, format_args!("must be greater than or equal to {least}"))
    }

    /// Requires the integer not to be negative, if the field is there. The caller gives the message, as Kubernetes has
    /// several.
    pub fn not_negative(&self, detail: impl Display) -> bool {
        self.check(self.int() >= 0, detail)
    }

    /// Requires the integer to be above zero, if the field is there. The caller gives the message, as Kubernetes has
    /// several.
    pub fn positive(&self, detail: impl Display) -> bool {
        self.check(self.is_null() || self.int() > 0, detail)
    }

    /// Requires the integer to be in this range. An absent value reads as 0.
    pub fn within(&self, range: RangeInclusive<i64>) -> bool {
        otherwise(range.contains(&self.int()), || {
            let rule = format!("must be between {} and {}, inclusive", range.start(), range.end());
            self.fault_showing(FaultReason::Invalid, &self.int().into(), rule);
        })
    }

    /// Reports `Too long` if the text has more than this many bytes.
    pub fn max_bytes(&self, most: usize) -> bool {
        otherwise(self.str().len() <= most, || self.too_long(most))
    }

    /// `Too long`.
    pub fn too_long(&self, most: usize) {
        self.fault(FaultReason::TooLong, format_args!("may not be more than {most} byte{}", plural(most)));
    }

    /// Reports `Too many` if the list or map has more than this many items.
    pub fn max_items(&self, most: usize) -> bool {
        let count = self.items().len() + self.entries().len();
        otherwise(count <= most, || {
            let rule = format_args!("must have at most {most} item{}", plural(most));
            self.fault_showing(FaultReason::TooMany, &count.into(), rule);
        })
    }

    /// Adds the text to those `seen`, and reports `Duplicate value` if it was there.
    pub fn unique(&self, seen: &mut HashSet<Str>) -> bool {
        otherwise(seen.insert(self.str().into()), || self.duplicate())
    }

    /// Requires the value to equal `old`.
    pub fn unchanged(&self, old: &Value) -> bool {
        self.check(self.value == old, "field is immutable")
    }

    /// Requires the value at each of these dotted paths to equal the one at the same path in `old`.
    pub fn immutable(&self, old: &Value, paths: &[&str]) {
        for path in paths {
            self.field(path).unchanged(old.at(path));
        }
    }
}

fn otherwise(holds: bool, report: impl FnOnce()) -> bool {
    if !holds {
        report();
    }
    holds
}

fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}
