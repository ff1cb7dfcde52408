//! What must hold of a kind that a program compiles in, before a server starts with it.

use roadstead_model::validation::format::DNS_1035_LABEL;
use roadstead_model::{Cursor, Path, Report, SettingsError, Value, schema};
use roadstead_store::{Scope, Snapshot};

use super::Catalog;

const SCHEMA_TYPE: &str = "io.k8s.apiextensions-apiserver.pkg.apis.apiextensions.v1.JSONSchemaProps";
const TYPES: [&str; 6] = ["array", "boolean", "integer", "number", "object", "string"];

/// Says what is wrong with a plural or a schema. A misspelt keyword or type would otherwise let any value in.
pub(super) fn check_definition(plural: &str, schema: &Value) -> Result<(), String> {
    if !Cursor::new(&plural.into(), &Report::default()).is(DNS_1035_LABEL) {
        return Err("its plural must be a DNS label, in lower case".into());
    }
    let shape = schema::builtin(SCHEMA_TYPE).expect("it is in the table");
    let unknown = schema::conform(&shape, &mut schema.clone());
    let unknown = unknown.map_err(|error| format!("its schema is wrong at {}: {}", error.path, error.problem))?;
    match unknown.first() {
        Some(keyword) => Err(format!("its schema has the unknown keyword {keyword}")),
        None if schema["type"] != "object" => Err("its schema must have `type: object`".into()),
        None => check_types(schema, &Path::Root),
    }
}

fn check_types(schema: &Value, path: &Path<'_>) -> Result<(), String> {
    if let Some(name) = schema["type"].as_str().filter(|name| !TYPES.contains(name)) {
        return Err(format!("its schema has the unknown type {name:?} at {path}"));
    }
    let elements = [&schema["items"], &schema["additionalProperties"]];
    for element in elements.into_iter().filter(|element| element.as_object().is_some()) {
        check_types(element, path)?;
    }
    schema["properties"].entries().iter().try_for_each(|(name, field)| check_types(field, &path.field(name)))
}

impl Catalog {
    /// Refuses a store with objects that an earlier build of the program wrote, and that this one would misread or hide.
    pub(crate) fn check_stored(&self, snapshot: &Snapshot) -> Result<(), SettingsError> {
        for resource in self.fixed.by_stored_name.values().filter(|resource| resource.schema.is_some()) {
            for record in snapshot.scan(&Scope::resource(&resource.stored_as), None) {
                let (name, version) = (&record.key().name, record.version());
                let is_readable = version == resource.form.api_version
                    || resource.other_views.iter().any(|(viewed, _)| viewed == version);
                let problem = if !is_readable {
                    format!("{name:?} is stored in {version}. Add that version again, and run a storage migration")
                } else if record.key().namespace.is_empty() == resource.namespaced {
                    format!("{name:?} is stored with the other scope. Delete such objects before you change it")
                } else {
                    continue;
                };
                return Err(SettingsError::about(format!("the resource {}", resource.name), problem));
            }
        }
        Ok(())
    }
}
