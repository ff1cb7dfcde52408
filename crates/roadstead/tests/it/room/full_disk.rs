//! The embedded store on a disk that is full.

use super::*;
use crate::harness::{Server, Volume, eventually};

const REFUSAL: &str = "the disk is full";

fn start() -> (Volume, Server) {
    let mut server = Server::stopped();
    let volume = Volume::under(&server, 24);
    server.restart();
    (volume, server)
}

#[test]
fn a_disk_that_the_store_has_filled_can_be_emptied_again_and_again() {
    let (_volume, mut server) = start();
    for round in 0..3 {
        let admin = server.admin();
        for size in [500_000, 30_000, 500] {
            fill(&admin, MAPS, size + round).refused(503, REFUSAL);
        }
        if round == 1 {
            server.restart();
        }

        let admin = server.admin();
        admin.get("/livez").ok();
        admin.get("/readyz").ok();
        check_leases_go_on(&admin, &format!("round-{round}"));
        delete_in_foreground(&admin, &format!("{}-0", 500_000 + round));
        for index in 1..=(12 - 3 * round) {
            admin.delete(&format!("{MAPS}/{}-{index}", 500_000 + round)).ok();
        }
        eventually("there is room", || admin.post(MAPS, &map(&format!("again-{round}"), 500_000)).code == 201);
    }
}

#[test]
fn deletions_go_on_while_another_program_takes_all_the_room_that_it_finds() {
    let (volume, server) = start();
    let admin = server.admin();
    for index in 0..30 {
        admin.post(MAPS, &map(&index.to_string(), 1000)).ok();
    }

    let mut fillers = vec![volume.fill()];
    admin.post(MAPS, &map("more", 1)).refused(503, REFUSAL);
    let shows = |path: &str, line: &str| admin.get(path).text().lines().any(|it| it == line);
    assert!(shows("/metrics", "roadstead_store_disk_full 1") && shows("/readyz?verbose", "warn: the disk is full"));
    for index in 0..30 {
        fillers.push(volume.fill());
        admin.delete(&format!("{MAPS}/{index}")).ok();
    }
    drop(fillers);
    admin.post(MAPS, &map("more", 1)).ok();
    eventually("the metrics show that", || shows("/metrics", "roadstead_store_disk_full 0"));
}
