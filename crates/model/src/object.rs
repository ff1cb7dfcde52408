//! Named accessors for what every object has.

use crate::Value;

/// Reading a whole object.
impl Value {
    /// `metadata.name`
    pub fn name(&self) -> &str {
        self["metadata"]["name"].str()
    }

    /// `metadata.namespace`
    pub fn namespace(&self) -> &str {
        self["metadata"]["namespace"].str()
    }

    /// `metadata.uid`
    pub fn uid(&self) -> &str {
        self["metadata"]["uid"].str()
    }

    /// `metadata.resourceVersion`
    pub fn resource_version(&self) -> &str {
        self["metadata"]["resourceVersion"].str()
    }

    /// `metadata.generation`
    pub fn generation(&self) -> i64 {
        self["metadata"]["generation"].int()
    }

    /// `metadata.labels`
    pub fn labels(&self) -> &Value {
        &self["metadata"]["labels"]
    }

    /// One label.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels()[key].as_str()
    }

    /// One annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self["metadata"]["annotations"][key].as_str()
    }

    /// `metadata.finalizers`
    pub fn finalizers(&self) -> impl Iterator<Item = &str> + Clone {
        self["metadata"]["finalizers"].strs()
    }

    /// Whether this finalizer holds the object.
    pub fn has_finalizer(&self, name: &str) -> bool {
        self.finalizers().any(|held| held == name)
    }

    /// `metadata.ownerReferences`
    pub fn owners(&self) -> &[Value] {
        self["metadata"]["ownerReferences"].items()
    }

    /// The owner reference that is marked as the controller.
    pub fn controller(&self) -> Option<&Value> {
        self.owners().iter().find(|owner| owner["controller"].is_true())
    }

    /// Whether deletion has begun.
    pub fn is_deleting(&self) -> bool {
        self["metadata"]["deletionTimestamp"].is_set()
    }

    /// The entry of `status.conditions` with this type.
    pub fn condition(&self, kind: &str) -> Option<&Value> {
        self["status"]["conditions"].items().iter().find(|condition| condition["type"] == kind)
    }

    /// Whether the condition of this type has the status `True`.
    pub fn condition_holds(&self, kind: &str) -> bool {
        self.condition(kind).is_some_and(|condition| condition["status"] == "True")
    }
}

/// Changing a whole object.
impl Value {
    /// Adds or replaces a label.
    pub fn set_label(&mut self, key: &str, value: &str) {
        self.entry("metadata.labels").make_object().insert(key, value);
    }

    /// Adds or replaces an annotation.
    pub fn set_annotation(&mut self, key: &str, value: &str) {
        self.entry("metadata.annotations").make_object().insert(key, value);
    }

    /// Removes an annotation and returns it.
    pub fn remove_annotation(&mut self, key: &str) -> Option<Value> {
        self.at_mut("metadata.annotations")?.as_object_mut()?.remove(key)
    }

    /// Adds or removes a finalizer.
    pub fn set_finalizer(&mut self, name: &str, held: bool) {
        match (self.has_finalizer(name), held) {
            (false, true) => self.push("metadata.finalizers", name),
            (true, false) => self.entry("metadata.finalizers").make_array().retain(|other| other != name),
            _ => {}
        }
    }

    /// Adds a condition to `status.conditions`, or replaces the one of its type. While its status stays the same, so does
    /// its `lastTransitionTime`.
    pub fn set_condition(&mut self, mut condition: Value) {
        let conditions = self.entry("status.conditions").make_array();
        match conditions.iter_mut().find(|old| old["type"] == condition["type"]) {
            Some(old) => {
                if old["status"] == condition["status"] && old.has("lastTransitionTime") {
                    condition.copy_from(old, "lastTransitionTime");
                }
                *old = condition;
            }
            None => conditions.push(condition),
        }
    }
}
