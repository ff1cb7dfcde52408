//! From files to a ChangeRequest, and from the server's refusal back to the files.

use std::time::Duration;

use anyhow::{anyhow, ensure};
use http::header::{CONTENT_TYPE, WARNING};
use http::{HeaderValue, Request};
use roadstead_model::{Status, Value, json, value};
use roadstead_operations::kind::describe_target;
use roadstead_outbound::{ApiError, CallError, Limits, escape, refusal};

use super::flags::ChangeFlags;
use super::redaction::Redaction;
use crate::client::{ConnectionFlags, DiscoveredResource, ServerConnection};
use crate::manifests::{Manifest, Manifests};
use crate::operate::whole_seconds;
use crate::progress;
use crate::terminal::{printable, remark};

const CHANGE_REQUESTS: &str = "/apis/roadstead.dev/v1/changerequests";

/// The most that a server takes in one ChangeRequest.
pub const MAX_REQUEST_BYTES: usize = 64 << 20;

/// Webhooks may be asked about each of thousands of objects, and the reply may have each twice, with its managed fields.
const LIMITS: Limits = Limits { timeout: Duration::from_secs(600), reply_bytes: 16 * MAX_REQUEST_BYTES };

/// How to send a ChangeRequest.
#[derive(Clone, Copy)]
pub struct Sending {
    pub is_dry_run: bool,
    /// Whether the reply has each object before and after.
    pub includes_objects: bool,
    /// Whether the change is refused if it could not be taken back. The reply then has the objects too.
    pub is_revertible: bool,
    /// Whether a set may prune data, whatever the flags say.
    pub prunes_data: bool,
    /// Whether warnings are dropped, because the next request will get them again.
    pub is_quiet: bool,
    /// For how long an Operation follows the change.
    pub follows: Option<Duration>,
}

impl Sending {
    pub const COMMIT: Self = Self {
        is_dry_run: false,
        includes_objects: false,
        is_revertible: false,
        prunes_data: false,
        is_quiet: false,
        follows: None,
    };
    pub const DRY_RUN: Self = Self { is_dry_run: true, ..Self::COMMIT };
}

/// The objects of the files, and a server that takes them in one request.
pub struct ChangeSet<'a> {
    pub flags: &'a ChangeFlags,
    pub connection: ServerConnection,
    pub resources: Vec<DiscoveredResource>,
    /// Each object of a namespaced kind has its namespace.
    pub manifests: Manifests,
}

impl<'a> ChangeSet<'a> {
    /// Reads the files and the server's discovery. Nothing is written.
    pub async fn prepare(flags: &'a ChangeFlags, connection: &ConnectionFlags) -> anyhow::Result<Self> {
        let mut manifests = flags.files.read()?;
        let connection = connection.connect()?;
        let resources = connection.resources().await?;
        manifests.place(&resources, flags.namespace.as_deref(), &connection.namespace)?;

        let change_set = Self { flags, connection, resources, manifests };
        ensure!(
            change_set.server_has("changerequests"),
            "{} has no ChangeRequests: it is not Roadstead, or an older one. Nothing is written; use kubectl there",
            change_set.connection.server
        );
        Ok(change_set)
    }

    /// Whether the server has this resource of Roadstead's own.
    pub fn server_has(&self, plural: &str) -> bool {
        self.resources.iter().any(|resource| resource.group == "roadstead.dev" && resource.plural == plural)
    }

    pub fn objects(&self) -> impl Iterator<Item = &Value> {
        self.manifests.objects.iter().map(|manifest| &manifest.object)
    }

    /// Where the set's parent is, if there is a set.
    pub fn set_namespace(&self) -> &str {
        let flag = self.flags.set_namespace.as_ref().or(self.flags.namespace.as_ref());
        flag.unwrap_or(&self.connection.namespace)
    }

    /// Applies the files, and returns the ChangeRequest's status.
    pub async fn send(&self, sending: Sending) -> anyhow::Result<Value> {
        let mut spec = Value::object();
        spec.set("apply", self.objects().cloned().collect::<Value>());
        if let Some(name) = &self.flags.set {
            spec.set("set", value!({"namespace": self.set_namespace(), "name": name.as_str()}));
            spec.set("pruneData", (self.flags.prune_data || sending.prunes_data).then_some(true));
        }
        self.send_spec(spec, sending).await
    }

