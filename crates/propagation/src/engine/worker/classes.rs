//! Which of a member's StorageClasses leave a claim `Pending` until a pod needs it.

use std::sync::Arc;

use roadstead_kinds::settled::delays_binding;
use roadstead_model::{GroupVersion, Value};
use roadstead_outbound::ApiClient;
use roadstead_store::Key;

use super::{MemberWorker, WorkerEvent};
use crate::copy::ObservedCopy;
use crate::copy_status::{CopyStatus, Phase};
use crate::engine::EngineWorld;
use crate::engine::informer::{CacheState, Informer, Reflector, Update};
use crate::kind::{CLAIMS, RemoteKind};
use crate::remote::WatchedObjects;

impl MemberWorker {
    /// Watches the classes for as long as claims are propagated.
    pub(super) fn follow_classes(&mut self, world: &EngineWorld, client: &ApiClient) {
        if !world.kinds.iter().any(|kind| kind.stored_as == CLAIMS) {
            self.late_classes = None;
        } else if self.late_classes.is_none() {
            let kind =
                RemoteKind::named(GroupVersion::new("storage.k8s.io", "v1"), "StorageClass", "storageclasses", false);
            let informer = self.next_informer_id();
            let kind = Arc::new(kind);
            let client = client.clone();
            let read = |class: Value| delays_binding(&class).then_some(());
            let wrap = self.wrap(move |update| WorkerEvent::Classes { informer, update });
            let objects = WatchedObjects { client, kind, selector: String::new() };
            let reflector = Reflector { cluster: self.member.name().into(), objects, read, wrap };
            self.late_classes = Some(Informer::start(world, informer, reflector));
        }
    }

    pub(super) fn note_classes(&mut self, world: &EngineWorld, id: u64, update: Update<()>) {
        if let Some(informer) = self.late_classes.as_mut().filter(|informer| informer.id == id) {
            informer.update(update);
            self.step_all(world, |key| key.resource == CLAIMS);
        }
    }

    /// The status of a copy that is as desired. A claim that only waits for its first consumer is ready.
    pub(super) fn status_of_current(&self, copy: &Arc<ObservedCopy>) -> CopyStatus {
        let copy_status = CopyStatus::current(copy.clone());
        let Some((class, informer)) = copy.class_if_unused.as_ref().zip(self.late_classes.as_ref()) else {
            return copy_status;
        };
        match informer.state {
            CacheState::Listing => CopyStatus { phase: Phase::Unknown, ..copy_status },
            CacheState::Listed if !informer.items.contains_key(&Key::new(&informer.kind.stored_as, "", class)) => {
                copy_status
            }
            // A credential that may not read the classes must not keep a policy from ever being ready.
            _ => CopyStatus { phase: Phase::Ready, message: String::new(), ..copy_status },
        }
    }
}
