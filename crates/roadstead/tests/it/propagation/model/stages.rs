//! Random releases, approvals, rollbacks, crashes, outages and restores, through none of which a cluster of the second
//! stage may get anything of a release that was not approved.
//!
//! A release writes every source, and gives each its number. The rules read no revision from the hub.

use std::collections::{BTreeMap, BTreeSet};

use super::*;

/// The first is the canary.
const MEMBERS: [&str; 3] = ["canary", "eu", "us"];

/// The source that some releases have and others delete.
const EXTRA: &str = "extra";

const STEPS_IN_ROUND: usize = 7;

#[derive(Clone, Copy, Debug)]
enum Step {
    Release(Release),
    /// Waits until the hub can do no more by itself.
    Wait,
    Approve,
    RollBack,
    /// A member's user changes a copy.
    Drift(usize),
    /// Kills the member, or starts it again.
    Outage(usize),
    KillHub,
    Pause,
    Save,
    Restore,
}

#[derive(Clone, Copy, Debug)]
struct Release {
    crashes: bool,
    has_extra: bool,
}

impl Step {
    fn draw(random: &mut Rng) -> Self {
        match random.u8(..20) {
            0..6 => Self::Release(Release { crashes: random.u8(..3) == 0, has_extra: random.bool() }),
            6..9 => Self::Wait,
            9..11 => Self::Approve,
            11 => Self::RollBack,
            12 => Self::Drift(random.usize(..3)),
            13 => Self::Outage(random.usize(..3)),
            14..17 => Self::KillHub,
            17 => Self::Pause,
            18 => Self::Save,
            _ => Self::Restore,
        }
    }
}

/// The release of each of a member's copies, by its path.
type Sight = BTreeMap<String, usize>;

struct Trial {
    hub: Server,
    members: [Server; 3],
    is_up: [bool; 3],
    /// By their numbers. The hub has the last.
    releases: Vec<Release>,
    approved: BTreeSet<usize>,
    has_had_extra: [bool; 3],
    /// Whether a restore may have left clusters with parts of releases that the hub has lost.
    has_lost_releases: bool,
}

impl Trial {
    fn start() -> Self {
        let (hub, members) = (Server::start(), MEMBERS.map(|_| Server::start_with(&["--simulated-nodes=1"])));
        add_namespace(&hub);
        for (name, member) in MEMBERS.iter().zip(&members) {
            hub.join(name, member, value!({"env": *name}));
        }
        hub.admin().post(POLICIES, &policy("all", &["v1 ConfigMap", "apps/v1 Deployment"], value!({}))).ok();
        let (releases, approved, has_had_extra, has_lost_releases) = Default::default();
        let mut trial = Self { hub, members, is_up: [true; 3], releases, approved, has_had_extra, has_lost_releases };
        trial.release(Release { crashes: false, has_extra: true });
        trial.approved.insert(0);
        trial.hub.admin().get(&format!("{POLICY}?waitFor=ready")).ok();

        let canary = value!({"name": "canary", "clusterSelector": selecting("canary")});
        let stages = value!([canary, {"name": "prod", "maxConcurrent": 1, "approval": true}]);
        trial.hub.admin().patch("merge", POLICY, &value!({"spec": {"rollout": {"stages": stages}}})).ok();
        trial.hub.admin().get(&format!("{POLICY}?waitFor=ready")).ok();
        trial.hub.back_up(&trial.hub.dir.file("backup"), &[]).ok();
        trial
    }

    fn release(&mut self, release: Release) {
        let (admin, number) = (self.hub.admin(), self.releases.len().to_string());
        self.releases.push(release);
        let apply = |path: &str, object| admin.patch("apply", &format!("{path}?fieldManager=me"), &object).ok();
        apply(&path_of("a"), object("a", &number));
        if release.has_extra {
            apply(&path_of(EXTRA), object(EXTRA, &number));
        } else {
            drop(admin.delete(&path_of(EXTRA)));
        }
        let mut workload = web(1);
        workload.set_annotation("content", &number);
        workload.set("spec.progressDeadlineSeconds", release.crashes.then_some(1));
        let notes = value!({"content": &number, "roadstead.dev/simulate": release.crashes.then_some("crash")});
        workload.set("spec.template.metadata.annotations", notes);
        apply(WEB, workload);
    }

    fn phase(&self) -> String {
        let policy = on(&self.hub, POLICY);
        let is_current = policy.at("status.observedGeneration").int() == policy.generation();
        if is_current { policy.at("status.rollout.phase").str().into() } else { String::new() }
    }

    fn take(&mut self, step: Step) -> Result<(), String> {
        match step {
            Step::Release(release) => self.release(release),
            Step::Wait => self.wait()?,
            Step::Approve if self.phase() == "AwaitingApproval" => {
                let number = self.releases.len() - 1;
                if self.releases[number].crashes {
                    return Err(format!("release {number} crashes, and has passed the first stage"));
                }
                self.approved.insert(number);
                self.hub.roadstead("approve prop/all -n shop").ok();
            }
            Step::RollBack => drop(self.hub.roadstead("rollback prop/all -n shop --detach")),
            Step::Drift(member) if self.is_up[member] => {
                let drift = value!({"data": {"k": "drift"}});
                drop(self.members[member].admin().patch("merge", &path_of("a"), &drift));
            }
            Step::Outage(member) => {
                self.is_up[member] ^= true;
                if self.is_up[member] { self.members[member].restart() } else { self.members[member].kill() }
            }
            Step::KillHub => self.hub.restart(),
            Step::Pause => drop(self.hub.roadstead("pause prop/all -n shop").ok()),
            Step::Save => {
                std::fs::remove_file(self.hub.dir.file("backup")).ok();
                self.hub.back_up(&self.hub.dir.file("backup"), &[]).ok();
            }
            Step::Restore => {
                self.hub.restore_in_place(&self.hub.dir.file("backup")).ok();
                self.hub.restart();
                self.has_lost_releases = true;
                self.release(Release { crashes: false, has_extra: true });
            }
            Step::Approve | Step::Drift(_) => {}
        }
        self.look().map(drop)
    }

