//! The step of a write in which the kind's strategy sets the fields that the server owns, and validates the object.

use roadstead_kinds::{Context, Strategy, gates_in_use};
use roadstead_model::validation::format::PATH_SEGMENT;
use roadstead_model::validation::meta;
use roadstead_model::{Cursor, Features, Gate, GroupKind, Report, Status, Value, ownership, schema};
use roadstead_store::stored;

use super::decode::{report_strays, strays};
use crate::catalog::{Handler, StrategyRef};
use crate::{Attempt, Result};

impl Attempt<'_> {
    /// Prepares and validates a new object (no `old`) or an update, as `handler` asks.
    pub(super) fn prepare_and_validate(&self, handler: Handler, object: &mut Value, old: Option<&Value>) -> Result<()> {
        let resource = &self.target.resource;
        if resource.view.is_none() {
            return self.validate_stored(handler, object, old);
        }
        *object = resource.in_stored_form(std::mem::take(object));
        self.validate_stored(handler, object, old.map(|old| resource.in_stored_form(old.clone())).as_ref())?;
        resource.leave_stored_form(object);
        Ok(())
    }

    fn validate_stored(&self, handler: Handler, object: &mut Value, old: Option<&Value>) -> Result<()> {
        let resource = &self.target.resource;
        let form = resource.stored_form();
        let (strategy, mut context) = (&*form.strategy, self.context());
        if old.is_none() {
            context.features = self.features_inherited_by(object);
        }
        let sent_empty = self.call.sent_empty.lock().clone();
        // Only field ownership tells an empty list that is always written from none.
        if !sent_empty.is_empty() {
            schema::canonicalize(&form.shape, object);
        }
        match old {
            None => self.prepare_create(strategy, object, &context),
            Some(old) => self.prepare_update(strategy, handler, object, old),
        }
        let unknown = schema::drop_disabled(&form.shape, object, old, context.features);
        report_strays(self.call, strays(&[], &unknown)).map_err(Status::bad_request)?;
        schema::canonicalize(&form.shape, object);
        let has_emptied =
            strategy.traits().counts_empty && sent_empty.iter().any(|path| !path.starts_with("metadata."));
        if let Some(old) =
            old.filter(|_| strategy.traits().generation && matches!(handler, Handler::Whole | Handler::Part(_)))
            && (has_emptied || strategy.is_new_generation(object, old))
        {
            object.set("metadata.generation", old.generation().saturating_add(1));
        }

        let report = Report::about(&form.shape).under(context.features).knowing(sent_empty);
        let root = Cursor::new(object, &report);
        self.validate_metadata(strategy, handler, root.field("metadata"), old.map(|old| &old["metadata"]));
        strategy.validate_in_namespace(root, old, &|| self.namespace().unwrap_or_default());
        match (handler, old) {
            (Handler::Status, Some(old)) => strategy.validate_status(root, old, &context),
            (Handler::Part(position), Some(old)) => (strategy.parts()[position].validate)(root, old, &context),
            _ => {
                strategy.validate(root, old, &context);
                if let Some(old) = old {
                    strategy.validate_update(root, old, &context);
                }
            }
        }
        let faults = report.take_faults();
        if !faults.is_empty() {
            let kind = GroupKind::new(&resource.form.version.group, object["kind"].str());
            return Err(Status::invalid(&kind, object.name(), &faults));
        }
        report.take_warnings().into_iter().for_each(|warning| self.call.warn(warning));
        strategy.finish(object);
        Ok(())
    }

    /// The cluster's features, with the gates that a new object's controller still uses although they are off. Otherwise
    /// a Deployment's ReplicaSet would lose a field of its template, and the Deployment would make new ones for ever.
    fn features_inherited_by(&self, object: &Value) -> Features {
        let features = self.api.features();
        let Some(reference) = object.controller() else { return features };
        let is_off = |gate: Gate| !features.is_on(gate);
        if !Gate::all().any(is_off)
            || !gates_in_use(&self.target.resource.stored_form().shape, object).into_iter().any(is_off)
        {
            return features;
        }

        let owners_gates = || {
            let owners = self.api.compiled_catalog().of_kind(reference["apiVersion"].str(), reference["kind"].str())?;
            let record = self.snapshot.find(&owners.stored_as, &self.target.namespace, reference["name"].str());
            let owner = stored::decode_lean(record.filter(|record| reference["uid"] == record.uid())?).ok()?;
            Some(gates_in_use(&owners.stored_form().shape, &owner))
        };
        owners_gates().into_iter().flatten().fold(features, |features, gate| features.with(gate, true))
    }

    fn namespace(&self) -> Option<Value> {
        stored::decode(self.snapshot.find("namespaces", "", &self.target.namespace)?).ok()
    }

    fn has_status(&self) -> bool {
        self.target.resource.subresource("status").is_some()
    }

    fn prepare_create(&self, strategy: &dyn Strategy, object: &mut Value, context: &Context<'_>) {
        let traits = strategy.traits();
        if self.has_status() && !traits.status_on_create {
            object.take("status");
        }
        if traits.generation {
            object.set("metadata.generation", 1);
        }
        let report = Report::default().under(context.features);
        strategy.warn_before_create(Cursor::new(object, &report));
        report.take_warnings().into_iter().for_each(|warning| self.call.warn(warning));
        strategy.prepare_create(object, context);
    }

    fn prepare_update(&self, strategy: &dyn Strategy, handler: Handler, object: &mut Value, old: &Value) {
        let (metadata, old_metadata) = (object.entry("metadata"), &old["metadata"]);
        metadata.copy_from(old_metadata, "generation");
        metadata.copy_from(old_metadata, "creationTimestamp");
        metadata.set_default("uid", old.uid());
        metadata.set_default("deletionGracePeriodSeconds", &old_metadata["deletionGracePeriodSeconds"]);
        if !self.call.dry_run {
            metadata.take("selfLink");
        }
        if old.is_deleting() {
            metadata.copy_from(old_metadata, "deletionTimestamp");
        }
        match handler {
            Handler::Status => {
                keep_all_but_status(object, old, strategy.traits().status_ignores);
                strategy.prepare_status(object, old, &self.context());
            }
            Handler::Part(position) => (strategy.parts()[position].prepare)(object, old, &self.context()),
            _ => {
                if self.has_status() {
                    object.copy_from(old, "status");
                }
                strategy.prepare_update(object, old, &self.context());
            }
        }
    }

    fn validate_metadata(&self, strategy: &dyn Strategy, handler: Handler, metadata: Cursor<'_>, old: Option<&Value>) {
        let traits = strategy.traits();
        // A name that was given under another release or gate stays valid.
        let is_spared = old.is_some_and(|old| !traits.names.accepts(old["name"].str()));
        let names = if is_spared || matches!(handler, Handler::Status) { PATH_SEGMENT } else { traits.names };
        meta::object_meta(metadata, self.target.resource.namespaced, names);
        if let Some(old) = old {
            meta::object_meta_update(metadata, old);
        }
        ownership::validate(metadata.field("managedFields"));
        let is_custom = matches!(self.target.resource.form.strategy, StrategyRef::Shared(_));
        let finalizers = metadata.field("finalizers");
        if traits.strict_finalizers {
            meta::strict_finalizers(finalizers);
        } else if is_custom && old.is_none_or(|old| old["finalizers"] != *finalizers) {
            for finalizer in meta::bare_finalizers(&finalizers) {
                finalizers.warn(format_args!("{}: prefer a domain-qualified finalizer name", *finalizer));
            }
        }
    }
}

fn keep_all_but_status(object: &mut Value, old: &Value, ignored: &[&str]) {
    let is_written = |name: &str| name == "status" || name == "metadata";
    let fields = object.make_object();
    fields.retain(|name, field| is_written(name) || *field == old[name]);
    let restored: Vec<_> =
        old.entries().iter().filter(|(name, _)| !is_written(name) && !fields.contains_key(name)).collect();
    fields.extend(restored);
    // Ignoring all of `metadata` is about ownership only: Kubernetes still lets such a write change some of it.
    for path in ignored.iter().filter(|path| path.starts_with("metadata.")) {
        object.copy_from(old, path);
    }
}
