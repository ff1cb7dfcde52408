//! What users, operators and bad luck do to a fleet.

use super::rules::{Place, Policy, Source};
use super::*;
use crate::harness::copy_store;

const ENVS: [&str; 2] = ["prod", "test"];

#[derive(Clone, Copy, Debug)]
pub enum Step {
    WriteSource(&'static str, Source),
    DeleteSource(&'static str),
    WritePolicy(Policy),
    DeletePolicy,
    /// Joins the member first if it has left.
    Label(usize, &'static str),
    Leave(usize),
    Approve,
    Pause,
    Resume,
    /// A member's user makes an object of their own, or restores the other member's copy with its marks.
    Create {
        place: Place,
        is_restored: bool,
    },
    TidyAway(Place),
    /// Kills the member, or starts it again.
    Outage(usize),
    KillHub,
    Save(Medium),
    GoBack,
}

#[derive(Clone, Copy, Debug)]
pub enum Medium {
    Backup,
    Directory,
}

impl Step {
    pub fn draw(random: &mut Rng) -> Self {
        let (member, name, env) = (random.usize(..2), NAMES[random.usize(..NAMES.len())], ENVS[random.usize(..2)]);
        match random.u8(..50) {
            0..14 => Self::WriteSource(name, Source { is_labelled: random.u8(..5) > 0, is_owned: random.u8(..8) == 0 }),
            14..21 => Self::DeleteSource(name),
            21..27 => Self::WritePolicy(Policy {
                env: [None, None, Some(env), Some(env), Some("typo")][random.usize(..5)],
                selects_maps: random.u8(..6) > 0,
                adopts: random.u8(..5) == 0,
            }),
            27 => Self::DeletePolicy,
            28..33 => Self::Label(member, env),
            33 => Self::Leave(member),
            34..36 => Self::Approve,
            36 => Self::Pause,
            37 => Self::Resume,
            38..40 => Self::Create { place: (member, name), is_restored: random.bool() },
            40..42 => Self::TidyAway((member, name)),
            42..44 => Self::Outage(member),
            44..46 => Self::KillHub,
            46 => Self::Save(Medium::Backup),
            47 => Self::Save(Medium::Directory),
            _ => Self::GoBack,
        }
    }
}

impl Trial {
    pub fn take(&mut self, step: Step) -> Result<(), String> {
        let admin = self.hub.admin();
        match step {
            Step::WriteSource(name, source) => self.write_source(name, source),
            Step::DeleteSource(name) if self.rules.sources.contains_key(name) => {
                self.rules.delete_source(name);
                admin.delete(&path_of(name)).ok();
                eventually("the source is gone", || on(&self.hub, &path_of(name)).is_null());
            }
            Step::WritePolicy(policy) => self.write_policy(policy),
            Step::DeletePolicy if self.rules.policy.take().is_some() => drop(admin.delete(POLICY).ok()),
            Step::Label(member, env) => self.label(member, env),
            Step::Leave(member) if self.rules.clusters[member].take().is_some() => {
                admin.delete(&format!("{CLUSTERS}/{}", MEMBERS[member])).ok();
            }
            Step::Approve => {
                if let Some(id) = on(&self.hub, POLICY).at("status.held.id").as_str() {
                    self.rules.approve();
                    let approval = value!({"metadata": {"annotations": {"roadstead.dev/approved": id}}});
                    admin.patch("merge", POLICY, &approval).ok();
                }
            }
            Step::Pause if self.rules.policy.is_some() => self.hub.roadstead("pause prop/all -n shop").prints("paused"),
            Step::Resume => drop(self.hub.roadstead("resume --all --yes").ok()),
            Step::Create { place, is_restored } if self.is_up[place.0] => self.create(place, is_restored)?,
            Step::TidyAway(place) if self.is_up[place.0] => {
                self.witness.forget(place);
                drop(self.members[place.0].admin().delete(&path_of(place.1)));
            }
            Step::Outage(member) => {
                self.is_up[member] ^= true;
                if self.is_up[member] { self.members[member].restart() } else { self.members[member].kill() }
            }
            Step::KillHub => self.hub.restart(),
            Step::Save(medium) => self.save(medium),
            Step::GoBack => self.go_back()?,
            _ => {}
        }
        self.rules.follow();
        self.witness.follow(&self.rules);
        self.look()
    }

    /// Gives it a content that nothing has had before.
    pub fn write_source(&mut self, name: &'static str, source: Source) {
        self.writes += 1;
        let mut object = object(name, &self.writes.to_string());
        object.set("metadata.labels.spread", source.is_labelled.then_some("yes"));
        if source.is_owned {
            let uid = on(&self.hub, "/api/v1/namespaces/shop").take("metadata.uid");
            object.push(
                "metadata.ownerReferences",
                value!({"apiVersion": "v1", "kind": "Namespace", "name": "shop", "uid": uid}),
            );
        }
        self.hub.admin().patch("apply", &format!("{}?fieldManager=me", path_of(name)), &object).ok();
        self.rules.sources.insert(name, source);
    }

    fn write_policy(&mut self, wanted: Policy) {
        let kinds = ["v1 PersistentVolumeClaim", "v1 ConfigMap"];
        let on_conflict = if wanted.adopts { "Adopt" } else { "Report" };
        let mut object = policy("all", &kinds[..=wanted.selects_maps.into()], value!({"onConflict": on_conflict}));
        object.set("apiVersion", "roadstead.dev/v1");
        object.set("kind", "Propagation");
        object.set("spec.clusterSelector", wanted.env.map(selecting));
        for rule in object.each_mut("spec.resources") {
            rule.set("labelSelector.matchLabels.spread", "yes");
        }
        self.hub.admin().patch("apply", &format!("{POLICY}?fieldManager=me"), &object).ok();
        self.rules.policy = Some(wanted);
    }

    fn label(&mut self, member: usize, env: &'static str) {
        let (name, labels) = (MEMBERS[member], value!({"env": env}));
        if self.rules.clusters[member].replace(env).is_none() {
            return self.hub.add_cluster(name, labels);
        }
        self.hub.admin().patch("merge", &format!("{CLUSTERS}/{name}"), &value!({"metadata": {"labels": labels}})).ok();
    }

    fn create(&mut self, (member, name): Place, is_restored: bool) -> Result<(), String> {
        let others = self.witness.sight((1 - member, name)).filter(|_| is_restored);
        let object = others.cloned().map_or_else(|| object(name, "own"), exported);
        let reply = self.members[member].admin().post(collection_of(name), &object);
        if reply.code != 409 {
            self.witness.compare(&self.rules, (member, name), Value::Null)?;
            self.witness.note_own((member, name), reply.ok());
        }
        Ok(())
    }

    pub fn save(&mut self, medium: Medium) {
        match medium {
            Medium::Backup => {
                std::fs::remove_file(self.hub.dir.file("backup")).ok();
                self.hub.back_up(&self.hub.dir.file("backup"), &[]).ok();
            }
            Medium::Directory => {
                self.hub.kill();
                copy_store(&self.hub.data_dir(), &self.hub.dir.path().join("saved"));
                self.hub.restart();
            }
        }
        self.saved = Some((medium, self.rules.clone()));
    }

    fn go_back(&mut self) -> Result<(), String> {
        let Some((medium, rules)) = self.saved.clone() else { return Ok(()) };
        // What the hub has done until its end is judged by the rules that it had, on every member.
        self.hub.kill();
        let absent: Vec<_> = (0..2).filter(|member| !self.is_up[*member]).collect();
        absent.iter().try_for_each(|member| self.take(Step::Outage(*member)))?;
        match medium {
            Medium::Backup => drop(self.hub.restore_in_place(&self.hub.dir.file("backup")).ok()),
            Medium::Directory => copy_store(&self.hub.dir.path().join("saved"), &self.hub.data_dir()),
        }
        self.look()?;
        absent.iter().try_for_each(|member| self.take(Step::Outage(*member)))?;
        self.rules = rules;
        self.hub.restart();
        Ok(())
    }
}
