//! A value that knows its own path, so that rules never assemble one.

use std::collections::HashSet;
use std::fmt::Display;
use std::ops::{Deref, RangeInclusive};

use super::{Fault, FaultReason, Format, Quoted, Report};
use crate::{Path, Str, Value};

/// A place in the object being validated, whether or not anything is there. It reads like the [`Value`] at that place.
///
/// Rules that can fail return whether they held, so that `name.required() && name.is(DNS_LABEL)` reports one fault.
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

    /// This place with another value: for where Kubernetes blames a path other than the value's own.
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

    /// Reports a fault here, showing the value as one of the built-in type with this OpenAPI name. For where the path
    /// does not lead to the value.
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
    /// `holds`, else this place is invalid.
    pub fn check(&self, holds: bool, detail: impl Display) -> bool {
        otherwise(holds, || self.invalid(detail))
    }

    /// It is not absent, `""`, `0`, `[]` or `{}`.
    pub fn required(&self) -> bool {
        otherwise(!self.is_zero(), || self.missing(""))
    }

    /// Like [`required`](Self::required), with more to say.
    pub fn needed(&self, detail: impl Display) -> bool {
        otherwise(!self.is_zero(), || self.missing(detail))
    }

    /// Like [`required_set`](Self::required_set), with more to say.
    pub fn needed_set(&self, detail: impl Display) -> bool {
        otherwise(self.is_set(), || self.missing(detail))
    }

    /// It is not absent; zero and empty will do.
    pub fn required_set(&self) -> bool {
        otherwise(self.is_set(), || self.missing(""))
    }

    /// It is absent, else forbidden.
    pub fn absent(&self, detail: impl Display) -> bool {
        otherwise(self.is_null(), || self.forbidden(detail))
    }

    /// The text has this format; absent reads as `""`.
    pub fn is(&self, format: Format) -> bool {
        self.text_is(self.str(), format)
    }

    /// The text has this format, if there is any.
    pub fn is_empty_or(&self, format: Format) -> bool {
        self.str().is_empty() || self.is(format)
    }

    /// Some other text, such as a map's key, has this format, else this place is invalid.
    pub fn text_is(&self, text: &str, format: Format) -> bool {
        self.object_to(text, format.objections(text))
    }

    /// This place is invalid for each of these objections, and shows `text`. Returns whether there are none.
    pub fn object_to(&self, text: &str, objections: Vec<String>) -> bool {
        for objection in &objections {
            self.invalid_showing(text, objection);
        }
        objections.is_empty()
    }

    /// The text is one of these; absent reads as `""`.
    pub fn one_of(&self, allowed: &[&str]) -> bool {
        otherwise(allowed.contains(&self.str()), || self.unsupported(allowed))
    }

    /// The text is one of these, if the field is there.
    pub fn absent_or_one_of(&self, allowed: &[&str]) -> bool {
        self.is_null() || self.one_of(allowed)
    }

    /// The integer is at least `least`, if the field is there.
    pub fn at_least(&self, least: i64) -> bool {
        self.is_null() || self.check(self.int() >= least, format_args!("must be greater than or equal to {least}"))
    }

    /// The integer is not negative, if the field is there. Kubernetes has several phrases for that.
    pub fn not_negative(&self, detail: impl Display) -> bool {
        self.check(self.int() >= 0, detail)
    }

    /// The integer is above zero, if the field is there. Kubernetes has several phrases for that.
    pub fn positive(&self, detail: impl Display) -> bool {
        self.check(self.is_null() || self.int() > 0, detail)
    }

    /// The integer is in this range; absent reads as 0.
    pub fn within(&self, range: RangeInclusive<i64>) -> bool {
        otherwise(range.contains(&self.int()), || {
            let rule = format!("must be between {} and {}, inclusive", range.start(), range.end());
            self.fault_showing(FaultReason::Invalid, &self.int().into(), rule);
        })
    }

    /// The text has at most this many bytes, else it is too long.
    pub fn max_bytes(&self, most: usize) -> bool {
        otherwise(self.str().len() <= most, || self.too_long(most))
    }

    /// `Too long`.
    pub fn too_long(&self, most: usize) {
        self.fault(FaultReason::TooLong, format_args!("may not be more than {most} byte{}", plural(most)));
    }

    /// The list or map has at most this many items, else too many.
    pub fn max_items(&self, most: usize) -> bool {
        let count = self.items().len() + self.entries().len();
        otherwise(count <= most, || {
            let rule = format_args!("must have at most {most} item{}", plural(most));
            self.fault_showing(FaultReason::TooMany, &count.into(), rule);
        })
    }

    /// The text is not among those `seen`, which it joins; else it is a duplicate.
    pub fn unique(&self, seen: &mut HashSet<Str>) -> bool {
        otherwise(seen.insert(self.str().into()), || self.duplicate())
    }

    /// It equals `old`.
    pub fn unchanged(&self, old: &Value) -> bool {
        self.check(self.value == old, "field is immutable")
    }

    /// Each of these dotted paths below this place equals the same one below `old`.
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
