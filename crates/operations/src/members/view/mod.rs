//! A member as the actions see a cluster.
//!
//! A decision is no `async` code, and a member is far away. So the view notes each question that it cannot answer, and
//! makes up a reply. It then asks the member, and has the decision made again, until one was made from facts alone.
//! Nothing here needs to know what a decision is going to read.

mod questions;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use roadstead_access::authz::Attributes;
use roadstead_api::{Resource, Result};
use roadstead_control::pods::PODS;
use roadstead_fleet::{Fleet, IdentityMode, Member, ObjectInMember};
use roadstead_kinds::settled::{self, Goal, Standing};
use roadstead_model::time::Timestamp;
use roadstead_model::{Status, User, Value, schema};
use roadstead_outbound::escape;
use roadstead_store::Key;
use tokio::time::Instant;

use self::questions::{Fact, Question};
use crate::controller::ClusterView;
use crate::requests;

/// How long a member's word on a right, or on a schema, is used.
const LASTING_FOR: Duration = Duration::from_secs(5);

const QUESTIONS_AT_ONCE: usize = 8;

/// With whose credential the target and its pods or revisions are read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reader {
    /// As the user.
    User,
    /// As the user, or else with the hub's credential. This is for actions that need `patch` and not `get`, and that
    /// check it before they tell anything.
    UserOrHub,
}

/// One object of a member with its surroundings, as one user may act on it.
pub(super) struct MemberView {
    pub fleet: Fleet,
    pub object: ObjectInMember,
    pub user: Arc<User>,
    reader: Reader,
    resource: Arc<Resource>,
    now: Timestamp,
    facts: HashMap<Question, (Value, Instant)>,
    unanswered: Mutex<HashSet<Question>>,
}

impl MemberView {
    pub fn new(fleet: &Fleet, object: ObjectInMember, user: Arc<User>, reader: Reader) -> Self {
        Self {
            fleet: fleet.clone(),
            resource: Arc::new(object.resource.to_resource()),
            object,
            user,
            reader,
            now: Timestamp::default(),
            facts: HashMap::new(),
            unanswered: Mutex::default(),
        }
    }

    pub fn member(&self) -> &Member {
        &self.object.member
    }

    /// The key that the object would have in a store.
    pub fn key(&self) -> Key {
        Key::new(&self.resource.stored_as, &self.object.namespace, &self.object.name)
    }

    /// Makes a decision from the member as it is now. `decide` is called several times, and must have no effects.
    pub async fn look<T>(&mut self, decide: impl Fn(&Self) -> T) -> Result<T> {
        let (name, uid) = (self.member().name(), self.member().uid());
        let present = self.fleet.member(name).filter(|member| member.uid() == uid);
        let present =
            present.ok_or_else(|| Status::unavailable(format_args!("cluster {name:?} has left the fleet")))?;
        present.client()?;
        self.object.member = present;
        self.facts.retain(|question, (_, learnt)| question.is_lasting() && learnt.elapsed() < LASTING_FOR);

        loop {
            let decision = decide(self);
            let unanswered = std::mem::take(self.unanswered.get_mut());
            if unanswered.is_empty() {
                return Ok(decision);
            }
            let asking = unanswered.into_iter().map(|question| self.ask(question)).collect::<Vec<_>>();
            let answers: Vec<_> = stream::iter(asking).buffer_unordered(QUESTIONS_AT_ONCE).collect().await;
            for answer in answers {
                let Fact { question, value, time } = answer?;
                self.now = time.unwrap_or(self.now);
                self.facts.insert(question, (value, Instant::now()));
            }
        }
    }

    /// The object as the last look has found it.
    pub fn last_seen(&self) -> Option<&Value> {
        self.facts.get(&Question::Target).map(|(target, _)| target).filter(|target| target.is_set())
    }

    /// The answer to a question. `None` while that is open, and if the member has no such thing or does not show it.
    fn fact(&self, question: Question) -> Option<&Value> {
        let Some((value, _)) = self.facts.get(&question) else {
            self.unanswered.lock().insert(question);
            return None;
        };
        value.is_set().then_some(value)
    }

    fn items(&self, question: Question) -> &[Value] {
        self.fact(question).map_or(&[], Value::items)
    }

    /// The object at a path, of which no more than its existence is told to the user.
    fn background(&self, path: String) -> Option<&Value> {
        self.fact(Question::Background(path))
    }