    /// Holds each member that is up against the rules, and returns what they have.
    fn look(&mut self) -> Result<Vec<Sight>, String> {
        let mut sights = Vec::new();
        for member in (0..3).filter(|member| self.is_up[*member]) {
            let release_of =
                |path: String| Some((path.clone(), content(&on(&self.members[member], &path))?.parse().ok()?));
            let sight: Sight = [path_of("a"), path_of(EXTRA), WEB.into()].into_iter().filter_map(release_of).collect();
            let name = MEMBERS[member];
            if let Some((path, number)) = sight.iter().find(|(_, it)| member > 0 && !self.approved.contains(*it)) {
                return Err(format!("{name} has {path} of release {number}, which was not approved"));
            }
            let has_extra = sight.contains_key(&path_of(EXTRA));
            // An approval covers earlier deletions too: a source that was created again has its copy replaced.
            let covered = &self.releases[..=self.approved.last().copied().unwrap_or(0)];
            let may_lack_it = member == 0 || covered.iter().any(|release| !release.has_extra);
            if std::mem::replace(&mut self.has_had_extra[member], has_extra) && !has_extra && !may_lack_it {
                return Err(format!("{name} has lost a source whose deletion was not approved"));
            }
            sights.push(sight);
        }
        Ok(sights)
    }

    /// The one release that a member has all of, and nothing else.
    fn whole(&self, sight: &Sight) -> Option<usize> {
        let number = *sight.get(WEB)?;
        let Release { crashes, has_extra } = self.releases[number];
        // What a release drops stays until that is ready, which one that crashes never is.
        let is_spared = |path: &str| crashes && !has_extra && path == path_of(EXTRA);
        let numbers: Vec<_> = sight.iter().filter(|(path, _)| !is_spared(path)).map(|(_, it)| *it).collect();
        (numbers == vec![number; 2 + usize::from(has_extra)]).then_some(number)
    }

    /// Ends the outages and the pauses, and waits until the members are as the rollout's phase says.
    fn wait(&mut self) -> Result<(), String> {
        let absent: Vec<_> = (0..3).filter(|member| !self.is_up[*member]).collect();
        absent.into_iter().try_for_each(|member| self.take(Step::Outage(member)))?;
        self.hub.roadstead("resume --all --yes").ok();
        let last = Some(self.releases.len() - 1);
        eventually_some("the rollout has come to rest", || {
            let phase = self.phase();
            let wholes: Vec<_> = match self.look() {
                Ok(sights) => sights.iter().map(|sight| self.whole(sight)).collect(),
                Err(fault) => return Some(Err(fault)),
            };
            let is_at_rest = match phase.as_str() {
                "Complete" if wholes.iter().any(|whole| *whole != last) && !self.has_lost_releases => {
                    return Some(Err(format!("the rollout is complete, and the members have {wholes:?}")));
                }
                "Complete" if self.releases.last().is_some_and(|release| release.has_extra) => {
                    let lacks_it = |member: &Server| on(member, &path_of(EXTRA)).is_null();
                    if self.members.iter().any(lacks_it) {
                        return Some(Err("the rollout is complete, and a member lacks one of its sources".into()));
                    }
                    true
                }
                "Complete" => true,
                "AwaitingApproval" | "Halted" => wholes[0] == last && wholes.iter().all(Option::is_some),
                "RolledBack" => wholes.iter().all(|whole| whole.is_some() && *whole == wholes[1]),
                _ => return None,
            };
            let has_drift = self.members.iter().any(|member| *on(member, &path_of("a")).at("data.k") == "drift");
            ((is_at_rest && !has_drift) || self.has_lost_releases).then_some(Ok(()))
        })?;
        self.has_lost_releases &= !self.look()?.iter().all(|sight| self.whole(sight) == last);
        Ok(())
    }
}

#[test]
fn nothing_passes_a_stage_without_its_approval() {
    let (seed, rounds) = (setting("MODEL_SEED", 1), super::slow_rounds());
    let (mut trial, mut random) = (Trial::start(), Rng::with_seed(seed));
    for round in 0..rounds {
        let steps = std::iter::repeat_with(|| Step::draw(&mut random)).take(STEPS_IN_ROUND);
        for step in steps.chain([Step::Wait, Step::Approve, Step::Wait]) {
            println!("round {round}: {step:?}");
            trial.take(step).unwrap_or_else(|fault| panic!("seed {seed}: {fault}"));
        }
    }
}

#[test]
fn a_hub_that_skips_the_stages_is_caught() {
    let mut trial = Trial::start();
    trial.hub.admin().patch("merge", POLICY, &value!({"spec": {"rollout": null}})).ok();
    trial.release(Release { crashes: false, has_extra: true });
    let fault = eventually_some("the release is noticed", || trial.look().err());
    assert!(fault.contains("was not approved"), "{fault}");
}
