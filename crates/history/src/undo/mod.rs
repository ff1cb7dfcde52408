//! Putting an earlier state back, through the ordinary verbs.
//!
//! An undo keeps no record of how far it is. Its writes are in the history under its Operation's name, so it can be
//! [carried out](carry_out) again at any time, and finds there what it has done and what others have done since.
//!
//! | Module | Holds |
//! |---|---|
//! | `order` | Which state is wanted, chosen while the request waits |
//! | `write` | The create or the update of one object |
//! | `adapt` | What must differ between an earlier state and the update that is written |
//! | `claims` | The volume that a claim had |
//! | `contents` | What was deleted together with a Namespace or a CRD, or with the owner of claims |
//! | `report` | What has not come back, or not as it was |

mod adapt;
mod claims;
mod contents;
mod order;
mod report;
mod write;

use futures_util::future::BoxFuture;
use roadstead_api::{Api, Call, Result};
use roadstead_model::Status;
use roadstead_store::{Key, Record};

use self::order::Earlier;
pub use self::order::{NoState, UndoOrder};
pub use self::report::{Remark, UndoReport};
use crate::past::Past;

/// The Operation for which an undo is carried out.
pub trait Sponsor: Sync {
    /// The Operation's name.
    fn name(&self) -> &str;

    /// A call as its creator.
    fn call(&self) -> Call;

    /// Whether to go on: it has not been cancelled, deleted or timed out.
    fn goes_on(&self) -> bool;

    /// Shows its readers how far the undo is.
    fn show<'a>(&'a self, report: &'a UndoReport) -> BoxFuture<'a, Result<()>>;
}

/// How one try at an undo has ended. After an error it is to be tried again.
pub enum UndoOutcome {
    /// The target is still being deleted, or the sponsor wants no more.
    Undecided,
    /// All that can come back is back.
    Done(UndoReport),
    /// The target has changed since the undo was asked for.
    Superseded,
    /// The target cannot be put back, and would be refused again.
    Refused(Status),
}

/// One try at an undo.
#[derive(Clone, Copy)]
struct Undo<'a> {
    api: &'a Api,
    sponsor: &'a dyn Sponsor,
    target: &'a Key,
}

/// What has become of the target since the undo was asked for.
#[derive(PartialEq)]
enum Since {
    Untouched,
    PutBack,
    Changed,
}

/// Puts the target back as the order says, and with a deleted Namespace or CRD what went with it.
pub async fn carry_out(api: &Api, sponsor: &dyn Sponsor, key: &Key, order: &UndoOrder) -> Result<UndoOutcome> {
    let undo = Undo { api, sponsor, target: key };

    // The write is conditional on this record. History is read after it, and so has every change up to it.
    let snapshot = api.latest().await?;
    let live = snapshot.get(key);
    let since = undo.since(key, order, live.as_ref()).await?;
    if since == Since::Changed {
        return Ok(UndoOutcome::Superseded);
    }
    if since == Since::Untouched && live.as_ref().is_some_and(|live| live.is_deleting()) {
        return Ok(UndoOutcome::Undecided);
    }
    let earlier = match Earlier::find(api, key, order.to).await? {
        Ok(earlier) => earlier,
        Err(why) => return Ok(UndoOutcome::Refused(Status::new(404, "NotFound", why))),
    };

    let mut report = UndoReport { done: 1, total: 1, ..UndoReport::default() };
    if let Some(deleted_at) = earlier.deleted_at.filter(|_| !key.namespace.is_empty())
        && (live.is_none() || since == Since::PutBack)
    {
        undo.bring_claims_back(&earlier.state, deleted_at, &mut report).await?;
    }
    if since == Since::Untouched {
        match undo.put_back(&earlier.state, live.as_ref()).await {
            Err(refusal) if !write::may_pass(&refusal) => return Ok(UndoOutcome::Refused(refusal)),
            outcome => outcome?,
        }
    }
    report.compare(&earlier.state, &api.snapshot())?;

    match earlier.deleted_at.filter(|_| contents::has_contents(key)) {
        Some(deleted_at) => undo.bring_contents_back(key, deleted_at, report).await,
        None => Ok(UndoOutcome::Done(report)),
    }
}

impl Undo<'_> {
    async fn since(&self, key: &Key, order: &UndoOrder, live: Option<&Record>) -> Result<Since> {
        let mut since = Since::Untouched;
        let mut past = Past::of_object(self.api, key);
        while let Some(change) = past.next().await?.filter(|change| change.revision > order.asked_at) {
            if change.note.operation.as_deref() == Some(self.sponsor.name()) {
                return Ok(Since::PutBack);
            }
            if !change.is_after_deletion() {
                since = Since::Changed;
            }
        }

        // A change may have no entry: the disk was full, or the object has a controller.
        Ok(if order::fingerprint(live) == order.found { since } else { Since::Changed })
    }
}
