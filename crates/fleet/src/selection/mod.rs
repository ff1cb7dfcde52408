//! A request's three selectors, which speak of clusters as well as of objects.

#[cfg(test)]
mod tests;

use roadstead_api::Result;
use roadstead_model::selector::{FieldRequirement, Operator, Requirement};
use roadstead_model::{FieldSelector, Selector, Status, Str};

use crate::Member;
use crate::merged::NamespaceGrants;
use crate::names::{self, CLUSTER_LABEL};

/// The prefix of a label selector's keys that are about the Cluster's labels.
const CLUSTER_PREFIX: &str = "cluster.roadstead.dev/";

/// The fields whose values may end in `@cluster`. kubectl puts a node's name where an event has its uid.
const QUALIFIED_FIELDS: [&str; 9] = [
    "metadata.name",
    "metadata.namespace",
    "spec.nodeName",
    "involvedObject.name",
    "involvedObject.namespace",
    "involvedObject.uid",
    "regarding.name",
    "regarding.namespace",
    "regarding.uid",
];

/// Which objects of which clusters a request is about.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// The requirements on the labels of Clusters, among which [`CLUSTER_LABEL`] is their name.
    clusters: Vec<Requirement>,
    labels: Vec<LabelTerm>,
    fields: Vec<(FieldRequirement, Option<Str>)>,
}

#[derive(Clone, Debug)]
struct LabelTerm {
    key: Str,
    operator: Operator,
    /// The values, each with the cluster that it is for, if it names one.
    values: Vec<(Str, Option<Str>)>,
}

/// The selectors as one member would understand them.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct MemberSelectors {
    pub labels: Selector,
    pub fields: FieldSelector,
    /// With `onlyPermitted`, for a member that refuses the caller all namespaces: which it does allow.
    pub namespaces: Option<NamespaceGrants>,
}

impl Selection {
    /// Parses the parameters `clusterSelector`, `labelSelector` and `fieldSelector`.
    pub fn parse(clusters: &str, labels: &str, fields: &str) -> Result<Self> {
        let clusters =
            Selector::parse(clusters).map_err(|why| Status::bad_request(format_args!("clusterSelector: {why}")))?;
        let mut selection = Self { clusters: clusters.requirements().to_vec(), ..Self::default() };
        selection.read_labels(labels)?;
        let fields = FieldSelector::parse(fields).map_err(Status::bad_request)?;
        let involves_node = fields.required("involvedObject.kind") == Some("Node");
        for mut field in fields.requirements {
            let parts = match field.field.as_str() {
                "spec.nodeName" => names::split_node(&field.value),
                "involvedObject.name" | "involvedObject.uid" if involves_node => names::split_node(&field.value),
                other => names::split(&field.value).filter(|_| QUALIFIED_FIELDS.contains(&other)),
            };
            let mut cluster = None;
            if let Some((bare, named)) = parts {
                cluster = Some(Str::from(named));
                let length = bare.len();
                field.value.truncate(length);
            }
            selection.fields.push((field, cluster));
        }
        Ok(selection)
    }

    /// Every object of the clusters that match a selector.
    pub(crate) fn of_clusters(selector: &Selector) -> Self {
        Self { clusters: selector.requirements().to_vec(), ..Self::default() }
    }

    /// Parses a label selector. The parser refuses an `@`, so values that have one are replaced by placeholders first.
    fn read_labels(&mut self, text: &str) -> Result<()> {
        let is_syntax = |c: char| ",()=!<>".contains(c) || c.is_whitespace();
        let stand_in = |index: usize| format!("qualified.value.{index}");
        let mut plain = String::new();
        let mut qualified = Vec::new();
        for piece in text.split_inclusive(is_syntax) {
            let word = piece.trim_end_matches(is_syntax);
            plain += &names::split(word).map_or_else(|| word.to_owned(), |_| stand_in(qualified.len()));
            plain += &piece[word.len()..];
            qualified.extend(names::split(word));
        }
        let restored = |value: &str| qualified.get(value.strip_prefix("qualified.value.")?.parse::<usize>().ok()?);
        for requirement in Selector::parse(&plain).map_err(Status::bad_request)?.requirements() {
            let key = requirement.key();
            let operator = requirement.operator();
            let value = |value: &Str| match restored(value) {
                Some((bare, cluster)) => ((*bare).into(), Some((*cluster).into())),
                None => (value.clone(), None),
            };
            let values: Vec<(Str, Option<Str>)> = requirement.values().iter().map(value).collect();
            let of_cluster = key.strip_prefix(CLUSTER_PREFIX).or((key == CLUSTER_LABEL).then_some(key));
            if restored(key).is_some() || (of_cluster.is_some() && values.iter().any(|(_, cluster)| cluster.is_some()))
            {
                return Err(Status::bad_request(
                    "in a label selector, only the value of an object's label can have an @",
                ));
            }
            let bare = values.iter().map(|(value, _)| value.clone()).collect();
            let checked = Requirement::new(of_cluster.unwrap_or(key), operator, bare).map_err(Status::bad_request)?;
            match of_cluster {
                Some(_) => self.clusters.push(checked),
                None => self.labels.push(LabelTerm { key: key.into(), operator, values }),
            }
        }
        Ok(())
    }

    /// Removes and returns the requirements whose field is a JSONPath.
    pub(crate) fn take_paths(&mut self) -> Vec<FieldRequirement> {
        self.fields.extract_if(.., |(field, _)| field.is_path()).map(|(field, _)| field).collect()
    }

