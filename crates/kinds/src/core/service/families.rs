//! How `clusterIP`, `clusterIPs`, `ipFamilies` and `ipFamilyPolicy` go together.

use std::collections::HashSet;

use roadstead_model::{Cursor, Fault, Features, Report, Value};

use super::Spec;
use crate::address::{self, Family, Strictness};

const SINGLE: &str = "SingleStack";
const PREFER_DUAL: &str = "PreferDualStack";
const REQUIRE_DUAL: &str = "RequireDualStack";

/// The two lists that have an item for each family.
pub(super) const LISTS: [&str; 2] = ["clusterIPs", "ipFamilies"];

/// Completes a Service's `ipFamilyPolicy` and `ipFamilies`, in a cluster that has the families `served`, the primary one
/// first. `old` is null for a new Service. After that, each item of `clusterIPs` is `None` or of the family at its index.
pub fn choose_families(
    service: &mut Value,
    old: &Value,
    served: &[Family],
    features: Features,
) -> Result<(), Vec<Fault>> {
    let old = &old["spec"];
    let spec = service.entry("spec");
    // A Service that only prefers two families stays as it is when the cluster gains or loses one.
    let untouched =
        ["type", "clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"].iter().all(|at| spec[*at] == old[*at]);
    if Spec(spec).is_external_name() || (untouched && spec["ipFamilyPolicy"] == PREFER_DUAL) {
        return Ok(());
    }
    // Without addresses or pods, nothing ties a Service to the families of the cluster.
    let unbound = spec["clusterIP"] == "None" && spec["selector"].is_zero();
    spec.set_default("ipFamilyPolicy", &old["ipFamilyPolicy"]);
    spec.set_default("ipFamilyPolicy", if unbound { REQUIRE_DUAL } else { SINGLE });
    let single = spec["ipFamilyPolicy"] == SINGLE;
    check(service, features, |spec| validate(spec, old))?;

    for list in LISTS.into_iter().filter(|list| single && old.has(list)) {
        if service["spec"][list] == old[list] {
            service.entry("spec").entry(list).make_array().truncate(1);
        }
    }
    check(service, features, |spec| fits_policy(spec, old, served))?;
    if !unbound {
        check(service, features, |spec| fits_cluster(spec, served))?;
    }

    let spec = service.entry("spec");
    let mut families: Vec<_> = spec["ipFamilies"].strs().filter_map(Family::parse).collect();
    families.extend(spec["clusterIPs"].strs().skip(families.len()).filter_map(family_of));
    if families.is_empty() {
        families.extend(served.first());
    }
    if let [only] = families[..]
        && !single
        && (unbound || served.len() > 1)
    {
        families.push(only.other());
    }
    spec.set("ipFamilies", families.into_iter().map(Family::name).collect::<Value>());
    Ok(())
}

fn check(service: &Value, features: Features, rules: impl FnOnce(Cursor<'_>)) -> Result<(), Vec<Fault>> {
    let report = Report::default().under(features);
    rules(Cursor::new(service, &report).field("spec"));
    if report.count() == 0 { Ok(()) } else { Err(report.take_faults()) }
}

fn family_of(ip: &str) -> Option<Family> {
    address::parse_ip(ip).map(Family::of)
}

/// The rules that hold in any cluster. `old` is the stored spec, or null.
pub(super) fn validate(spec: Cursor<'_>, old: &Value) {
    let ips = spec.field("clusterIPs");
    let families = spec.field("ipFamilies");
    if spec.has("clusterIP") {
        if ips.required() {
            ips.check(ips[0] == spec["clusterIP"], "first value must match `clusterIP`");
        }
    } else {
        ips.check(ips.is_zero(), "must be empty when `clusterIP` is not specified");
    }
    let mut seen = HashSet::new();
    for family in families.each() {
        family.one_of(&["IPv4", "IPv6"]);
        family.unique(&mut seen);
    }
    spec.field("ipFamilyPolicy").absent_or_one_of(&[PREFER_DUAL, REQUIRE_DUAL, SINGLE]);

    let count = ips.items().len();
    let headless = ips[0] == "None";
    ips.check(count <= 2, "may only hold up to 2 values");
    ips.check(!headless || count == 1, "'None' must be the first and only value");
    let strictness = Strictness::sparing(spec.features(), old["clusterIPs"].strs());
    let unambiguous = ips.each().skip(headless.into()).filter(|ip| strictness.check_ip(*ip));
    let given: Vec<_> = unambiguous.filter_map(address::legacy_ip).map(Family::of).collect();
    if given.len() == count {
        ips.check(count < 2 || given.contains(&given[0].other()), "may specify no more than one IP for each IP family");
        for (index, ((ip, given), wanted)) in ips.each().zip(given).zip(families.strs()).enumerate() {
            let rule = format_args!("expected an {wanted} value as indicated by `ipFamilies[{index}]`");
            ip.check(wanted != given.other().name(), rule);
        }
    }
}

fn fits_policy(spec: Cursor<'_>, old: &Value, served: &[Family]) {
    let policy = spec.field("ipFamilyPolicy");
    for (list, (one, several)) in LISTS.into_iter().zip([("cluster IP", "cluster IPs"), ("IP family", "IP families")]) {
        let count = spec[list].items().len();
        if *policy == SINGLE {
            let rule =
                format_args!("must be '{REQUIRE_DUAL}' or '{PREFER_DUAL}' when multiple {several} are specified");
            policy.check(count < 2, rule);
        } else {
            let shortened = count > 0 && count < old[list].items().len();
            policy.check(!shortened, format_args!("must be '{SINGLE}' to release the secondary {one}"));
        }
    }
    for ip in spec.field("clusterIPs").each().skip(spec["ipFamilies"].items().len()) {
        if let Some(family) = family_of(ip.str()) {
            let rule = format_args!("{} is not configured on this cluster", family.name());
            ip.holding(&spec["clusterIPs"]).check(served.contains(&family), rule);
        }
    }
}

fn fits_cluster(spec: Cursor<'_>, served: &[Family]) {
    let policy = spec.field("ipFamilyPolicy");
    policy.check(*policy != REQUIRE_DUAL || served.len() > 1, "this cluster is not configured for dual-stack services");
    for family in spec.field("ipFamilies").each() {
        family.check(served.iter().any(|served| *family == served.name()), "not configured on this cluster");
    }
}
