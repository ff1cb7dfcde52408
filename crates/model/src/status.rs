//! The one error that a client sees.

use std::fmt::{self, Display};

use crate::validation::Quoted;
use crate::{Fault, GroupKind, GroupResource, Value, json, value};

/// The fields of a `Status`, of its `details` and of a cause, in the order in which Kubernetes writes them.
const FIELD_ORDER: [&[&str]; 3] = [
    &["kind", "apiVersion", "metadata", "status", "message", "reason", "details", "code"],
    &["name", "group", "kind", "uid", "causes", "retryAfterSeconds"],
    &["reason", "message", "field"],
];

/// A refused request, as a Kubernetes `Status`. Boxed, so that a `Result` stays small on the path that succeeds.
#[derive(Clone, Debug, PartialEq)]
pub struct Status(Box<Failure>);

/// What a [`Status`] says.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Failure {
    /// The HTTP status code.
    pub code: u16,
    /// The word that clients branch on, such as `NotFound`. May be empty.
    pub reason: String,
    /// The explanation for a person.
    pub message: String,
    /// `details`: the object's `name`, `group` and `kind`, `causes`, `retryAfterSeconds`; or null.
    pub details: Value,
    /// For an expired page: a token that continues at the present.
    pub continue_token: Option<String>,
    /// The path of a field that asks for an address or a port which cannot be had. It is for the server's own callers, and
    /// is not sent.
    pub unallocated: Option<String>,
}

macro_rules! plain_failures {
    ($($(#[$doc:meta])* $name:ident $code:literal $reason:literal,)*) => {$(
        $(#[$doc])*
        pub fn $name(message: impl Display) -> Self {
            Self::new($code, $reason, message)
        }
    )*};
}

impl Status {
    /// Any failure.
    pub fn new(code: u16, reason: &str, message: impl Display) -> Self {
        Self(Box::new(Failure { code, reason: reason.into(), message: message.to_string(), ..Failure::default() }))
    }

    plain_failures! {
        /// The request makes no sense.
        bad_request 400 "BadRequest",
        /// The route has no such method.
        method_not_allowed 405 "MethodNotAllowed",
        /// None of the formats in `Accept` can be produced.
        not_acceptable 406 "NotAcceptable",
        /// The version asked for has left the history.
        expired 410 "Expired",
        /// The request passes a size limit.
        too_large 413 "RequestEntityTooLarge",
        /// The body's format is unknown.
        unsupported_media_type 415 "UnsupportedMediaType",
        /// The request is understood but cannot be carried out, and no one field is at fault.
        unprocessable 422 "Invalid",
        /// Roadstead cannot do this.
        not_implemented 501 "NotImplemented",
        /// Something that the request needs is down.
        unavailable 503 "ServiceUnavailable",
        /// The request ran out of time. A write may still have been made.
        timeout 504 "Timeout",
        /// The storage quota has no room for the write.
        insufficient_storage 507 "InsufficientStorage",
    }

    /// The caller's credentials are missing or wrong. It never says which.
    pub fn unauthorized() -> Self {
        Self::new(401, "Unauthorized", "Unauthorized")
    }

    /// Authorization or admission refuses. `name` is empty for a collection.
    pub fn forbidden(resource: &GroupResource, name: &str, why: impl Display) -> Self {
        let message = match (resource.resource.is_empty(), name.is_empty()) {
            (true, _) => format!("forbidden: {why}"),
            (false, true) => format!("{resource} is forbidden: {why}"),
            (false, false) => format!("{resource} {} is forbidden: {why}", Quoted(name)),
        };
        Self::new(403, "Forbidden", message).about(&resource.group, &resource.resource, name)
    }

    /// There is no such object.
    pub fn not_found(resource: &GroupResource, name: &str) -> Self {
        Self::new(404, "NotFound", format!("{resource} {} not found", Quoted(name))).about(
            &resource.group,
            &resource.resource,
            name,
        )
    }

    /// There is no such path.
    pub fn no_route() -> Self {
        Self::new(404, "NotFound", "the server could not find the requested resource").about("", "", "")
    }

    /// The name is taken.
    pub fn already_exists(resource: &GroupResource, name: &str) -> Self {
        let message = format!("{resource} {} already exists", Quoted(name));
        Self::new(409, "AlreadyExists", message).about(&resource.group, &resource.resource, name)
    }

    /// The object is not in the state that the request assumes.
    pub fn conflict(resource: &GroupResource, name: &str, why: impl Display) -> Self {
        let message = format!("Operation cannot be fulfilled on {resource} {}: {why}", Quoted(name));
        Self::new(409, "Conflict", message).about(&resource.group, &resource.resource, name)
    }

    /// Validation found faults.
    pub fn invalid(kind: &GroupKind, name: &str, faults: &[Fault]) -> Self {
        let message = format!("{kind} {} is invalid: {}", Quoted(name), Fault::join(faults));
        faults.iter().fold(Self::unprocessable(message).about(&kind.group, &kind.kind, name), |status, fault| {
            status.with_cause(fault.reason.as_str(), &fault.field, fault.body())
        })
    }

    /// The caller should try again after `seconds`.
    pub fn too_many_requests(message: impl Display, seconds: u32) -> Self {
        Self::new(429, "TooManyRequests", message).retry_after(seconds)
    }

    /// The server failed.
    pub fn internal(cause: impl Display) -> Self {
        Self::new(500, "InternalError", format!("Internal error occurred: {cause}")).with_cause("", "", cause)
    }

    /// Names the object that this is about.
    pub fn about(mut self, group: &str, kind: &str, name: &str) -> Self {
        self.details.make_object().extend(present([("group", group), ("kind", kind), ("name", name)]));
        self
    }

    /// Adds a cause. `reason` and `field` may be empty.
    pub fn with_cause(mut self, reason: &str, field: &str, message: impl Display) -> Self {
        let message = message.to_string();
        let cause = present([("reason", reason), ("field", field), ("message", &message)]).collect();
        self.details.push("causes", Value::Object(cause));
        self
    }

    /// Notes that the value of this field could not be [allocated](Failure::unallocated).
    pub fn for_unallocated(mut self, field: &str) -> Self {
        self.unallocated = Some(field.into());
        self
    }

    /// Tells the caller when to try again, which also sets `Retry-After`. Zero says nothing.
    pub fn retry_after(mut self, seconds: u32) -> Self {
        self.details.set("retryAfterSeconds", (seconds > 0).then_some(seconds));
        self
    }

    /// Whether the object or route does not exist.
    pub fn is_not_found(&self) -> bool {
        self.code == 404
    }

    /// Whether the write lost a race or failed a precondition.
    pub fn is_conflict(&self) -> bool {
        self.reason == "Conflict"
    }

    /// Whether the name was taken.
    pub fn is_already_exists(&self) -> bool {
        self.reason == "AlreadyExists"
    }

    /// The `Status` object.
    pub fn to_value(&self) -> Value {
        value!({
            "kind": "Status",
            "apiVersion": "v1",
            "metadata": {"continue": self.continue_token.as_ref()},
            "status": "Failure",
            "message": &self.message,
            "reason": (!self.reason.is_empty()).then_some(&self.reason),
            "details": &self.details,
            "code": self.code,
        })
    }

    /// Appends a `Status` object as JSON, with its keys in Kubernetes' order. The Python client hands that text to its
    /// callers, whose tests compare it.
    pub fn write_json(status: &Value, out: &mut Vec<u8>) {
        write_in_order(status, &FIELD_ORDER, out);
    }

    /// Reads a `Status` object that another server sent.
    pub fn from_value(status: &Value) -> Self {
        let code = u16::try_from(status["code"].int()).ok().filter(|code| (400..600).contains(code));
        let mut read = Self::new(code.unwrap_or(500), status["reason"].str(), status["message"].str());
        read.details = status["details"].clone();
        read
    }
}

/// `orders` has the order of the keys at this depth of objects, and at each below.
fn write_in_order(value: &Value, orders: &[&[&str]], out: &mut Vec<u8>) {
    match (value, orders) {
        (Value::Object(fields), [order, deeper @ ..]) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(name, _)| order.iter().position(|known| known == name).unwrap_or(usize::MAX));
            out.push(b'{');
            for (index, (name, field)) in fields.into_iter().enumerate() {
                out.extend((index > 0).then_some(b','));
                json::write_string(name, out);
                out.push(b':');
                write_in_order(field, deeper, out);
            }
            out.push(b'}');
        }
        (Value::Array(items), _) => {
            out.push(b'[');
            for (index, item) in items.iter().enumerate() {
                out.extend((index > 0).then_some(b','));
                write_in_order(item, orders, out);
            }
            out.push(b']');
        }
        _ => json::write(value, out),
    }
}

