//! POST.

use roadstead_model::json::{self, Parsed};
use roadstead_model::{Release, Status, Str, Value, schema};
use roadstead_store::{Expect, Key, Record, Revision, Snapshot, Txn, stored};

use super::Attempted;
use super::decode::decode_body;
use crate::admission::Request;
use crate::catalog::Handler;
use crate::{Answer, Api, Attempt, Call, Object, Result, Target};

/// The characters of a `generateName` suffix. With no vowels and no digits that look like them, it spells no word.
const SUFFIX_LETTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
const SUFFIX_LENGTH: usize = 5;
const MAX_PREFIX_LENGTH: usize = 63 - SUFFIX_LENGTH;

/// How many random names are tried before the caller is told to try again.
const NAME_TRIES: usize = 8;

impl Api {
    /// Creates an object in a collection, or runs the action at the target.
    pub async fn create(&self, call: &Call, target: &Target, document: Parsed) -> Result<Answer> {
        target.require_objects()?;
        let came_unlabelled = document.value.labels().is_zero();
        let mut object = decode_body(call, target, document)?;
        if target.subresource.is_none() {
            forget_identity(&mut object);
        }
        let action = if matches!(target.handler(), Handler::Action) { self.action(target) } else { None };
        // Nodes ask for reviews to guard their own ports, so those go on while the store is out of reach.
        let is_review = action.is_some() && target.subresource.is_none() && target.namespace.is_empty();
        let mut snapshot = if is_review { self.snapshot() } else { self.latest().await? };

        let first = Attempt::new(self, call, target, &snapshot);
        first.record_update(None, &mut object).await;
        first.mutate(&first.creating(), &mut object).await?;
        if let Some(action) = action {
            self.admission().validate(&first.creating(), &object).await?;
            return action(self, call, target, object).await;
        }
        if object.resource_version().parse().is_ok_and(|version: u64| version > 0) && !call.dry_run {
            return Err(Status::new(500, "", "resourceVersion should not be set on objects to be created"));
        }
        // The body is kept as bytes in case the create starts over. Few do, and bytes cost far less than a second tree.
        let mut spare = Vec::with_capacity(stored::USUAL_BYTES);
        json::write(&object, &mut spare);
        loop {
            let target = self.under_current_crd(target)?;
            let attempt = Attempt { came_unlabelled, ..Attempt::new(self, call, &target, &snapshot) };
            if let Attempted::Done(record) = attempt.insert(object).await? {
                return Ok(Answer::created(Object::Stored(record)));
            }
            object = json::parse_stored(&spare).map_err(Status::internal)?;
            snapshot = self.snapshot();
        }
    }

    /// Adds the create of one of the server's own objects to a larger transaction. It passes no admission, keeps its
    /// status, and its kind must be compiled in.
    pub fn stage_unadmitted(
        &self,
        call: &Call,
        target: &Target,
        snapshot: &Snapshot,
        object: Value,
        txn: &mut Txn,
    ) -> Result<()> {
        let status = object["status"].clone();
        let mut object = self.prepare_unadmitted(call, target, snapshot, object, txn)?;
        if status.is_set() {
            object.set("status", status);
            schema::canonicalize(&target.resource.form.shape, &mut object);
        }
        let key = Key::new(&target.resource.stored_as, object.namespace(), object.name());
        txn.require(key.clone(), Expect::Absent).put(key, target.resource.form.encode(&object));
        Ok(())
    }

    /// The object as a create without admission would store it. Only what hooks add goes into `txn`.
    pub fn prepare_unadmitted(
        &self,
        call: &Call,
        target: &Target,
        snapshot: &Snapshot,
        object: Value,
        txn: &mut Txn,
    ) -> Result<Value> {
        let mut object = decode_body(call, target, object.into())?;
        let attempt = Attempt::new(self, call, target, snapshot);
        attempt.with_writer(|writer| writer.record_update(None, &mut object));
        attempt.complete_new(&attempt.creating(), &mut object, txn)?;
        Ok(object)
    }
}

impl Attempt<'_> {
    /// Stores a new object that mutating admission has seen.
    pub(super) async fn insert(&self, mut object: Value) -> Result<Attempted<Record>> {
        let resource = &self.target.resource;
        if resource.custom.as_ref().is_some_and(|custom| custom.crd.record.is_deleting()) {
            let why = "create not allowed while custom resource definition is terminating";
            return Err(Status::forbidden(&resource.name, object.name(), why));
        }
        let sent_version: Revision = object.resource_version().parse().unwrap_or_default();

        let (request, mut txn) = (self.creating(), Txn::new());
        self.complete_new(&request, &mut object, &mut txn)?;
        self.after_validation(&request, &mut object, &mut txn).await?;
        self.api.admission().validate(&request, &object).await?;
        self.after_admission(&request, &mut object, &mut txn)?;

        let key = Key::new(&resource.stored_as, object.namespace(), object.name());
        if let Some(existing) = self.snapshot.get(&key).filter(|_| self.call.in_place_of.is_none()) {
            let mut taken = Status::already_exists(&resource.name, &key.name);
            if existing.is_deleting() {
                taken.message.insert_str(0, "object is being deleted: ");
            }
            return Err(taken);
        }

        let payload = self.encode_to_fit(&mut object, None).await?;
        drop(object);
        let written = self.put(key, None, payload, txn).await?;
        if !self.call.dry_run {
            return Ok(written);
        }
        // A dry run has no version of its own to give.
        Ok(written.map(|record| Record::new(record.key().clone(), sent_version, record.payload().clone())))
    }

    fn complete_new(&self, request: &Request<'_>, object: &mut Value, txn: &mut Txn) -> Result<()> {
        let self_link = object.take("metadata.selfLink");
        forget_identity(object);
        if self.call.dry_run && !self.api.features().since(Release::V1_37) {
            object.set("metadata.selfLink", self_link);
        }
        let prefix = object.at("metadata.generateName").str();
        if object.name().is_empty() && !prefix.is_empty() {
            object.set("metadata.name", self.unused_name(prefix)?);
        }
        let metadata = object.entry("metadata");
        metadata.set("uid", &*uuid::Uuid::new_v4().hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()));
        metadata.set("creationTimestamp", self.now);
        metadata.take("resourceVersion");
        self.before_validation(request, object, txn)?;
        self.prepare_and_validate(Handler::Whole, object, None)
    }

    fn unused_name(&self, prefix: &str) -> Result<Str> {
        let resource = &self.target.resource;
        let is_free = |name: &Str| self.snapshot.find(&resource.stored_as, &self.target.namespace, name).is_none();
        let found = std::iter::repeat_with(|| random_name(prefix)).take(NAME_TRIES).find(is_free);
        found.ok_or_else(|| Status::already_exists(&resource.name, prefix).retry_after(1))
    }
}

/// `prefix` with a random suffix, as `generateName` asks for.
pub fn random_name(prefix: &str) -> Str {
    let letter = |_| char::from(SUFFIX_LETTERS[fastrand::usize(..SUFFIX_LETTERS.len())]);
    prefix[..prefix.floor_char_boundary(MAX_PREFIX_LENGTH)].chars().chain((0..SUFFIX_LENGTH).map(letter)).collect()
}

/// Removes the metadata that only the server may set on a new object.
fn forget_identity(object: &mut Value) {
    let owned = ["uid", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "selfLink"];
    object.entry("metadata").make_object().retain(|name, _| !owned.contains(&name));
}
