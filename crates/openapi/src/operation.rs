//! One operation: its parameters, body and responses.

use roadstead_model::{Map, Value, value};

use crate::definitions::{Definitions, KINDS, Kind, META, kind_value};
use crate::{Dialect, Served};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OperationVerb {
    Get,
    List,
    Create,
    Update,
    Patch,
    Delete,
    DeleteCollection,
    Watch,
    WatchList,
    /// Only a proxy has `Head` and `Options`.
    Head,
    Options,
}

/// What the operations of one path act on.
#[derive(Clone)]
pub(crate) struct OperationTarget<'a> {
    pub(crate) resource: &'a Served,
    pub(crate) kind: Kind<'a>,
    /// The end of each operation's identifier, such as `NamespacedPodStatus`.
    pub(crate) name: String,
    /// The schema of one object; none for a subresource that opens a connection.
    pub(crate) object: Option<Value>,
    pub(crate) list: Value,
}

/// Name, type and description.
pub(crate) type Parameter = (&'static str, &'static str, &'static str);

const SELECTING: &[Parameter] = &[
    ("continue", "string", "The token from the previous page."),
    ("fieldSelector", "string", "Selects objects by their fields."),
    ("labelSelector", "string", "Selects objects by their labels."),
    ("limit", "integer", "The most objects in one page."),
    ("resourceVersion", "string", "The version to read at, or to watch from."),
    ("resourceVersionMatch", "string", "How resourceVersion applies: Exact or NotOlderThan."),
    ("sendInitialEvents", "boolean", "Starts a watch with the present objects, followed by a bookmark."),
    ("timeoutSeconds", "integer", "How long the call may last."),
];
const WATCHING: &[Parameter] = &[
    ("allowWatchBookmarks", "boolean", "Asks for BOOKMARK events in a watch."),
    ("watch", "boolean", "Streams changes instead of listing."),
];
const DRY_RUN: &[Parameter] = &[("dryRun", "string", "With All, the request is checked but changes nothing.")];
/// The parameters of a write. kubectl validates on the client unless it finds `fieldValidation` on a kind's PATCH.
const WRITING: &[Parameter] = &[
    ("fieldManager", "string", "Who owns the fields that this request sets. An apply must give it."),
    ("fieldValidation", "string", "What unknown and repeated fields lead to: Ignore, Warn (the default) or Strict."),
];
const FORCING: &[Parameter] = &[("force", "boolean", "Lets an apply take fields from other managers.")];
const DELETING: &[Parameter] = &[
    ("gracePeriodSeconds", "integer", "How long the object has to end; 0 deletes it at once."),
    ("orphanDependents", "boolean", "The older way to say propagationPolicy=Orphan."),
    ("propagationPolicy", "string", "What becomes of dependents: Orphan, Background or Foreground."),
];
pub(crate) const PRETTY: Parameter = ("pretty", "string", "With true, the answer is indented.");

impl OperationVerb {
    /// As discovery has it.
    pub(crate) fn verb(self) -> &'static str {
        self.names()[0]
    }

    pub(crate) fn method(self) -> &'static str {
        self.names()[1]
    }

    /// Verb, method, `x-kubernetes-action`, and the start of the operation's identifier.
    fn names(self) -> [&'static str; 4] {
        match self {
            Self::Get => ["get", "get", "get", "read"],
            Self::List => ["list", "get", "list", "list"],
            Self::Create => ["create", "post", "post", "create"],
            Self::Update => ["update", "put", "put", "replace"],
            Self::Patch => ["patch", "patch", "patch", "patch"],
            Self::Delete => ["delete", "delete", "delete", "delete"],
            Self::DeleteCollection => ["deletecollection", "delete", "deletecollection", "delete"],
            Self::Watch => ["watch", "get", "watch", "watch"],
            Self::WatchList => ["watch", "get", "watchlist", "watch"],
            Self::Head => ["get", "head", "connect", "connect"],
            Self::Options => ["get", "options", "connect", "connect"],
        }
    }

    fn parameters(self) -> &'static [&'static [Parameter]] {
        match self {
            Self::Get | Self::Head | Self::Options => &[],
            Self::List | Self::Watch | Self::WatchList => &[SELECTING, WATCHING],
            Self::Create | Self::Update => &[DRY_RUN, WRITING],
            Self::Patch => &[DRY_RUN, WRITING, FORCING],
            Self::Delete => &[DRY_RUN, DELETING],
            Self::DeleteCollection => &[DRY_RUN, DELETING, SELECTING],
        }
    }

    fn successes(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Create => &[("200", "OK"), ("201", "Created"), ("202", "Accepted")],
            Self::Update | Self::Patch => &[("200", "OK"), ("201", "Created")],
            Self::Delete => &[("200", "OK"), ("202", "Accepted")],
            _ => &[("200", "OK")],
        }
    }
}

