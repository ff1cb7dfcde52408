//! Whether an object matches a query's filters, and the JSONPaths in its field selector.

use std::fmt::Display;

use memchr::memmem::Finder;
use roadstead_model::cel::{Bindings, Budget, Environment, EvalError, Program, Type};
use roadstead_model::json::Mask;
use roadstead_model::jsonpath::JsonPath;
use roadstead_model::selector::FieldRequirement;
use roadstead_model::{Features, Status, Str, Value, effort};
use roadstead_store::Record;

use super::excerpt::Excerpt;
use super::meter::QueryMeter;
use crate::Result;

/// The variable by which a filter refers to the object.
const OBJECT: &str = "self";

const MAX_FILTERS: usize = 16;
/// With more texts than this, searching for each takes longer than reading the fields.
const MAX_TELLTALES: usize = 16;
const BYTES_SEARCHED_PER_STEP: usize = 32;

pub(super) struct Condition {
    filters: Vec<CelFilter>,
    paths: Vec<PathRequirement>,
    pub excerpt: Excerpt,
    /// Texts of which the JSON of every match has one. Searching for those is many times quicker than finding a field.
    telltales: Option<Vec<Finder<'static>>>,
}

struct CelFilter {
    source: String,
    program: Program,
    features: Features,
}

struct PathRequirement {
    /// What an error says of where it was written.
    place: String,
    path: JsonPath,
    value: Str,
    is_equal: bool,
}

impl Condition {
    /// `None` if there is nothing to require.
    pub fn new(filters: &[&str], paths: &[FieldRequirement], features: Features) -> Result<Option<Self>> {
        if filters.is_empty() && paths.is_empty() {
            return Ok(None);
        }
        if filters.len() > MAX_FILTERS {
            return Err(refusal(format_args!("there may be at most {MAX_FILTERS}; join them with &&")));
        }
        let filters: Vec<_> = filters.iter().map(|source| CelFilter::new(source, features)).collect::<Result<_>>()?;
        let paths: Vec<_> = paths.iter().map(PathRequirement::new).collect::<Result<_>>()?;

        let mut mask = Mask::default();
        filters.iter().for_each(|filter| filter.program.add_reads_to(OBJECT, &mut mask));
        paths.iter().for_each(|requirement| requirement.path.add_reads_to(&mut mask));
        let excerpt = Excerpt::new(mask);
        let telltales = if excerpt.is_in_body() { best_telltales(&filters, &paths) } else { None };
        Ok(Some(Self { filters, paths, excerpt, telltales }))
    }

    /// False only if the object that the record's body spells cannot match.
    pub fn may_match(&self, record: &Record) -> bool {
        let Some(telltales) = &self.telltales else { return true };
        let body = record.body();
        effort::spend(telltales.len() * body.len() / BYTES_SEARCHED_PER_STEP);
        telltales.iter().any(|text| text.find(body).is_some())
    }

    /// Whether a record's object matches. That need have only the fields of the excerpt.
    pub fn holds(&self, record: &Record, object: &Value, meter: &mut QueryMeter) -> Result<bool> {
        meter.credit(record);
        for requirement in &self.paths {
            if !requirement.holds(object, meter)? {
                return Ok(false);
            }
        }
        for filter in &self.filters {
            if !filter.holds(record, object, meter)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn best_telltales(filters: &[CelFilter], paths: &[PathRequirement]) -> Option<Vec<Finder<'static>>> {
    let of_filters = filters.iter().filter_map(|filter| filter.program.telltales(OBJECT));
    let of_paths = paths.iter().filter(|it| it.is_equal).map(|it| vec![it.value.clone()]);
    // JSON may spell other characters with an escape.
    let is_literal = |byte: u8| (b' '..=b'~').contains(&byte) && !br#""\<>&"#.contains(&byte);
    let is_usable = |text: &Str| !text.is_empty() && text.bytes().all(is_literal);

    let usable = of_filters.chain(of_paths).filter(|texts| texts.len() <= MAX_TELLTALES && texts.iter().all(is_usable));
    let best = usable.max_by_key(|texts| texts.iter().map(Str::len).min())?;
    Some(best.iter().map(|text| Finder::new(text.as_bytes()).into_owned()).collect())
}

fn refusal(why: impl Display) -> Status {
    Status::bad_request(format_args!("filter: {why}"))
}

impl CelFilter {
    fn new(source: &str, features: Features) -> Result<Self> {
        let environment = Environment::new().under(features).with_list_extensions().with(OBJECT, Type::Dyn);
        let program = environment.compile_as(source, &[Type::Bool, Type::Dyn]).map_err(refusal)?;
        let filter = Self { source: source.into(), program, features };

        // One that is too costly whatever it reads is refused now, while a watch can still be answered with 400.
        match filter.evaluate(&Value::object(), &mut Budget::new(Budget::REQUEST)) {
            Err(error) if error.is_about_cost() => Err(filter.too_costly(&error, "any object")),
            _ => Ok(filter),
        }
    }

    fn evaluate(&self, object: &Value, budget: &mut Budget) -> Result<Value, EvalError> {
        self.program.evaluate(&Bindings::new().under(self.features).with(OBJECT, object), budget)
    }

    fn holds(&self, record: &Record, object: &Value, meter: &mut QueryMeter) -> Result<bool> {
        match self.evaluate(object, &mut meter.budget) {
            Ok(Value::Bool(holds)) => Ok(holds),
            Ok(Value::Null) => Ok(false),
            Ok(other) => {
                let (found, name) = (other.type_name(), name_of(record));
                Err(refusal(format_args!("must evaluate to bool but got {found} for {name}")))
            }
            Err(error) if error.is_about_cost() => Err(self.too_costly(&error, &name_of(record))),
            // One odd object must not fail everybody's lists, or whoever can write it could.
            Err(error) => {
                if meter.first_failure.is_none() && !error.is_about_absence() {
                    let name = name_of(record);
                    let warning = format!("objects on which the filter fails are left out, such as {name}: {error}");
                    meter.first_failure = Some(warning);
                }
                Ok(false)
            }
        }
    }

    fn too_costly(&self, error: &EvalError, object: &str) -> Status {
        let complaint = match error {
            EvalError::CostLimit => format!("it costs too much: over {} for {object}", Budget::CALL),
            _ => format!("it costs too much for so many objects: its budget ran out at {object}"),
        };
        refusal(self.program.blame_for_cost(&self.source, complaint))
    }
}

fn name_of(record: &Record) -> String {
    let key = record.key();
    if key.namespace.is_empty() { key.name.to_string() } else { format!("{}/{}", key.namespace, key.name) }
}

impl PathRequirement {
    fn new(written: &FieldRequirement) -> Result<Self> {
        let place = format!("fieldSelector: {:.256}", written.field.as_str());
        let path =
            JsonPath::parse(&written.field).map_err(|why| Status::bad_request(format_args!("{place}: {why}")))?;
        Ok(Self { place, path, value: written.value.clone(), is_equal: written.equal })
    }

    /// As in any field selector, a field that is absent counts as empty.
    fn holds(&self, object: &Value, meter: &mut QueryMeter) -> Result<bool> {
        let is_wanted = |found: &&Value| match found {
            Value::String(_) | Value::Null => found.str() == self.value,
            Value::Array(_) | Value::Object(_) => false,
            number_or_flag => number_or_flag.to_string() == self.value,
        };
        let found = meter.find(&self.path, object, &self.place)?;
        let has_value = if found.is_empty() { self.value.is_empty() } else { found.iter().any(is_wanted) };
        Ok(has_value == self.is_equal)
    }
}
