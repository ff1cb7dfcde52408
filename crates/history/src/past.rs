//! Reading the journal. All that this crate reads passes here, so no Secret's value gets out unless it is meant to.

use roadstead_api::{Api, Result, commit_failure};
use roadstead_model::Status;
use roadstead_model::time::Timestamp;
use roadstead_store::journal::{Page, Query, Recorded, Subject};
use roadstead_store::{CommitError, Key, Record, Revision, StoreError};

use crate::note::{Action, Note};
use crate::{SECRETS, Settings, secrets};

/// One recorded change.
pub(crate) struct PastChange {
    pub key: Key,
    pub revision: Revision,
    pub time: Timestamp,
    pub note: Note,
    /// The state that the change replaced or deleted. `None` for a create.
    pub before: Option<Record>,
    /// The state that it left, perhaps with a later status. `None` for a deletion, and where the journal has a gap.
    pub after: Option<Record>,
}

impl PastChange {
    pub fn new(api: &Api, entry: Recorded) -> Self {
        let note = Note::decode(&entry.note);

        // A state may be the live record, or one from a time when values were kept.
        let hides_values = entry.key.resource == SECRETS && !Settings::of(api).secrets;
        let shown = |state: Record| if hides_values { secrets::redact_record(&state) } else { state };

        let after = entry.after.filter(|_| note.action != Action::Delete).map(shown);
        let before = entry.before.map(shown);
        Self { key: entry.key, revision: entry.revision, time: entry.time, note, before, after }
    }

    /// The state that this change's `resourceVersion` stands for: what it left, or for a deletion what it took.
    pub fn state(&self) -> Option<&Record> {
        if self.note.action == Action::Delete { self.before.as_ref() } else { self.after.as_ref() }
    }

    /// Whether the object was already being deleted.
    pub fn is_after_deletion(&self) -> bool {
        self.before.as_ref().is_some_and(|before| before.is_deleting())
    }
}

/// All changes of a subject, newest first. It holds one page of them at a time.
pub(crate) struct Past<'a> {
    api: &'a Api,
    /// `None` once the last page has been read.
    next_page: Option<Query>,
    unread: std::vec::IntoIter<Recorded>,
    /// Changes up to this revision may have no entry, as far as the pages read so far tell.
    pub gaps_until: Revision,
}

impl<'a> Past<'a> {
    pub fn of(api: &'a Api, subject: Subject) -> Self {
        Self { api, next_page: Some(Query::new(subject)), unread: Default::default(), gaps_until: Revision(0) }
    }

    pub fn of_object(api: &'a Api, key: &Key) -> Self {
        Self::of(api, Subject::Key(key.clone()))
    }

    pub async fn next(&mut self) -> Result<Option<PastChange>> {
        loop {
            if let Some(entry) = self.unread.next() {
                return Ok(Some(PastChange::new(self.api, entry)));
            }
            let Some(query) = self.next_page.take() else { return Ok(None) };
            let page = read(self.api, &query).await?;
            self.gaps_until = self.gaps_until.max(page.complete_after);
            self.next_page = page.next.map(|cursor| Query { cursor: Some(cursor), ..query });
            self.unread = page.entries.into_iter();
        }
    }
}

pub(crate) async fn read(api: &Api, query: &Query) -> Result<Page> {
    api.store().journal().read(query).await.map_err(failure)
}

pub(crate) fn failure(error: StoreError) -> Status {
    commit_failure(CommitError::Store(error))
}

/// Refuses a request for history on a server that keeps none.
pub(crate) fn require_journal(api: &Api) -> Result<()> {
    match api.store().journal().is_on() {
        true => Ok(()),
        false => Err(Status::bad_request("this server keeps no history: its --history-retention is 0")),
    }
}
