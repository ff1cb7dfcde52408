//! Which of a member's StorageClasses leave a claim `Pending` until a pod needs it.

use std::sync::Arc;

use roadstead_kinds::settled::delays_binding;
use roadstead_model::{GroupVersion, Value};
use roadstead_outbound::ApiClient;
use roadstead_store::Key;

use super::{Lane, News};
use crate::copy::Copy;
use crate::engine::World;
use crate::engine::feed::{Feed, State, Subscription, Update};
use crate::kind::{CLAIMS, Kind};
use crate::remote::WatchedObjects;
use crate::verdict::{Phase, Verdict};

impl Lane {
    /// Watches the classes for as long as claims are propagated.
    pub(super) fn follow_classes(&mut self, world: &World, client: &ApiClient) {
        if !world.kinds.iter().any(|kind| kind.stored_as == CLAIMS) {
            self.late_classes = None;
        } else if self.late_classes.is_none() {
            let kind = Kind::named(GroupVersion::new("storage.k8s.io", "v1"), "StorageClass", "storageclasses", false);
            let (feed, kind, client) = (self.next_feed(), Arc::new(kind), client.clone());
            let read = |class: Value| delays_binding(&class).then_some(());
            let wrap = self.wrap(move |update| News::Classes { feed, update });
            let objects = WatchedObjects { client, kind, selector: String::new() };
            let subscription = Subscription { cluster: self.member.name().into(), objects, read, wrap };
            self.late_classes = Some(Feed::start(world, feed, subscription));
        }
    }

    pub(super) fn note_classes(&mut self, world: &World, id: u64, update: Update<()>) {
        if let Some(feed) = self.late_classes.as_mut().filter(|feed| feed.id == id) {
            feed.update(update);
            self.step_all(world, |key| key.resource == CLAIMS);
        }
    }

    /// How far a copy is that is as desired.
    pub(super) fn verdict_on(&self, copy: &Arc<Copy>) -> Verdict {
        let verdict = Verdict::current(copy.clone());
        let Some((class, feed)) = copy.class_if_unused.as_ref().zip(self.late_classes.as_ref()) else { return verdict };
        match feed.state {
            State::Listing => Verdict { phase: Phase::Unknown, ..verdict },
            State::Listed if !feed.items.contains_key(&Key::new(&feed.kind.stored_as, "", class)) => verdict,
            // A credential that may not read the classes must not keep a policy from ever being ready.
            _ => Verdict { phase: Phase::Ready, message: String::new(), ..verdict },
        }
    }
}
