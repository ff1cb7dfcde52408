//! The command line of `roadstead get`.

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, ValueEnum};

use crate::client::ConnectionFlags;

const EXAMPLES: &str = r#"Examples:
  roadstead get pods -A --filter "self.spec.containers.exists(c, c.image.startsWith('nginx:'))"
  roadstead get pods --fleet -A --field-selector '.spec.containers[*].image=nginx:1.27' -o wide
  roadstead get events --sort-by .lastTimestamp --sort-order desc --limit 10
  roadstead get deploy,svc --only-permitted
  roadstead get deploy/web -n shop -o yaml --fields .spec.replicas,.status"#;

/// The flags that choose among the objects of a type, and so do not go with names.
pub const CHOOSING: &str = "-A, -l, --field-selector, --filter, --sort-by, --sort-order, --limit and --only-permitted";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct GetFlags {
    /// TYPE[,TYPE...] [NAME...] or TYPE/NAME..., as for kubectl
    #[arg(value_name = "TARGET", required = true)]
    pub words: Vec<String>,

    /// The namespace [default: the context's]
    #[arg(short, long, value_parser = NonEmptyStringValueParser::new())]
    pub namespace: Option<String>,

    /// List in all namespaces
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,

    /// List in all namespaces in which you may, where -A would be forbidden
    #[arg(long, conflicts_with = "namespace")]
    pub only_permitted: bool,

    /// Ask all members of the hub's fleet. -l cluster.roadstead.dev/KEY=VALUE chooses among them
    #[arg(long)]
    pub fleet: bool,

    /// A label selector, such as app=web
    #[arg(short = 'l', long)]
    pub selector: Option<String>,

    /// A field selector. A key that begins with a dot is a JSONPath
    #[arg(long, value_name = "SELECTOR")]
    pub field_selector: Option<String>,

    /// A CEL expression about the object `self`; may be repeated, and all must hold
    #[arg(long = "filter", value_name = "EXPRESSION", value_parser = NonEmptyStringValueParser::new())]
    pub filters: Vec<String>,

    /// A JSONPath to sort by, such as .metadata.creationTimestamp
    #[arg(long, value_name = "PATH", value_parser = NonEmptyStringValueParser::new())]
    pub sort_by: Option<String>,

    /// The direction of the order [default: asc]
    #[arg(long, value_name = "ORDER", value_parser = ["asc", "desc"])]
    pub sort_order: Option<String>,

    /// Print only the first so many objects of each type
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u64).range(1..))]
    pub limit: Option<u64>,

    /// How many objects to ask for at a time; 0 for all
    #[arg(long, value_name = "COUNT", default_value_t = 500)]
    pub chunk_size: u64,

    /// What to print [default: a table]
    #[arg(short, long, value_name = "FORMAT")]
    pub output: Option<Format>,

    /// With -o json or yaml: only these JSONPaths, separated by commas
    #[arg(long, value_name = "PATHS", value_parser = NonEmptyStringValueParser::new())]
    pub fields: Option<String>,

    /// With -o json or yaml: keep managedFields
    #[arg(long)]
    pub show_managed_fields: bool,

    /// Leave out the first line of a table
    #[arg(long)]
    pub no_headers: bool,

    /// Add a column of labels to a table
    #[arg(long)]
    pub show_labels: bool,

    #[command(flatten)]
    pub connection: ConnectionFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Wide,
    Json,
    Yaml,
    Name,
}

impl GetFlags {
    pub fn spans_namespaces(&self) -> bool {
        self.all_namespaces || self.only_permitted
    }

    /// Whether it has any of [`CHOOSING`].
    pub fn chooses(&self) -> bool {
        self.spans_namespaces()
            || self.limit.is_some()
            || !self.filters.is_empty()
            || [&self.selector, &self.field_selector, &self.sort_by, &self.sort_order].iter().any(|it| it.is_some())
    }

    /// The parameters that any Kubernetes understands.
    pub fn selectors(&self) -> Vec<(&'static str, &str)> {
        given([("labelSelector", &self.selector), ("fieldSelector", &self.field_selector)]).collect()
    }

    /// The parameters that only Roadstead does.
    pub fn query(&self) -> Vec<(&'static str, &str)> {
        let single = given([("sortBy", &self.sort_by), ("sortOrder", &self.sort_order), ("fields", &self.fields)]);
        let filters = self.filters.iter().map(|filter| ("filter", filter.as_str()));
        single.chain(filters).chain(self.only_permitted.then_some(("onlyPermitted", "true"))).collect()
    }
}

fn given<'a, const COUNT: usize>(
    parameters: [(&'static str, &'a Option<String>); COUNT],
) -> impl Iterator<Item = (&'static str, &'a str)> {
    parameters.into_iter().filter_map(|(name, value)| Some((name, value.as_deref()?)))
}
