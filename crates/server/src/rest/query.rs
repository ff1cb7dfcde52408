//! The parameters of queries, which are read alike for a cluster and for `/fleet`.

use std::sync::Arc;

use http::{HeaderName, HeaderValue};
use roadstead_api::Result;
use roadstead_api::query::{ObjectQuery, Projection, QueryParameters};
use roadstead_model::selector::FieldRequirement;
use roadstead_model::{FieldSelector, Status};

use super::permitted;
use super::present::Presenter;
use crate::route::{Query, Route, Verb};
use crate::router::RequestContext;

/// Says that a reply follows its request's query. Other servers ignore parameters that they do not know, and a client
/// would take all objects for the matches.
const APPLIED: HeaderName = HeaderName::from_static("roadstead-query");

const PARAMETERS: [&str; 5] = ["filter", "sortBy", "sortOrder", "fields", "onlyPermitted"];

fn values<'q>(query: &'q Query<'_>, name: &str) -> Vec<&'q str> {
    query.all(name).filter(|value| !value.is_empty()).collect()
}

/// The query of a list or a watch, if it has one. `paths` are the JSONPaths of its field selector.
pub(super) fn parse(
    presenter: &Presenter,
    route: &Route<'_>,
    paths: Vec<FieldRequirement>,
) -> Result<Option<Arc<ObjectQuery>>> {
    let (sort_by, sort_order) = (route.query.get("sortBy"), route.query.get("sortOrder"));
    let (filters, is_sorted) = (values(&route.query, "filter"), sort_by.or(sort_order).is_some());
    if filters.is_empty() && paths.is_empty() && !is_sorted && !permitted::is_asked_for(route) {
        return Ok(None);
    }
    if is_sorted && route.verb == Verb::Watch {
        return Err(Status::bad_request("sortBy and sortOrder are for lists: a watch is in the order of its changes"));
    }
    let parameters = QueryParameters { filters, paths, sort_by, sort_order };
    Ok(Some(Arc::new(ObjectQuery::new(&presenter.api, &presenter.target.resource, &parameters)?)))
}

/// `?fields=`
pub(super) fn projection(query: &Query<'_>) -> Result<Option<Arc<Projection>>> {
    Ok(Projection::parse(&values(query, "fields"))?.map(Arc::new))
}

/// Gives the reply to a query its header and its warnings.
pub(super) fn acknowledge(context: &mut RequestContext<'_>, presenter: &Presenter, query: Option<&ObjectQuery>) {
    let projection = presenter.projection.as_deref();
    if query.is_none() && projection.is_none() {
        return;
    }
    let of_fields = projection.map(|projection| projection.warnings(presenter.target.form()));
    for warning in query.map(ObjectQuery::warnings).into_iter().chain(of_fields).flatten() {
        context.call.warn(warning);
    }
    context.headers.insert(APPLIED, HeaderValue::from_static("applied"));
}

/// Refuses a query on the deletion of a collection, wherever that is bound. A member or an aggregated server would ignore
/// it and delete everything. So would Kubernetes, for a client that had come to rely on it here.
pub(crate) fn refuse_on_deletion(route: &Route<'_>) -> Result<()> {
    if route.verb != Verb::DeleteCollection {
        return Ok(());
    }
    let has_path = |text| FieldSelector::parse(text).is_ok_and(|it| it.requirements.iter().any(|it| it.is_path()));
    // An empty one counts too: it is what a script's unset variable leaves.
    let parameter = PARAMETERS.into_iter().find(|name| route.query.all(name).next().is_some());
    match parameter.or_else(|| route.query.all("fieldSelector").any(has_path).then_some("a JSONPath")) {
        None => Ok(()),
        Some(what) => Err(Status::bad_request(format_args!(
            "the deletion of a collection does not take {what}, so nothing is deleted: list with it, and delete the \
             objects by name"
        ))),
    }
}
