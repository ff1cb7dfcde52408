//! The rules that relate a pod to other pods: required affinity, anti-affinity and topology spread.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::RangeInclusive;

use roadstead_model::{Selector, Str, Value};
use roadstead_store::{Key, Record, Revision};

use super::demand::{PodRequests, REQUIRED};
use super::node_info::{self, NodeInfo};
use crate::World;
use crate::pods::{PODS, PodChange};
use crate::runtime::IndexKey;
use crate::simulation::{has_finished, node_name};

/// Bounds the tallies that count no pod. Once there are this many more than twice the number in use, all are dropped
/// and counted again as needed.
const MAX_EMPTY_TALLIES: usize = 256;

/// The pod counts for affinity and spread: one tally for each distinct term, counted once and then kept up to date,
/// since replicas have equal terms. They are valid for as long as the nodes stay the same.
#[derive(Default)]
pub(super) struct Topology {
    tallies: Vec<DomainTally>,
    /// The positions of the tallies, by what they count, the namespace of the pod that has the term, and the term's text.
    by_text: HashMap<(TallyKey, Str, String), usize>,
    /// The positions of the tallies, by a label that each of their pods has, or under `None` if there is none.
    by_label: HashMap<Option<IndexKey>, Vec<usize>>,
    /// How many tallies count any pod.
    in_use: usize,
    /// How many domains there are, by the text of a topology key and a [`CountedNodes`].
    domains: HashMap<String, usize>,
    /// The revision at which the namespaces had last changed, if a term selects them by label.
    namespaces_as_of: Option<Revision>,
}

/// The pods on simulated nodes, with those that are about to be.
pub(super) struct Residents<'a> {
    pub world: &'a World,
    pub sites: &'a HashMap<Str, NodeInfo>,
    pub assumed: &'a HashMap<Key, (Record, Str)>,
}

/// What a tally counts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum TallyKey {
    /// The pods that its term chooses.
    Chosen,
    /// The pods that have its term as an anti-affinity.
    Repelling,
}

struct DomainTally {
    subject: TallyKey,
    choice: Choice,
    reach: CountedNodes,
    total: i64,
    /// How many pods each domain has, if any.
    by_domain: BTreeMap<Str, i64>,
    /// How many domains have each such number of pods.
    levels: BTreeMap<i64, i64>,
}

/// An affinity term or a spread constraint: some pods, and the label that divides the nodes into domains.
struct Choice {
    selector: Selector,
    namespaces: HashSet<Str>,
    topology_key: Str,
    /// A spread constraint does not count the pods that are on their way out.
    counts_terminating: bool,
}

/// The nodes whose pods count. By default, all.
#[derive(Debug, Default)]
struct CountedNodes {
    /// A pod with nothing but the selectors that a node must meet, and its tolerations.
    pod: Value,
    honors_taints: bool,
}

/// What the other pods mean for one pod's choice of node.
#[derive(Debug)]
pub(super) struct TopologyRules(Vec<TopologyRule>);

#[derive(Debug)]
struct TopologyRule {
    tally: usize,
    /// How many pods the node's domain may have.
    allowed: RangeInclusive<i64>,
    needs_domain: bool,
    obstacle: &'static str,
}

