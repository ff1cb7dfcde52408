//! `x-kubernetes-validations`: each rule must compile, and be affordable for the largest object that the schema allows.

use std::cmp::Reverse;

use roadstead_model::cel::{CompileError, Environment, Program, Type};
use roadstead_model::{Cursor, Fault, FaultReason, Path, Value, go};

const MAX_RULE_COST: u64 = 10_000_000;
const MAX_SCHEMA_COST: u64 = 100_000_000;
/// How many rules are named when all together cost too much. Each must cost at least a hundredth of the limit.
const MAX_BLAMED: usize = 4;
/// How much of each text a fault shows of its rule.
const MAX_SHOWN_BYTES: usize = 1024;

const REASONS: [&str; 4] = ["FieldValueDuplicate", "FieldValueForbidden", "FieldValueInvalid", "FieldValueRequired"];

/// Where rules stand.
#[derive(Clone, Copy)]
pub(super) struct RuleSite<'a> {
    /// The type of `self`, once it is known.
    pub declared: Option<&'a Type>,
    /// How many such values an object can have; `None` if only the size of a request limits that.
    pub repeats: Option<u64>,
    /// The outermost list around them whose items have no keys, and so no old values.
    pub uncorrelated: Option<&'a Path<'a>>,
}

impl RuleSite<'_> {
    /// The site of this list's items or this map's values, of which there are at most `most`.
    pub(super) fn element(self, most: &Value) -> Self {
        let repeats = self.repeats.zip(most.as_int());
        let repeats = repeats.map(|(outer, most)| outer.saturating_mul(most.try_into().unwrap_or(0)));
        Self { declared: self.declared.and_then(Type::element), repeats, ..self }
    }
}

/// Validates what can be checked in a rule without compiling it.
pub(super) fn validate_wording(rule: Cursor<'_>, schema: &Value) {
    let has_lines = |text: &str| text.contains(['\n', '\r']);
    let source = rule.field("rule");
    let message = rule.field("message");
    let source_text = source.str().trim();
    let message_text = message.str().trim();
    if source_text.is_empty() {
        source.missing("rule is not specified");
    } else if message.is_set() {
        if message.check(!message_text.is_empty(), "must be non-empty if specified") {
            message.check(!has_lines(message_text), "must not contain line breaks");
        }
    } else if has_lines(source_text) {
        message.missing("message must be specified if rule contains line breaks");
    }
    if let Some(expression) = rule.field("messageExpression").present().filter(|it| it.str().trim().is_empty()) {
        expression.missing("messageExpression must be non-empty if specified");
    }
    rule.field("reason").absent_or_one_of(&REASONS);
    if let Some(path) = rule.field("fieldPath").present() {
        path.check(!path.str().trim().is_empty(), "must be non-empty if specified");
        path.check(!has_lines(path.str()), "must not contain line breaks");
        path.check(super::follow(schema, path.str()).is_some(), "must be a valid path");
    }
}

pub(super) fn compile(rules: Cursor<'_>, site: RuleSite<'_>, base: &Environment, costs: &mut Costs) {
    let Some(declared) = site.declared else {
        let why = "internal error: failed to construct type information for x-kubernetes-validations rules: unable to \
                   convert structural schema to CEL declarations";
        return rules.report().add(|| Fault::new(FaultReason::Internal, rules.path(), why));
    };
    let plain = base.clone().with("self", declared.clone()).with("oldSelf", declared.clone());
    let repeats = site.repeats.unwrap_or_else(|| declared.max_cardinality());
    for rule in rules.each() {
        let source = rule.field("rule");
        let optional = rule.field("optionalOldSelf");
        let with_optional = optional.is_true().then(|| plain.clone().with("oldSelf", Type::optional(declared.clone())));
        let environment = with_optional.as_ref().unwrap_or(&plain);
        let program = compile_field(environment, rule, "rule");
        if let Some(program) = &program {
            costs.add(source, "rule", program.estimated_cost().saturating_mul(repeats));
            if let Some(message) = rule.field("messageExpression").present()
                && let Some(program) = compile_field(environment, rule, "messageExpression")
            {
                costs.add(message, "messageExpression", program.estimated_cost());
            }
        }
        if !program.is_some_and(|program| program.uses("oldSelf")) {
            optional.check(optional.is_null(), "may not be set if oldSelf is not used in rule");
        } else if let Some(list) = site.uncorrelated {
            source.invalid(format_args!(
                "oldSelf cannot be used on the uncorrelatable portion of the schema within {list}"
            ));
        }
    }
}

