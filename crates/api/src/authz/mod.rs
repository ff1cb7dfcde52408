//! Who may do what.

use std::fmt::Write;

use roadstead_model::{GroupResource, Status, User};

use crate::{Api, Result};

/// What a caller wants to do.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attributes<'a> {
    /// `get`, `list`, `create` and so on; for a path that is no resource, the HTTP method in lower case.
    pub verb: &'a str,
    /// The API group.
    pub group: &'a str,
    /// The API version.
    pub version: &'a str,
    /// The plural; empty for a path that is no resource.
    pub resource: &'a str,
    /// The subresource, if any.
    pub subresource: &'a str,
    /// The namespace, if any. A Namespace lies in itself.
    pub namespace: &'a str,
    /// The object's name, also when a list's field selector fixes it.
    pub name: &'a str,
    /// The `fieldSelector` of a request for a collection.
    pub field_selector: &'a str,
    /// The URL's path.
    pub path: &'a str,
}

impl Attributes<'_> {
    /// The 403 for this request.
    pub fn refusal(&self, user: &User) -> Status {
        let mut why = format!("User {:?} cannot {} ", user.name, self.verb);
        let slash = if self.subresource.is_empty() { "" } else { "/" };
        let resource =
            format!("resource {:?} in API group {:?}", [self.resource, slash, self.subresource].concat(), self.group);
        match (self.resource, self.namespace) {
            ("", _) => write!(why, "path {:?}", self.path),
            (_, "") => write!(why, "{resource} at the cluster scope"),
            (_, namespace) => write!(why, "{resource} in the namespace {namespace:?}"),
        }
        .expect("a string accepts every write");
        Status::forbidden(&GroupResource::new(self.group, self.resource), self.name, why)
    }
}

impl Api {
    /// Succeeds if the user may do this.
    pub fn authorize(&self, user: &User, asked: &Attributes<'_>) -> Result<()> {
        let public =
            asked.verb == "get" && ["/healthz", "/livez", "/readyz", "/version", "/version/"].contains(&asked.path);
        if public || user.is_in(User::MASTERS) { Ok(()) } else { Err(asked.refusal(user)) }
    }
}
