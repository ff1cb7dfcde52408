//! The rules that relate a pod to other pods: required affinity, anti-affinity and topology spread.

use std::collections::{HashMap, HashSet};

use roadstead_model::{Selector, Str, Value};
use roadstead_store::Record;

use super::demand::{Demand, REQUIRED};
use super::site::{self, Site};
use crate::World;

/// Where the pods are. Replicas have equal terms, so each distinct term is counted once and then kept up to date.
pub(super) struct Topology<'a> {
    world: &'a World,
    /// Every pod, with the index of its site.
    residents: Vec<(Record, usize)>,
    /// For a term: how many of the pods that it chooses are on each site.
    chosen: Tallies,
    /// For an anti-affinity term: how many pods that have it are on each site.
    repelling: Tallies,
}

/// By the namespace of the pod that has the term, and the term's text.
type Tallies = HashMap<(Str, String), Tally>;

struct Tally {
    term: Term,
    by_site: HashMap<usize, i64>,
}

/// An affinity term or a spread constraint: some pods, and the label that divides the nodes into domains.
struct Term {
    selector: Selector,
    namespaces: HashSet<Str>,
    topology_key: Str,
    /// A spread constraint does not count the pods that are on their way out.
    counts_terminating: bool,
}

impl Term {
    fn new(world: &World, namespace: &str, term: &Value) -> Self {
        let read = |selector: &Value| match selector {
            Value::Null => Selector::nothing(),
            _ => Selector::from_label_selector(selector).unwrap_or_else(|_| Selector::nothing()),
        };
        let mut namespaces: HashSet<Str> = term["namespaces"].strs().map(Into::into).collect();
        if term.has("namespaceSelector") {
            let selector = read(&term["namespaceSelector"]);
            let selected = world.all("namespaces").filter(|it| selector.matches_by(|key| it.label(key)));
            namespaces.extend(selected.map(|it| it.key().name.as_str().into()));
        } else if namespaces.is_empty() {
            namespaces.insert(namespace.into());
        }
        let (selector, topology_key) = (read(&term["labelSelector"]), term["topologyKey"].str().into());
        Self { selector, namespaces, topology_key, counts_terminating: !term.has("maxSkew") }
    }

    fn chooses(&self, pod: &Record) -> bool {
        self.selector.matches_by(|key| pod.label(key))
            && self.namespaces.contains(pod.key().namespace.as_str())
            && (self.counts_terminating || !pod.is_deleting())
    }
}

impl Tally {
    /// The counts by domain, over the sites that `include` accepts.
    fn domains(&self, sites: &[Site], include: impl Fn(&Site) -> bool) -> Domains {
        let mut counts = HashMap::new();
        for (index, site) in sites.iter().enumerate().filter(|(_, site)| include(site)) {
            if let Some(domain) = site.node.label(&self.term.topology_key) {
                *counts.entry(domain.into()).or_default() += self.by_site.get(&index).unwrap_or(&0);
            }
        }
        Domains { key: self.term.topology_key.clone(), counts }
    }
}

struct Domains {
    key: Str,
    counts: HashMap<Str, i64>,
}

/// What the other pods mean for one pod's choice of node.
pub(super) struct Rules(Vec<Rule>);

struct Rule {
    domains: Domains,
    /// How many pods the node's domain may have.
    allowed: std::ops::RangeInclusive<i64>,
    needs_domain: bool,
    obstacle: &'static str,
}

impl Rules {
    pub fn obstacle(&self, node: &Value) -> Option<&'static str> {
        let is_broken = |rule: &&Rule| match node.label(&rule.domains.key) {
            Some(domain) => !rule.allowed.contains(rule.domains.counts.get(domain).unwrap_or(&0)),
            None => rule.needs_domain,
        };
        self.0.iter().find(is_broken).map(|rule| rule.obstacle)
    }
}

impl<'a> Topology<'a> {
    pub fn new(world: &'a World) -> Self {
        Self { world, residents: Vec::new(), chosen: Tallies::new(), repelling: Tallies::new() }
    }

    pub fn add(&mut self, site: usize, pod: &Record, demand: &Demand) {
        for tally in self.chosen.values_mut().filter(|tally| tally.term.chooses(pod)) {
            *tally.by_site.entry(site).or_default() += 1;
        }
        for term in &demand.repels {
            let namespace = pod.key().namespace.as_str();
            let new = || Tally { term: Term::new(self.world, namespace, term), by_site: HashMap::new() };
            let tally = self.repelling.entry((namespace.into(), format!("{term:?}"))).or_insert_with(new);
            *tally.by_site.entry(site).or_default() += 1;
        }
        self.residents.push((pod.clone(), site));
    }

    fn tally(&mut self, namespace: &str, term: &Value) -> &Tally {
        self.chosen.entry((namespace.into(), format!("{term:?}"))).or_insert_with(|| {
            let (term, mut by_site) = (Term::new(self.world, namespace, term), HashMap::new());
            for (_, site) in self.residents.iter().filter(|(pod, _)| term.chooses(pod)) {
                *by_site.entry(*site).or_default() += 1;
            }
            Tally { term, by_site }
        })
    }

    pub fn rules_for(&mut self, pod: &Value, record: &Record, sites: &[Site]) -> Rules {
        let mut rules = Vec::new();
        let constraints = pod.at("spec.topologySpreadConstraints").items().iter();
        for constraint in constraints.filter(|it| it["whenUnsatisfiable"] == "DoNotSchedule") {
            rules.push(spread(self.tally(pod.namespace(), constraint), constraint, pod, record, sites));
        }
        for term in pod.at("spec.affinity.podAffinity")[REQUIRED].items() {
            let tally = self.tally(pod.namespace(), term);
            // The first of a group that is drawn to itself has to start somewhere.
            let is_first = tally.by_site.is_empty() && tally.term.chooses(record);
            rules.push(Rule {
                domains: tally.domains(sites, |_| true),
                allowed: i64::from(!is_first)..=i64::MAX,
                needs_domain: true,
                obstacle: "node(s) didn't match pod affinity rules",
            });
        }
        let keep_away = |tally: &Tally, obstacle| Rule {
            domains: tally.domains(sites, |_| true),
            allowed: 0..=0,
            needs_domain: false,
            obstacle,
        };
        for term in pod.at("spec.affinity.podAntiAffinity")[REQUIRED].items() {
            rules.push(keep_away(self.tally(pod.namespace(), term), "node(s) didn't match pod anti-affinity rules"));
        }
        for tally in self.repelling.values().filter(|tally| tally.term.chooses(record)) {
            rules.push(keep_away(tally, "node(s) didn't satisfy existing pods anti-affinity rules"));
        }
        Rules(rules)
    }
}

fn spread(tally: &Tally, constraint: &Value, pod: &Value, record: &Record, sites: &[Site]) -> Rule {
    let domains = tally.domains(sites, |site| {
        let is_barred = || site.untolerated(pod).any(|taint| taint["effect"] != "PreferNoSchedule");
        (constraint["nodeAffinityPolicy"] == "Ignore" || site::is_selected(pod, &site.node))
            && !(constraint["nodeTaintsPolicy"] == "Honor" && is_barred())
    });
    let has_enough = i64::try_from(domains.counts.len()).is_ok_and(|count| count >= constraint["minDomains"].int());
    let fewest = domains.counts.values().copied().min().filter(|_| has_enough).unwrap_or(0);
    let most = fewest + constraint["maxSkew"].int() - i64::from(tally.term.chooses(record));
    let obstacle = "node(s) didn't match pod topology spread constraints";
    Rule { domains, allowed: 0..=most, needs_domain: true, obstacle }
}
