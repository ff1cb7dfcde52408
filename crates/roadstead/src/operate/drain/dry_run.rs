//! `roadstead drain --dry-run`: what the controller's rules say about the pods as they are now.

use std::collections::{HashMap, HashSet};
use std::process::ExitCode;

use anyhow::bail;
use roadstead_model::Value;
use roadstead_model::time::Timestamp;
use roadstead_operations::drain_rules::{DrainRules, EvictionBudgets, Fate, full_name};
use roadstead_outbound::escape;

use super::{cordon, require_node};
use crate::client::{ListQuery, ServerConnection};
use crate::operate::flags::{DrainFlags, DryRun};
use crate::operate::in_flags;
use crate::operate::subject::NamedObject;
use crate::terminal::{self, remark, say};

/// Fails if the drain of a node would, or if the server refuses one of its steps.
pub async fn run(
    connection: &ServerConnection,
    flags: &DrainFlags,
    nodes: &[NamedObject],
    spec: &Value,
) -> anyhow::Result<ExitCode> {
    let mut rehearsal = Rehearsal {
        connection,
        flags,
        rules: DrainRules::of(spec, Timestamp::now()),
        budgets: EvictionBudgets::default(),
        listed_budgets: HashMap::new(),
        prefix: String::new(),
    };
    let mut exit_code = ExitCode::SUCCESS;
    for node in nodes {
        if let Err(error) = rehearsal.drain(node).await {
            exit_code = terminal::fail(&error);
        }
    }
    Ok(exit_code)
}

struct Rehearsal<'a> {
    connection: &'a ServerConnection,
    flags: &'a DrainFlags,
    rules: DrainRules<'a>,
    budgets: EvictionBudgets,
    /// The PodDisruptionBudgets of each namespace that has come up.
    listed_budgets: HashMap<String, Vec<Value>>,
    /// What the paths into the present node's cluster begin with.
    prefix: String,
}

impl Rehearsal<'_> {
    fn asks_server(&self) -> bool {
        self.flags.dry_run == DryRun::Server
    }

    fn tell(&self, line: impl std::fmt::Display) {
        say(format_args!("{line} ({}dry run)", if self.asks_server() { "server " } else { "" }));
    }

    async fn drain(&mut self, node: &NamedObject) -> anyhow::Result<()> {
        require_node(node)?;
        if self.prefix != node.prefix() {
            self.prefix = node.prefix();
            self.budgets = EvictionBudgets::default();
            self.listed_budgets.clear();
        }
        let connection = self.connection;
        let live = connection.api.get(&node.path()).await.map_err(|error| connection.explain(error))?;
        let (to_evict, of_daemon_sets) = self.sort_pods(node).await?;
        if let Some(objection) = self.rules.objection(&to_evict.iter().collect::<Vec<_>>(), &of_daemon_sets) {
            bail!("{node} would not be drained: {}", terminal::printable(in_flags(&objection)));
        }

        if self.asks_server() {
            cordon(connection, node, "?dryRun=All").await?;
        }
        let already = if live.at("spec.unschedulable").is_true() { "already " } else { "" };
        self.tell(format_args!("{node} {already}cordoned"));
        for pod in &of_daemon_sets {
            self.tell(format_args!("leaving pod {}, which belongs to a DaemonSet", full_name(pod)));
        }

        let mut refused = 0;
        for pod in &to_evict {
            if let Err(refusal) = self.remove(pod).await {
                remark(format_args!("error: pod {}: {refusal}", full_name(pod)));
                refused += 1;
            }
        }
        if refused > 0 {
            bail!("{node} would not be drained now: the server has refused {refused} of {} pods", to_evict.len());
        }
        self.tell(format_args!("{node} drained"));
        Ok(())
    }

    /// The pods to evict, and those of DaemonSets.
    async fn sort_pods(&self, node: &NamedObject) -> anyhow::Result<(Vec<Value>, Vec<Value>)> {
        let fields = format!("spec.nodeName={}", node.name());
        let query = ListQuery { labels: "", fields: &fields, chunk_size: self.flags.chunk_size };
        let prefix = &self.prefix;
        let pods = self.connection.list(&format!("{prefix}/api/v1/pods"), query, Some).await;
        let pods = pods.map_err(|error| self.connection.explain(error))?;

        let mut deleted_daemon_sets = HashSet::new();
        for pod in &pods {
            let Some(owner) = pod.controller().filter(|owner| owner["kind"] == "DaemonSet") else { continue };
            let (namespace, name) = (pod.namespace(), owner["name"].str());
            let path = format!("{prefix}/apis/apps/v1/namespaces/{}/daemonsets/{}", escape(namespace), escape(name));
            if self.connection.api.get(&path).await.is_err_and(|error| error.code() == Some(404)) {
                deleted_daemon_sets.insert(format!("{namespace}/{name}"));
            }
        }

        let has_daemon_set =
            |namespace: &str, name: &str| !deleted_daemon_sets.contains(&format!("{namespace}/{name}"));
        let (mut to_evict, mut of_daemon_sets) = (Vec::new(), Vec::new());
        for pod in pods {
            match self.rules.fate(&pod, has_daemon_set) {
                Fate::Leaves if !pod.is_deleting() => to_evict.push(pod),
                Fate::OfDaemonSet => of_daemon_sets.push(pod),
                Fate::Leaves | Fate::Unselected | Fate::Mirror | Fate::Overdue => {}
            }
        }
        Ok((to_evict, of_daemon_sets))
    }

    async fn remove(&mut self, pod: &Value) -> anyhow::Result<()> {
        let name = full_name(pod);
        if self.rules.deletes() {
            self.tell(format_args!("deleting pod {name}"));
        } else if let Some(budget) = self.holding_budget(pod).await {
            self.tell(format_args!("evicting pod {name} once the disruption budget {budget} allows it"));
        } else {
            self.tell(format_args!("evicting pod {name}"));
        }
        if !self.asks_server() {
            return Ok(());
        }

        // A budget's refusal asks for a retry.
        let api = self.connection.api.without_retries();
        let path = format!("{}/api/v1/namespaces/{}/pods/{}", self.prefix, escape(pod.namespace()), escape(pod.name()));
        let mut eviction = self.rules.eviction(pod);
        // The options in the body take the place of those in the query.
        eviction.push("deleteOptions.dryRun", "All");
        eviction.set("apiVersion", "policy/v1");
        eviction.set("kind", "Eviction");
        let answer = match self.rules.deletes() {
            true => api.delete(&format!("{path}?dryRun=All"), &eviction["deleteOptions"]).await,
            false => api.post(&format!("{path}/eviction?dryRun=All"), &eviction).await,
        };
        match answer {
            Err(error) if error.code() != Some(404) => Err(self.connection.explain(error)),
            _ => Ok(()),
        }
    }

    /// A drain needs no right to list budgets, so without it none is named.
    async fn holding_budget(&mut self, pod: &Value) -> Option<String> {
        let namespace = pod.namespace();
        if !self.listed_budgets.contains_key(namespace) {
            let path = format!("{}/apis/policy/v1/namespaces/{}/poddisruptionbudgets", self.prefix, escape(namespace));
            let listed = self.connection.list(&path, ListQuery::ALL, Some).await.unwrap_or_default();
            self.listed_budgets.insert(namespace.into(), listed);
        }
        self.budgets.holding(pod, || self.listed_budgets[namespace].clone())
    }
}
