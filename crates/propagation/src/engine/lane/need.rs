//! What a member needs for one source, going by what is known of both.

use std::sync::Arc;

use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_model::User;
use roadstead_store::Key;

use super::Lane;
use crate::autoscaler::Scaled;
use crate::copy::Copy;
use crate::engine::World;
use crate::engine::feed::State;
use crate::engine::slot::Aim;
use crate::engine::sources::Source;
use crate::kind::{DEFINITIONS, Kind, NAMESPACES};
use crate::remote::Delivery;
use crate::verdict::{Phase, Verdict};

pub(super) enum Need {
    /// Neither a copy to write nor one to remove.
    Nothing,
    /// Nothing can be done for now.
    Patience(Verdict),
    /// A namespace or a definition has to come first.
    Prerequisite(Verdict),
    Work(Work),
}

pub(super) struct Work {
    pub aim: Aim,
    pub kind: Arc<Kind>,
    pub user: Arc<User>,
    pub copy: Option<Arc<Copy>>,
    /// `None` for the copy's removal.
    pub delivery: Option<Delivery>,
}

impl Lane {
    pub(super) fn need(&self, world: &World, key: &Key) -> Need {
        // The snapshot may be ahead of the events that have been taken in.
        let stored = world.hub.snapshot.find(&key.resource, &key.namespace, &key.name).filter(|it| !it.is_deleting());
        let is_wanted =
            |source: &&Source| source.goes_to(self.member.name()) && stored.is_some_and(|it| it.uid() == source.uid);
        let source = world.sources.get(key).filter(is_wanted);
        match (self.removal(world, key, source), source) {
            (Some(removal), _) => Need::Work(removal),
            (None, Some(source)) => self.delivery(world, key, source),
            (None, None) => Need::Nothing,
        }
    }

    fn removal(&self, world: &World, key: &Key, wanted: Option<&Source>) -> Option<Work> {
        let listed = self.feeds.iter().filter(|feed| feed.kind.stored_as == key.resource && feed.is_complete());
        let (kind, copy) = listed.filter_map(|feed| Some((&feed.kind, feed.items.get(key)?))).next()?;
        if wanted.is_some_and(|source| source.uid == copy.marks.source_uid) {
            return None;
        }
        let cluster =
            world.hub.snapshot.find(CLUSTERS, "", self.member.name()).filter(|it| it.uid() == self.member.uid())?;
        let user = world.hub.remover(key, kind, &copy.marks, cluster)?;
        Some(Work {
            aim: Aim::Remove { uid: copy.uid.clone() },
            kind: kind.clone(),
            user,
            copy: Some(copy.clone()),
            delivery: None,
        })
    }

    fn delivery(&self, world: &World, key: &Key, source: &Source) -> Need {
        let (policy, name) = (&source.claim().policy, self.member.name());
        let intent = match &source.intent {
            Some(Ok(intent)) => intent,
            Some(Err(why)) => return Need::Patience(Verdict::new(Phase::Failed, why)),
            None => return Need::Patience(Verdict::pending("it is being written")),
        };
        // The watch is the hub's own, so this is what keeps it from telling the author of a cluster that is closed to them.
        let asked = intent.kind.route.attributes("get", &key.namespace, &key.name);
        if let Err(refusal) = world.fleet.authorize(&self.member, &policy.author, &asked) {
            return Need::Patience(Verdict::new(Phase::Failed, refusal));
        }
        let feed = self.feed(&intent.kind);
        let copy = feed.and_then(|feed| feed.items.get(key)).cloned();
        let patience = |verdict| Need::Patience(Verdict { copy: copy.clone(), ..verdict });
        let desired = match intent.copies.get(name) {
            Some(Ok(desired)) => desired,
            Some(Err(why)) => return patience(Verdict::failed("CopyNotMade", why)),
            None => return Need::Nothing,
        };
        let Some(feed) = feed else { return patience(Verdict::unknown()) };
        let is_outdated = copy.as_ref().is_none_or(|copy| copy.marks.digest != desired.digest);
        let prerequisite = self.prerequisite(world, key).filter(|_| is_outdated);
        match (&feed.state, prerequisite) {
            (State::Listing, _) => return patience(Verdict::unknown()),
            (_, Some(what)) => {
                return Need::Prerequisite(Verdict {
                    copy,
                    ..Verdict::pending(format_args!("it waits for its {what}"))
                });
            }
            (State::Broken(verdict), _) => return patience(verdict.clone()),
            (State::Missing, _) => {
                let why = format!("the cluster does not serve {} in {}", feed.kind.route.plural, feed.kind.api_version);
                // A definition that has just been established takes a moment to be served.
                let is_coming =
                    world.sources.get(&Key::new(DEFINITIONS, "", &key.resource)).is_some_and(|it| it.goes_to(name));
                return patience(Verdict::new(if is_coming { Phase::Pending } else { Phase::Failed }, why));
            }
            (State::Listed, None) => {}
        }
        if copy.as_ref().is_some_and(|copy| copy.is_deleting) {
            return patience(Verdict::pending("its former copy is being deleted"));
        }
        let has_autoscaler =
            match self.autoscalers.as_ref().filter(|_| desired.replicas.is_some()).map(|feed| &feed.state) {
                Some(State::Listing) => return patience(Verdict::unknown()),
                Some(State::Listed) => self.scaled.contains(&Scaled::of(&intent.kind, key)),
                Some(_) => copy.as_ref().is_some_and(|copy| copy.is_scaled_by_member),
                None => false,
            };
        let (digest, replicas) = (desired.digest.clone(), desired.replicas);
        let known = copy.as_ref().map(|copy| copy.uid.clone()).or_else(|| self.slots.get(key)?.known.clone());
        let (desired, source_uid) = (desired.clone(), source.uid.clone());
        Need::Work(Work {
            aim: Aim::Write { digest, replicas, has_autoscaler, policy_generation: policy.generation },
            kind: feed.kind.clone(),
            user: policy.author.clone(),
            copy,
            delivery: Some(Delivery { desired, source_uid, adopts: policy.adopts, has_autoscaler, known }),
        })
    }

    /// What a source needs that is still on its way here. One that is refused or in conflict is not waited for.
    fn prerequisite(&self, world: &World, key: &Key) -> Option<&'static str> {
        let is_on_its_way = |resource, name: &str| {
            let key = Key::new(resource, "", name);
            world.sources.get(&key).is_some_and(|source| source.goes_to(self.member.name()))
                && matches!(self.verdict(&key).phase, Phase::Unknown | Phase::Pending | Phase::Applied)
        };
        let needed = [(NAMESPACES, &key.namespace, "namespace"), (DEFINITIONS, &key.resource, "definition")];
        needed.into_iter().find(|(resource, name, _)| is_on_its_way(resource, name)).map(|(.., what)| what)
    }
}
