use crate::testing::Kind;

const fn kind(name: &'static str) -> Kind {
    Kind("networking.k8s.io", "v1", name)
}

#[test]
fn an_exception_lies_strictly_inside_its_block() {
    for (except, valid) in [("10.1.0.0/16", true), ("10.0.0.0/8", false), ("11.0.0.0/16", false), ("'::/64'", false)] {
        let policy = format!("spec: {{egress: [{{to: [{{ipBlock: {{cidr: 10.0.0.0/8, except: [{except}]}}}}]}}]}}");
        assert_eq!(kind("NetworkPolicy").create(&policy).faults.is_empty(), valid, "{except}");
    }
}

#[test]
fn a_service_cidr_can_only_gain_the_other_family() {
    for (cidrs, faults) in [
        ("10.0.0.0/24, 'fd00::/64'", &[][..]),
        ("10.0.0.0/24, 10.1.0.0/24", &["Invalid spec.cidrs"]),
        ("10.0.0.0/16", &["Invalid spec.cidrs[0]"]),
        ("", &["Invalid spec.cidrs"]),
    ] {
        let written =
            kind("ServiceCIDR").update("spec: {cidrs: [10.0.0.0/24]}", &format!("spec: {{cidrs: [{cidrs}]}}"));
        assert_eq!(written.faults, faults, "{cidrs}");
    }
}

#[test]
fn a_table_shows_three_hosts_of_an_ingress() {
    for (rules, cell) in [
        ("{}", "*"),
        ("{}, {host: a}, {host: b}, {host: c}", "a,b,c"),
        ("{host: a}, {host: b}, {host: c}, {host: d}, {host: e}", "a,b,c + 2 more..."),
    ] {
        assert_eq!(kind("Ingress").cell("Hosts", &format!("spec: {{rules: [{rules}]}}")), cell);
    }
}