/// A request's or a response's content.
struct MediaContent {
    media_types: Vec<&'static str>,
    schema: Value,
}

impl MediaContent {
    fn any(schema: Value) -> Self {
        Self { media_types: vec!["*/*"], schema }
    }

    fn by_media_type(&self) -> Value {
        Value::Object(self.media_types.iter().map(|name| (*name, value!({"schema": self.schema.clone()}))).collect())
    }

    fn media_types(&self) -> Value {
        Value::Array(self.media_types.iter().copied().map(Value::from).collect())
    }
}

/// A group's name within the identifiers of operations, and as their tag.
pub(crate) fn group_names(group: &str) -> (String, String) {
    let group = if group.is_empty() { "core" } else { group.strip_suffix(".k8s.io").unwrap_or(group) };
    let name: String = group.split(['.', '-']).map(capitalize).collect();
    let tag = recase_first(&name, char::to_ascii_lowercase);
    (name, tag)
}

/// The GET operation of a document that is not a resource, such as `/version`.
pub(crate) fn document(identifier: &str, tag: &str, schema: Value, dialect: Dialect) -> Value {
    let mut operation = value!({"operationId": identifier, "tags": [tag]});
    add_responses(
        &mut operation,
        &[("200", "OK")],
        &MediaContent { media_types: vec!["application/json"], schema },
        dialect,
    );
    operation
}

pub(crate) fn describe(action: OperationVerb, target: &OperationTarget<'_>, definitions: &mut Definitions) -> Value {
    let [_, method, action_name, prefix] = action.names();
    let Served { group, version, .. } = target.resource;
    let (group, tag) = group_names(group);
    let identifier =
        |prefix: &str, infix: &str| format!("{prefix}{group}{}{infix}{}", capitalize(version), target.name);
    let mut operation = value!({
        "tags": [format!("{tag}_{version}")],
        (KINDS): kind_value(target.kind),
    });
    let dialect = definitions.dialect;

    let Some(object) = &target.object else {
        operation.set("operationId", identifier("connect", &capitalize(method)));
        operation.set("x-kubernetes-action", "connect");
        add_responses(&mut operation, &[("200", "OK")], &MediaContent::any(value!({"type": "string"})), dialect);
        return operation;
    };
    operation.set(
        "operationId",
        identifier(prefix, if action == OperationVerb::DeleteCollection { "Collection" } else { "" }),
    );
    operation.set("x-kubernetes-action", action_name);
    if let Some(body) = request(action, object, target, definitions) {
        add_body(&mut operation, body, method != "delete", dialect);
    }
    for query in action.parameters().iter().copied().flatten() {
        operation.push("parameters", parameter(*query, "query", dialect));
    }
    add_responses(&mut operation, action.successes(), &response(action, object, target, definitions), dialect);
    operation
}

fn request(
    action: OperationVerb,
    object: &Value,
    target: &OperationTarget<'_>,
    definitions: &mut Definitions,
) -> Option<MediaContent> {
    match action {
        OperationVerb::Get
        | OperationVerb::List
        | OperationVerb::Watch
        | OperationVerb::WatchList
        | OperationVerb::Head
        | OperationVerb::Options => None,
        OperationVerb::Create | OperationVerb::Update => Some(MediaContent::any(object.clone())),
        OperationVerb::Delete | OperationVerb::DeleteCollection => {
            let options = definitions.builtin_kind([target.kind[0], target.kind[1], "DeleteOptions"]);
            Some(MediaContent::any(options.unwrap_or_else(|| definitions.meta("DeleteOptions"))))
        }
        OperationVerb::Patch => {
            let mut media_types =
                vec!["application/json-patch+json", "application/merge-patch+json", "application/apply-patch+yaml"];
            // `kubectl apply` chooses its kind of patch by this.
            media_types.extend(target.resource.schema.is_none().then_some("application/strategic-merge-patch+json"));
            let schema = definitions.define(&format!("{META}.Patch"), |_| value!({"type": "object"}));
            Some(MediaContent { media_types, schema })
        }
    }
}

