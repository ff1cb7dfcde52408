//! One try at a write.

use roadstead_kinds::Context;
use roadstead_model::Value;
use roadstead_model::time::Timestamp;
use roadstead_store::Snapshot;

use super::admission::{Operation, Request};
use super::{Api, Call};
use crate::target::Target;

/// One try at a write, which reads from one snapshot. If what it has read changes before the commit, the write starts
/// over with a new attempt.
#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    /// The API that is asked.
    pub api: &'a Api,
    /// Who asks, and how.
    pub call: &'a Call,
    /// What the request's path names.
    pub target: &'a Target,
    /// The state that the write is based on.
    pub snapshot: &'a Snapshot,
    /// The time for all the timestamps that it sets.
    pub now: Timestamp,
    /// Whether the document that creates the object had no labels before defaults were filled in.
    pub(crate) came_unlabelled: bool,
    /// Whether the request is a PATCH.
    pub(crate) is_patch: bool,
}

impl<'a> Attempt<'a> {
    /// An attempt at the present time.
    pub fn new(api: &'a Api, call: &'a Call, target: &'a Target, snapshot: &'a Snapshot) -> Self {
        Self { api, call, target, snapshot, now: api.now(), came_unlabelled: false, is_patch: false }
    }

    /// What a strategy is told about the write.
    pub fn context(&self) -> Context<'a> {
        Context {
            now: self.now,
            user: &self.call.user,
            version: &self.target.resource.form.version,
            features: self.api.features(),
            allow_privileged: self.api.settings().allow_privileged,
            came_unlabelled: self.came_unlabelled,
        }
    }

    /// The admission request for a create.
    pub fn creating(&self) -> Request<'a> {
        self.request(Operation::Create, None)
    }

    /// The admission request for an update of `old`.
    pub fn updating(&self, old: &'a Value) -> Request<'a> {
        self.request(Operation::Update, Some(old))
    }

    /// The admission request for a delete of `old`.
    pub fn deleting(&self, old: &'a Value) -> Request<'a> {
        self.request(Operation::Delete, Some(old))
    }

    /// The admission request for a stream or a proxied request.
    pub fn connecting(&self) -> Request<'a> {
        self.request(Operation::Connect, None)
    }

    fn request(&self, operation: Operation, old: Option<&'a Value>) -> Request<'a> {
        let Self { api, call, target, snapshot, now, is_patch, .. } = *self;
        Request { api, call, target, operation, is_patch, old, snapshot, now }
    }
}
