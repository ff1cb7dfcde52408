use roadstead_model::{Cursor, Report, Value};

use crate::testing::{Kind, Written, parse};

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

#[test]
fn admin_access_needs_the_namespace_to_opt_in() {
    let faults = |object: &Value, old: Option<&Value>, label: &str| -> Vec<String> {
        let (mut namespace, report) = (Value::object(), Report::default());
        namespace.set_label("resource.kubernetes.io/admin-access", label);
        super::admin_access::validate(Cursor::new(object, &report), old, &namespace);
        report.take_faults().into_iter().map(|fault| fault.field).collect()
    };
    let spec = "{devices: {requests: [{}, {exactly: {adminAccess: true}}]}}";
    for (text, blamed) in [
        (format!("spec: {spec}"), "spec.devices.requests[1].adminAccess"),
        (format!("{{kind: ResourceClaimTemplate, spec: {{spec: {spec}}}}}"), "spec.devices.requests[1].adminAccess"),
        (ALLOCATE.replace("device: x", "adminAccess: true"), "status.allocation.devices.results[0].adminAccess"),
    ] {
        let object = parse(&text);
        assert_eq!(faults(&object, None, "false"), [blamed]);
        assert_eq!(faults(&object, None, "true"), [""; 0]);
        assert_eq!(faults(&object, Some(&object), "false"), [""; 0], "what is stored is spared");
    }
}

#[test]
fn a_selector_is_a_cheap_test_of_a_device() {
    let check = |expression: &str, faults| {
        let class = format!("spec: {{selectors: [{{cel: {{expression: \"{expression}\"}}}}]}}");
        Kind("resource.k8s.io", "v1", "DeviceClass").create(&class).check(faults);
    };
    let nested = |depth| "device.attributes.all(a, ".repeat(depth) + "true" + &")".repeat(depth);
    check("device.attributes['a'].b", &[]);
    check("cel.bind(a, device.capacity['a'], a.b.isLessThan(quantity('1')))", &[]);
    check("device.driver", &["Invalid spec.selectors[0].cel.expression"]);
    check("device.name == 'a'", &["Invalid spec.selectors[0].cel.expression"]);
    check(&nested(3), &[]);
    check(&nested(4), &["Forbidden spec.selectors[0].cel.expression"]);
}
