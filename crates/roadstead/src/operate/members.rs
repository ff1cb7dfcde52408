//! Targets in members: `node/n1@eu`, and `--clusters SELECTOR`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::bail;
use clap::Args;
use futures_util::{StreamExt, TryStreamExt, stream};
use roadstead_kinds::roadstead::cluster;
use roadstead_model::selector::{Operator, Requirement};
use roadstead_model::{Selector, Value, value};

use super::explain_refusal;
use super::subject::{NamedObject, NoTarget, OPERATIONS, TypedTarget};
use crate::client::{ConnectionFlags, DiscoveredResource, ServerConnection};
use crate::terminal::{printable, say};

/// The groups in which an `@` can be part of a name, as in that of a binding for bob@example.com.
const GROUPS_WITH_FREE_NAMES: [&str; 2] = ["rbac.authorization.k8s.io", "certificates.k8s.io"];

const DISCOVERIES_AT_ONCE: usize = 16;

/// How many clusters a message names.
const MAX_NAMED: usize = 50;

/// The flags of a command that changes things in many members.
#[derive(Args)]
pub struct ClusterFlags {
    /// Act in the members with these labels, such as env=prod. roadstead.dev/cluster is a member's name
    #[arg(long, value_name = "LABELS", value_parser = cluster_selector)]
    pub clusters: Option<Selector>,

    /// In how many of them to act at once, or a share such as 25% [default: 1]
    #[arg(long, value_name = "NUMBER", requires = "clusters")]
    pub max_concurrent: Option<String>,

    /// Go on to the other clusters after a failure in one
    #[arg(long, requires = "clusters")]
    pub keep_going: bool,
}

impl ClusterFlags {
    /// Puts the flags into an Operation's `spec`.
    pub fn add_to(&self, spec: &mut Value) {
        let limit = |text: &str| text.parse::<i64>().map_or_else(|_| Value::from(text), Value::from);
        spec.set("clusterSelector", self.clusters.as_ref().map(label_selector));
        spec.set("maxConcurrent", self.max_concurrent.as_deref().map(limit));
        spec.set("onFailure", self.keep_going.then_some("Continue"));
    }
}

/// Parses the value of `--clusters`.
pub fn cluster_selector(text: &str) -> Result<Selector, String> {
    let selector = Selector::parse(text).map_err(|error| error.to_string())?;
    let compares = |it: &Requirement| matches!(it.operator(), Operator::GreaterThan | Operator::LessThan);
    if selector.is_everything() {
        // It is more likely a script's unset variable.
        return Err("it is empty; to select every cluster, give roadstead.dev/cluster".into());
    }
    if selector.requirements().iter().any(compares) {
        return Err("clusters cannot be selected by < or >".into());
    }
    Ok(selector)
}

/// A selector as a `LabelSelector`.
fn label_selector(selector: &Selector) -> Value {
    let mut whole = Value::object();
    for requirement in selector.requirements() {
        let operator = match requirement.operator() {
            Operator::Equals | Operator::In => "In",
            Operator::NotEquals | Operator::NotIn => "NotIn",
            Operator::Exists => "Exists",
            Operator::DoesNotExist => "DoesNotExist",
            Operator::GreaterThan => "Gt",
            Operator::LessThan => "Lt",
        };
        let values = Value::from_iter(requirement.values());
        whole.push("matchExpressions", value!({"key": requirement.key(), "operator": operator, "values": values}));
    }
    whole
}

/// The server's own cluster or one of its members, with the resources that it has.
pub struct Place {
    cluster: Option<String>,
    pub resources: Vec<DiscoveredResource>,
}

impl Place {
    /// What the paths into it begin with.
    pub fn prefix(&self) -> String {
        self.cluster.as_deref().map(prefix_of).unwrap_or_default()
    }

    /// An object of this place. The namespace is passed over if the resource has none.
    pub fn object(&self, resource: &DiscoveredResource, namespace: &str, name: &str) -> NamedObject {
        let mut object = NamedObject::of(resource, namespace, name);
        object.reference.set("cluster", self.cluster.as_deref());
        object.collection.insert_str(0, &self.prefix());
        object
    }
}

