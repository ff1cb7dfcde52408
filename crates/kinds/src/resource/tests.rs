use roadstead_model::{Cursor, Features, Gate, Release, Report, Value};

use crate::testing::{Kind, KindUnder, NOW, Written, parse};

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

fn at(release: Release, kind: &'static str) -> KindUnder {
    Kind("resource.k8s.io", "v1", kind).under(Features::of(release))
}

fn slice(release: Release, fields: &str) -> Written {
    let spec = format!("spec: {{driver: d, nodeName: a, pool: {{name: p, resourceSliceCount: 1}}, {fields}}}");
    at(release, "ResourceSlice").create(&spec)
}

/// A list of `count` items, in which `#` stands for each one's number.
fn numbered(item: &str, count: usize) -> String {
    Vec::from_iter((0..count).map(|number| item.replace('#', &number.to_string()))).join(", ")
}

#[test]
fn a_slice_with_taints_has_fewer_devices() {
    let devices = |count, taints| {
        let device = format!("{{name: d#, taints: [{}]}}", numbered("{key: a, effect: None}", taints));
        slice(Release::V1_36, &format!("devices: [{}]", numbered(&device, count)))
    };
    devices(128, 0).check(&[]);
    devices(65, 1).check(&["TooMany spec.devices"]);
    devices(1, 17).check(&["TooMany spec.devices[0].taints"]);
    let full = devices(64, 16);
    assert_eq!(full.check(&[]).object.at("spec.devices").items()[0]["taints"][0]["timeAdded"].time(), Some(NOW));
}

#[test]
fn counters_have_slices_of_their_own() {
    let check = |fields: String, faults| _ = slice(Release::V1_36, &fields).check(faults);
    let counters = |count| format!("counters: {{{}}}", numbered("k#: {value: '1'}", count));
    let sets =
        |count, each| format!("sharedCounters: [{}]", numbered(&format!("{{name: s#, {}}}", counters(each)), count));
    let device = |count| {
        let consumption = format!("{{counterSet: s#, {}}}", counters(1));
        format!("devices: [{{name: a, consumesCounters: [{}]}}]", numbered(&consumption, count))
    };

    check(sets(8, 32), &[]);
    check(sets(9, 1), &["TooMany spec.sharedCounters"]);
    check(sets(1, 33), &["TooMany spec.sharedCounters[0].counters"]);
    check(device(2), &[]);
    check(device(3), &["TooMany spec.devices[0].consumesCounters"]);
    check(device(2).replace("s1", "s0"), &["Duplicate spec.devices[0].consumesCounters[1]"]);
    check(format!("{}, {}", sets(1, 1), device(1)), &["Invalid spec"]);
}

#[test]
fn a_range_has_steps_that_can_be_counted() {
    let check = |release, range: &str, blamed: &[&str]| {
        let capacity = format!("{{a: {{value: '1e30', requestPolicy: {{default: '1', validRange: {range}}}}}}}");
        let device = format!("devices: [{{name: a, allowMultipleAllocations: true, capacity: {capacity}}}]");
        let path = |name| format!("Invalid spec.devices[0].capacity[a].requestPolicy.validRange.{name}");
        assert_eq!(slice(release, &device).faults, Vec::from_iter(blamed.iter().map(path)), "{range}");
    };
    check(Release::V1_36, "{min: '1', step: '0'}", &["step"]);
    check(Release::V1_36, "{min: '-1', step: '-2'}", &[]);
    check(Release::V1_37, "{min: '-1', step: '-2'}", &["step"]);
    check(Release::V1_37, "{min: '-1', max: '1e20', step: '2'}", &["max", "min"]);
    check(Release::V1_36, "{min: '2'}", &["min"]);
    check(Release::V1_37, "{min: '2'}", &["default"]);
}

#[test]
fn only_1_35_drops_tolerations_and_distinct_attributes() {
    let spec = "spec: {devices: {constraints: [{matchAttribute: a/b, distinctAttribute: a/c}],
        requests: [{name: a, exactly: {deviceClassName: a, tolerations: [{key: a}]}}]}}";
    for (release, is_kept) in [(Release::V1_34, true), (Release::V1_35, false), (Release::V1_36, true)] {
        let stored = at(release, "ResourceClaim").create(spec).check(&[]).object.to_string();
        assert_eq!(["tolerations", "distinctAttribute"].map(|field| stored.contains(field)), [is_kept; 2], "{release}");
    }
}

#[test]
fn a_selector_asks_about_sharing_only_with_its_gate() {
    let class = "spec: {selectors: [{cel: {expression: device.allowMultipleAllocations}}]}";
    at(Release::V1_36, "DeviceClass").create(class).check(&[]);

    let without = Features::of(Release::V1_36).with(Gate::DRAConsumableCapacity, false);
    let refused = Kind("resource.k8s.io", "v1", "DeviceClass").under(without).create(class);
    refused.check(&["Invalid spec.selectors[0].cel.expression"]);
    refused.update("metadata: {labels: {stored: before}}").check(&[]);
}

#[test]
fn a_rule_restarts_its_time_when_its_effect_changes() {
    let rule = at(Release::V1_37, "DeviceTaintRule");
    let trial = rule.create("spec: {taint: {key: a, effect: None, timeAdded: '2020-01-01T00:00:00Z'}}");
    let is_restarted = |change| trial.update(change).check(&[]).object.at("spec.taint.timeAdded").time() == Some(NOW);

    assert!(is_restarted("spec: {taint: {effect: NoExecute}}"));
    assert!(!is_restarted("spec: {taint: {effect: NoExecute, timeAdded: '2021-01-01T00:00:00Z'}}"));
    assert!(!is_restarted("spec: {taint: {key: b}}"));
}

#[test]
fn a_rule_needs_a_taint_and_a_well_formed_selector() {
    at(Release::V1_37, "DeviceTaintRule").create("spec: {deviceSelector: {driver: a_, pool: '', device: A}}").check(&[
        "Invalid spec.deviceSelector.device",
        "Invalid spec.deviceSelector.driver",
        "Invalid spec.taint.key",
        "Required spec.deviceSelector.pool",
        "Required spec.taint.effect",
    ]);
}
