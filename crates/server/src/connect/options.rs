//! The parameters of a pod's log and streams: read from the caller's URL, and written into the kubelet's.

use roadstead_api::Result;
use roadstead_model::{Cursor, GroupKind, Report, Status, Value, time};

use crate::route::Query;

#[derive(Clone, Copy)]
enum ParameterType {
    Text,
    Texts,
    /// A boolean, with the value that tells the kubelet that it is set.
    Flag(&'static str),
    Number,
    Time,
    Ports,
}

/// For each parameter its name, its name at the kubelet (empty if it does not go there), and its type.
pub(super) struct Parameters(&'static [(&'static str, &'static str, ParameterType)]);

pub(super) const LOG: Parameters = Parameters(&[
    ("container", "", ParameterType::Text),
    ("follow", "follow", ParameterType::Flag("true")),
    ("insecureSkipTLSVerifyBackend", "", ParameterType::Flag("true")),
    ("limitBytes", "limitBytes", ParameterType::Number),
    ("previous", "previous", ParameterType::Flag("true")),
    ("sinceSeconds", "sinceSeconds", ParameterType::Number),
    ("sinceTime", "sinceTime", ParameterType::Time),
    ("stream", "", ParameterType::Text),
    ("tailLines", "tailLines", ParameterType::Number),
    ("timestamps", "timestamps", ParameterType::Flag("true")),
]);

pub(super) const EXEC: Parameters = Parameters(&[
    ("command", "command", ParameterType::Texts),
    ("container", "", ParameterType::Text),
    ("stderr", "error", ParameterType::Flag("1")),
    ("stdin", "input", ParameterType::Flag("1")),
    ("stdout", "output", ParameterType::Flag("1")),
    ("tty", "tty", ParameterType::Flag("1")),
]);

/// The parameters of `attach`, which are those of `exec` without the command.
pub(super) const ATTACH: Parameters = Parameters(EXEC.0.split_at(1).1);

pub(super) const PORT_FORWARD: Parameters = Parameters(&[("ports", "port", ParameterType::Ports)]);

impl Parameters {
    /// The options object, such as a `PodExecOptions`.
    pub fn read(&self, query: &Query<'_>) -> Result<Value> {
        let mut options = Value::object();
        for &(name, _, kind) in self.0.iter().filter(|(name, ..)| query.all(name).next().is_some()) {
            let unfit = |what, text: &str| Status::bad_request(format_args!("{name} must be {what}, not {text:?}"));
            let value: Value = match (kind, query.get(name)) {
                (ParameterType::Flag(_), _) => query.flag(name).filter(|is_set| *is_set).into(),
                (ParameterType::Texts, _) => query.all(name).collect(),
                (_, None) => Value::Null,
                (ParameterType::Text, Some(text)) => text.into(),
                (ParameterType::Number, Some(text)) => {
                    text.parse::<i64>().map_err(|_| unfit("an integer", text))?.into()
                }
                (ParameterType::Time, Some(text)) => {
                    time::parse(text).ok_or_else(|| unfit("an RFC 3339 time", text))?.into()
                }
                (ParameterType::Ports, Some(_)) => (query.all(name).flat_map(|list| list.split(',')))
                    .map(|text| text.parse::<u16>().map_err(|_| unfit("port numbers", text)))
                    .collect::<Result<_>>()?,
            };
            options.make_object().insert_unless_null(name, value);
        }
        Ok(options)
    }

    /// The query for the kubelet, with its `?` unless it is empty.
    pub fn write(&self, options: &Value) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        for &(name, theirs, kind) in self.0.iter().filter(|(name, theirs, _)| options.has(name) && !theirs.is_empty()) {
            let value = &options[name];
            let words: Vec<String> = match kind {
                ParameterType::Text | ParameterType::Time => vec![value.str().into()],
                ParameterType::Texts => value.strs().map(String::from).collect(),
                ParameterType::Flag(word) => value.is_true().then(|| word.into()).into_iter().collect(),
                ParameterType::Number => vec![value.int().to_string()],
                ParameterType::Ports => vec![value.items().iter().map(Value::to_string).collect::<Vec<_>>().join(",")],
            };
            query.extend_pairs(words.iter().map(|word| (theirs, word)));
        }
        let query = query.finish();
        if query.is_empty() { query } else { format!("?{query}") }
    }
}

pub(super) fn validate_log(pod: &str, options: &Value) -> Result<()> {
    let report = Report::default();
    let root = Cursor::new(options, &report);
    for (name, least) in [("tailLines", 0), ("limitBytes", 1), ("sinceSeconds", 1)] {
        if let Some(number) = root.field(name).present() {
            number.at_least(least);
        }
    }
    if options.has("sinceSeconds") {
        root.field("sinceTime").absent("at most one of `sinceTime` or `sinceSeconds` may be specified");
    }
    root.field("stream").absent("may not be specified");
    let faults = report.take_faults();
    if faults.is_empty() { Ok(()) } else { Err(Status::invalid(&GroupKind::new("", "PodLogOptions"), pod, &faults)) }
}
