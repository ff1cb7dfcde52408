//! What a request's method and URL say, before anything is looked up. Authorization and dispatch read this one parse.

use std::borrow::Cow;

use http::request::Parts;
use http::{Method, Uri};
use percent_encoding::percent_decode_str;
use roadstead_access::authz::Attributes;
use roadstead_model::validation::format::{DNS_LABEL, DNS_SUBDOMAIN, PATH_SEGMENT};
use roadstead_model::{FieldSelector, Str};
use smallvec::SmallVec;

/// What a request does.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Verb {
    Get,
    List,
    Watch,
    Create,
    Update,
    Patch,
    Delete,
    DeleteCollection,
    #[default]
    Other,
}

impl Verb {
    /// The verb's name in RBAC and discovery.
    pub fn as_str(self) -> &'static str {
        self.words().0
    }

    pub fn metric_label(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Get => ("get", "GET"),
            Self::List => ("list", "LIST"),
            Self::Watch => ("watch", "WATCH"),
            Self::Create => ("create", "POST"),
            Self::Update => ("update", "PUT"),
            Self::Patch => ("patch", "PATCH"),
            Self::Delete => ("delete", "DELETE"),
            Self::DeleteCollection => ("deletecollection", "DELETE"),
            Self::Other => ("", "other"),
        }
    }
}

/// The decoded parameters of a URL.
#[derive(Debug, Default)]
pub(crate) struct Query<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

impl Query<'_> {
    /// Every value of a parameter.
    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| &**value)
    }

    /// The first value of a parameter, unless it is empty.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next().filter(|value| !value.is_empty())
    }

    /// A boolean parameter. As in Kubernetes, anything but `0` and `false` is true.
    pub fn flag(&self, name: &str) -> Option<bool> {
        self.all(name).next().map(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
    }
}

/// Which API a path belongs to: this cluster's own, one member's, or the fleet's.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Mount<'a> {
    #[default]
    Hub,
    /// `/clusters/{name}{path}`, both as they were sent.
    Member { name: &'a str, path: &'a str },
    /// `/fleet`
    Fleet,
}

impl<'a> Mount<'a> {
    /// Splits a path that is still percent-encoded into its mount, and the rest of the path.
    fn of(path: &'a str) -> (Self, &'a str) {
        if let Some(rest) = path.strip_prefix("/fleet").filter(|rest| rest.is_empty() || rest.starts_with('/')) {
            return (Self::Fleet, rest);
        }
        let Some(rest) = path.strip_prefix("/clusters/") else { return (Self::Hub, path) };
        let (name, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        (Self::Member { name, path }, path)
    }
}

/// The start of a path that leads into a virtual cluster: `/virtual/{namespace}/{name}`.
#[derive(Clone, Debug)]
pub(crate) struct VirtualPath {
    prefix: String,
    /// Where the slash before the name is.
    separator: usize,
}

impl VirtualPath {
    const START: &str = "/virtual/";

    /// Moves such a prefix from a request's URL to its extensions. The rest of the request is then what it would be for
    /// any cluster.
    pub fn split_off(head: &mut Parts) {
        let Some((path, rest)) = head.uri.path_and_query().and_then(|whole| Self::split(whole.as_str())) else {
            return;
        };
        let rest = if rest.starts_with('/') { rest.parse() } else { format!("/{rest}").parse() };
        let mut parts = head.uri.clone().into_parts();
        parts.path_and_query = rest.ok();
        if let Ok(uri) = Uri::from_parts(parts) {
            head.uri = uri;
            head.extensions.insert(path);
        }
    }

    fn split(whole: &str) -> Option<(Self, &str)> {
        let (namespace, rest) = whole.strip_prefix(Self::START)?.split_once('/')?;
        let (name, rest) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (prefix, separator) = (whole[..whole.len() - rest.len()].to_owned(), Self::START.len() + namespace.len());
        (DNS_LABEL.accepts(namespace) && DNS_SUBDOMAIN.accepts(name)).then_some((Self { prefix, separator }, rest))
    }

    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    pub fn namespace(&self) -> &str {
        &self.prefix[Self::START.len()..self.separator]
    }

