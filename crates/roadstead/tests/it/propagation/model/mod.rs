//! Random edits, restores, crashes and outages, after none of which the hub may remove anything without an order, or anything
//! that it did not write.
//!
//! `MODEL_ROUNDS` says how many rounds there are, and `MODEL_SEED` which. `cargo xtask model` makes a long run.

mod failover;
mod rules;
mod stages;
mod steps;
mod witness;

use fastrand::Rng;

use self::rules::{CLAIM, Place, Policy, Rules, Source};
use self::steps::{Medium, Step};
use self::witness::Witness;
use super::*;
use crate::harness::{ADMIN_TOKEN, setting};

const MEMBERS: [&str; 2] = ["eu", "us"];
const NAMES: [&str; 4] = ["a", "b", "c", CLAIM];
const POLICY: &str = "/apis/roadstead.dev/v1/namespaces/shop/propagations/all";

/// How many steps follow each other before the hub is given time to finish.
const STEPS_IN_ROUND: usize = 10;

/// How many rounds the models of failover and of stages run. One of theirs takes seconds.
fn slow_rounds() -> u64 {
    (setting("MODEL_ROUNDS", 0) / 20).max(2)
}

struct Trial {
    hub: Server,
    members: [Server; 2],
    is_up: [bool; 2],
    rules: Rules,
    saved: Option<(Medium, Rules)>,
    witness: Witness,
    writes: usize,
}

fn collection_of(name: &str) -> &'static str {
    if name == CLAIM { CLAIMS } else { MAPS }
}

fn path_of(name: &str) -> String {
    format!("{}/{name}", collection_of(name))
}

fn object(name: &str, content: &str) -> Value {
    let mut object = if name == CLAIM { claim(name) } else { map(name, "") };
    object.set_annotation("content", content);
    object
}

fn content(object: &Value) -> Option<&str> {
    object.annotation("content")
}

fn places() -> impl Iterator<Item = Place> {
    NAMES.into_iter().flat_map(|name| [(0, name), (1, name)])
}

impl Trial {
    /// With a policy that has two sources on both members, and a backup of that.
    fn start() -> Result<Self, String> {
        let (hub, members) = (Server::start(), MEMBERS.map(|_| Server::start_with(&["--simulated-nodes=1"])));
        add_namespace(&hub);
        for (name, member) in MEMBERS.iter().zip(&members) {
            add_namespace(member);
            hub.store_kubeconfig(name, &member.standalone_kubeconfig(ADMIN_TOKEN));
        }
        let (rules, witness) = Default::default();
        let mut trial = Self { hub, members, is_up: [true; 2], rules, saved: None, witness, writes: 0 };
        let source = Source { is_labelled: true, is_owned: false };
        for step in [
            Step::Label(0, "prod"),
            Step::Label(1, "test"),
            Step::WritePolicy(Policy { env: None, selects_maps: true, adopts: false }),
            Step::WriteSource("a", source),
            Step::WriteSource("b", source),
        ] {
            trial.take(step)?;
        }
        trial.come_to_rest()?;
        trial.save(Medium::Backup);
        Ok(trial)
    }

    fn look(&mut self) -> Result<(), String> {
        for member in (0..2).filter(|member| self.is_up[*member]) {
            let admin = self.members[member].admin();
            for name in NAMES {
                let reply = admin.get(&path_of(name));
                let now = if reply.code == 404 { Value::Null } else { reply.ok() };
                self.witness.compare(&self.rules, (member, name), now)?;
            }
        }
        Ok(())
    }

    /// Ends the outages and the pauses, changes every source, and waits until that has reached every copy and the policy
    /// has nothing under way. The orders for those copies are then used up.
    fn come_to_rest(&mut self) -> Result<(), String> {
        let absent: Vec<_> = (0..2).filter(|member| !self.is_up[*member]).collect();
        absent.into_iter().try_for_each(|member| self.take(Step::Outage(member)))?;
        for (name, source) in self.rules.sources.clone() {
            self.write_source(name, source);
        }
        eventually_some("the hub has come to rest", || {
            let (policy, clusters) = (on(&self.hub, POLICY), on(&self.hub, CLUSTERS));
            let is_paused = clusters["items"].items().iter().chain([&policy]).any(|it| it.at("spec.paused").is_true());
            match if is_paused { self.take(Step::Resume) } else { self.look() } {
                Ok(()) => (!is_paused && self.is_at_rest(&policy)).then_some(Ok(())),
                fault => Some(fault),
            }
        })?;
        let wanted = self.rules.wanted();
        for place in places() {
            let is_done = match wanted.contains(&place) {
                true => self.is_in_step(place),
                false => self.witness.sight(place).is_none(),
            };
            if is_done {
                self.rules.discharge(place);
            }
        }
        Ok(())
    }

    fn is_in_step(&self, place: Place) -> bool {
        self.witness.sight(place).is_some_and(|copy| content(copy) == content(&on(&self.hub, &path_of(place.1))))
    }

    fn is_at_rest(&self, policy: &Value) -> bool {
        let is_in_conflict = |place: Place| self.witness.sight(place).is_some_and(|it| self.witness.is_own(it));
        let is_busy = |cluster: &Value| {
            let is_waiting = cluster["message"].str().contains("is ready in its place");
            !is_waiting && matches!(cluster["phase"].str(), "Pending" | "Applied" | "Paused" | "Unreachable")
        };
        policy.at("status.observedGeneration").int() == policy.generation()
            && !policy.at("status.clusters").items().iter().any(is_busy)
            && self.rules.wanted().into_iter().all(|place| self.is_in_step(place) || is_in_conflict(place))
    }
}

/// Runs the rounds, and returns how many removals it has seen. `meddle` acts on the members after each, as a part of the hub.
fn run(seed: u64, rounds: u64, meddle: impl Fn(&Trial)) -> Result<usize, String> {
    let (mut trial, mut random) = (Trial::start()?, Rng::with_seed(seed));
    for round in 0..rounds {
        for step in std::iter::repeat_with(|| Step::draw(&mut random)).take(STEPS_IN_ROUND) {
            println!("round {round}: {step:?}");
            trial.take(step)?;
        }
        trial.come_to_rest()?;
        meddle(&trial);
        trial.look()?;
    }
    Ok(trial.witness.removals)
}

#[test]
fn nothing_is_removed_without_an_order() {
    let (seed, rounds) = (setting("MODEL_SEED", 1), setting("MODEL_ROUNDS", 8));
    let removals = run(seed, rounds, |_| {}).unwrap_or_else(|fault| panic!("seed {seed}: {fault}"));
    println!("seed {seed}: {rounds} rounds of {STEPS_IN_ROUND} steps, with {removals} removals, each on an order");
    assert!(removals > 0);
}

#[test]
fn a_hub_that_removes_marked_copies_for_lack_of_a_source_is_caught() {
    let sweep = |trial: &Trial| {
        for (member, name) in places().filter(|(_, name)| !trial.rules.sources.contains_key(name)) {
            if trial.witness.sight((member, name)).is_some_and(|it| it.label("roadstead.dev/hub").is_some()) {
                drop(trial.members[member].admin().delete(&path_of(name)));
            }
        }
    };
    let fault = run(1, 20, sweep).unwrap_err();
    assert!(fault.contains("was removed without an order"), "{fault}");
}
