//! Clients work while processes are killed and paused and the disk fails or fills; then their history is checked.
//!
//! `FAULTS` says how many faults each store gets, and `FAULT_SEED` which. `cargo xtask faults` makes a long run.

mod change_sets;
mod clients;
mod history;
mod linearizability;
mod planted;
mod watches;

use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;

use self::change_sets::CHANGE_SETS;
use self::clients::{Clients, SINGLE_OBJECTS};
use self::history::{History, Operation, Outcome};
use crate::harness::{Etcd, EtcdRelease, Process, Server, Volume, eventually, run, setting, value};

const MEMBERS: usize = 3;

fn check(history: &History) -> Result<(), String> {
    linearizability::check(&history.operations).and_then(|()| watches::check(history))
}

/// Injects faults one after the other, in rounds that have each kind once, and checks what the clients saw.
fn endure<Kind: Copy>(
    store: &str,
    servers: &mut [Server],
    kinds: &[Kind],
    mut inject: impl FnMut(Kind, &mut [Server], &mut Rng),
) {
    let (faults, seed) = (setting("FAULTS", kinds.len() as u64), setting("FAULT_SEED", 1));
    println!("{store}: {faults} faults from seed {seed}");
    let (mut rng, mut round) = (Rng::with_seed(seed), Vec::new());
    let clients = [&SINGLE_OBJECTS, &CHANGE_SETS].map(|workload| Clients::start(workload, servers, &mut rng));
    clients.iter().for_each(Clients::make_progress);
    for _ in 0..faults {
        if round.is_empty() {
            round.extend(kinds);
            rng.shuffle(&mut round);
        }
        inject(round.pop().unwrap(), servers, &mut rng);
        let is_ready = |server: &Server| server.admin().get("/readyz").code == 200;
        eventually("every server is ready again", || servers.iter().all(is_ready));
        clients.iter().for_each(Clients::make_progress);
    }
    for clients in clients {
        judge(&format!("{store}, {}", clients.workload.name), &clients.finish());
    }
}

fn judge(store: &str, history: &History) {
    let swaps = || history.operations.iter().filter_map(Operation::swap);
    let events: usize = history.streams.iter().map(|stream| stream.changes.len()).sum();
    println!(
        "{store}: {} requests, with {} writes acknowledged and {} of unknown outcome; {events} events after {} lists",
        history.operations.len(),
        swaps().filter(|swap| matches!(swap.outcome, Outcome::Made(_))).count(),
        swaps().filter(|swap| swap.outcome == Outcome::Unknown).count(),
        history.streams.len(),
    );
    assert!(events > 0, "no watch saw anything");
    assert_eq!(check(history), Ok(()), "{store}");
}

/// Lets a fault last.
fn linger(rng: &mut Rng) {
    sleep(Duration::from_millis(rng.u64(50..500)));
}

fn pause(process: &Process, meanwhile: impl FnOnce()) {
    process.signal("STOP");
    meanwhile();
    process.signal("CONT");
}

#[derive(Clone, Copy)]
enum ClusterFault {
    KillReplica,
    PauseReplica,
    KillMember,
    PauseMember,
    /// For so long that its replicas move to another.
    HangMember,
    KillQuorum,
    KillReplicaAndMember,
    /// Until it raises its space alarm.
    FillEtcd,
}

#[test]
fn replicas_on_the_old_etcd_lose_nothing() {
    endure_on_etcd(EtcdRelease::Old);
}

#[test]
fn replicas_on_the_current_etcd_lose_nothing() {
    endure_on_etcd(EtcdRelease::Current);
}

fn endure_on_etcd(release: EtcdRelease) {
    use ClusterFault::*;
    let flags = ["--heartbeat-interval=50", "--election-timeout=500", "--quota-backend-bytes=12000000"];
    let mut etcd = Etcd::start_release(release, MEMBERS, "http", &flags);
    let mut replicas: Vec<_> =
        (0..MEMBERS).map(|first| etcd.replica(first, &["--etcd-compaction-interval=2s"])).collect();
    let kinds =
        [KillReplica, PauseReplica, KillMember, PauseMember, HangMember, KillQuorum, KillReplicaAndMember, FillEtcd];
    endure(&format!("{release:?} etcd"), &mut replicas, &kinds, |kind, replicas, rng| {
        let (replica, member) = (&mut replicas[rng.usize(..MEMBERS)], rng.usize(..MEMBERS));
        let (kills_replica, members) = match kind {
            PauseReplica => return pause(replica.process(), || linger(rng)),
            PauseMember => return pause(etcd.process(member), || linger(rng)),
            HangMember => return pause(etcd.process(member), || sleep(Duration::from_millis(2500))),
            FillEtcd => {
                etcd.fill();
                await_refusal(replica);
                linger(rng);
                return etcd.make_room();
            }
            KillReplica => (true, vec![]),
            KillMember => (false, vec![member]),
            KillQuorum => (false, vec![member, (member + 1) % MEMBERS]),
            KillReplicaAndMember => (true, vec![member]),
        };
        members.iter().for_each(|member| etcd.kill(*member));
        if kills_replica {
            replica.kill();
        }
        linger(rng);
        members.iter().for_each(|member| etcd.restart(*member));
        if kills_replica {
            replica.restart();
        }
    });
}

#[derive(Clone, Copy)]
enum LocalFault {
    Kill,
    Pause,
    FailWrites,
    KillWhileWritesFail,
    FillDisk,
    KillWhileDiskIsFull,
}

#[test]
fn the_embedded_store_loses_nothing_to_kills_failing_writes_and_a_full_disk() {
    use LocalFault::*;
    // The kernel refuses every write beyond this offset in a file, so a commit fails after some of its pages.
    let limit_files = |server: &Server, bytes: &str| {
        run(Command::new("prlimit").args([format!("--pid={}", server.process().id()), format!("--fsize={bytes}:")]))
            .ok()
    };
    let mut server = Server::stopped();
    let volume = Volume::under(&server, 32);
    server.restart();

    let kinds = [Kill, Pause, FailWrites, KillWhileWritesFail, FillDisk, KillWhileDiskIsFull];
    endure("embedded", &mut [server], &kinds, |kind, servers, rng| {
        let server = &mut servers[0];
        match kind {
            Kill => server.restart(),
            Pause => pause(server.process(), || linger(rng)),
            FailWrites | KillWhileWritesFail => {
                limit_files(server, &(4096 * rng.u32(2..16)).to_string());
                eventually("a write has failed", || server.admin().get("/readyz").code != 200);
                server.admin().get("/livez").ok();
                linger(rng);
                if matches!(kind, KillWhileWritesFail) {
                    server.restart();
                } else {
                    limit_files(server, "unlimited");
                }
            }
            FillDisk | KillWhileDiskIsFull => {
                let _filler = volume.fill();
                await_refusal(server);
                linger(rng);
                if matches!(kind, KillWhileDiskIsFull) {
                    server.restart();
                    linger(rng);
                }
            }
        }
    });
}

/// Creates objects, apart from those of the clients, until the store refuses one.
fn await_refusal(server: &Server) {
    let (admin, map) = (server.admin(), value!({"metadata": {"generateName": "probe-"}}));
    eventually("a write is refused", || admin.post("/api/v1/namespaces/kube-public/configmaps", &map).code == 503);
}