/// Compiles a rule's `rule` or its `messageExpression`.
fn compile_field(environment: &Environment, rule: Cursor<'_>, field: &str) -> Option<Program> {
    let source = rule.field(field);
    let is_test = field == "rule";
    let why = match environment.compile_as(source.str(), &[if is_test { Type::Bool } else { Type::String }]) {
        Ok(program) => return Some(program),
        Err(CompileError::ResultType { .. }) if is_test => "cel expression must evaluate to a bool".into(),
        Err(error) if is_test => error.to_string(),
        Err(CompileError::ResultType { .. }) => "messageExpression must evaluate to a string".into(),
        Err(CompileError::Constant(cause)) => format!("messageExpression instantiation failed: {cause}"),
        Err(error) => format!("messageExpression {error}"),
    };
    let fault = || Fault { shown: Some(show(&rule)), ..Fault::new(FaultReason::Invalid, source.path(), why) };
    rule.report().add(fault);
    None
}

/// The whole rule as Kubernetes shows it, which is as Go writes its struct in JSON.
fn show(rule: &Value) -> String {
    let text = |field: &str| {
        let text = rule[field].str();
        go::json(&Value::from(&text[..text.floor_char_boundary(MAX_SHOWN_BYTES)]))
    };
    format!(
        r#"{{"Rule":{},"Message":{},"MessageExpression":{},"Reason":{},"FieldPath":{},"OptionalOldSelf":{}}}"#,
        text("rule"),
        text("message"),
        text("messageExpression"),
        rule["reason"],
        text("fieldPath"),
        rule["optionalOldSelf"],
    )
}

/// The estimated costs of a schema's expressions.
#[derive(Default)]
pub(super) struct Costs {
    total: u64,
    highest: Vec<(u64, String)>,
}

impl Costs {
    fn add(&mut self, expression: Cursor<'_>, field: &str, cost: u64) {
        if cost > MAX_RULE_COST {
            expression.forbidden(format_args!("estimated {field} cost {}", excess(cost, MAX_RULE_COST)));
        }
        self.total = self.total.saturating_add(cost);
        if cost >= MAX_SCHEMA_COST / 100 {
            self.highest.push((cost, expression.path().to_string()));
            self.highest.sort_by_key(|(cost, _)| Reverse(*cost));
            self.highest.truncate(MAX_BLAMED);
        }
    }

    pub(super) fn validate_total(&self, root: Cursor<'_>) {
        if self.total <= MAX_SCHEMA_COST {
            return;
        }
        for (_, path) in &self.highest {
            let why = "contributed to estimated rule cost total exceeding cost limit for entire OpenAPIv3 schema";
            root.report().add(|| Fault::new(FaultReason::Forbidden, path, why));
        }
        root.forbidden(format_args!(
            "x-kubernetes-validations estimated rule cost total for entire OpenAPIv3 schema {}",
            excess(self.total, MAX_SCHEMA_COST)
        ));
    }
}

fn excess(cost: u64, limit: u64) -> String {
    let factor = match cost as f64 / limit as f64 {
        factor @ ..1.5 => format!("{factor:.6}"),
        factor @ ..=100.0 => format!("{factor:.1}"),
        _ => "more than 100".to_owned(),
    };
    format!(
        "exceeds budget by factor of {factor}x (try simplifying the rule, or adding maxItems, maxProperties, and \
         maxLength where arrays, maps, and strings are declared)"
    )
}
