//! Moving owners out of a version that is about to be removed, where they would make every apply fail.

use super::changes::{Changes, every_path};
use super::entries::{self, ManagedEntries, ManagedEntry};
use super::prune::prune;
use super::set::FieldSet;
use super::update::disown_identity;
use super::{Unconvertible, Writer};
use crate::Value;

impl Writer<'_> {
    /// Rewrites the entries of the retiring versions as entries of the writer's. Each manager keeps the fields that have a
    /// counterpart there.
    pub fn adopt_owners(&self, object: &mut Value, is_retiring: impl Fn(&str) -> bool) {
        let mut entries = ManagedEntries::from_stored(object.take(entries::PATH));
        let present = every_path(self.shape, object).without_root();

        let retiring: Vec<_> = entries.extract_if(.., |entry| is_retiring(&entry.api_version)).collect();
        for mut entry in retiring {
            let mut fields = entry.fields.node().intersection(present.node());
            entry.fields.subtract(&fields);
            if !entry.fields.is_empty()
                && let Ok(moved) = self.counterparts(object, &entry)
            {
                fields.add(moved.node().intersection(present.node()));
            }
            disown_identity(&mut fields);

            let mut entry = ManagedEntry { api_version: self.api_version.into(), fields, ..entry };
            if let Some(twin) = entries.take(&entry) {
                entry.fields.add(twin.fields);
                entry.time = entry.time.max(twin.time);
            }
            if !entry.fields.is_empty() {
                entries.push(entry);
            }
        }
        object.set(entries::PATH, entries.into_value());
    }

    /// The fields of the writer's version that would change if the entry's fields were removed in its own.
    fn counterparts(&self, object: &Value, entry: &ManagedEntry) -> Result<FieldSet, Unconvertible> {
        let (mut there, shape) = self.in_version(object, &entry.api_version)?;
        let mut others = every_path(&shape, &there);
        others.subtract(&entry.fields);
        prune(&shape, &mut there, entry.fields.node(), others.node());

        let without = self.versions.convert_back(&there, &entry.api_version, object, self.api_version)?;
        let Changes { mut written, removed } = Changes::between(self.shape, object, &without);
        written.add(removed);
        Ok(written)
    }
}
