//! The one way in which a feature joins a write.

use std::sync::Arc;

use roadstead_model::Value;
use roadstead_store::{Key, Payload, Record, Revision, Txn};

use super::admission::Request;
use super::{Attempt, Pending};
use crate::Result;
use crate::deletion::Deletion;
use crate::target::Target;

/// Adds to the transaction of a write, and is told once that has been committed.
///
/// ```text
/// mutating admission
///   before_validation      a Service is given its addresses
/// the strategy prepares and validates
///   after_validation       a new Conversion is tried on the stored objects
/// validating admission
///   after_admission        a ResourceQuota is charged
/// encoding
///   before_commit          a deleted Service gives its addresses back
/// commit
///   after_commit           the reply to a new CRD waits until that is served
/// ```
///
/// All but the last step may refuse the write. They may add conditions to the transaction too, and if one of those
/// fails at the commit, the write starts over. So they run any number of times, for dry runs as well, and must change
/// nothing but their arguments.
pub trait WriteHook: Send + Sync {
    /// Whether the hook has anything to do with writes to this route.
    fn applies(&self, _target: &Target) -> bool {
        true
    }

    /// Completes the object of a create, or of an update of the whole object. It also runs for the objects that the
    /// server [stores without admission](super::Api::stage_unadmitted).
    fn before_validation(&self, _request: &Request<'_>, _object: &mut Value, _txn: &mut Txn) -> Result<()> {
        Ok(())
    }

    /// Runs on a valid object before validating admission sees it, and may wait. The object of a delete is null.
    fn after_validation<'a>(
        &'a self,
        _request: &'a Request<'a>,
        _object: &'a mut Value,
        _txn: &'a mut Txn,
    ) -> Pending<'a> {
        None
    }

    /// Runs on the object of a create or an update that admission has let through. A create may still find its name
    /// taken.
    fn after_admission(&self, _request: &Request<'_>, _object: &mut Value, _txn: &mut Txn) -> Result<()> {
        Ok(())
    }

    /// Takes the record that is about to be written or removed. A delete that first marks its object has two changes.
    ///
    /// A write that changes nothing is not stored, and what hooks have added to it is dropped. Only the hook of
    /// [its own call](super::Call::hook) is still asked, and what that adds here is committed.
    fn before_commit(&self, _attempt: &Attempt<'_>, _change: &Change<'_>, _txn: &mut Txn) -> Result<()> {
        Ok(())
    }

    /// Runs once the change is durable. The reply waits for what this returns.
    fn after_commit<'a>(
        &'a self,
        _attempt: &'a Attempt<'a>,
        _change: &Change<'_>,
        _revision: Revision,
    ) -> Pending<'a, ()> {
        None
    }
}

/// What a write does to the record of its object.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    /// Where the object is stored.
    pub key: &'a Key,
    /// What is stored now. `None` for a create.
    pub old: Option<&'a Record>,
    /// What is to be stored. `None` if the object is removed.
    pub new: Option<&'a Payload>,
    /// Set if the change is a step of the object's deletion.
    pub deletion: Option<Deletion>,
}

impl Change<'_> {
    /// The record that is removed, if one is.
    pub fn removed(&self) -> Option<&Record> {
        self.old.filter(|_| self.new.is_none())
    }
}

impl<'a> Attempt<'a> {
    /// The hooks that take part in this write: those of features, and then that of the call.
    pub(crate) fn hooks(&self) -> impl Iterator<Item = &'a dyn WriteHook> + use<'a> {
        let target = self.target;
        let installed = self.api.shared.write_hooks.iter().map(Box::as_ref);
        installed.chain(self.call.hook.iter().map(Arc::as_ref)).filter(move |hook| hook.applies(target))
    }
}
