//! Fields that an apply would change although they have other owners.

use std::fmt::Write;

use super::entries::{ManagedEntries, ManagedEntry, Operation};
use super::set::FieldSet;
use super::update::ChangesByVersion;
use crate::Status;

/// How much text the conflicts of one apply may fill. A long list key recurs in the path of everything below it.
const MAX_REPORTED_BYTES: usize = 256 << 10;

pub(super) struct Conflicts<'a>(Vec<(&'a ManagedEntry, FieldSet)>);

impl<'a> Conflicts<'a> {
    pub(super) fn find(entries: &'a ManagedEntries, effects: &ChangesByVersion) -> Self {
        let contested =
            |entry: &'a ManagedEntry| (entry, entry.fields.node().intersection(effects.on(entry).written.node()));
        Self(entries.iter().map(contested).filter(|(_, fields)| !fields.is_empty()).collect())
    }

    /// Forgets the conflicts over these fields.
    pub(super) fn excuse(&mut self, fields: impl FnOnce() -> FieldSet) {
        if !self.0.is_empty() {
            let excused = fields();
            self.0.retain_mut(|(_, fields)| {
                fields.subtract(&excused);
                !fields.is_empty()
            });
        }
    }

    /// The 409, if there is any conflict. kubectl and helm show its message as it is, and scripts match on it.
    pub(super) fn into_result(mut self) -> Result<(), Status> {
        let count: usize = self.0.iter().map(|(_, fields)| fields.node().count()).sum();
        if count == 0 {
            return Ok(());
        }
        self.0.sort_by(|a, b| a.0.owner().cmp(&b.0.owner()));
        let mut lines = Vec::new();
        let mut causes = Vec::new();
        let mut room = MAX_REPORTED_BYTES;
        for (entry, fields) in &self.0 {
            let owner = describe(entry);
            lines.push(format!("conflicts with {owner}:"));
            let complete = fields.node().each_path(&mut String::new(), &mut |path| {
                lines.push(format!("- {path}"));
                causes.push((path.to_owned(), format!("conflict with {owner}")));
                room = room.saturating_sub(path.len() + owner.len());
                room > 0
            });
            if !complete {
                break;
            }
        }
        let message = match causes.as_slice() {
            [(path, cause)] if count == 1 => format!("Apply failed with 1 conflict: {cause}: {path}"),
            _ => format!("Apply failed with {count} conflicts: {}", lines.join("\n")),
        };
        let status = Status::new(409, "Conflict", message);
        Err(causes.iter().fold(status, |status, (path, cause)| status.with_cause("FieldManagerConflict", path, cause)))
    }
}

fn describe(entry: &ManagedEntry) -> String {
    let mut text = format!("{:?}", entry.manager);
    if !entry.subresource.is_empty() {
        write!(text, " with subresource {:?}", entry.subresource).expect("a string accepts every write");
    }
    if entry.operation == Operation::Update {
        text.extend([" using ", &entry.api_version]);
    }
    text
}
