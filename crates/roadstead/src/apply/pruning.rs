//! Slips of the command line that would make a set prune what is still wanted.

use std::collections::HashSet;
use std::path::Path;

use anyhow::bail;
use roadstead_model::Value;

use super::change_set::{ChangeSet, describe};

/// The reasons to look at what a set would prune before it does.
#[derive(Default)]
pub struct Doubts<'a> {
    /// A folder with manifests that were not read, although nobody has said that they should not be.
    unread_folder: Option<&'a Path>,
    borrowed_set: Option<BorrowedSet<'a>>,
}

/// A set that is recorded in the context's namespace, although its objects are elsewhere. `-f staging --set web` and
/// `-f production --set web` then name the same set.
struct BorrowedSet<'a> {
    recorded_in: &'a str,
    namespaces_of_files: HashSet<&'a str>,
}

impl<'a> Doubts<'a> {
    pub fn about(change_set: &'a ChangeSet<'_>) -> Self {
        let flags = change_set.flags;
        if flags.set.is_none() {
            return Self::default();
        }

        let recorded_in = change_set.set_namespace();
        let namespaces_of_files: HashSet<_> = change_set.objects().map(Value::namespace).collect();
        let is_borrowed =
            flags.namespace.is_none() && flags.set_namespace.is_none() && !namespaces_of_files.contains(recorded_in);
        Self {
            unread_folder: change_set.manifests.unread_folder.as_deref().filter(|_| flags.files.recursive.is_none()),
            borrowed_set: is_borrowed.then_some(BorrowedSet { recorded_in, namespaces_of_files }),
        }
    }

    pub fn exist(&self) -> bool {
        self.unread_folder.is_some() || self.borrowed_set.is_some()
    }

    /// Fails if the status of a dry run bears a doubt out.
    pub fn settle(&self, rehearsed: &Value) -> anyhow::Result<()> {
        let pruned = || rehearsed["changes"].items().iter().filter(|change| change["pruned"].is_true());
        if let (Some(folder), Some(first)) = (self.unread_folder, pruned().next()) {
            bail!(
                "the set would prune {}, and the manifests in {} have not been read. Nothing is written\n\
                 give -R to read them, or --recursive=false to prune without them",
                describe(first),
                folder.display()
            );
        }

        let Some(BorrowedSet { recorded_in, namespaces_of_files }) = &self.borrowed_set else { return Ok(()) };
        let is_elsewhere = |change: &&Value| {
            let namespace = change["target"]["namespace"].str();
            !namespace.is_empty() && !namespaces_of_files.contains(namespace)
        };
        if let Some(stranger) = pruned().find(is_elsewhere) {
            bail!(
                "the set would prune {}, in a namespace of which the files have nothing. Nothing is written\n\
                 give -n to keep a set for each namespace, or --set-namespace={recorded_in} to prune",
                describe(stranger)
            );
        }
        Ok(())
    }
}