fn present<'a>(entries: [(&'a str, &'a str); 3]) -> impl Iterator<Item = (&'a str, &'a str)> {
    entries.into_iter().filter(|(_, text)| !text.is_empty())
}

impl std::ops::Deref for Status {
    type Target = Failure;

    fn deref(&self) -> &Failure {
        &self.0
    }
}

impl std::ops::DerefMut for Status {
    fn deref_mut(&mut self) -> &mut Failure {
        &mut self.0
    }
}

impl Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Status {}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FaultReason;

    #[test]
    fn a_refusal_has_kubernetes_order_and_says_nothing_twice() {
        let fault = Fault::new(FaultReason::Required, "spec", "");
        let status = Status::invalid(&GroupKind::new("apps", "Deployment"), "web", &[fault.clone(), fault]);
        let mut written = Vec::new();
        Status::write_json(&status.to_value(), &mut written);
        let cause = r#"{"reason":"FieldValueRequired","message":"Required value","field":"spec"}"#;
        let expected = [
            r#"{"kind":"Status","apiVersion":"v1","metadata":{},"status":"Failure","#,
            r#""message":"Deployment.apps \"web\" is invalid: spec: Required value","reason":"Invalid","#,
            &format!(r#""details":{{"name":"web","group":"apps","kind":"Deployment","causes":[{cause},{cause}]}},"#),
            r#""code":422}"#,
        ];
        assert_eq!(String::from_utf8(written).unwrap(), expected.concat());
    }
}