/// The members among these places, as ` in cluster eu` or ` in clusters eu, us`. A selector passes over those that the
/// user may not reach, so a message about what was not found must say where it was looked for.
pub fn in_members(places: &[Rc<Place>]) -> String {
    let names: Vec<_> = places.iter().filter_map(|place| place.cluster.as_deref()).collect();
    match names.len() {
        0 => String::new(),
        1 => format!(" in cluster {}", names[0]),
        2..=MAX_NAMED => format!(" in clusters {}", names.join(", ")),
        count => format!(" in clusters {} and {} more", names[..MAX_NAMED].join(", "), count - MAX_NAMED),
    }
}

pub fn prefix_of(cluster: &str) -> String {
    format!("/clusters/{cluster}")
}

/// The server that a command talks to, as the way to its own cluster and to its members.
pub struct Hub {
    pub connection: ServerConnection,
    /// Whether the context leads to `/fleet`, where no object is the hub's own.
    is_fleet_context: bool,
    clusters: Option<Selector>,
    places: RefCell<HashMap<Option<String>, Rc<Place>>>,
}

impl Hub {
    /// `clusters` is the value of `--clusters`. Nothing is sent yet.
    pub fn connect(flags: &ConnectionFlags, clusters: Option<&Selector>) -> anyhow::Result<Self> {
        let context = flags.context()?;
        // A member or a virtual cluster may be called `fleet`.
        let is_hub = |url: &&str| !url.ends_with("/clusters") && !url.ends_with('/') && !url.contains("/virtual/");
        let hub = context.server().strip_suffix("/fleet").filter(is_hub).map(|url| context.with_server(url));
        Ok(Self {
            connection: ServerConnection::to(hub.as_ref().unwrap_or(&context))?,
            is_fleet_context: hub.is_some(),
            clusters: clusters.cloned(),
            places: RefCell::default(),
        })
    }

    /// A member, or with `None` the server's own cluster.
    pub async fn place(&self, cluster: Option<&str>) -> anyhow::Result<Rc<Place>> {
        let key = cluster.map(String::from);
        if let Some(known) = self.places.borrow().get(&key) {
            return Ok(known.clone());
        }
        let resources = match cluster {
            Some(cluster) => self.resources_of(cluster).await?,
            None => self.connection.resources().await?,
        };
        let place = Rc::new(Place { cluster: key.clone(), resources });
        self.places.borrow_mut().insert(key, place.clone());
        Ok(place)
    }

    async fn resources_of(&self, cluster: &str) -> anyhow::Result<Vec<DiscoveredResource>> {
        let connection = &self.connection;
        match connection.resources_under(&prefix_of(cluster)).await {
            // Before 1.27 there is no aggregated discovery, but the hub has read the member's.
            Ok(none) if none.is_empty() => {
                connection.resources_under("/fleet").await.map_err(|it| connection.explain(it))
            }
            Ok(resources) => Ok(resources),
            Err(error) if error.code() == Some(404) => bail!("there is no cluster {cluster:?}"),
            // The request that follows says what is wrong, or waits for the member.
            Err(_) => connection.resources().await,
        }
    }

    /// Fails if a change to many objects would reach every member without saying so.
    pub fn require_choice(&self) -> anyhow::Result<()> {
        if self.is_fleet_context && self.clusters.is_none() {
            bail!(NoTarget::new("a change to many objects must choose its clusters: give --clusters"));
        }
        Ok(())
    }

    /// Where to look for objects that the command line does not name one by one.
    pub async fn places(&self) -> anyhow::Result<Vec<Rc<Place>>> {
        if self.clusters.is_none() && !self.is_fleet_context {
            return Ok(vec![self.place(None).await?]);
        }
        let names = self.selected_clusters().await?;
        let places = stream::iter(&names).map(|name| self.place(Some(name)));
        places.buffered(DISCOVERIES_AT_ONCE).try_collect().await
    }

