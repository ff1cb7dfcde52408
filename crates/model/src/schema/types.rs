//! Looking up built-in types, as one release has them or as any has.

use std::sync::LazyLock;

use super::Shape;
use super::table::{KindRow, TABLE, Variant, Words};
use crate::Release;

const META: &str = "io.k8s.apimachinery.pkg.apis.meta.v1";

/// The built-in types of one release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Types {
    release: Release,
    is_widened: bool,
}

impl Types {
    /// The newest release's types, with the fields and kinds of all others. Objects of another cluster, whose release may
    /// be any, are read with these.
    pub const ANY: Self = Self::of(Release::NEWEST).widened();

    pub(super) const COUNT: usize = 2 * Release::ALL.len();

    /// Exactly the types of this release.
    pub const fn of(release: Release) -> Self {
        Self { release, is_widened: false }
    }

    /// These types with the fields and kinds that only other releases have, so that none is lost in passing through.
    #[must_use]
    pub const fn widened(self) -> Self {
        Self { is_widened: true, ..self }
    }

    /// The release.
    pub fn release(self) -> Release {
        self.release
    }

    pub(super) fn is_widened(self) -> bool {
        self.is_widened
    }

    pub(super) fn index(self) -> usize {
        2 * self.release.index() + usize::from(self.is_widened)
    }

    pub(super) fn at(index: usize) -> Self {
        Self { release: Release::ALL[index / 2], is_widened: index % 2 == 1 }
    }

    /// The object type of that OpenAPI name, such as `io.k8s.api.core.v1.PodSpec`.
    pub fn named(self, openapi_name: &str) -> Option<Shape> {
        let (package, name) = openapi_name.rsplit_once('.')?;
        Some(self.shape_at(TABLE.position(package, name)?))
    }

    /// The type of a kind. `Status`, `DeleteOptions` and the like belong to every built-in group and to `meta.k8s.io`.
    pub fn of_kind(self, group: &str, version: &str, kind: &str) -> Option<Shape> {
        if let Some(row) = self.row([group, version, kind]) {
            return Some(self.shape_at(row.position));
        }
        let is_shared = matches!(
            kind,
            "APIGroup"
                | "APIGroupList"
                | "APIResourceList"
                | "APIVersions"
                | "DeleteOptions"
                | "List"
                | "PartialObjectMetadata"
                | "PartialObjectMetadataList"
                | "Status"
                | "WatchEvent"
        );
        let is_builtin = || group == "meta.k8s.io" || TABLE.kinds.iter().any(|row| row.key[0] == group);
        TABLE.position(META, kind).filter(|_| is_shared && is_builtin()).map(|position| self.shape_at(position))
    }

    /// Group, version and kind of every kind that belongs to one group, lists included.
    pub fn kinds(self) -> impl Iterator<Item = ([&'static str; 3], Shape)> {
        let by_kind = TABLE.kinds.chunk_by(|a, b| a.key == b.key);
        let rows = by_kind.filter_map(move |rows| rows.iter().find(|row| self.has(row)));
        rows.map(move |row| (row.key, self.shape_at(row.position)))
    }

    /// The warning that each request for a kind gets, if this release deprecates its beta version.
    pub fn deprecation(self, group: &str, version: &str, kind: &str) -> Option<String> {
        let row = Self::of(self.release).row([group, version, kind]).filter(|row| !row.options.is_empty())?;
        let mut warning = format!("{} {kind} is", crate::GroupVersion::new(group, version));
        for (option, value) in Words::of(row.options).options() {
            warning += &match option {
                "deprecated" => format!(" deprecated in v{value}+"),
                "removed" => format!(", unavailable in v{value}+"),
                _ => format!("; use {value} {kind}"),
            };
        }
        Some(warning)
    }

    fn row(self, key: [&str; 3]) -> Option<&'static KindRow> {
        let first = TABLE.kinds.partition_point(|row| row.key < key);
        TABLE.kinds[first..].iter().take_while(|row| row.key == key).find(|row| self.has(row))
    }

    fn has(self, kind: &KindRow) -> bool {
        self.is_widened || kind.releases.contains(self.release)
    }

    fn shape_at(self, position: u16) -> Shape {
        Variant { position, types: self, is_overridden: false }.shape()
    }
}

/// The built-in object type of that OpenAPI name, with the fields of [any](Types::ANY) release.
pub fn builtin(openapi_name: &str) -> Option<Shape> {
    Types::ANY.named(openapi_name)
}

/// The type of a built-in kind, with the fields of [any](Types::ANY) release.
pub fn of_kind(group: &str, version: &str, kind: &str) -> Option<Shape> {
    Types::ANY.of_kind(group, version, kind)
}

/// The kinds of [any](Types::ANY) release.
pub fn kinds() -> impl Iterator<Item = ([&'static str; 3], Shape)> {
    Types::ANY.kinds()
}

/// The type of `metadata`.
pub fn object_meta() -> Shape {
    static SHAPE: LazyLock<Shape> =
        LazyLock::new(|| builtin(&format!("{META}.ObjectMeta")).expect("it is in the table"));
    SHAPE.clone()
}

/// The type of one level of a CRD's schema, `JSONSchemaProps`.
pub(crate) fn schema_props() -> &'static Shape {
    const NAME: &str = "io.k8s.apiextensions-apiserver.pkg.apis.apiextensions.v1.JSONSchemaProps";
    static SHAPE: LazyLock<Shape> = LazyLock::new(|| builtin(NAME).expect("it is in the table"));
    &SHAPE
}
