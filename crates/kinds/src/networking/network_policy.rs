//! NetworkPolicy.

use roadstead_model::validation::meta;
use roadstead_model::{Cursor, Value, value};

use crate::address::{self, Strictness};
use crate::table::{self, AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits, port};

/// Each list of rules, and what its rules call their peers.
const DIRECTIONS: [(&str, &str); 2] = [("spec.ingress", "from"), ("spec.egress", "to")];

pub(super) struct NetworkPolicy;

impl Strategy for NetworkPolicy {
    fn traits(&self) -> Traits {
        Traits { generation: true, counts_empty: true, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, policy: &mut Value) {
        for (rules, _) in DIRECTIONS {
            for port in policy.each_mut(rules).iter_mut().flat_map(|rule| rule.each_mut("ports")) {
                port.set_default("protocol", "TCP");
            }
        }
        if policy.at("spec.policyTypes").is_zero() {
            policy.set("spec.policyTypes", value!(["Ingress"]));
            if !policy.at("spec.egress").is_zero() {
                policy.push("spec.policyTypes", "Egress");
            }
        }
    }

    fn validate(&self, policy: Cursor<'_>, old: Option<&Value>, context: &Context<'_>) {
        let strictness = Strictness::sparing(context.features, old.into_iter().flat_map(cidrs));
        meta::label_selector(policy.field("spec.podSelector"));
        for (rules, peers) in DIRECTIONS {
            for rule in policy.field(rules).each() {
                rule.field("ports").each().for_each(port_range);
                rule.field(peers).each().for_each(|each| peer(each, &strictness));
            }
        }
        let types = policy.field("spec.policyTypes");
        if types.check(types.items().len() <= 2, "may not specify more than two policyTypes") {
            for direction in types.each() {
                direction.one_of(&["Ingress", "Egress"]);
            }
        }
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::text(
                "Pod-Selector",
                "Its pods.",
                Cell::Of(|policy| table::selector(policy.at("spec.podSelector"))),
            ),
            AGE,
        ];
        COLUMNS
    }
}

fn port_range(range: Cursor<'_>) {
    range.field("protocol").one_of(&["TCP", "UDP", "SCTP"]);
    range.field("port").present().map(port::number_or_name);
    let Some(end) = range.field("endPort").present() else { return };
    match range["port"] {
        Value::Int(start) => {
            end.holding(&range["port"]).check(end.int() >= start, "must be greater than or equal to `port`");
            port::number(end);
        }
        Value::Null => end.invalid("may not be specified when `port` is not specified"),
        _ => end.invalid("may not be specified when `port` is non-numeric"),
    }
}

/// All the CIDRs in a policy.
fn cidrs(policy: &Value) -> impl Iterator<Item = &str> {
    let peers = DIRECTIONS
        .into_iter()
        .flat_map(|(rules, peers)| policy.at(rules).items().iter().flat_map(move |rule| rule[peers].items()));
    peers.flat_map(|peer| peer.at("ipBlock.except").strs().chain(peer.at("ipBlock.cidr").as_str()))
}

fn peer(peer: Cursor<'_>, strictness: &Strictness<'_>) {
    meta::label_selector(peer.field("podSelector"));
    meta::label_selector(peer.field("namespaceSelector"));
    if let Some(block) = peer.field("ipBlock").present() {
        ip_block(block, strictness);
    }
    match (peer.has("podSelector") || peer.has("namespaceSelector"), peer.has("ipBlock")) {
        (false, false) => peer.missing("must specify a peer"),
        (true, true) => peer.forbidden("may not specify both ipBlock and another peer"),
        _ => {}
    }
}

fn ip_block(block: Cursor<'_>, strictness: &Strictness<'_>) {
    strictness.check_cidr(block.field("cidr"), block["cidr"].str());
    let Some(whole) = Some(block.field("cidr")).filter(Cursor::required).and_then(address::legacy_cidr) else { return };
    for exception in block.field("except").each() {
        strictness.check_cidr(exception, exception.str());
        if let Some(part) = address::legacy_cidr(exception) {
            let inside = whole.contains(&part) && part.prefix_len() > whole.prefix_len();
            exception.check(inside, "must be a strict subset of `cidr`");
        }
    }
}