    /// Sends any ChangeRequest, and returns its status.
    pub async fn send_spec(&self, mut spec: Value, sending: Sending) -> anyhow::Result<Value> {
        spec.set("includeObjects", sending.includes_objects.then_some(true));
        spec.set("revertible", sending.is_revertible.then_some(true));
        spec.set("follow", sending.follows.map(|timeout| value!({"timeoutSeconds": whole_seconds(timeout)})));
        let mut request = value!({"apiVersion": "roadstead.dev/v1", "kind": "ChangeRequest"});
        request.set("spec", spec);
        let body = json::to_vec(&request);
        ensure!(
            body.len() <= MAX_REQUEST_BYTES,
            "the objects have {} MiB, and a change set takes {} MiB at most. Nothing is written",
            body.len().div_ceil(1 << 20),
            MAX_REQUEST_BYTES >> 20
        );

        let force = if self.flags.force_conflicts { "&force=true" } else { "" };
        let dry_run = if sending.is_dry_run { "&dryRun=All" } else { "" };
        let manager = escape(&self.flags.field_manager);
        let path = format!("{CHANGE_REQUESTS}?fieldValidation=Strict&fieldManager={manager}{force}{dry_run}");
        let request = Request::post(path).header(CONTENT_TYPE, "application/json").body(body.into())?;

        let spinner = progress::on_standard_error();
        spinner.set_message(if sending.is_dry_run { "trying the change" } else { "applying the change" });
        let reply = self.connection.api.with_limits(LIMITS).send(request).await;
        spinner.finish_and_clear();

        let reply = reply.map_err(|error| self.explain(error, sending))?;
        if !sending.is_quiet && reply.headers().contains_key(WARNING) {
            let redaction = Redaction::of(self.objects());
            for warning in reply.headers().get_all(WARNING) {
                remark(format_args!("warning: {}", redaction.message(&warning_text(warning))));
            }
        }
        if !reply.status().is_success() {
            return Err(self.explain(refusal(&reply).into(), sending));
        }
        Ok(json::parse_stored(reply.body())?.take("status"))
    }

    fn explain(&self, error: ApiError, sending: Sending) -> anyhow::Error {
        let may_be_stored = match &error {
            ApiError::NoReply(cause) => !matches!(cause, CallError::NoCredential(_)),
            ApiError::Refused(status) => matches!(status.code, 502..=504),
        };
        let why = match error {
            ApiError::Refused(status) if status.code != 401 => self.faults(&status),
            error => self.connection.explain(error).to_string(),
        };
        match may_be_stored && !sending.is_dry_run {
            true => anyhow!("{why}\neither all of the change is stored or none of it; `roadstead diff` tells which"),
            false => anyhow!("{why}"),
        }
    }

    /// A refusal, with a line for each object at fault that says where it is written.
    fn faults(&self, status: &Status) -> String {
        let redaction = Redaction::of(self.objects());
        let causes = status.details["causes"].items();
        if !causes.iter().any(|cause| cause["field"].str().starts_with("spec.apply[")) {
            return in_flags(&redaction.message(&status.message), status);
        }

        let mut lines = vec!["the server refuses the change, and nothing is written:".to_owned()];
        for cause in causes {
            let message = &self.with_origin(cause["message"].str());
            let line = match self.manifest_at(cause["field"].str()) {
                Some(it) => format!("{}: {}", printable(&it.origin), Redaction::about(&it.object, message)),
                None => redaction.message(message),
            };
            lines.push(format!("  {}", line.replace('\n', "\n    ")));
        }
        in_flags(&lines.join("\n"), status)
    }

    /// The object at a place in the request, such as `spec.apply[3].kind`.
    fn manifest_at(&self, field: &str) -> Option<&Manifest> {
        let (index, _) = field.strip_prefix("spec.apply[")?.split_once(']')?;
        self.manifests.objects.get(index.parse::<usize>().ok()?)
    }

    /// A message that ends with another object's place in the request, with that object's place in the files instead.
    fn with_origin(&self, message: &str) -> String {
        let other = message.rsplit_once(' ').and_then(|(start, place)| Some((start, self.manifest_at(place)?)));
        other.map_or_else(|| message.into(), |(start, other)| format!("{start} {}", printable(&other.origin)))
    }
}

/// The server's message, with the flags that answer it.
fn in_flags(message: &str, status: &Status) -> String {
    let message = message.replace("spec.pruneData", "--prune-data").replace("pruneData", "--prune-data");
    if status.reason == "Irreversible" {
        return format!("{message}\napply it without --rollback-on-failure, if you need no way back");
    }
    let is_about_owners = ["conflict with", "conflicts with", "belongs to"].iter().any(|words| message.contains(words));
    match status.code == 409 && is_about_owners {
        true => format!("{message}\n--force-conflicts takes over from the other owners"),
        false => message,
    }
}

/// The text of a header such as `299 - "the \"name\" is long"`.
fn warning_text(header: &HeaderValue) -> String {
    let header = String::from_utf8_lossy(header.as_bytes());
    let quoted = header.find('"').and_then(|start| json::parse(header[start..].as_bytes()).ok());
    quoted.map_or_else(|| header.to_string(), |parsed| parsed.value.str().into())
}

/// The object of one entry of `status.changes`, as `deployment/shop/web`.
pub fn describe(change: &Value) -> String {
    describe_target(&value!({"spec": {"target": &change["target"]}}))
}