    /// The schema by which a custom resource announces a status.
    fn custom_shape(&self) -> Option<schema::Shape> {
        let own = &self.object.resource;
        if self.resource.form.is_builtin() {
            return None;
        }
        let crd = self.fact(Question::Definition(format!("{}.{}", own.plural, own.version.group)))?;
        let version = crd.at("spec.versions").items().iter().find(|it| it["name"] == own.version.version.as_str())?;
        Some(schema::from_openapi(version.at("schema.openAPIV3Schema")))
    }

    fn waits_for_consumer(&self, claim: &Value) -> bool {
        let path = |class| format!("/apis/storage.k8s.io/v1/storageclasses/{}", escape(class));
        let class = settled::class_of_unbound(claim).and_then(|class| self.background(path(class)));
        class.is_some_and(|class| settled::awaits_consumer(claim, class))
    }
}

impl ClusterView for MemberView {
    fn now(&self) -> Timestamp {
        self.now
    }

    fn require(&self, user: &User, asked: &Attributes<'_>) -> Result<()> {
        self.fleet.authorize(self.member(), user, asked)?;
        if self.member().identity() == IdentityMode::Shared || user.is_in(User::MASTERS) {
            return Ok(());
        }
        let is_refused = |asked: &Attributes<'_>| self.fact(Question::right(asked)).is_some_and(|it| !it.is_true());
        // One answer usually covers all the pods of a namespace, and the member decides again at each removal.
        let removes_pod = asked.resource == PODS && matches!(asked.verb, "create" | "delete");
        if removes_pod && !is_refused(&Attributes { name: "", ..*asked }) {
            return Ok(());
        }
        if is_refused(asked) { Err(self.member().blame(asked.refusal(user))) } else { Ok(()) }
    }

    fn resource(&self, _: &str) -> Option<Arc<Resource>> {
        Some(self.resource.clone())
    }

    fn target(&self, _: &Key) -> Option<Value> {
        self.fact(Question::Target).cloned()
    }

    fn standing(&self, _: &Key, target: &Value, goal: &Goal) -> Standing {
        match goal.standing(target, self.custom_shape().as_ref()) {
            Standing::Pending(_) if *goal == Goal::Ready && self.waits_for_consumer(target) => Standing::Settled,
            standing => standing,
        }
    }

    /// No request finds an object's dependents, so this counts those that Kubernetes' workloads have.
    fn count_dependents(&self, uid: &str) -> usize {
        let own = &self.object.resource;
        let (root, plural) = match (own.version.group.as_str(), own.kind.as_str()) {
            ("apps", "Deployment") => ("/apis/apps/v1", "replicasets"),
            ("batch", "CronJob") => ("/apis/batch/v1", "jobs"),
            ("apps", "ReplicaSet" | "StatefulSet" | "DaemonSet") | ("batch", "Job") | ("", "ReplicationController") => {
                ("/api/v1", PODS)
            }
            _ => return 0,
        };
        let collection = format!("{root}/namespaces/{}/{plural}", escape(&self.object.namespace));
        self.items(Question::Dependents { collection, owner: uid.into() }).len()
    }

    fn revisions(&self, workload: &Value) -> Vec<Value> {
        let labels = roadstead_model::Selector::from_label_selector(workload.at("spec.selector"));
        let owned = self.items(Question::Revisions {
            plural: requests::history_of(workload["kind"].str()).trim_end_matches(".apps"),
            labels: labels.map(|selector| selector.to_string()).unwrap_or_default(),
            owner: workload.uid().into(),
        });
        requests::revisions_among(workload, owned.iter().cloned())
    }

    fn pods_on(&self, node: &str) -> Vec<Value> {
        self.items(Question::PodsOn(node.into())).to_vec()
    }

    fn has_daemon_set(&self, namespace: &str, name: &str) -> bool {
        let path = format!("/apis/apps/v1/namespaces/{}/daemonsets/{}", escape(namespace), escape(name));
        // In doubt the pod stays.
        self.background(path).is_none_or(|set| !set.uid().is_empty())
    }

    fn takes_new_objects(&self, namespace: &str) -> bool {
        let found = self.background(format!("/api/v1/namespaces/{}", escape(namespace)));
        found.is_none_or(|namespace| !namespace.uid().is_empty() && !namespace.is_deleting())
    }

    fn budgets(&self, namespace: &str) -> Vec<Value> {
        self.items(Question::Budgets(namespace.into())).to_vec()
    }
}