    /// Adds the requirement that a field has this value, in this cluster.
    pub(crate) fn require(&mut self, field: &str, value: &str, cluster: &str) {
        self.fields
            .push((FieldRequirement { field: field.into(), value: value.into(), equal: true }, Some(cluster.into())));
    }

    /// Whether a cluster with this name and these labels is chosen.
    pub(crate) fn chooses<'a>(&self, name: &'a str, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.clusters.iter().all(|it| it.accepts(if it.key() == CLUSTER_LABEL { Some(name) } else { label(it.key()) }))
    }

    /// The selectors for a member, unless it is not chosen.
    pub(crate) fn for_member(&self, member: &Member) -> Option<MemberSelectors> {
        if !self.chooses(member.name(), |key| member.labels()[key].as_str()) {
            return None;
        }
        self.in_cluster(member.name())
    }

    /// The selectors for a cluster's objects, whatever its labels; `None` if they name only others.
    pub(crate) fn in_cluster(&self, cluster: &str) -> Option<MemberSelectors> {
        let applies = |only: &Option<Str>| only.as_ref().is_none_or(|only| only == cluster);
        let mut labels = Vec::new();
        let mut fields = Vec::new();
        for term in &self.labels {
            let values: Vec<_> = term.values.iter().filter(|(_, only)| applies(only)).map(|it| it.0.clone()).collect();
            if !values.is_empty() || term.values.is_empty() {
                labels.push(Requirement::new(&term.key, term.operator, values).ok()?);
            } else if !term.is_negative() {
                return None;
            }
        }
        for (field, only) in &self.fields {
            if applies(only) {
                fields.push(field.clone());
            } else if field.equal {
                return None;
            }
        }
        let (labels, fields) = (labels.into_iter().collect(), FieldSelector { requirements: fields });
        Some(MemberSelectors { labels, fields, namespaces: None })
    }

    /// Whether the request says which clusters it means, even if that is all of them.
    pub(crate) fn has_cluster_requirement(&self) -> bool {
        let confines = |term: &LabelTerm| {
            !term.is_negative() && !term.values.is_empty() && term.values.iter().all(|(_, only)| only.is_some())
        };
        !self.clusters.is_empty()
            || self.labels.iter().any(confines)
            || self.fields.iter().any(|(field, only)| field.equal && only.is_some())
    }

    /// The clusters that follow an `@`.
    pub(crate) fn named_clusters(&self) -> impl Iterator<Item = &str> {
        let of_labels = self.labels.iter().flat_map(|term| &term.values).map(|(_, only)| only);
        of_labels.chain(self.fields.iter().map(|(_, only)| only)).filter_map(Option::as_deref)
    }

    /// The names of the fields that are selected on.
    pub(crate) fn fields(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|(field, _)| field.field.as_str())
    }

    /// The value that a field must have, and the cluster that it names.
    pub(crate) fn required(&self, name: &str) -> Option<(&str, Option<&str>)> {
        let (field, only) = self.fields.iter().find(|(field, _)| field.equal && field.field == name)?;
        Some((&field.value, only.as_deref()))
    }

    /// A label that every selected object has.
    pub(crate) fn required_label(&self) -> Option<(&str, &str)> {
        let own = self.labels.iter().find(|term| term.operator == Operator::Equals);
        let cluster = self.clusters.iter().find(|it| it.key() == CLUSTER_LABEL && it.operator() == Operator::Equals);
        let own = own.and_then(|term| Some((term.key.as_str(), term.values.first()?.0.as_str())));
        own.or_else(|| Some((CLUSTER_LABEL, cluster?.values().first()?.as_str())))
    }

    /// Warnings about the labels and values that no member has. `env!=prod` with a typo in either word selects prod.
    pub(crate) fn selector_warnings(&self, members: &[&Member]) -> Vec<String> {
        let mut warnings = Vec::new();
        for requirement in &self.clusters {
            let key = requirement.key();
            let label = |member: &&'_ Member| -> Option<Str> {
                if key == CLUSTER_LABEL {
                    Some(member.name().into())
                } else {
                    member.labels()[key].as_str().map(Str::from)
                }
            };
            let present: Vec<_> = members.iter().filter_map(label).collect();
            if present.is_empty() {
                warnings.push(format!("no cluster has the label {key:?}"));
            } else if !matches!(requirement.operator(), Operator::GreaterThan | Operator::LessThan) {
                let absent = requirement.values().iter().filter(|value| !present.contains(value));
                warnings.extend(absent.map(|value| format!("no cluster has the label \"{key}={value}\"")));
            }
        }
        warnings
    }
}

impl LabelTerm {
    fn is_negative(&self) -> bool {
        matches!(self.operator, Operator::NotEquals | Operator::NotIn)
    }
}

impl MemberSelectors {
    /// The parameters of a URL, each followed by `&`.
    pub fn query(&self) -> String {
        let field =
            |it: &FieldRequirement| format!("{}{}={}", it.field, if it.equal { "" } else { "!" }, escaped(&it.value));
        let fields = self.fields.requirements.iter().map(field).collect::<Vec<_>>().join(",");
        let parameters = [("labelSelector", self.labels.to_string()), ("fieldSelector", fields)];
        let given = parameters.iter().filter(|(_, text)| !text.is_empty());
        given.map(|(name, text)| format!("{name}={}&", roadstead_outbound::escape(text))).collect()
    }
}

/// A value as a field selector spells it.
pub(crate) fn escaped(value: &str) -> String {
    value.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=")
}
