//! What the host stores for a VirtualCluster: the object, and beside it a record that no client can read or write.

use std::sync::Arc;

use roadstead_api::{Api, Result};
use roadstead_model::time::{Timestamp, format_micro};
use roadstead_model::{GroupResource, Status, Str, User, Value, json, schema, value};
use roadstead_store::guest::LayerId;
use roadstead_store::{Envelope, Expect, Key, Payload, Record, Revision, Scope, Snapshot, Txn, stored};

use crate::ClusterKeys;
use crate::import::ImportStage;
use crate::kind::{Setup, Spec, VIRTUAL_CLUSTERS};

/// The records beside VirtualClusters, under the same namespace and name. They hold private keys.
pub const STATES: &str = "roadstead:virtual-clusters";

/// The label of such a record that names its overlay.
const OVERLAY: &str = "overlay";

#[derive(Clone)]
pub(crate) struct ClusterState {
    pub uid: Str,
    /// The user of the host who made it, on whose rights its outgoing calls and its import rest.
    pub creator: Arc<User>,
    pub keys: ClusterKeys,
    /// Where its changes are stored. `None` if they are in the memory of the process that made it.
    pub overlay: Option<LayerId>,
    /// Whether it is an import, or a fork of one.
    pub is_imported: bool,
    /// Whether its import has yet to finish.
    pub is_importing: bool,
    /// How far such an import has got.
    pub import_stage: ImportStage,
    pub progress: Progress,
}

/// What is known to have been done in a cluster, so that waking it need not do it again.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Progress {
    /// The process that has seen to the objects which every cluster has. Each does so once, as at any start.
    pub established_by: Str,
    pub idle: Option<Idle>,
}

/// The circumstances in which the controllers were found to have nothing to do.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Idle {
    pub last_write: Revision,
    /// The [`Setup`], as text.
    pub setup: Str,
    /// When they will have work again by themselves.
    pub until: Option<Timestamp>,
}

impl Progress {
    /// The controllers' idleness, if nothing has happened since that would end it.
    pub fn idle_at(&self, last_write: Revision, spec: &Spec) -> Option<&Idle> {
        self.idle.as_ref().filter(|idle| idle.last_write == last_write && idle.setup == spec.setup.to_string())
    }
}

impl ClusterState {
    pub fn key(namespace: &str, name: &str) -> Key {
        Key::new(STATES, namespace, name)
    }

    pub fn of(record: &Record) -> &Self {
        record.digest(|record| {
            let body = stored::parse_part(record, record.body()).unwrap_or_default();
            let idle = body["idle"].is_set().then(|| Idle {
                last_write: Revision(body.at("idle.lastWrite").int().unsigned_abs()),
                setup: body.at("idle.setup").str().into(),
                until: body.at("idle.until").time(),
            });
            Self {
                uid: record.uid().into(),
                creator: Arc::new(User::from_value(&body["creator"])),
                keys: ClusterKeys::from_value(&body["keys"]),
                overlay: record.label(OVERLAY).and_then(|overlay| overlay.parse().ok()),
                is_imported: body["imported"].is_true(),
                is_importing: body["importing"].is_true(),
                import_stage: ImportStage::named(body["importStage"].str()),
                progress: Progress { established_by: body["establishedBy"].str().into(), idle },
            }
        })
    }

    pub fn encode(&self) -> Payload {
        let idle = self.progress.idle.as_ref().map(|Idle { last_write, setup, until }| {
            value!({"lastWrite": last_write.0, "setup": setup, "until": until.map(format_micro)})
        });
        let body = json::to_vec(&value!({
            "creator": self.creator.to_value(),
            "keys": self.keys.to_value(),
            "imported": self.is_imported,
            "importing": self.is_importing,
            "importStage": self.import_stage.name(),
            "establishedBy": &self.progress.established_by,
            "idle": idle,
        }));
        let overlay = self.overlay.as_ref().map(LayerId::to_string);
        let labels = Vec::from_iter(overlay.as_deref().map(|overlay| (OVERLAY, overlay)));
        Envelope { uid: &self.uid, labels: &labels, body: &body, ..Envelope::default() }.encode()
    }

    /// The record of the cluster that has this overlay.
    pub fn with_overlay(host: &Snapshot, overlay: &LayerId) -> Option<Record> {
        host.scan(&Scope::resource(STATES).with_label(OVERLAY, &overlay.to_string()), None).next()
    }
}

/// One virtual cluster, as a snapshot of its host has it.
#[derive(Clone)]
pub struct VirtualCluster {
    object: Record,
    state: Record,
    pub(crate) spec: Arc<Spec>,
}

impl VirtualCluster {
    /// The virtual cluster of this name, or else a 404.
    pub(crate) fn find(host: &Snapshot, namespace: &str, name: &str) -> Result<Self> {
        let missing = || Status::not_found(&GroupResource::parse(VIRTUAL_CLUSTERS), name);
        let object = host.find(VIRTUAL_CLUSTERS, namespace, name).ok_or_else(missing)?;
        let state =
            host.find(STATES, namespace, name).filter(|state| state.uid() == object.uid()).ok_or_else(missing)?;
        let spec = object.digest(|object| Spec::of(&stored::decode_lean(object).ok()?).map(Arc::new));
        let spec =
            spec.clone().ok_or_else(|| Status::unavailable("this Roadstead lacks the virtual cluster's release"))?;
        Ok(Self { object: object.clone(), state: state.clone(), spec })
    }

    /// The same cluster in another snapshot, unless it has gone.
    pub(crate) fn again(&self, host: &Snapshot) -> Option<Self> {
        Self::find(host, self.namespace(), self.name()).ok().filter(|found| found.uid() == self.uid())
    }

    /// The host's namespace that it is in.
    pub fn namespace(&self) -> &str {
        &self.object.key().namespace
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.object.key().name
    }

    /// Its uid.
    pub fn uid(&self) -> &str {
        self.object.uid()
    }

    /// Its keys.
    pub fn keys(&self) -> &ClusterKeys {
        &self.state().keys
    }

    /// What it runs.
    pub fn setup(&self) -> &Setup {
        &self.spec.setup
    }

    pub(crate) fn record(&self) -> &Record {
        &self.object
    }

    pub(crate) fn state(&self) -> &ClusterState {
        ClusterState::of(&self.state)
    }

    /// Adds a change of its state to a transaction, on condition that nobody else has changed that.
    pub(crate) fn stage_state(&self, txn: &mut Txn, change: impl FnOnce(&mut ClusterState)) {
        let mut state = self.state().clone();
        change(&mut state);
        let payload = state.encode();
        if payload != *self.state.payload() {
            txn.require(self.state.key().clone(), Expect::At(self.state.revision()));
            txn.put(self.state.key().clone(), payload);
        }
    }

    /// Adds a change of its status to a transaction, on condition that nobody else has changed the object.
    pub(crate) fn stage_status(&self, host: &Api, txn: &mut Txn, change: impl FnOnce(&mut Value)) -> Result<()> {
        let (form, mut object) = (&host.builtin(VIRTUAL_CLUSTERS).form, stored::decode(&self.object)?);
        change(&mut object);
        schema::canonicalize(&form.shape, &mut object);
        let payload = form.encode(&object);
        if payload != *self.object.payload() {
            txn.require(self.object.key().clone(), Expect::At(self.object.revision()));
            txn.put(self.object.key().clone(), payload);
        }
        Ok(())
    }
}