    pub fn name(&self) -> &str {
        &self.prefix[self.separator + 1..]
    }
}

/// A request's method and URL, parsed. `resource` is empty for a path that names none.
#[derive(Debug, Default)]
pub(crate) struct Route<'a> {
    pub verb: Verb,
    /// The virtual cluster that it is for. That has no mount but its own API.
    pub virtual_path: Option<&'a VirtualPath>,
    pub mount: Mount<'a>,
    /// The path after the prefix of the mount, such as `/fleet`.
    pub path: Cow<'a, str>,
    pub query: Query<'a>,
    pub group: Str,
    pub version: Str,
    /// The namespace in the path. It is empty for a Namespace's own path.
    pub namespace: Str,
    pub resource: Str,
    pub name: Str,
    pub subresource: Str,
    /// Whether the path goes on behind the subresource.
    pub has_tail: bool,
    /// The name that a list's field selector fixes.
    selected_name: Str,
    /// The method in lower case, which is the verb of a path that names no resource.
    method: Str,
}

impl<'a> Route<'a> {
    pub fn new(head: &'a Parts) -> Self {
        let virtual_path = head.extensions.get();
        let (mount, path) =
            if virtual_path.is_some() { (Mount::Hub, head.uri.path()) } else { Mount::of(head.uri.path()) };
        let path = percent_decode_str(if path.is_empty() { "/" } else { path }).decode_utf8_lossy();
        let query = Query(form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).collect());
        let mut route = Self {
            virtual_path,
            mount,
            query,
            method: Str::from(head.method.as_str()).to_ascii_lowercase(),
            ..Self::default()
        };
        let is_watch_path = route.read_path(&path);
        route.path = path;