    /// Has the hub choose the clusters as for an Operation, which refuses a selector with a typo, and needs no right to
    /// list Clusters.
    async fn selected_clusters(&self) -> anyhow::Result<Vec<String>> {
        let selector = self.clusters.as_ref().map_or_else(Value::object, label_selector);
        let target = value!({"apiVersion": "v1", "kind": "Namespace", "name": "default"});
        let operation = value!({"spec": {"action": "Settle", "target": target, "clusterSelector": selector}});

        let path = format!("{OPERATIONS}?dryRun=All&fieldValidation=Strict");
        let tried = self.connection.api.post(&path, &operation).await;
        let tried = tried.map_err(|error| explain_refusal(&self.connection, error))?;
        Ok(tried.at("status.clusters").items().iter().map(|entry| entry["name"].str().into()).collect())
    }

    /// The object that a word names, which need not exist. With `--clusters` it stands for one in each of those.
    pub async fn locate(&self, typed: &TypedTarget<'_>) -> anyhow::Result<NamedObject> {
        let (name, cluster) = match self.split(typed).await? {
            Some((name, cluster)) => (name, Some(cluster)),
            None => (typed.name, None),
        };
        if cluster.is_some() && self.clusters.is_some() {
            bail!(two_choices(typed));
        }

        let object = self.object_in(&*self.place(cluster).await?, typed, name)?;
        if self.is_fleet_context && cluster.is_none() && self.clusters.is_none() && !object.is_operation() {
            bail!(NoTarget::new(format!(
                "{name:?} does not say its cluster: write {name}@CLUSTER, or give --clusters"
            )));
        }
        Ok(object)
    }

    /// The objects that words name. With `--clusters` those are in each of the clusters, in turn.
    pub async fn locate_all(&self, targets: &[TypedTarget<'_>]) -> anyhow::Result<Vec<NamedObject>> {
        let mut objects = Vec::new();
        if self.clusters.is_none() {
            for typed in targets {
                objects.push(self.locate(typed).await?);
            }
            return Ok(objects);
        }

        for place in self.places().await? {
            for typed in targets {
                let object = self.object_in(&place, typed, typed.name)?;
                if typed.name.contains('@') && !has_free_names(DiscoveredResource::named(&place.resources, typed.kind)?)
                {
                    bail!(two_choices(typed));
                }
                objects.push(object);
            }
        }
        Ok(objects)
    }

    fn object_in(&self, place: &Place, typed: &TypedTarget<'_>, name: &str) -> anyhow::Result<NamedObject> {
        let resource = DiscoveredResource::named(&place.resources, typed.kind)?;
        Ok(place.object(resource, typed.namespace.unwrap_or(&self.connection.namespace), name))
    }

    /// The name and the cluster in `name@cluster`.
    async fn split<'a>(&self, typed: &TypedTarget<'a>) -> anyhow::Result<Option<(&'a str, &'a str)>> {
        let Some((name, cluster)) = typed.name.rsplit_once('@') else { return Ok(None) };
        let is_well_formed = !["", ".", ".."].contains(&name) && cluster::NAME.accepts(cluster);

        let own = self.place(None).await?;
        if !self.is_fleet_context && DiscoveredResource::named(&own.resources, typed.kind).is_ok_and(has_free_names) {
            let is_unknown = async || {
                let answer = self.connection.api.get(&format!("{}/api", prefix_of(cluster))).await;
                answer.is_err_and(|error| matches!(error.code(), Some(403 | 404)))
            };
            if !is_well_formed || is_unknown().await {
                return Ok(None);
            }
        }
        if !is_well_formed {
            bail!(NoTarget::new(format!("{:?} is not NAME@CLUSTER", typed.name)));
        }
        Ok(Some((name, cluster)))
    }
}

fn two_choices(typed: &TypedTarget<'_>) -> NoTarget {
    NoTarget::new(format!("{:?} names its cluster, and so does not go with --clusters", typed.name))
}

fn has_free_names(resource: &DiscoveredResource) -> bool {
    GROUPS_WITH_FREE_NAMES.contains(&resource.group.as_str())
}

/// Prints how an operation has ended in each of its clusters.
pub async fn list_outcomes(connection: &ServerConnection, operation: &NamedObject) {
    let Ok(operation) = connection.api.get(&operation.path()).await else { return };
    for entry in operation.at("status.clusters").items() {
        let [name, phase, message] = ["name", "phase", "message"].map(|field| entry[field].str());
        say(printable(format!("cluster/{name}: {phase}: {message}")));
    }
}