fn response(
    action: OperationVerb,
    object: &Value,
    target: &OperationTarget<'_>,
    definitions: &mut Definitions,
) -> MediaContent {
    let mut media_types = vec!["application/json", "application/yaml"];
    if target.resource.schema.is_none() {
        media_types.push("application/vnd.kubernetes.protobuf");
        if matches!(action, OperationVerb::List | OperationVerb::Watch | OperationVerb::WatchList) {
            media_types.extend(["application/json;stream=watch", "application/vnd.kubernetes.protobuf;stream=watch"]);
        }
    }
    let schema = match action {
        OperationVerb::List => target.list.clone(),
        OperationVerb::Watch | OperationVerb::WatchList => definitions.meta("WatchEvent"),
        OperationVerb::Delete
            if DELETE_RETURNS_OBJECT.contains(&&*target.resource.plural) && target.resource.schema.is_none() =>
        {
            object.clone()
        }
        OperationVerb::Delete | OperationVerb::DeleteCollection => {
            definitions.builtin_kind(["", "v1", "Status"]).unwrap_or_default()
        }
        _ => object.clone(),
    };
    MediaContent { media_types, schema }
}

/// Deleting any other resource is documented to answer with a `Status`.
const DELETE_RETURNS_OBJECT: [&str; 16] = [
    "csidrivers",
    "csinodes",
    "deviceclasses",
    "persistentvolumeclaims",
    "persistentvolumes",
    "pods",
    "podtemplates",
    "resourceclaims",
    "resourceclaimtemplates",
    "resourcequotas",
    "resourceslices",
    "serviceaccounts",
    "services",
    "storageclasses",
    "volumeattachments",
    "volumeattributesclasses",
];

fn add_body(operation: &mut Value, body: MediaContent, required: bool, dialect: Dialect) {
    let required = required.then_some(true);
    match dialect {
        Dialect::V3 => operation.set("requestBody", value!({"content": body.by_media_type(), "required": required})),
        Dialect::V2 => {
            operation.set("consumes", body.media_types());
            operation.push(
                "parameters",
                value!({"name": "body", "in": "body", "required": required, "schema": body.schema}),
            );
        }
    }
}

fn add_responses(operation: &mut Value, successes: &[(&str, &str)], content: &MediaContent, dialect: Dialect) {
    let mut responses = Map::from_iter([("401", value!({"description": "Unauthorized"}))]);
    for &(code, description) in successes {
        let response = match dialect {
            Dialect::V3 => value!({"description": description, "content": content.by_media_type()}),
            Dialect::V2 => value!({"description": description, "schema": content.schema.clone()}),
        };
        responses.insert(code, response);
    }
    operation.set("responses", Value::Object(responses));
    if dialect == Dialect::V2 {
        operation.set("produces", content.media_types());
        operation.set("schemes", value!(["https"]));
    }
}

/// The parameters that all operations of a path share.
pub(crate) fn path_parameters(path: &str, queries: &[Parameter], dialect: Dialect) -> Value {
    let placeholders = [
        ("name", "string", "The object's name."),
        ("namespace", "string", "The namespace."),
        ("path", "string", "The path behind the proxy."),
    ];
    let used = placeholders.into_iter().filter(|(name, ..)| path.contains(&format!("{{{name}}}")));
    let queries = queries.iter().map(|query| parameter(*query, "query", dialect));
    used.map(|used| parameter(used, "path", dialect)).chain(queries).collect()
}

fn parameter((name, kind, description): Parameter, place: &str, dialect: Dialect) -> Value {
    let mut parameter =
        value!({"name": name, "in": place, "description": description, "required": (place == "path").then_some(true)});
    parameter.set(if dialect == Dialect::V2 { "type" } else { "schema.type" }, kind);
    parameter
}

pub(crate) fn capitalize(word: &str) -> String {
    recase_first(word, char::to_ascii_uppercase)
}

fn recase_first(word: &str, recase: fn(&char) -> char) -> String {
    let mut letters = word.chars();
    letters.next().iter().map(recase).chain(letters).collect()
}
