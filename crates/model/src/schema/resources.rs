//! The stable resources of Kubernetes, as its discovery describes them. The Go modules do not say this, so
//! `resources.txt` is written by hand, and a differential test compares it with kube-apiserver.
//!
//! ```text
//! [RELEASES] resource GROUP/VERSION PLURAL KIND singular=… [namespaced] verbs=… [shortNames=…] [categories=…] [gate=…]
//!   SUBRESOURCE KIND [group=…] [version=…] verbs=…
//! ```
//!
//! A beta version needs no row. It has the names of the stable one, and the type table says which releases have it.

use std::sync::LazyLock;

use super::table::{Words, split_group_version};
use crate::release::Span;
use crate::{Gate, Release};

/// One built-in resource.
#[derive(Debug, Default)]
pub struct ResourceFacts {
    /// The API group; empty for the core group.
    pub group: &'static str,
    /// The API version.
    pub version: &'static str,
    /// The name in paths.
    pub plural: &'static str,
    /// The name for one object.
    pub singular: &'static str,
    /// The kind of its objects.
    pub kind: &'static str,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
    /// What can be done to it.
    pub verbs: Vec<&'static str>,
    /// Abbreviations that kubectl accepts.
    pub short_names: Vec<&'static str>,
    /// Collective names such as `all`.
    pub categories: Vec<&'static str>,
    /// Its subresources, by name.
    pub subresources: Vec<SubresourceFacts>,
    /// The first release that has this version, unless all have.
    pub since: Option<Release>,
    /// The gate without which no version of it is served.
    pub gate: Option<Gate>,
}

/// One subresource of a built-in resource.
#[derive(Debug, Default)]
pub struct SubresourceFacts {
    /// The last segment of its path, such as `status`.
    pub name: &'static str,
    /// The group of its kind, where discovery names one.
    pub group: &'static str,
    /// The version of its kind; empty when group and version are those of the resource.
    pub version: &'static str,
    /// The kind that it reads and writes.
    pub kind: &'static str,
    /// What can be done to it.
    pub verbs: Vec<&'static str>,
}

/// Every stable resource of any release: groups and versions by priority, and the resources of each by name.
pub fn resources() -> &'static [ResourceFacts] {
    static ALL: LazyLock<Vec<ResourceFacts>> = LazyLock::new(|| {
        let mut all: Vec<ResourceFacts> = Vec::new();
        for (releases, line) in include_str!("resources.txt").lines().map(Span::of_row) {
            let since = Some(releases.first()).filter(|first| *first > Release::OLDEST);
            match (line.strip_prefix("resource "), all.last_mut()) {
                (Some(heading), _) => all.push(ResourceFacts { since, ..resource(Words::of(heading)) }),
                (None, Some(parent)) => parent.subresources.push(subresource(Words::of(line))),
                (None, None) => {}
            }
        }
        all
    });
    &ALL
}

fn resource(mut words: Words) -> ResourceFacts {
    let (group, version) = split_group_version(words.word());
    let mut facts = ResourceFacts { group, version, plural: words.word(), kind: words.word(), ..Default::default() };
    for (option, value) in words.options() {
        match option {
            "singular" => facts.singular = value,
            "namespaced" => facts.namespaced = true,
            "verbs" => facts.verbs = value.split(',').collect(),
            "shortNames" => facts.short_names = value.split(',').collect(),
            "gate" => facts.gate = Some(Gate::named(value).expect("the table names known gates")),
            "categories" => facts.categories = value.split(',').collect(),
            other => unreachable!("the table has no option {other}"),
        }
    }
    facts
}

fn subresource(mut words: Words) -> SubresourceFacts {
    let mut facts = SubresourceFacts { name: words.word(), kind: words.word(), ..Default::default() };
    for (option, value) in words.options() {
        match option {
            "group" => facts.group = value,
            "version" => facts.version = value,
            "verbs" => facts.verbs = value.split(',').collect(),
            other => unreachable!("the table has no option {other}"),
        }
    }
    facts
}