impl Choice {
    fn new(world: &World, namespace: &str, term: &Value) -> Self {
        let read = |selector: &Value| Selector::from_label_selector(selector).unwrap_or_else(|_| Selector::nothing());
        let mut namespaces: HashSet<Str> = term["namespaces"].strs().map(Into::into).collect();
        if term.has("namespaceSelector") {
            let selector = read(&term["namespaceSelector"]);
            namespaces.extend(world.selected("namespaces", "", &selector).map(|it| it.key().name.clone()));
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

impl CountedNodes {
    fn of_spread(constraint: &Value, pod: &Value) -> Self {
        let mut reach = Self { pod: Value::object(), honors_taints: constraint["nodeTaintsPolicy"] == "Honor" };
        if constraint["nodeAffinityPolicy"] != "Ignore" {
            reach.pod.copy_from(pod, "spec.nodeSelector");
            reach.pod.copy_from(pod, "spec.affinity.nodeAffinity");
        }
        if reach.honors_taints {
            reach.pod.copy_from(pod, "spec.tolerations");
        }
        reach
    }

    fn includes(&self, site: &NodeInfo) -> bool {
        let is_barred = || site.untolerated(&self.pod).any(|taint| taint["effect"] != "PreferNoSchedule");
        node_info::is_selected(&self.pod, &site.node) && !(self.honors_taints && is_barred())
    }
}

impl Topology {
    pub fn new<'a>(residents: &Residents, repellers: impl Iterator<Item = &'a (Record, Str)>) -> Self {
        let mut topology = Self::default();
        for (pod, node) in repellers {
            topology.count(residents.world, pod, &residents.sites[node], PodChange::Enter);
        }
        topology
    }

    /// Whether the tallies have to be counted again.
    pub fn is_outdated(&self, world: &World) -> bool {
        self.namespaces_as_of.is_some_and(|revision| revision != world.snapshot.changed_at("namespaces"))
            || self.tallies.len() > 2 * self.in_use + MAX_EMPTY_TALLIES
    }

    pub fn count(&mut self, world: &World, pod: &Record, site: &NodeInfo, step: PodChange) {
        for tally in self.choosing(pod, TallyKey::Chosen) {
            self.move_count(tally, site, step);
        }
        for term in &PodRequests::of(pod).repels {
            let (tally, _) =
                self.find_or_add(world, TallyKey::Repelling, &pod.key().namespace, term, CountedNodes::default());
            self.move_count(tally, site, step);
        }
    }

    pub fn rules_for(&mut self, residents: &Residents, pod: &Value, record: &Record) -> TopologyRules {
        let mut rules = Vec::new();
        let constraints = pod.at("spec.topologySpreadConstraints").items().iter();
        for constraint in constraints.filter(|it| it["whenUnsatisfiable"] == "DoNotSchedule") {
            rules.push(self.spread(residents, constraint, pod, record));
        }
        for term in pod.at("spec.affinity.podAffinity")[REQUIRED].items() {
            let tally = self.chosen_by(residents, pod.namespace(), term, CountedNodes::default());
            // The first pod of a group that has an affinity for itself has to start somewhere.
            let is_first = self.tallies[tally].total == 0 && self.tallies[tally].choice.chooses(record);
            let (allowed, obstacle) = (i64::from(!is_first)..=i64::MAX, "node(s) didn't match pod affinity rules");
            rules.push(TopologyRule { tally, allowed, needs_domain: true, obstacle });
        }
        let keep_away = |tally, obstacle| TopologyRule { tally, allowed: 0..=0, needs_domain: false, obstacle };
        for term in pod.at("spec.affinity.podAntiAffinity")[REQUIRED].items() {
            let tally = self.chosen_by(residents, pod.namespace(), term, CountedNodes::default());
            rules.push(keep_away(tally, "node(s) didn't match pod anti-affinity rules"));
        }
        for tally in self.choosing(record, TallyKey::Repelling) {
            rules.push(keep_away(tally, "node(s) didn't satisfy existing pods anti-affinity rules"));
        }
        TopologyRules(rules)
    }

    pub fn obstacle(&self, rules: &TopologyRules, node: &Value) -> Option<&'static str> {
        let is_broken = |rule: &&TopologyRule| {
            let tally = &self.tallies[rule.tally];
            match node.label(&tally.choice.topology_key) {
                Some(domain) => !rule.allowed.contains(tally.by_domain.get(domain).unwrap_or(&0)),
                None => rule.needs_domain,
            }
        };
        rules.0.iter().find(is_broken).map(|rule| rule.obstacle)
    }

    fn spread(&mut self, residents: &Residents, constraint: &Value, pod: &Value, record: &Record) -> TopologyRule {
        let position = self.chosen_by(residents, pod.namespace(), constraint, CountedNodes::of_spread(constraint, pod));
        let DomainTally { choice, reach, by_domain, levels, .. } = &self.tallies[position];
        let domains = *self.domains.entry(format!("{} {reach:?}", choice.topology_key)).or_insert_with(|| {
            let reached = residents.sites.values().filter(|site| reach.includes(site));
            reached.filter_map(|site| site.node.label(&choice.topology_key)).collect::<HashSet<_>>().len()
        });
        let has_enough = i64::try_from(domains).is_ok_and(|count| count >= constraint["minDomains"].int());
        let fewest = levels.keys().next().filter(|_| has_enough && by_domain.len() == domains).unwrap_or(&0);
        let most = fewest + constraint["maxSkew"].int() - i64::from(choice.chooses(record));
        let obstacle = "node(s) didn't match pod topology spread constraints";
        TopologyRule { tally: position, allowed: 0..=most, needs_domain: true, obstacle }
    }

    /// The tallies whose terms choose a pod.
    fn choosing(&self, pod: &Record, subject: TallyKey) -> Vec<usize> {
        if self.tallies.is_empty() {
            return Vec::new();
        }
        let namespace = pod.key().namespace.as_str();
        let labels = pod.labels().flat_map(|label| [IndexKey::of(label), IndexKey::of((namespace, label))]);
        let filed = labels.map(Some).chain([None]).filter_map(|label| self.by_label.get(&label)).flatten().copied();
        filed.filter(|at| self.tallies[*at].subject == subject && self.tallies[*at].choice.chooses(pod)).collect()
    }

    /// The tally of the pods that a term chooses.
    fn chosen_by(&mut self, residents: &Residents, namespace: &str, term: &Value, reach: CountedNodes) -> usize {
        let Residents { world, sites, assumed } = residents;
        let (position, is_new) = self.find_or_add(world, TallyKey::Chosen, namespace, term, reach);
        if is_new {
            let choice = &self.tallies[position].choice;
            let pods = choice.namespaces.iter().flat_map(|namespace| world.selected(PODS, namespace, &choice.selector));
            let site_of =
                |pod: Record| sites.get(node_name(&pod).or_else(|| Some(assumed.get(pod.key())?.1.as_str()))?);
            let hosts: Vec<_> =
                pods.filter(|pod| choice.chooses(pod) && !has_finished(pod)).filter_map(site_of).collect();
            hosts.into_iter().for_each(|site| self.move_count(position, site, PodChange::Enter));
        }
        position
    }

    /// A tally's position, and whether it is new.
    fn find_or_add(
        &mut self,
        world: &World,
        subject: TallyKey,
        namespace: &str,
        term: &Value,
        reach: CountedNodes,
    ) -> (usize, bool) {
        let next = self.tallies.len();
        let position = *self.by_text.entry((subject, namespace.into(), format!("{term:?} {reach:?}"))).or_insert(next);
        if position < next {
            return (position, false);
        }
        if term.has("namespaceSelector") {
            self.namespaces_as_of.get_or_insert(world.snapshot.changed_at("namespaces"));
        }
        let choice = Choice::new(world, namespace, term);
        let only_namespace = choice.namespaces.iter().next().filter(|_| choice.namespaces.len() == 1);
        let labels = choice.selector.equalities().map(|label| match only_namespace {
            Some(namespace) => IndexKey::of((namespace.as_str(), label)),
            None => IndexKey::of(label),
        });
        let rarest = labels.min_by_key(|label| self.by_label.get(&Some(*label)).map_or(0, Vec::len));
        self.by_label.entry(rarest).or_default().push(position);
        self.tallies.push(DomainTally {
            subject,
            choice,
            reach,
            total: 0,
            by_domain: BTreeMap::new(),
            levels: BTreeMap::new(),
        });
        (position, true)
    }

    fn move_count(&mut self, position: usize, site: &NodeInfo, step: PodChange) {
        let tally = &mut self.tallies[position];
        self.in_use -= usize::from(tally.total > 0);
        tally.total += step.amount();
        self.in_use += usize::from(tally.total > 0);

        let Some(domain) = site.node.label(&tally.choice.topology_key).filter(|_| tally.reach.includes(site)) else {
            return;
        };
        let before = tally.by_domain.get(domain).copied().unwrap_or(0);
        step.tally(&mut tally.by_domain, domain.into());
        for (level, step) in [(before, PodChange::Leave), (before + step.amount(), PodChange::Enter)] {
            if level > 0 {
                step.tally(&mut tally.levels, level);
            }
        }
    }
}
