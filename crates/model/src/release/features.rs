//! A release together with the state of its feature gates.

use std::str::FromStr;

use super::row::split_condition;
use super::{FixedState, Gate, Release, Span, fixed_state};
use crate::SettingsError;

const FLAG: &str = "feature-gates";

/// What a cluster has of Kubernetes. Behaviour that came with a gate asks [`is_on`](Self::is_on), and any other change
/// asks [`since`](Self::since).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Features {
    release: Release,
    /// A bit for each [`Gate`].
    on: u128,
}

impl Features {
    /// A release with its default gates.
    pub fn of(release: Release) -> Self {
        Gate::all().fold(Self { release, on: 0 }, |features, gate| features.with(gate, release >= gate.facts().on))
    }

    /// These features with one gate switched.
    #[must_use]
    pub fn with(self, gate: Gate, is_on: bool) -> Self {
        let bit = 1 << gate as u32;
        Self { on: if is_on { self.on | bit } else { self.on & !bit }, ..self }
    }

    /// The release.
    pub fn release(self) -> Release {
        self.release
    }

    /// Whether the release is this one or a later one.
    pub fn since(self, release: Release) -> bool {
        self.release >= release
    }

    /// Whether a gate is on.
    pub fn is_on(self, gate: Gate) -> bool {
        self.on & (1 << gate as u32) != 0
    }

    /// A row of a text table without its indentation and its condition, if that holds. A condition stands first, in
    /// brackets: releases such as `[1.35-]` or `[-1.36]`, a gate such as `[ImageVolume]`, or several with commas.
    pub fn select(self, row: &str) -> Option<&str> {
        let (conditions, rest) = split_condition(row);
        let holds = |condition| match Gate::named(condition) {
            Some(gate) => self.is_on(gate),
            None => Span::parse(condition).expect("a table names known gates and releases").contains(self.release),
        };
        conditions.is_none_or(|all| all.split(',').all(holds)).then_some(rest)
    }
}

impl Default for Features {
    /// The oldest release, for code that is the same in all. A cluster's own features come from its API.
    fn default() -> Self {
        Self::of(Release::OLDEST)
    }
}

/// `--feature-gates`: a list such as `ImageVolume=true,kube:WatchList=false`. The last word on a gate counts.
#[derive(Clone, Debug, Default)]
pub struct FeatureGates {
    switches: Vec<(String, bool)>,
}

impl FromStr for FeatureGates {
    type Err = SettingsError;

    fn from_str(list: &str) -> Result<Self, SettingsError> {
        let read = |entry: &str| {
            let (gate, value) = entry.strip_prefix("kube:").unwrap_or(entry).split_once('=').unwrap_or((entry, ""));
            match crate::go::parse_bool(value.trim()) {
                Some(is_on) => Ok((gate.trim().to_owned(), is_on)),
                None => Err(SettingsError::new(FLAG, format!("{entry:?} must end in =true or =false"))),
            }
        };
        let entries = list.split(',').map(str::trim).filter(|entry| !entry.is_empty());
        Ok(Self { switches: entries.map(read).collect::<Result<_, _>>()? })
    }
}

impl FeatureGates {
    /// The features of a release with these gates. Fails at the first gate that Roadstead cannot set as asked.
    pub fn apply(&self, release: Release) -> Result<Features, SettingsError> {
        let mut features = Features::of(release);
        for (name, is_on) in &self.switches {
            let refuse = |problem: String| Err(SettingsError::new(FLAG, problem));
            let gate = Gate::named(name).filter(|gate| release >= gate.facts().known);
            match (gate, fixed_state(name, release)) {
                (Some(gate), _) if !is_on && gate.facts().locked.iter().any(|locked| release >= *locked) => {
                    return refuse(format!("the feature gate {name} is locked to true in {release}"));
                }
                (Some(gate), _) => features = features.with(gate, *is_on),
                (None, None) => return refuse(format!("Roadstead has no feature gate {name:?} in {release}")),
                (None, Some(state)) if state == if *is_on { FixedState::Off } else { FixedState::On } => {
                    return refuse(format!("Roadstead takes the feature gate {name} only as {}", !is_on));
                }
                (None, Some(_)) => {}
            }
        }
        Ok(features)
    }
}
