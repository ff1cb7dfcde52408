//! Random outages, drains and crashes of a hub with three members, a divided Deployment on two of them and a claim on one.
//!
//! Whatever happens, the claim stays where it is, the Deployment leaves only a member that was drained or alone in being
//! dead, and the replicas add up once all is well again.

use fastrand::Rng;

use super::super::*;
use crate::harness::setting;

const MEMBERS: [&str; 3] = ["a", "b", "c"];
const STEPS_IN_ROUND: usize = 4;

#[derive(Clone, Copy, Debug)]
enum Step {
    Scale(i64),
    /// Kills the member, or starts it again.
    Outage(usize),
    /// Drains the member, and ends any other drain.
    Drain(usize),
    KillHub,
    /// Kills two members at once, for as long as it takes the hub to decide against a failover.
    Blackout,
}

impl Step {
    fn draw(random: &mut Rng) -> Self {
        match random.u8(..12) {
            0..3 => Self::Scale(random.i64(2..9)),
            3..8 => Self::Outage(random.usize(..3)),
            8..10 => Self::Drain(random.usize(..3)),
            10 => Self::KillHub,
            _ => Self::Blackout,
        }
    }
}

struct Trial {
    hub: Server,
    members: [Server; 3],
    is_up: [bool; 3],
    drained: Option<usize>,
    replicas: i64,
    /// The members from which the Deployment may have been ordered removed since the fleet was last at rest.
    may_lose: [bool; 3],
    /// Each member's Deployment as it was last seen, or null.
    seen: [Value; 3],
    home_of_claim: usize,
    moves: usize,
}

impl Trial {
    fn start() -> Result<Self, String> {
        let (hub, members) = (Server::start(), MEMBERS.map(|_| Server::start_with(&["--simulated-nodes=1"])));
        MEMBERS.iter().zip(&members).for_each(|(name, member)| hub.join(name, member, value!({})));
        add_namespace(&hub);
        let admin = hub.admin();
        for (name, kind, count) in [("web", "apps/v1 Deployment", 2), ("data", "v1 PersistentVolumeClaim", 1)] {
            let spec = value!({"placement": {"count": count}, "failover": {"afterSeconds": 1}, "replicas": {"mode": "Divide"}});
            admin.post(POLICIES, &policy(name, &[kind], spec)).ok();
        }
        admin.post(DEPLOYMENTS, &web(4)).ok();
        admin.post(CLAIMS, &claim("data")).ok();
        let home_of_claim = eventually_some("the claim has a home", || members.iter().position(has_claim));

        let (may_lose, seen) = Default::default();
        let mut trial = Self {
            hub,
            members,
            is_up: [true; 3],
            drained: None,
            replicas: 4,
            may_lose,
            seen,
            home_of_claim,
            moves: 0,
        };
        trial.come_to_rest()?;
        Ok(trial)
    }

    fn take(&mut self, step: Step) -> Result<(), String> {
        match step {
            Step::Scale(replicas) => {
                self.replicas = replicas;
                self.hub.admin().patch("merge", WEB, &web(replicas)).ok();
            }
            Step::Outage(member) => self.toggle(member),
            Step::Drain(member) => {
                self.end_drain();
                self.drained = Some(member);
                self.hub.roadstead(&format!("drain cluster/{} --detach", MEMBERS[member])).ok();
            }
            Step::KillHub => self.hub.restart(),
            Step::Blackout => self.black_out()?,
        }
        let dead = self.dead();
        for member in self.drained.into_iter().chain(dead.iter().copied().filter(|_| dead.len() == 1)) {
            self.may_lose[member] = true;
        }
        // A status from before the step could otherwise pass for the fleet being at rest.
        self.wait("the hub has noticed", Self::has_noticed)
    }

    fn has_noticed(&self) -> bool {
        let is_ready = |name| on(&self.hub, &format!("{CLUSTERS}/{name}")).condition_holds("Ready");
        let placement = self.policy("web").take("status.placement");
        let is_decided = |name: &str| {
            placement["blocked"].items().iter().any(|it| it["cluster"] == name && it["reason"] == "NoCluster")
                || placement["clusters"].strs().all(|chosen| chosen != name)
        };
        MEMBERS.map(is_ready) == self.is_up && self.drained.is_none_or(|member| is_decided(MEMBERS[member]))
    }

    fn dead(&self) -> Vec<usize> {
        (0..3).filter(|member| !self.is_up[*member]).collect()
    }

    fn toggle(&mut self, member: usize) {
        self.is_up[member] ^= true;
        if self.is_up[member] { self.members[member].restart() } else { self.members[member].kill() }
    }

