//! An origin's release and resources.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use roadstead_api::Result;
use roadstead_fleet::ApiResource;
use roadstead_model::{GroupVersion, Release, Status, Value};
use roadstead_outbound::{ApiClient, Limits, escape};

use crate::import::Notes;

const CALLS_AT_ONCE: usize = 8;
const LIMITS: Limits = Limits { timeout: Duration::from_secs(15), reply_bytes: 8 << 20 };

/// Ten times what the clusters with the most CRDs have.
const MAX_GROUP_VERSIONS: usize = 10_000;
pub(super) const MAX_RESOURCES: usize = 100_000;

/// No group version, resource or CRD has a longer name.
pub(super) const MAX_NAME_BYTES: usize = 320;

pub(super) struct Survey {
    pub release: Release,
    /// The resources that can be listed, in every version, each group's preferred version first.
    pub resources: Vec<ApiResource>,
}

impl Survey {
    /// Asks each group version by itself, which every release understands, and which tells why one fails.
    pub async fn of(client: &ApiClient, notes: &mut Notes) -> Result<Self> {
        let client = client.with_limits(LIMITS);
        let release = release_for(&client.get("/version").await?, notes)?;

        let (core, named) = (client.get("/api").await?, client.get("/apis").await?);
        let named = named["groups"].items().iter().flat_map(|group| group["versions"].items());
        let listed = core["versions"].strs().chain(named.map(|version| version["groupVersion"].str()));
        let listed = listed.filter(|version| version.len() <= MAX_NAME_BYTES);
        let versions: Vec<_> = listed.filter_map(GroupVersion::parse).take(MAX_GROUP_VERSIONS).collect();

        let ask = move |version: GroupVersion| {
            let client = client.clone();
            async move { (client.get(&path_of(&version)).await, version) }
        };
        let mut answers = stream::iter(versions).map(ask).buffered(CALLS_AT_ONCE);
        let mut resources = Vec::new();
        while let Some((answer, version)) = answers.next().await {
            match answer {
                Ok(list) => resources.extend(list["resources"].items().iter().filter_map(|it| listable(&version, it))),
                Err(failure) if version.group.is_empty() => return Err(failure.into()),
                Err(failure) => notes.add(format_args!("not read: {version}, whose discovery fails: {failure}")),
            }
            if resources.len() > MAX_RESOURCES {
                return Err(Status::too_large(format_args!("the origin has over {MAX_RESOURCES} resources")));
            }
        }
        Ok(Self { release, resources })
    }
}

fn path_of(GroupVersion { group, version }: &GroupVersion) -> String {
    match group.as_str() {
        "" => format!("/api/{}", escape(version)),
        group => format!("/apis/{}/{}", escape(group), escape(version)),
    }
}

fn listable(version: &GroupVersion, entry: &Value) -> Option<ApiResource> {
    let plural = entry["name"].as_str().filter(|name| !name.contains('/') && name.len() <= MAX_NAME_BYTES)?;
    entry["verbs"].strs().any(|verb| verb == "list").then(|| ApiResource {
        version: version.clone(),
        plural: plural.into(),
        namespaced: entry["namespaced"].is_true(),
        ..ApiResource::default()
    })
}

/// The release for a copy of a server with this `/version`. Notes if that is not the server's own.
fn release_for(version: &Value, notes: &mut Notes) -> Result<Release> {
    let emulated = version["emulationMinor"].str().parse().ok();
    let minor = emulated.or_else(|| minor_of(version["gitVersion"].str()));
    let minor = minor.ok_or_else(|| Status::unavailable("its /version names no release of Kubernetes"))?;

    let release = with_nearest_minor(minor);
    if minor != release.minor() {
        let side = if minor < release.minor() { "older" } else { "newer" };
        let (oldest, newest) = (Release::OLDEST, Release::NEWEST);
        notes.add(format_args!(
            "the origin runs Kubernetes 1.{minor}, which is {side} than the {oldest} to {newest} that Roadstead serves"
        ));
    }
    Ok(release)
}

/// The release that is nearest to a version such as `v1.33.2-gke.100`.
pub(in crate::import) fn nearest_release(git_version: &str) -> Option<Release> {
    minor_of(git_version).map(with_nearest_minor)
}

fn minor_of(git_version: &str) -> Option<u16> {
    let rest = git_version.trim_start_matches('v').strip_prefix("1.")?;
    rest.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
}

fn with_nearest_minor(minor: u16) -> Release {
    Release::ALL.into_iter().find(|release| release.minor() >= minor).unwrap_or(Release::NEWEST)
}
