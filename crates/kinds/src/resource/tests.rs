use crate::testing::{Kind, Written};

const ALLOCATE: &str = "status: {allocation: {devices: {results: [{request: a/b, driver: d, pool: p, device: x}]}}}";
const RESERVE: &str = "status: {reservedFor: [{resource: pods, name: web, uid: '1'}]}";
const REPORT: &str = "status: {devices: [{driver: d, pool: p, device: x}]}";

fn claim() -> Written {
    let spec = "spec: {devices: {requests: [{name: a, firstAvailable: [{name: b, deviceClassName: c}]}]}}";
    Kind("resource.k8s.io", "v1", "ResourceClaim").create(spec)
}

#[test]
fn a_claim_is_allocated_once_and_before_it_is_used() {
    let pending = claim();
    assert_eq!(pending.check(&[]).cell("State"), "pending");
    pending.update_part("status", RESERVE).check(&["Forbidden status.reservedFor"]);
    pending.update_part("status", REPORT).check(&["Invalid status.devices[0]"]);
    pending
        .update_part("status", &ALLOCATE.replace("a/b", "a/c"))
        .check(&["Invalid status.allocation.devices.results[0].request"]);
    let allocated = pending.update_part("status", ALLOCATE);
    allocated.check(&[]).update_part("status", &ALLOCATE.replace("a/b", "a")).check(&["Invalid status.allocation"]);
    assert_eq!(allocated.update_part("status", RESERVE).check(&[]).cell("State"), "allocated,reserved");
}

#[test]
fn a_claim_that_is_being_deleted_takes_no_new_consumer() {
    let deleting =
        claim().update_part("status", ALLOCATE).update("metadata: {deletionTimestamp: '2025-01-01T00:00:00Z'}");
    deleting.update_part("status", RESERVE).check(&["Forbidden status.reservedFor"]);
}

#[test]
fn freeing_a_device_drops_its_report() {
    let reported = claim().update_part("status", ALLOCATE).update_part("status", REPORT);
    let freed = reported.check(&[]).update_part("status", "status: {allocation: null}");
    assert!(freed.check(&[]).object["status"].is_zero());
}
