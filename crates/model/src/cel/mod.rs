//! The Common Expression Language as Kubernetes has it, for policies, custom resources and device selectors.
//!
//! An [`Environment`] declares variables and compiles source into a type-checked [`Program`], which runs directly over
//! the borrowed values of some [`Bindings`] and pays for its work from a [`Budget`].

#![allow(clippy::mutable_key_type, reason = "the key of a map is a scalar, though other values hold lazy patterns")]

mod access;
mod bindings;
mod budget;
mod check;
mod error;
mod escape;
mod eval;
mod library;
mod needs;
mod node;
mod schema;
mod shape;
mod stored;
mod syntax;
#[cfg(test)]
mod tests;
mod types;

pub use crate::Pattern;
pub use access::{Access, Authorizer, Decision};
pub use bindings::Bindings;
pub use budget::Budget;
pub use error::{CompileError, EvalError};
pub(crate) use library::formats::{is_duration, named_format};
pub(crate) use library::url::is_url_in;
pub use stored::StoredExpressions;
pub use types::{Bounded, MapType, ObjectType, Type};

use self::node::ExprNode;
use crate::{Features, Release, Str, Value, effort};

const COMPILE_STEPS_PER_BYTE: usize = 64;

/// What expressions may refer to.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    variables: Vec<(Str, Type)>,
    composites: Option<types::ObjectFields>,
    is_for_devices: bool,
    has_patch_types: bool,
    list_extensions: bool,
    is_stored: bool,
    features: Features,
    spared: StoredExpressions,
}

impl Environment {
    /// The language and its libraries, with no variables.
    pub fn new() -> Self {
        Self::default()
    }

    /// Declares a variable, or gives it another type.
    pub fn with(mut self, name: &str, declared: Type) -> Self {
        match self.variables.iter_mut().find(|(known, _)| known == name) {
            Some((_, known)) => *known = declared,
            None => self.variables.push((name.into(), declared)),
        }
        self
    }

    /// Declares `authorizer` and `authorizer.requestResource`, which [`Bindings::with_authorizer`] provides.
    pub fn with_authorizer(self) -> Self {
        self.with(access::AUTHORIZER, Type::Opaque("Authorizer"))
            .with(access::REQUEST_RESOURCE, Type::Opaque("ResourceCheck"))
    }

    /// Declares `variables.<name>`, which [`Bindings::with_composites`] provides.
    pub fn with_composite(mut self, name: &str, declared: Type) -> Self {
        self.composites.get_or_insert_default().insert(name.into(), declared);
        self
    }

    /// Allows `Object{…}`, `JSONPatch{…}` and `jsonpatch.escapeKey`, of which a policy's mutations are made.
    pub fn with_patch_types(self) -> Self {
        Self { has_patch_types: true, ..self }
    }

    /// Sets the environment up for device selectors. They alone have `cel.bind`, and know the size of an attribute by
    /// its name too.
    pub fn for_devices(self) -> Self {
        Self { is_for_devices: true, ..self }
    }

    /// Follows a cluster's release, in the functions that new expressions may use and in the estimate of their cost.
    pub fn under(self, features: Features) -> Self {
        Self { features, list_extensions: self.list_extensions || features.since(Release::V1_35), ..self }
    }

    /// Lets an update keep these expressions, although the release would refuse them as new ones.
    pub fn sparing(self, spared: &StoredExpressions) -> Self {
        Self { spared: spared.clone(), ..self }
    }

    /// Allows `slice`, `flatten`, `distinct`, `reverse`, `sort`, `sortBy` and `lists.range`. Kubernetes 1.34 runs them
    /// in expressions that are stored already, and refuses them in new ones.
    pub fn with_list_extensions(self) -> Self {
        Self { list_extensions: true, ..self }
    }

    /// Relaxes the environment for stored expressions. One whose literals would now be refused, such as
    /// `[int, string]`, still runs, so that it locks no object.
    pub fn for_stored(self) -> Self {
        Self { is_stored: true, ..self.with_list_extensions() }
    }

    /// Parses and type-checks an expression.
    pub fn compile(&self, source: &str) -> Result<Program, CompileError> {
        self.compile_as(source, &[])
    }

    /// Compiles an expression that must have one of the `expected` types, if any are given. `dyn` passes only if it is
    /// among them.
    pub fn compile_as(&self, source: &str, expected: &[Type]) -> Result<Program, CompileError> {
        effort::spend(source.len() * COMPILE_STEPS_PER_BYTE);
        let (program, bad_constant) = match check::compile(self, source) {
            Err(_) if self.spared.has(source) => check::compile(&self.clone().with_list_extensions(), source)?,
            compiled => compiled?,
        };
        if !expected.is_empty() && !expected.contains(&program.result) {
            return Err(CompileError::result_type(expected, &program.result));
        }
        match bad_constant {
            Some(cause) => Err(CompileError::Constant(cause)),
            None => Ok(program),
        }
    }
}

/// A compiled expression.
#[derive(Debug)]
pub struct Program {
    root: ExprNode,
    /// The variables that it mentions.
    variables: Box<[(Str, Type)]>,
    result: Type,
    cost: u64,
    /// The id in the syntax tree of what its most deeply nested loop runs over.
    innermost_loop: Option<u64>,
}

impl Program {
    /// The type of what it yields.
    pub fn result_type(&self) -> &Type {
        &self.result
    }

    /// Whether it mentions the variable.
    pub fn uses(&self, variable: &str) -> bool {
        self.variables.iter().any(|(name, _)| name == variable)
    }

    /// The parts of a variable whose values it may read, each as the names that lead there. A test of presence is no read.
    pub fn reads(&self, variable: &str) -> Vec<Vec<Str>> {
        let mut paths = Vec::new();
        if let Some(position) = self.variables.iter().position(|(name, _)| name == variable) {
            self.root.collect_reads(position, &mut paths);
        }
        paths
    }

    /// The most that one run can cost, given the sizes that the variables' schemas allow.
    pub fn estimated_cost(&self) -> u64 {
        self.cost
    }

    /// Words a complaint about its cost like a mistake in its `source`, at the loop that is nested most deeply.
    pub fn blame_for_cost(&self, source: &str, complaint: String) -> CompileError {
        let located = match self.innermost_loop {
            Some(id) => syntax::locate(source, vec![(id, complaint)]),
            None => vec![(0, complaint)],
        };
        CompileError::at_each(source, located)
    }

    /// Runs it. In the result bytes, times and quantities are spelled as in JSON, and an empty optional is null.
    pub fn evaluate(&self, bindings: &Bindings<'_>, budget: &mut Budget) -> Result<Value, EvalError> {
        budget.metered(|meter| {
            meter.follow(bindings.features.release());
            let result = eval::run(self, bindings, meter)?;
            eval::check_patch(&result, &self.result, meter)?;
            result.to_value(meter)
        })
    }
}
