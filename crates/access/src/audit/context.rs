//! One request's audit events, from its arrival to the end of its reply.

use std::collections::BTreeMap;
use std::sync::Arc;

use roadstead_model::{Map, Status, User, Value, json, time, value};

use super::Auditor;
use super::log::Appended;
use super::policy::{AuditDetail, LEVELS, STAGES};
use crate::Result;
use crate::authz::Attributes;

const METADATA: usize = 1;
const REQUEST: usize = 2;
const RESPONSE: usize = 3;

/// Resources and subresources whose bodies hold tokens or keys. No policy gets more than their metadata.
const CONFIDENTIAL: [(&str, &str); 3] = [("secrets", ""), ("serviceaccounts", "token"), ("tokenreviews", "")];

/// Where a request came from.
#[derive(Clone, Debug, Default)]
pub struct RequestOrigin {
    /// What the reply carries as `Audit-Id`.
    pub id: String,
    /// The path and query.
    pub uri: String,
    /// The addresses that the request passed, the last of which is the peer's.
    pub source_ips: Vec<String>,
    /// The `User-Agent`.
    pub user_agent: String,
}

/// The record of one request. Dropping it writes the last event, so one that is cancelled is recorded too.
pub struct AuditContext {
    auditor: Arc<Auditor>,
    detail: AuditDetail,
    is_confidential: bool,
    event: Value,
    /// What a successful reply that is a Status says besides its code.
    success: Value,
    received: Appended,
    /// The stage of the event that is written at the end.
    last: AuditStage,
}

#[derive(Clone, Copy)]
enum AuditStage {
    Received,
    Started,
    Complete,
}

impl AuditContext {
    pub(super) fn begin(
        auditor: Arc<Auditor>,
        mut detail: AuditDetail,
        caller: &User,
        asked: &Attributes<'_>,
        origin: RequestOrigin,
        annotations: &Value,
    ) -> Result<Self> {
        let is_confidential = CONFIDENTIAL.contains(&(asked.resource, asked.subresource))
            // Their specs may hold Secrets.
            || (asked.group == "roadstead.dev" && ["operations", "changerequests", "propagationplans"].contains(&asked.resource));
        if is_confidential {
            detail.level = METADATA;
        }
        let place = [
            ("resource", asked.resource),
            ("namespace", asked.namespace),
            ("name", asked.name),
            ("apiGroup", asked.group),
            ("apiVersion", asked.version),
            ("subresource", asked.subresource),
        ];
        let event = value!({
            "kind": "Event",
            "apiVersion": "audit.k8s.io/v1",
            "level": LEVELS[detail.level],
            "auditID": origin.id,
            "requestURI": origin.uri,
            "verb": asked.verb,
            "user": caller.to_value(),
            "sourceIPs": origin.source_ips,
            "userAgent": origin.user_agent,
            "objectRef": (!asked.resource.is_empty()).then(|| place.into_iter().filter(|it| !it.1.is_empty()).collect::<Map>()),
            "requestReceivedTimestamp": time::format_micro(auditor.clock.now()),
            "annotations": annotations,
        });
        let mut audit = Self {
            auditor,
            detail,
            is_confidential,
            event,
            success: Value::Null,
            received: Appended::Omitted,
            last: AuditStage::Complete,
        };
        // Kubernetes writes one event for an unknown caller, and the rules that detect such calls look for its stage.
        if caller.name.is_empty() {
            audit.last = AuditStage::Started;
        } else {
            audit.received = audit.write(AuditStage::Received);
        }
        Ok(audit)
    }

    /// Waits until the request's arrival is in the log. The request must not be carried out before, nor after an error.
    pub async fn admitted(&mut self) -> Result<()> {
        let received = std::mem::replace(&mut self.received, Appended::Omitted);
        self.auditor.log.admit(received, self.auditor.strict).await
    }

    /// Names whom the caller acts as.
    pub fn impersonates(&mut self, user: &User) {
        self.event.set("impersonatedUser", user.to_value());
    }

