//! How the claims of a verified token become a user, and what both must satisfy.

use roadstead_model::{Map, Str, User, Value, value};

use crate::authn::CREDENTIAL_ID;
use crate::authn::jose::texts;
use crate::expression::Expression;

/// Where a part of the user comes from.
pub(in crate::authn) enum ClaimSource {
    Claim { name: Str, prefix: Str },
    Expression(Expression),
}

/// An expression that must be true.
pub(in crate::authn) struct ValidationRule {
    pub expression: Expression,
    pub message: Str,
}

#[derive(Default)]
pub(in crate::authn) struct ClaimMapping {
    /// Claims that must have these values.
    pub required_claims: Vec<(Str, Str)>,
    pub claim_rules: Vec<ValidationRule>,
    pub username: Option<ClaimSource>,
    pub groups: Option<ClaimSource>,
    pub uid: Option<ClaimSource>,
    pub extra: Vec<(Str, Expression)>,
    pub user_rules: Vec<ValidationRule>,
}

impl ClaimMapping {
    /// The claim that lists the groups, unless they are computed or there are none.
    pub fn groups_claim(&self) -> Option<&str> {
        match &self.groups {
            Some(ClaimSource::Claim { name, .. }) => Some(name),
            _ => None,
        }
    }

    /// The user of a token, or why there is none.
    pub fn user(&self, mut claims: Value, credential_id: Option<Str>) -> Result<User, String> {
        make_numbers_doubles(&mut claims);
        let mut user = User { name: self.name(&claims)?, groups: self.groups(&claims)?, ..User::default() };
        if let Some(source) = &self.uid {
            user.uid = source.text("uid", &claims)?;
        }
        user.extra.extend(credential_id.map(|id| (Str::from(CREDENTIAL_ID), vec![id])));
        for (key, expression) in &self.extra {
            let values = computed_texts("extra", expression, &claims)?;
            if !values.is_empty() {
                user.extra.insert(key.clone(), values);
            }
        }

        for (name, wanted) in &self.required_claims {
            if claims[name.as_str()] != wanted.as_str() {
                return Err(format!("required claim {name} value does not match"));
            }
        }
        validate(&self.claim_rules, "claim validation expression", &claims)?;
        validate(&self.user_rules, "user info validation rule", &as_variable(&user))?;
        Ok(user)
    }

    fn name(&self, claims: &Value) -> Result<Str, String> {
        let source = self.username.as_ref().ok_or("nothing names the user")?;
        match (source, source.text("username", claims)?) {
            (ClaimSource::Expression(_), text) if text.is_empty() => {
                Err("empty username via CEL expression is not allowed".into())
            }
            (ClaimSource::Expression(_), text) => Ok(text),
            (ClaimSource::Claim { name, .. }, text) if text.is_empty() => {
                Err(format!("the claim {name} holds no name"))
            }
            (ClaimSource::Claim { name, prefix }, text) => {
                if name == "email" && claims.get("email_verified").is_some_and(|it| !it.is_true()) {
                    return Err("email not verified".into());
                }
                Ok(format!("{prefix}{text}").into())
            }
        }
    }

    fn groups(&self, claims: &Value) -> Result<Vec<Str>, String> {
        match &self.groups {
            None => Ok(Vec::new()),
            Some(ClaimSource::Expression(expression)) => computed_texts("group", expression, claims),
            Some(ClaimSource::Claim { name, prefix }) => {
                let groups = texts(&claims[name.as_str()]).ok_or_else(|| format!("the claim {name} is not text"))?;
                Ok(groups.iter().map(|group| format!("{prefix}{group}").into()).collect())
            }
        }
    }
}

impl ClaimSource {
    /// The one string that this yields, without a prefix.
    fn text(&self, part: &str, claims: &Value) -> Result<Str, String> {
        match self {
            Self::Claim { name, .. } => {
                let text = claims[name.as_str()].as_str();
                text.map(Str::from).ok_or_else(|| format!("the claim {name} holds no {part}"))
            }
            Self::Expression(expression) => {
                let computed = expression.evaluate(claims).map_err(|why| mapping_failure(part, &why))?;
                computed.as_str().map(Str::from).ok_or_else(|| mapping_failure(part, "expression must return a string"))
            }
        }
    }
}

/// The strings that an expression yields. Null and empty strings are how it says that there is none.
fn computed_texts(part: &str, expression: &Expression, claims: &Value) -> Result<Vec<Str>, String> {
    let computed = expression.evaluate(claims).map_err(|why| mapping_failure(part, &why))?;
    let unfit = || mapping_failure(part, "expression must return a string or a list of strings");
    let mut texts = texts(&computed).ok_or_else(unfit)?;
    texts.retain(|text| !text.is_empty());
    Ok(texts)
}

fn mapping_failure(part: &str, why: &str) -> String {
    format!("error evaluating {part} claim expression: {why}")
}

fn validate(rules: &[ValidationRule], what: &str, input: &Value) -> Result<(), String> {
    for ValidationRule { expression, message } in rules {
        let why = match expression.evaluate(input) {
            Ok(outcome) if outcome.is_true() => continue,
            Ok(_) => format!("validation expression '{}' failed: {message}", expression.source),
            Err(why) => why,
        };
        return Err(format!("error evaluating {what}: {why}"));
    }
    Ok(())
}

/// The variable `user`, in which every field is present.
fn as_variable(user: &User) -> Value {
    let extra: Map = user.extra.iter().map(|(key, values)| (key.clone(), Value::from_iter(values))).collect();
    value!({"username": &user.name, "uid": &user.uid, "groups": Value::from_iter(&user.groups), "extra": extra})
}

/// In Kubernetes every number among the claims is a `double`, and CEL does not add one of those to an `int`.
fn make_numbers_doubles(value: &mut Value) {
    match value {
        Value::Int(number) => *value = Value::Float(*number as f64),
        Value::Array(_) => value.make_array().iter_mut().for_each(make_numbers_doubles),
        Value::Object(_) => value.make_object().iter_mut().for_each(|(_, field)| make_numbers_doubles(field)),
        _ => {}
    }
}
