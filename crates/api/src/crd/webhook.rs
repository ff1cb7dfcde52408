//! Conversion by a webhook: a `ConversionReview`, and what its reply may change.

use std::time::Duration;

use roadstead_model::validation::meta;
use roadstead_model::{Cursor, Fault, Report, Status, Value, json, value};

use super::CrdSurroundings;
use crate::Result;
use crate::webhook::WebhookClient;

const TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct ConversionWebhook {
    client: WebhookClient,
    review_version: &'static str,
}

impl ConversionWebhook {
    /// From a valid `spec.conversion.webhook`.
    pub(crate) fn new(declared: &Value) -> Self {
        let known = declared["conversionReviewVersions"].strs().find(|version| ["v1", "v1beta1"].contains(version));
        let is_beta = known == Some("v1beta1");
        let review_version = if is_beta { "apiextensions.k8s.io/v1beta1" } else { "apiextensions.k8s.io/v1" };
        Self { client: WebhookClient::new(&declared["clientConfig"]), review_version }
    }

    /// Converts one or more objects in one call.
    pub(crate) async fn convert(
        &self,
        surroundings: &CrdSurroundings,
        objects: &mut [&mut Value],
        to: &str,
    ) -> Result<()> {
        let what = format!("{}, Kind={}", objects[0]["apiVersion"].str(), objects[0]["kind"].str());
        let outcome = async {
            let converted = self.ask(surroundings, objects, to).await?;
            objects.iter_mut().zip(converted).try_for_each(|(object, converted)| adopt(object, converted, to))
        };
        outcome.await.map_err(|why| Status::new(500, "", format_args!("conversion webhook for {what} failed: {why}")))
    }

    async fn ask(
        &self,
        surroundings: &CrdSurroundings,
        objects: &[&mut Value],
        to: &str,
    ) -> Result<Vec<Value>, String> {
        let (uid, sent) = (uuid::Uuid::new_v4().to_string(), objects.iter().map(|object| Value::clone(object)));
        let review = json::to_vec(&value!({
            "apiVersion": self.review_version,
            "kind": "ConversionReview",
            "request": {"uid": uid.as_str(), "desiredAPIVersion": to, "objects": sent.collect::<Value>()},
        }));
        let CrdSurroundings { store, outbound, .. } = surroundings;
        let reply = self.client.post(outbound, &store.snapshot(), review, TIMEOUT).await;
        let mut reply = reply.map_err(|error| error.to_string())?;
        let mut response = reply.take("response");
        // A v1beta1 webhook need not say what it answers.
        if self.review_version.ends_with("/v1") {
            if reply["apiVersion"] != self.review_version || reply["kind"] != "ConversionReview" {
                return Err(format!("its reply is not a ConversionReview of {}", self.review_version));
            }
            if response["uid"] != uid.as_str() {
                return Err(format!("expected response.uid={uid:?}, got {}", response["uid"]));
            }
        }
        if response.at("result.status") != "Success" {
            let message = response.at("result.message").as_str().filter(|message| !message.is_empty());
            return Err(message.unwrap_or("response.result.status is not Success").into());
        }
        let converted = std::mem::take(response.entry("convertedObjects").make_array());
        if converted.len() != objects.len() {
            return Err(format!("returned {} objects, expected {}", converted.len(), objects.len()));
        }
        Ok(converted)
    }
}

/// Replaces an object with its conversion. Of its metadata, only labels and annotations may change.
fn adopt(object: &mut Value, mut converted: Value, to: &str) -> Result<(), String> {
    if converted["apiVersion"] != to {
        return Err(format!("returned an object of {}, expected {to}", converted["apiVersion"]));
    }
    for path in ["kind", "metadata.name", "metadata.namespace", "metadata.uid"] {
        if converted.at(path).str() != object.at(path).str() {
            return Err(format!("must not change {path} from {} to {}", object.at(path), converted.at(path)));
        }
    }
    let (report, mut metadata) = (Report::default(), object.take("metadata"));
    let root = Cursor::new(&converted, &report);
    let returned = root.field("metadata");
    meta::labels(returned.field("labels"));
    meta::annotations(returned.field("annotations"));
    for name in ["labels", "annotations"] {
        let map = returned.field(name);
        let holds_text = map.as_object().is_some_and(|map| map.values().all(|value| value.as_str().is_some()));
        map.check(map.is_null() || holds_text, "must be a map of strings");
        metadata.set(name, (!map.is_zero()).then_some(map.value()));
    }
    if report.count() > 0 {
        return Err(Fault::join(&report.take_faults()));
    }
    converted.set("metadata", metadata);
    *object = converted;
    Ok(())
}
