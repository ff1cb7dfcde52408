//! What the expressions of webhooks and policies may refer to. Validation and admission both compile with it.

use std::sync::LazyLock;

use roadstead_model::cel::{CompileError, Environment, Program, StoredExpressions, Type};
use roadstead_model::{Features, Value};

/// The variables that every expression has.
static COMMON: LazyLock<Environment> = LazyLock::new(|| {
    let objects = Environment::new().with("object", Type::Dyn).with("oldObject", Type::Dyn);
    objects.with("request", request()).with("namespaceObject", namespace())
});

/// What an expression is for, which decides what it may refer to and what it must yield.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Yields a boolean, and cannot use `variables`.
    MatchCondition,
    /// Yields a boolean.
    Validation,
    /// Yields a string, and cannot use `authorizer`.
    Message,
    /// Yields a string or null.
    AuditValue,
    /// Yields an `Object`.
    ApplyConfiguration,
    /// Yields a list of `JSONPatch`.
    JsonPatch,
}

/// Compiles the expressions of one webhook or policy. They may use `object`, `oldObject`, `request`, `namespaceObject`
/// and `authorizer`, and in a policy `params` and `variables`.
pub struct Compiler {
    conditions: Environment,
    rules: Environment,
    messages: Environment,
}

impl Compiler {
    /// A compiler for the match conditions of a webhook.
    pub fn for_webhook() -> Self {
        Self::new(COMMON.clone())
    }

    /// A compiler for the policy with this `spec`. Its variables are still to be declared.
    pub fn for_policy(spec: &Value) -> Self {
        Self::new(if spec["paramKind"].is_set() { COMMON.clone().with("params", Type::Dyn) } else { COMMON.clone() })
    }

    /// A compiler that type-checks a policy against one kind and the kind of its parameters.
    pub(super) fn for_types(object: &Type, params: Option<&Type>) -> Self {
        let objects = COMMON.clone().with("object", object.clone()).with("oldObject", object.clone());
        Self::new(if let Some(params) = params { objects.with("params", params.clone()) } else { objects })
    }

    fn new(messages: Environment) -> Self {
        let rules = messages.clone().with_authorizer();
        Self { conditions: rules.clone(), rules, messages }
    }

    /// Sets the compiler up to validate a write in a cluster's release. `old` is the object that is being updated.
    pub fn for_write(self, features: Features, old: Option<&Value>) -> Self {
        let spared = StoredExpressions::of(old, features);
        let adapt = |environment: Environment| environment.under(features).sparing(&spared);
        Self { conditions: adapt(self.conditions), rules: adapt(self.rules), messages: adapt(self.messages) }
    }

    /// Allows the functions of every release, for expressions that validation has let in.
    pub(super) fn with_list_extensions(self) -> Self {
        Self { rules: self.rules.with_list_extensions(), ..self }
    }

    /// Relaxes the compiler for a webhook or a policy that is stored already.
    pub fn for_stored(self) -> Self {
        let Self { conditions, rules, messages } = self;
        Self { conditions: conditions.for_stored(), rules: rules.for_stored(), messages: messages.for_stored() }
    }

    /// Compiles a variable, and lets later expressions use it. One that does not compile is declared all the same.
    pub fn declare_variable(&mut self, name: &str, source: &str) -> Result<Program, CompileError> {
        let compiled = self.rules.compile(source);
        let declared = compiled.as_ref().map_or(Type::Dyn, |program| variable_type(program.result_type()));
        for environment in [&mut self.rules, &mut self.messages] {
            *environment = std::mem::take(environment).with_composite(name, declared.clone());
        }
        compiled
    }

    /// Compiles an expression of any type.
    pub(super) fn compile_any(&self, source: &str) -> Result<Program, CompileError> {
        self.rules.compile(source)
    }

    /// Compiles an expression that is not a variable, and checks its result type for the purpose.
    pub fn compile(&self, source: &str, purpose: Purpose) -> Result<Program, CompileError> {
        match purpose {
            Purpose::MatchCondition => self.conditions.compile_as(source, &[Type::Bool]),
            Purpose::Validation => self.rules.compile_as(source, &[Type::Bool]),
            Purpose::Message => self.messages.compile_as(source, &[Type::String]),
            Purpose::AuditValue => self.rules.compile_as(source, &[Type::String, Type::Null]),
            Purpose::ApplyConfiguration => self.mutations().compile_as(source, &[Type::apply_configuration()]),
            Purpose::JsonPatch => self.mutations().compile_as(source, &[Type::json_patch()]),
        }
    }

    fn mutations(&self) -> Environment {
        self.rules.clone().with_patch_types()
    }
}

/// A variable keeps the types that JSON has, and is `dyn` for any other.
fn variable_type(result: &Type) -> Type {
    match result.bare() {
        Type::List(item) => Type::list(variable_type(item)),
        Type::Map(entry) => Type::map(variable_type(&entry.key), variable_type(&entry.value)),
        Type::Object(_) | Type::Opaque(_) | Type::Optional(_) | Type::Type(_) => Type::Dyn,
        scalar => scalar.clone(),
    }
}

/// An object type with the string fields that `texts` lists, and some others.
fn object<const N: usize>(name: &'static str, texts: &str, others: [(&'static str, Type); N]) -> Type {
    Type::object(name, texts.split_whitespace().map(|field| (field, Type::String)).chain(others))
}

fn request() -> Type {
    let kind = object("kubernetes.GroupVersionKind", "group version kind", []);
    let resource = object("kubernetes.GroupVersionResource", "group version resource", []);
    let texts = Type::list(Type::String);
    let user = [("groups", texts.clone()), ("extra", Type::map(Type::String, texts))];
    let others = [
        ("kind", kind.clone()),
        ("requestKind", kind),
        ("resource", resource.clone()),
        ("requestResource", resource),
        ("userInfo", object("kubernetes.UserInfo", "username uid", user)),
        ("dryRun", Type::Bool),
        ("options", Type::Dyn),
    ];
    object("kubernetes.AdmissionRequest", "subResource requestSubResource name namespace operation", others)
}

fn namespace() -> Type {
    let texts = Type::list(Type::String);
    let table = Type::map(Type::String, Type::String);
    let metadata = [
        ("labels", table.clone()),
        ("annotations", table),
        ("creationTimestamp", Type::Timestamp),
        ("deletionTimestamp", Type::Timestamp),
        ("deletionGracePeriodSeconds", Type::Int),
        ("generation", Type::Int),
        ("finalizers", texts.clone()),
    ];
    let changed = [("lastTransitionTime", Type::Timestamp)];
    let conditions = Type::list(object("kubernetes.NamespaceCondition", "status type message reason", changed));
    // Kubernetes declares `UID` in capitals, so that no expression can read it.
    let parts = [
        (
            "metadata",
            object("kubernetes.NamespaceMetadata", "name generateName namespace UID resourceVersion", metadata),
        ),
        ("spec", object("kubernetes.NamespaceSpec", "", [("finalizers", texts)])),
        ("status", object("kubernetes.NamespaceStatus", "phase", [("conditions", conditions)])),
    ];
    object("kubernetes.Namespace", "", parts)
}
