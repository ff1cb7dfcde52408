//! Finds the parts of a pod that break a rule, and names them as Kubernetes does.

use std::collections::BTreeSet;
use std::fmt;

use roadstead_kinds::core::pod::containers;
use roadstead_model::Value;

/// How many names or values one list in a message has.
const MAX_NAMED: usize = 32;

/// A check that a pod fails.
pub struct Violation {
    /// Kubernetes' short name for it, which tools and people search for.
    pub reason: &'static str,
    pub detail: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} ({})", self.reason, self.detail)
    }
}

/// A pod under one version of the standards.
pub struct CheckedPod<'a> {
    pub spec: &'a Value,
    pub annotations: &'a Value,
    pub minor: u64,
    /// Whether its root is not the host's, and this version of the standards takes that into account.
    pub is_in_user_namespace: bool,
}

/// Who breaks a rule, and by which values. It is shown as the subject of a sentence: `pod and containers "a", "b"`.
#[derive(Default)]
pub struct Offence<'a> {
    pub by_pod: bool,
    /// `container` or `volume`.
    sort: &'static str,
    pub names: Vec<&'a str>,
    pub values: BTreeSet<String>,
}

impl<'a> CheckedPod<'a> {
    /// The pod, unless a user namespace spares it the checks that keep it from being root on the host.
    pub fn with_host_users(&self) -> Option<&Self> {
        (!self.is_in_user_namespace).then_some(self)
    }

    /// `find` gives the values by which one container offends.
    pub fn in_containers<V: IntoIterator<Item: ToString>>(&self, find: impl Fn(&'a Value) -> V) -> Offence<'a> {
        Offence::among("container", containers(self.spec), find)
    }

    pub fn in_volumes<V: IntoIterator<Item: ToString>>(&self, find: impl Fn(&'a Value) -> V) -> Offence<'a> {
        Offence::among("volume", self.spec["volumes"].items().iter(), find)
    }

    /// Looks at the security contexts of the pod and of each container.
    pub fn in_contexts<V: IntoIterator<Item: ToString>>(&self, find: impl Fn(&'a Value) -> V) -> Offence<'a> {
        let mut offence = self.in_containers(|container| find(&container["securityContext"]));
        for value in find(&self.spec["securityContext"]) {
            offence.by_pod = true;
            offence.values.insert(value.to_string());
        }
        offence
    }

    /// The containers whose security context breaks a rule that has no value to name.
    pub fn containers_where(&self, offends: impl Fn(&Value) -> bool) -> Offence<'a> {
        self.in_containers(|container| offends(&container["securityContext"]).then_some(""))
    }

    /// The containers, and the pod itself, whose security context breaks a rule that has no value to name.
    pub fn contexts_where(&self, offends: impl Fn(&Value) -> bool) -> Offence<'a> {
        self.in_contexts(|context| offends(context).then_some(""))
    }
}

impl<'a> Offence<'a> {
    fn among<V: IntoIterator<Item: ToString>>(
        sort: &'static str,
        parts: impl Iterator<Item = &'a Value>,
        find: impl Fn(&'a Value) -> V,
    ) -> Self {
        let mut offence = Self { sort, ..Self::default() };
        for part in parts {
            let mut values = find(part).into_iter().map(|value| value.to_string()).peekable();
            if values.peek().is_some() {
                offence.names.push(part["name"].str());
                offence.values.extend(values);
            }
        }
        offence
    }

    /// `None` if nobody offends.
    pub fn found(self) -> Option<Self> {
        (self.by_pod || !self.names.is_empty()).then_some(self)
    }

    /// The start of a sentence such as `containers "a", "b" use hostPort`.
    pub fn uses(&self, what: &str) -> String {
        let verb = if self.names.len() == 1 { "uses" } else { "use" };
        format!("{self} {verb} {}", plural(what, self.values.len()))
    }
}

impl fmt::Display for Offence<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.names.is_empty() {
            return out.write_str("pod");
        }

        let pod = if self.by_pod { "pod and " } else { "" };
        write!(out, "{pod}{} {}", plural(self.sort, self.names.len()), quoted(&self.names))
    }
}

pub fn plural(noun: &str, count: usize) -> String {
    if count == 1 { noun.into() } else { format!("{noun}s") }
}

/// `a, b`
pub fn listed(words: impl IntoIterator<Item: fmt::Display>) -> String {
    let mut words = words.into_iter();
    let shown: Vec<_> = words.by_ref().take(MAX_NAMED).map(|word| word.to_string()).collect();
    match words.count() {
        0 => shown.join(", "),
        others => format!("{} and {others} more", shown.join(", ")),
    }
}

/// `"a", "b"`
pub fn quoted(words: impl IntoIterator<Item: fmt::Display>) -> String {
    listed(words.into_iter().map(|word| format!("\"{word}\"")))
}
