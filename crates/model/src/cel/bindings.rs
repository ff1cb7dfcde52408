//! The values of variables.

use std::cell::RefCell;
use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::access::{AUTHORIZER, Access, Authorizer, PendingCheck, REQUEST_RESOURCE};
use super::budget::Meter;
use super::error::{EvalError, EvalResult, fail};
use super::eval::{self, Opaque, Val};
use super::{Program, Type};
use crate::{Features, Release, Str, User, Value};

/// What the variables stand for in one or more runs. Composite variables are computed once for all of them.
#[derive(Default)]
pub struct Bindings<'a> {
    values: SmallVec<[(&'a str, &'a Value); 6]>,
    question: Option<Box<PendingCheck<'a>>>,
    ignores_optionals: bool,
    pub(super) features: Features,
    composites: &'a [(Str, Program)],
    computed: RefCell<BTreeMap<&'a str, EvalResult<Val<'a>>>>,
}

impl<'a> Bindings<'a> {
    /// No variable has a value.
    pub fn new() -> Self {
        Self::default()
    }

    /// Has the runs follow a cluster's release, in their prices and in the few results that differ.
    pub fn under(self, features: Features) -> Self {
        Self { features, ..self }
    }

    /// Gives a variable its value. One that is declared optional is empty if it has none, or null.
    pub fn with(mut self, name: &'a str, value: &'a Value) -> Self {
        self.values.push((name, value));
        self
    }

    /// Binds the variables that are declared optional as if they were not, as Kubernetes does for the `oldSelf` of a
    /// `messageExpression`.
    pub fn ignoring_optionals(self) -> Self {
        Self { ignores_optionals: true, ..self }
    }

    /// Provides `authorizer`, which asks about `user`, and `authorizer.requestResource`, which is about `request`.
    pub fn with_authorizer(self, authorizer: &'a dyn Authorizer, user: &'a User, request: Access) -> Self {
        Self {
            question: Some(Box::new(PendingCheck { authorizer, user, service_account: None, access: request })),
            ..self
        }
    }

    /// Takes `authorizer` away again.
    pub fn without_authorizer(self) -> Self {
        Self { question: None, ..self }
    }

    /// Provides `variables.<name>`. Each is computed when it is first needed, at the cost of the run that needs it.
    pub fn with_composites(self, composites: &'a [(Str, Program)]) -> Self {
        Self { composites, ..self }
    }

    pub(super) fn value<'s>(&self, name: &str, declared: &'s Type, meter: &mut Meter) -> EvalResult<Val<'s>>
    where
        'a: 's,
    {
        let declared = match declared {
            Type::Optional(inner) if self.ignores_optionals => inner,
            _ => declared,
        };
        if let Some((_, value)) = self.values.iter().rfind(|(known, _)| *known == name) {
            return match declared {
                // From 1.37 on, what is in an optional keeps its schema.
                Type::Optional(inner) if value.is_set() && meter.since(Release::V1_37) => {
                    Val::optional(Some(Val::read(value, inner, meter)?))
                }
                _ => Val::read(value, declared, meter),
            };
        }
        match (name, self.question.as_deref()) {
            (AUTHORIZER, Some(question)) => Ok(Opaque::Check(
                "Authorizer",
                Box::new(PendingCheck { access: Access::default(), ..question.clone() }),
            )
            .into()),
            (REQUEST_RESOURCE, Some(question)) => Ok(Opaque::Check("ResourceCheck", Box::new(question.clone())).into()),
            _ if matches!(declared, Type::Optional(_)) => Ok(Val::Optional(None)),
            _ => fail(format_args!("no such attribute(s): {name}")),
        }
    }

    pub(super) fn computed(&self, name: &str, meter: &mut Meter) -> EvalResult<Val<'a>> {
        if let Some(known) = self.computed.borrow().get(name) {
            return known.clone();
        }
        meter.read(self.composites.len())?;
        let Some((name, program)) = self.composites.iter().rfind(|(known, _)| known == name) else {
            return fail(format_args!("no such key: {name}"));
        };
        let outcome = meter.apart(|meter| eval::run(program, self, meter)).map_err(|error| match error {
            EvalError::BudgetExhausted => error,
            _ => EvalError::new(format_args!("composited variable {name:?} fails to evaluate: {error}")),
        });
        if !matches!(outcome, Err(EvalError::BudgetExhausted)) {
            self.computed.borrow_mut().insert(name, outcome.clone());
        }
        outcome
    }
}
