//! What a namespace's labels ask of its pods.

use std::fmt;

use roadstead_model::{Fault, FaultReason};

/// The labels for the level and the version of each mode: enforce, audit and warn.
pub const LABELS: [[&str; 2]; 3] = [
    ["pod-security.kubernetes.io/enforce", "pod-security.kubernetes.io/enforce-version"],
    ["pod-security.kubernetes.io/audit", "pod-security.kubernetes.io/audit-version"],
    ["pod-security.kubernetes.io/warn", "pod-security.kubernetes.io/warn-version"],
];

/// The minor version that `latest` stands for.
pub const LATEST: u64 = u64::MAX;

/// A level of the Pod Security Standards, in order of strictness.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Level {
    Privileged,
    Baseline,
    Restricted,
}

impl Level {
    fn name(self) -> &'static str {
        match self {
            Self::Privileged => "privileged",
            Self::Baseline => "baseline",
            Self::Restricted => "restricted",
        }
    }

    pub fn parse(text: &str) -> Option<Self> {
        [Self::Privileged, Self::Baseline, Self::Restricted].into_iter().find(|level| level.name() == text)
    }
}

/// A level as one minor version of Kubernetes defines it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Standard {
    pub level: Level,
    pub minor: u64,
}

impl fmt::Display for Standard {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.minor {
            LATEST => write!(out, "{}:latest", self.level.name()),
            minor => write!(out, "{}:v1.{minor}", self.level.name()),
        }
    }
}

pub fn parse_minor(text: &str) -> Option<u64> {
    let Some(digits) = text.strip_prefix("v1.") else { return (text == "latest").then_some(LATEST) };
    let minor = digits.parse::<i64>().ok().filter(|minor| minor.to_string() == digits)?;
    minor.try_into().ok()
}

/// The standard of each mode.
#[derive(Clone)]
pub struct NamespacePolicy {
    pub enforce: Standard,
    pub audit: Standard,
    pub warn: Standard,
    /// The labels that cannot be read.
    pub faults: Vec<Fault>,
}

impl Default for NamespacePolicy {
    fn default() -> Self {
        let open = Standard { level: Level::Privileged, minor: LATEST };
        Self { enforce: open, audit: open, warn: open, faults: Vec::new() }
    }
}

impl NamespacePolicy {
    /// The policy of a namespace with these labels, where this one is the cluster's default.
    pub fn with_labels<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> Self {
        let mut faults = Vec::new();
        let [enforce, audit, warn] = LABELS.map(|[level, version]| {
            let level = read(level, label(level), Level::parse, "one of privileged, baseline, restricted", &mut faults);
            (level, read(version, label(version), parse_minor, r#""latest" or "v1.x""#, &mut faults))
        });
        let standard =
            |(level, minor): (Option<Option<Level>>, Option<Option<u64>>), default: Standard, if_unreadable| Standard {
                level: level.map_or(default.level, |level| level.unwrap_or(if_unreadable)),
                minor: minor.map_or(default.minor, |minor| minor.unwrap_or(LATEST)),
            };
        let enforced = standard(enforce, self.enforce, Level::Restricted);
        // Workloads are never refused, so without a label of its own, `warn` takes the standard that the label for
        // `enforce` will hold their pods to, unless its default is as strict.
        let default_warn = match (warn, enforce) {
            ((None, _), (Some(Some(level)), _)) if level > self.warn.level => enforced,
            _ => self.warn,
        };
        Self {
            enforce: enforced,
            audit: standard(audit, self.audit, Level::Privileged),
            warn: standard(warn, default_warn, Level::Privileged),
            faults,
        }
    }

    /// The standards, in the order of [`LABELS`].
    pub fn standards(&self) -> [Standard; 3] {
        [self.enforce, self.audit, self.warn]
    }

    /// Whether the policy has nothing to say about any pod.
    pub fn is_open(&self) -> bool {
        self.standards().iter().all(|it| it.level == Level::Privileged) && self.faults.is_empty()
    }
}

/// `None` for a label that is absent, and `Some(None)` for one that cannot be read.
fn read<T>(
    key: &str,
    text: Option<&str>,
    parse: fn(&str) -> Option<T>,
    expected: &str,
    faults: &mut Vec<Fault>,
) -> Option<Option<T>> {
    let text = text?;
    let parsed = parse(text);
    if parsed.is_none() {
        let fault = Fault::new(FaultReason::Invalid, format!("metadata.labels[{key}]"), format!("must be {expected}"));
        faults.push(fault.showing(&text.into()));
    }
    Some(parsed)
}
