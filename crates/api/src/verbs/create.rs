//! POST.

use roadstead_model::json::{self, Parsed};
use roadstead_model::{Status, Str, Value};
use roadstead_store::{Key, Record, Revision, Snapshot, Txn};

use super::{Attempt, intake};
use crate::admission::Operation;
use crate::catalog::Role;
use crate::{Answer, Api, Call, Object, Result, Target, operations, stored};

/// No vowels and no digits that look like them, so that a generated name spells no word.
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
        let mut object = intake::accept(call, target, document)?;
        if target.subresource.is_none() {
            forget_identity(&mut object);
        }
        // Nodes ask for reviews to guard their own ports, so those go on while the store is out of reach.
        let is_review =
            matches!(target.role(), Role::Action(_)) && target.subresource.is_none() && target.namespace.is_empty();
        let mut snapshot = if is_review { self.store().snapshot() } else { self.latest().await? };
        let first = Attempt::new(self, call, target, &snapshot);
        first.record_update(None, &mut object).await;
        first.mutate(Operation::Create, &mut object, None).await?;
        if let Role::Action(action) = target.role() {
            self.0.admission.validate(&first.admission(Operation::Create, None), &object, &mut Txn::new()).await?;
            return action(self, call, target, object).await;
        }
        if object.resource_version().parse().is_ok_and(|version: u64| version > 0) && !call.dry_run {
            return Err(Status::new(500, "", "resourceVersion should not be set on objects to be created"));
        }
        // Few creates start over, and bytes cost far less to keep than a second tree.
        let mut spare = Vec::with_capacity(stored::USUAL_BYTES);
        json::write(&object, &mut spare);
        loop {
            let target = self.renew(target)?;
            let attempt = Attempt { came_unlabelled, ..Attempt::new(self, call, &target, &snapshot) };
            if let Some(record) = attempt.insert(object).await? {
                return Ok(Answer::created(Object::Stored(record)));
            }
            object = json::parse_stored(&spare).map_err(Status::internal)?;
            snapshot = self.store().snapshot();
        }
    }

    /// The object as a create would store it, without admission: for the server's own objects, which join a larger
    /// transaction.
    pub(crate) fn create_unadmitted(
        &self,
        call: &Call,
        target: &Target,
        snapshot: &Snapshot,
        object: Value,
        txn: &mut Txn,
    ) -> Result<Value> {
        let mut object = intake::accept(call, target, object.into())?;
        let attempt = Attempt::new(self, call, target, snapshot);
        attempt.with_writer(|writer| writer.record_update(None, &mut object));
        attempt.complete_new(&mut object, txn)?;
        Ok(object)
    }
}

impl Attempt<'_> {
    /// Mutating admission, which may not move the object.
    pub(super) async fn mutate(&self, operation: Operation, object: &mut Value, old: Option<&Value>) -> Result<()> {
        self.api.0.admission.mutate(&self.admission(operation, old), object).await?;
        intake::merge_repeated_owners(self.call, object);
        intake::place(self.target, object)
    }

    /// Stores a new object that mutating admission has seen. `None` means that the write should start over.
    pub(super) async fn insert(&self, mut object: Value) -> Result<Option<Record>> {
        let (resource, mut txn) = (&self.target.resource, Txn::new());
        if resource.defined.as_ref().is_some_and(|defined| defined.family.definition.is_deleting()) {
            let why = "create not allowed while custom resource definition is terminating";
            return Err(Status::forbidden(&resource.name, object.name(), why));
        }
        let sent_version: Revision = object.resource_version().parse().unwrap_or_default();
        self.complete_new(&mut object, &mut txn)?;
        if self.target.is_operations() {
            Box::pin(operations::start(self, &mut object, &mut txn)).await?;
        }
        self.api.0.admission.validate(&self.admission(Operation::Create, None), &object, &mut txn).await?;
        let key = Key::new(&resource.stored_as, object.namespace(), object.name());
        if let Some(existing) = self.snapshot.get(&key).filter(|_| self.call.predecessor().is_none()) {
            let mut taken = Status::already_exists(&resource.name, &key.name);
            if existing.is_deleting() {
                taken.message.insert_str(0, "object is being deleted: ");
            }
            return Err(taken);
        }
        if let Some((copies, request)) = self.copies() {
            copies.stage_write(request, &key, &mut object, &mut txn);
        }
        let payload = self.encode_to_fit(&mut object, None).await?;
        drop(object);
        let written = self.put(key, None, payload, txn).await?;
        // A dry run has no version of its own to give.
        Ok(match written {
            Some(record) if self.call.dry_run => {
                Some(Record::new(record.key().clone(), sent_version, record.payload().clone()))
            }
            written => written,
        })
    }

    fn complete_new(&self, object: &mut Value, txn: &mut Txn) -> Result<()> {
        let self_link = object.take("metadata.selfLink");
        forget_identity(object);
        if self.call.dry_run {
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
        self.stage_effects(Some(object), self.call.predecessor(), txn)?;
        self.judge(Role::Whole, object, None)
    }

    fn unused_name(&self, prefix: &str) -> Result<Str> {
        let resource = &self.target.resource;
        let is_free = |name: &Str| self.snapshot.find(&resource.stored_as, &self.target.namespace, name).is_none();
        let found = std::iter::repeat_with(|| random_name(prefix)).take(NAME_TRIES).find(is_free);
        found.ok_or_else(|| Status::already_exists(&resource.name, prefix).retry_after(1))
    }
}

/// `prefix` with a random suffix, as `generateName` asks for.
pub(crate) fn random_name(prefix: &str) -> Str {
    let letter = |_| char::from(SUFFIX_LETTERS[fastrand::usize(..SUFFIX_LETTERS.len())]);
    prefix[..prefix.floor_char_boundary(MAX_PREFIX_LENGTH)].chars().chain((0..SUFFIX_LENGTH).map(letter)).collect()
}

/// Removes the metadata that only the server may set on a new object.
fn forget_identity(object: &mut Value) {
    let owned = ["uid", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "selfLink"];
    object.entry("metadata").make_object().retain(|name, _| !owned.contains(&name));
}