    fn end_drain(&mut self) {
        if let Some(member) = self.drained.take() {
            self.hub.roadstead(&format!("uncordon cluster/{}", MEMBERS[member])).ok();
        }
    }

    fn black_out(&mut self) -> Result<(), String> {
        self.come_to_rest()?;
        let victims = [self.home_of_claim, (self.home_of_claim + 1) % 3];
        victims.into_iter().for_each(|member| self.toggle(member));
        self.wait("the hub takes itself to be cut off", |trial| {
            trial.policy("web").at("status.placement.blocked")[0]["reason"] == "HubCutOff"
        })?;
        self.come_to_rest()
    }

    fn policy(&self, name: &str) -> Value {
        on(&self.hub, &format!("{POLICIES}/{name}"))
    }

    fn look(&mut self) -> Result<(), String> {
        for member in (0..3).filter(|member| self.is_up[*member]) {
            let name = MEMBERS[member];
            if has_claim(&self.members[member]) != (member == self.home_of_claim) {
                return Err(format!("the claim has come to {name}, or left it"));
            }
            let now = on(&self.members[member], WEB);
            if self.seen[member].is_set() && self.seen[member].uid() != now.uid() {
                if !self.may_lose[member] {
                    return Err(format!("{name} has lost its copy without cause"));
                }
                self.moves += 1;
            }
            self.seen[member] = now;
        }
        Ok(())
    }

    fn wait(&mut self, what: &str, holds: impl Fn(&Self) -> bool) -> Result<(), String> {
        eventually_some(what, || match self.look() {
            Ok(()) => holds(self).then_some(Ok(())),
            fault => Some(fault),
        })
    }

    /// The sum of a counter over the members that are up.
    fn total(&self, counter: &str) -> i64 {
        (0..3).filter(|member| self.is_up[*member]).map(|member| self.seen[member].at(counter).int()).sum()
    }

    /// Waits for the failover that is due, if one is.
    fn ride_out(&mut self) -> Result<(), String> {
        if self.dead().len() != 1 {
            return Ok(());
        }
        self.wait("the living members run all replicas", |trial| trial.total("status.readyReplicas") >= trial.replicas)
    }

    fn come_to_rest(&mut self) -> Result<(), String> {
        self.dead().into_iter().for_each(|member| self.toggle(member));
        self.end_drain();
        self.wait("two members run the replicas, and no more", |trial| {
            let clusters = on(&trial.hub, CLUSTERS);
            let holders = (0..3).filter(|member| trial.seen[*member].is_set()).map(|member| MEMBERS[member]);
            let policy = trial.policy("web");
            clusters["items"].items().iter().all(|cluster| cluster.condition_holds("Ready"))
                && policy.condition_holds("Ready")
                && policy.condition_holds("Placed")
                && !policy.has("status.placement.blocked")
                && policy.at("status.placement.clusters").strs().eq(holders)
                && ["spec.replicas", "status.readyReplicas"].map(|counter| trial.total(counter)) == [trial.replicas; 2]
        })?;
        self.may_lose = [false; 3];
        Ok(())
    }
}

fn has_claim(member: &Server) -> bool {
    on(member, &format!("{CLAIMS}/data")).is_set()
}

/// Returns how many times the Deployment has left a member.
fn run(seed: u64, rounds: u64) -> Result<usize, String> {
    let (mut trial, mut random) = (Trial::start()?, Rng::with_seed(seed));
    // Every run has a blackout and a failover, whatever it draws.
    let holder = (0..3).rfind(|member| trial.seen[*member].is_set()).unwrap();
    let mut steps = vec![Step::Blackout, Step::Outage(holder)];
    for round in 0..=rounds {
        for step in steps {
            println!("round {round}: {step:?}");
            trial.take(step)?;
        }
        trial.ride_out()?;
        trial.come_to_rest()?;
        steps = std::iter::repeat_with(|| Step::draw(&mut random)).take(STEPS_IN_ROUND).collect();
    }
    Ok(trial.moves)
}

#[test]
fn nothing_moves_without_cause_and_the_replicas_add_up() {
    let (seed, rounds) = (setting("MODEL_SEED", 1), super::slow_rounds());
    let moves = run(seed, rounds).unwrap_or_else(|fault| panic!("seed {seed}: {fault}"));
    println!("seed {seed}: {rounds} rounds of {STEPS_IN_ROUND} steps, with {moves} moves, each for a cause");
    assert!(moves > 0);
}
