//! One `AdmissionReview`, there and back.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use roadstead_api::webhook::WebhookError;
use roadstead_model::validation::format::QUALIFIED_NAME;
use roadstead_model::{Status, Value, json, schema};

use super::{AdmissionReview, Webhook};

/// What a webhook decided.
pub(super) enum WebhookResponse {
    /// The write is allowed, with the text of a JSON patch, which may be empty.
    Allowed(Vec<u8>),
    Denied(Status),
}

impl Webhook {
    /// Calls the webhook, and passes on its warnings and audit annotations. An error is for the failure policy.
    pub(super) async fn send_review(
        &self,
        review: &AdmissionReview<'_>,
        may_patch: bool,
    ) -> Result<WebhookResponse, String> {
        let (request, uid) = (review.request, uuid::Uuid::new_v4().to_string());
        let question = self.question(review, &uid);
        let reply = self.client.post(request.api.outbound(), request.snapshot, question, self.timeout).await;
        let reply = reply.map_err(|error| match error {
            WebhookError::Bundle => format!("could not get REST client: {error}"),
            _ => format!("failed to call webhook: {error}"),
        })?;
        let patch = self.check(&reply, &uid, may_patch);
        let patch = patch.map_err(|why| format!("received invalid webhook response: {why}"))?;

        let response = &reply["response"];
        for (key, text) in response["auditAnnotations"].entries().iter() {
            let key = format!("{}/{key}", self.name);
            if QUALIFIED_NAME.accepts(&key) {
                request.call.annotate(key, text.str());
            }
        }
        response["warnings"].strs().filter(|text| !text.is_empty()).for_each(|text| request.call.warn(text));
        if !response["allowed"].is_true() {
            return Ok(WebhookResponse::Denied(self.denial(&response["status"])));
        }
        if !self.speaks_beta && !patch.is_empty() && response["patchType"] != "JSONPatch" {
            return Err(format!("unsupported patch type {}", response["patchType"]));
        }
        Ok(WebhookResponse::Allowed(patch))
    }

    fn api_version(&self) -> &'static str {
        if self.speaks_beta { "admission.k8s.io/v1beta1" } else { "admission.k8s.io/v1" }
    }

    /// The JSON of the `AdmissionReview`, written piece by piece so that the objects are not copied first.
    fn question(&self, review: &AdmissionReview<'_>, uid: &str) -> Vec<u8> {
        let version = self.api_version();
        let mut body =
            format!(r#"{{"kind":"AdmissionReview","apiVersion":"{version}","request":{{"uid":"{uid}""#).into_bytes();
        let attributes = review.attributes();
        for (name, field) in
            attributes.entries().iter().chain([("object", &*review.object), ("oldObject", &*review.old)])
        {
            body.push(b',');
            json::write_entry(name, field, &mut body);
        }
        body.extend_from_slice(b"}}");
        body
    }

    /// Requires a well-formed answer to this very question, and returns its patch.
    fn check(&self, reply: &Value, uid: &str, may_patch: bool) -> Result<Vec<u8>, String> {
        let response = &reply["response"];
        if response.as_object().is_none() {
            return Err("webhook response was absent".into());
        }
        let is_mistyped = |(name, like): &(&str, Value)| {
            response[*name].is_set() && std::mem::discriminant(&response[*name]) != std::mem::discriminant(like)
        };
        let (text, list) = (Value::from(""), Value::Array(Vec::new()));
        let types = [("allowed", true.into()), ("patch", text), ("status", Value::object()), ("warnings", list)];
        if let Some((name, _)) = types.into_iter().find(is_mistyped) {
            return Err(format!("response.{name} has the wrong type: {}", response[name].type_name()));
        }
        let patch = BASE64_STANDARD.decode(response["patch"].str().replace(['\r', '\n'], ""));
        let patch = patch.map_err(|error| format!("response.patch is not base64: {error}"))?;
        if self.speaks_beta {
            return Ok(patch);
        }
        if response["uid"] != uid {
            return Err(format!("expected response.uid={uid:?}, got {:?}", response["uid"].str()));
        }
        let (version, kind) = (reply["apiVersion"].str(), reply["kind"].str());
        if version != self.api_version() || kind != "AdmissionReview" {
            let (wanted, slash) = (self.api_version(), if version.contains('/') { "" } else { "/" });
            return Err(format!(
                "expected webhook response of {wanted}, Kind=AdmissionReview, got {slash}{version}, Kind={kind}"
            ));
        }
        match (!patch.is_empty(), response["patchType"].is_set()) {
            (false, false) => Ok(patch),
            (true, _) if !may_patch => Err("validating webhook may not return response.patch".into()),
            (false, true) if !may_patch => Err("validating webhook may not return response.patchType".into()),
            (true, true) => Ok(patch),
            (true, false) => Err("webhook returned response.patch but not response.patchType".into()),
            (false, true) => Err("webhook returned response.patchType but not response.patch".into()),
        }
    }

    fn denial(&self, given: &Value) -> Status {
        let mut status = Status::from_value(given);
        if given["code"].int() < 400 {
            status.code = 400;
        }
        let denied = format!("admission webhook {:?} denied the request", self.name);
        status.message = match [given["message"].str(), given["reason"].str()].into_iter().find(|text| !text.is_empty())
        {
            Some(why) => format!("{denied}: {why}"),
            None => format!("{denied} without explanation"),
        };
        // Clients fail to decode a Status whose details have another shape.
        let shape = schema::builtin("io.k8s.apimachinery.pkg.apis.meta.v1.StatusDetails");
        if shape.is_none_or(|shape| schema::conform(&shape, &mut status.details).is_err()) {
            status.details = Value::Null;
        }
        status
    }
}