        let is_collection = route.name.is_empty() && !route.resource.is_empty();
        route.verb = match head.method {
            Method::GET if is_watch_path || (is_collection && route.query.flag("watch") == Some(true)) => Verb::Watch,
            _ if is_watch_path => Verb::Other,
            Method::GET | Method::HEAD if is_collection => Verb::List,
            Method::GET | Method::HEAD => Verb::Get,
            Method::POST => Verb::Create,
            Method::PUT => Verb::Update,
            Method::PATCH => Verb::Patch,
            Method::DELETE if is_collection => Verb::DeleteCollection,
            Method::DELETE => Verb::Delete,
            _ => Verb::Other,
        };
        if let (true, Verb::List | Verb::Watch, Some(text)) =
            (is_collection, route.verb, route.query.get("fieldSelector"))
        {
            let selector = FieldSelector::parse(text).unwrap_or_default();
            route.selected_name =
                selector.required("metadata.name").filter(|name| PATH_SEGMENT.accepts(name)).unwrap_or("").into();
        }
        route
    }

    /// Fills in the parts of a resource's path, and tells whether it has the old `/watch/` prefix.
    fn read_path(&mut self, path: &str) -> bool {
        let segments: SmallVec<[&str; 10]> = path.trim_matches('/').splitn(10, '/').collect();
        let (group, version, rest) = match segments.as_slice() {
            ["api", version, rest @ ..] => ("", *version, rest),
            ["apis", group, version, rest @ ..] => (*group, *version, rest),
            _ => return false,
        };
        // Generated clients list all namespaces by naming none. Any other empty segment would widen a request by mistake.
        let lists_all = self.mount == Mount::Hub && self.method == "get" && matches!(rest, ["namespaces", "", _]);
        if segments.iter().filter(|segment| segment.is_empty()).count() > usize::from(lists_all) {
            return false;
        }
        let (is_watch, rest) = match rest {
            ["watch", rest @ ..] if !rest.is_empty() => (true, rest),
            _ => (false, rest),
        };
        let (namespace, rest) = match rest {
            ["namespaces", _, "history"] if group.is_empty() && self.method == "delete" => ("", rest),
            ["namespaces", namespace, rest @ ..] if !matches!(rest, [] | ["status" | "finalize", ..]) => {
                (*namespace, rest)
            }
            _ => ("", rest),
        };
        let part = |index| rest.get(index).copied().unwrap_or("").into();
        (self.group, self.version, self.namespace) = (group.into(), version.into(), namespace.into());
        (self.resource, self.name, self.subresource, self.has_tail) = (part(0), part(1), part(2), rest.len() > 3);
        is_watch
    }

    /// What the path has before those of its cluster, which a link to that must have too.
    pub fn prefix(&self) -> &str {
        self.virtual_path.map_or("", VirtualPath::prefix)
    }

    /// Whether it is for the server's own cluster, and not for a member, the fleet or a virtual one.
    pub fn is_for_own_cluster(&self) -> bool {
        self.mount == Mount::Hub && self.virtual_path.is_none()
    }

    /// The request's `scope` label in metrics.
    pub fn scope(&self) -> &'static str {
        match self.verb {
            Verb::Create => "resource",
            _ if !self.name.is_empty() => "resource",
            _ if !self.namespace.is_empty() => "namespace",
            _ => "cluster",
        }
    }

    /// Whether this is a get that blocks until its own timeout.
    pub fn is_wait(&self) -> bool {
        self.verb == Verb::Get && !self.name.is_empty() && self.query.all("waitFor").next().is_some()
    }

    /// Whether this is a read of earlier states, which has a verb of its own.
    pub fn reads_history(&self) -> bool {
        matches!(self.verb, Verb::Get | Verb::List) && self.subresource.is_empty() && self.asks_for_history()
    }

    /// Whether this purges an object's history. Its path is one that no other server would take for the object's own.
    pub fn is_purge(&self) -> bool {
        self.verb == Verb::Delete && self.subresource == "history" && !self.has_tail
    }

    /// Whether the request is about history, rightly or by mistake. It must then never reach the object itself.
    pub fn concerns_history(&self) -> bool {
        self.asks_for_history() || self.is_purge()
    }

    /// The parameters of a stream or a proxied request are not for this server.
    fn asks_for_history(&self) -> bool {
        self.query.flag("history") == Some(true) && !self.resource.is_empty() && !self.is_stream()
    }

    /// Whether the request lasts as long as its client likes.
    pub fn is_long_running(&self) -> bool {
        self.verb == Verb::Watch || self.is_wait() || self.is_stream()
    }

    /// Whether the subresource is a stream, and not an object.
    pub fn is_stream(&self) -> bool {
        ["attach", "exec", "log", "portforward", "proxy"].contains(&&*self.subresource)
    }

    /// Whether this reads a pod's log.
    pub fn is_log(&self) -> bool {
        self.verb == Verb::Get && self.group.is_empty() && self.resource == "pods" && self.subresource == "log"
    }

    /// Whether only the replica that holds `/fleet` can answer. A stream has no version, so any replica relays it.
    pub fn is_for_holder(&self) -> bool {
        self.mount == Mount::Fleet && !self.is_stream()
    }

    /// The attributes by which the request is authorized.
    pub fn attributes(&self) -> Attributes<'_> {
        if self.resource.is_empty() {
            return Attributes { verb: &self.method, path: &self.path, ..Attributes::default() };
        }
        // A selector that the verb does not obey must not pass for a limit on the request.
        let selects = self.name.is_empty() && matches!(self.verb, Verb::List | Verb::Watch | Verb::DeleteCollection);
        let selector = |name| self.query.get(name).filter(|_| selects).unwrap_or("");
        Attributes {
            verb: if self.reads_history() { roadstead_history::VERB } else { self.verb.as_str() },
            group: &self.group,
            version: &self.version,
            resource: &self.resource,
            subresource: &self.subresource,
            namespace: if self.resource == "namespaces" && self.namespace.is_empty() {
                &self.name
            } else {
                &self.namespace
            },
            name: if self.name.is_empty() { &self.selected_name } else { &self.name },
            field_selector: selector("fieldSelector"),
            label_selector: selector("labelSelector"),
            path: &self.path,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_authorized_as_what_it_does() {
        for (request, expected) in [
            ("GET /api/v1/pods", "list /pods/ in  named "),
            ("GET /api/v1/namespaces/a/pods?watch=1&fieldSelector=metadata.name%3Db", "watch /pods/ in a named b"),
            ("GET /api/v1/watch/namespaces/a/pods/b", "watch /pods/ in a named b"),
            ("GET /api/v1/namespaces/a/pods/b?watch=1", "get /pods/ in a named b"),
            ("PUT /api/v1/namespaces/a/finalize", "update /namespaces/finalize in a named a"),
            (
                "DELETE /apis/apps/v1/namespaces/a/deployments?fieldSelector=metadata.name%3Db",
                "deletecollection apps/deployments/ in a named ",
            ),
            ("PATCH /apis/apps/v1/namespaces/a/deployments/b%2Fscale", "patch apps/deployments/scale in a named b"),
            ("GET /api/v1/namespaces//secrets", "list /secrets/ in  named "),
            ("GET /api/v1/namespaces//secrets/a", "get // in  named "),
            ("DELETE /api/v1/namespaces//secrets", "delete // in  named "),
            ("POST /apis/apps/v1", "post // in  named "),
        ] {
            let (method, uri) = request.split_once(' ').unwrap();
            let (head, ()) = http::Request::builder().method(method).uri(uri).body(()).unwrap().into_parts();
            let route = Route::new(&head);
            let Attributes { verb, group, resource, subresource, namespace, name, .. } = route.attributes();
            assert_eq!(format!("{verb} {group}/{resource}/{subresource} in {namespace} named {name}"), expected);
        }
    }
}