    /// Names the mode of constrained impersonation in which they do so.
    pub fn constrained_by(&mut self, verb: &str) {
        self.event.set("authenticationMetadata.impersonationConstraint", verb);
    }

    /// Records the body, if the policy wants it, and the name of the object that it creates.
    pub fn requested(&mut self, body: &Value) {
        self.created(body.name());
        if self.detail.level >= REQUEST {
            self.keep("requestObject", body.clone());
        }
    }

    /// Names the object of a request whose path does not.
    pub fn created(&mut self, name: &str) {
        self.event.set_default("objectRef.name", Some(name).filter(|name| !name.is_empty()));
    }

    /// Whether the policy wants what the request holds.
    pub fn wants_request(&self) -> bool {
        self.detail.level >= REQUEST
    }

    /// Whether the policy wants the reply's body.
    pub fn wants_response(&self) -> bool {
        self.detail.level >= RESPONSE
    }

    /// Records the reply's body.
    pub fn responded(&mut self, body: Value) {
        self.keep("responseObject", body);
    }

    /// Records the Status that a delete answers with, which names what is gone.
    pub fn succeeded(&mut self, status: &Value) {
        self.success = value!({"status": &status["status"], "details": &status["details"]});
    }

    fn keep(&mut self, field: &str, mut body: Value) {
        if self.detail.omits_managed_fields {
            body.take("metadata.managedFields");
            body.each_mut("items").iter_mut().for_each(|item| drop(item.take("metadata.managedFields")));
        }
        self.event.set(field, body);
    }

    /// Records how the request ended, and what authorization and admission noted on the way.
    pub fn answered(&mut self, outcome: Result<u16, &Status>, annotations: BTreeMap<String, String>) {
        let status = match outcome {
            Ok(code) => {
                let mut status = value!({"metadata": {}, "code": code});
                status.make_object().extend(self.success.entries().iter());
                status
            }
            // A refusal may quote the value at fault.
            Err(failure) if self.is_confidential => {
                value!({"metadata": {}, "status": "Failure", "reason": &failure.reason, "code": failure.code})
            }
            Err(failure) => {
                let mut status = failure.to_value();
                if self.wants_response() {
                    self.responded(status.clone());
                }
                status.make_object().retain(|name, _| name != "kind" && name != "apiVersion");
                status
            }
        };
        self.event.set("responseStatus", status);
        // The log's own come last, so that no webhook or policy can replace them.
        let mut annotations = Map::from_iter(annotations);
        annotations.extend(self.event["annotations"].entries().iter());
        self.event.set("annotations", (!annotations.is_empty()).then_some(annotations));
    }

    /// Records that a long-running reply, such as a watch, has begun.
    pub fn started(&mut self) {
        if matches!(self.last, AuditStage::Complete) {
            self.write(AuditStage::Started);
        }
    }

    fn write(&mut self, stage: AuditStage) -> Appended {
        if self.detail.omits_stage[stage as usize] {
            return Appended::Omitted;
        }
        self.event.set("stage", STAGES[stage as usize]);
        self.event.set("stageTimestamp", time::format_micro(self.auditor.clock.now()));
        self.auditor.log.append(line(&self.event))
    }
}

/// An event as one line of JSON. JSON escapes the ASCII controls; the others that break lines or steer terminals are
/// escaped here, and can only be inside strings.
fn line(event: &Value) -> String {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
    let mut text = String::from_utf8(json::to_vec(event)).expect("JSON is text");
    if text.contains(is_unsafe) {
        text = text.chars().map(|c| if is_unsafe(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() }).collect();
    }
    text + "\n"
}

impl Drop for AuditContext {
    fn drop(&mut self) {
        let abandoned = value!({"metadata": {}, "status": "Failure", "message": "the client went away", "code": 499});
        self.event.set_default("responseStatus", abandoned);
        self.write(self.last);
    }
}

impl std::fmt::Debug for AuditContext {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "AuditContext({})", self.event["auditID"])
    }
}
