//! Field ownership: `metadata.managedFields` on every write, and server-side apply.
//!
//! A write owns the fields that it changes, and takes them from their former owners. An apply owns the fields that it
//! names, shares those that already have its value, and removes those that only it had named before.

mod apply;
mod changes;
mod check;
mod conflicts;
mod entries;
mod last_applied;
mod layout;
mod merge;
mod overlay;
mod prune;
mod retire;
mod scale;
mod set;
mod step;
#[cfg(test)]
mod tests;
mod update;

pub use apply::{identity_in_messages, invalid_object_type};
pub use check::check_mergeable;
pub use overlay::overlay;
pub use scale::{from_scale, to_scale};

use crate::schema::Shape;
use crate::time::Timestamp;
use crate::{Cursor, Str, Value};

/// How long the name of a manager may be, in bytes.
const MAX_MANAGER_BYTES: usize = 128;

/// How long the subresource of an entry may be, in bytes.
const MAX_SUBRESOURCE_BYTES: usize = 256;

/// The other versions of a resource, in which some of an object's owners may have written.
pub trait Versions {
    /// The object and its shape in another `apiVersion`.
    fn convert(&self, object: &Value, from: &str, to: &str) -> Result<(Value, Shape), Unconvertible>;

    /// `original`, which is in the version `to`, after `edited` was made from its conversion to `from`. Where conversion
    /// loses fields, they must come from the original.
    fn convert_back(&self, edited: &Value, from: &str, _original: &Value, to: &str) -> Result<Value, Unconvertible> {
        Ok(self.convert(edited, from, to)?.0)
    }

    /// Whether the paths that a route never owns are ignored in the other versions too. For a custom resource
    /// Kubernetes ignores them in the request's version alone, so before 1.35 a write to `/status` can conflict with
    /// owners of `spec` in any other.
    fn share_unowned_paths(&self) -> bool {
        true
    }

    /// Whether an update that cannot be tracked leaves the object's entries as they were, as it does from 1.37 on.
    /// Otherwise it drops them.
    fn keep_entries_on_failure(&self) -> bool {
        false
    }
}

/// Why an object cannot be seen in the version of one of its owners.
#[derive(Clone, Debug)]
pub enum Unconvertible {
    /// The version is gone, and its managers go with it.
    Gone,
    /// Any other reason. As in Kubernetes, an apply then fails, and any other write goes untracked.
    Failed(String),
}

impl Unconvertible {
    /// Says during which step a conversion failed.
    fn during(self, step: impl std::fmt::Display) -> Self {
        match self {
            Self::Gone => Self::Gone,
            Self::Failed(why) => Self::Failed(format!("{step}: {why}")),
        }
    }
}

/// Whether an apply that made `new` of `live` has changed nothing but who owns what.
pub fn changes_only_owners(live: &Value, new: &Value) -> bool {
    equal_but(live, new, &["metadata"]) && equal_but(&live["metadata"], &new["metadata"], &["managedFields"])
}

/// Who writes, and through which route.
pub struct Writer<'a> {
    /// The field manager's name.
    pub manager: &'a str,
    /// The version of the objects passed in.
    pub api_version: &'a str,
    /// Empty for the resource itself.
    pub subresource: &'a str,
    /// The shape of the objects passed in.
    pub shape: &'a Shape,
    /// The time of the write.
    pub now: Timestamp,
    /// The dotted paths that this route never owns, such as `status`.
    pub unowned: &'a [&'a str],
    /// The resource's other versions.
    pub versions: &'a dyn Versions,
}

/// If `new` differs from `live` in nothing but the times of its `managedFields` (and its `resourceVersion`, which the store
/// sets), restores them, so that the write is a no-op.
pub fn keep_times_if_unchanged(live: &Value, new: &mut Value) {
    let before = live.at(entries::PATH);
    let after = new.at(entries::PATH);
    // A write stamps one entry, which may then move in the list.
    let restamped = || {
        let pairs = || before.items().iter().zip(after.items());
        let start = pairs().take_while(|(before, after)| before == after).count();
        let end =
            before.items().len() - pairs().skip(start).rev().take_while(|(before, after)| before == after).count();
        match (&before.items()[start..end], &after.items()[start..end]) {
            ([old, passed @ ..], [moved_up @ .., new]) => equal_but(old, new, &["time"]) && passed == moved_up,
            _ => false,
        }
    };
    if before.items().len() == after.items().len()
        && equal_but(live, new, &["metadata"])
        && equal_but(&live["metadata"], &new["metadata"], &["managedFields", "resourceVersion"])
        && restamped()
    {
        new.copy_from(live, entries::PATH);
    }
}

fn equal_but(a: &Value, b: &Value, ignored: &[&str]) -> bool {
    let counts = |(name, _): &(&str, &Value)| !ignored.contains(name);
    a.entries().iter().filter(counts).eq(b.entries().iter().filter(counts))
}

/// Whether every entry of a `metadata.managedFields` can be understood.
pub fn is_readable(managed_fields: &Value) -> bool {
    entries::ManagedEntries::from_client(managed_fields.items()).is_some()
}

/// Reports the faults in a client's `metadata.managedFields`.
pub fn validate(managed_fields: Cursor<'_>) {
    for entry in managed_fields.each() {
        let operation = entry.field("operation");
        let fields_type = entry.field("fieldsType");
        operation.check(matches!(operation.str(), "Apply" | "Update"), "must be `Apply` or `Update`");
        fields_type.check(matches!(fields_type.str(), "" | "FieldsV1"), "must be `FieldsV1`");
        validate_manager(entry.field("manager"));
        entry.field("subresource").max_bytes(MAX_SUBRESOURCE_BYTES);
    }
}

/// Reports the faults in a manager's name.
pub fn validate_manager(manager: Cursor<'_>) {
    manager.max_bytes(MAX_MANAGER_BYTES);
    if let Some((at, letter)) = manager.str().char_indices().find(|(_, letter)| !is_printable(*letter)) {
        manager.invalid(format_args!("invalid character U+{:04X} (at position {at})", u32::from(letter)));
    }
}

/// The manager of a client that names none: the program at the start of its `User-Agent`.
pub fn manager_from_user_agent(user_agent: &str) -> Str {
    let program: Str = user_agent.chars().take_while(|letter| *letter != '/').filter(|it| is_printable(*it)).collect();
    program[..program.floor_char_boundary(MAX_MANAGER_BYTES)].into()
}

fn is_printable(letter: char) -> bool {
    letter == ' ' || !(letter.is_control() || letter.is_whitespace())
}
