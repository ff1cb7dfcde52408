//! The routes of resources: from HTTP to a verb of the API, and from its answer back.

pub(crate) mod body;
pub(crate) mod changes;
mod components;
mod encoding_cache;
pub(crate) mod fleet;
pub(crate) mod history;
mod list;
mod operation;
mod options;
pub(crate) mod permitted;
pub(crate) mod plans;
mod present;
pub(crate) mod query;
mod row;
mod watch;

use http::Method;
use hyper::body::Incoming;
use roadstead_api::{Api, DeletionPropagation, ListOptions, Object, Page, Result, Target, UnsafeDelete};
use roadstead_model::{Gate, Status};

use crate::audit;
use crate::finish::{finish, finish_watch};
use crate::reply::Reply;
use crate::route::{Route, Verb};
use crate::router::RequestContext;
use crate::server_info::ServerInfo;
pub(crate) use components::OwnComponents;
pub(crate) use encoding_cache::install;
use permitted::PermittedNamespaces;
use present::Presenter;

/// Answers an authorized request for a resource.
pub(crate) async fn handle(
    api: &Api,
    server_info: &ServerInfo,
    context: &mut RequestContext<'_>,
    body: Incoming,
) -> Result<Reply> {
    let (headers, route) = (&context.head.headers, context.route);
    let mut target = match find_target(api, route) {
        // Another replica may have acknowledged the CRD a moment ago.
        Err(error) if error.is_not_found() && Box::pin(api.latest()).await.is_ok() => find_target(api, route)?,
        found => found?,
    };
    if context.head.method == Method::HEAD && target.resource.crd_name().is_none() {
        return Err(wrong_method());
    }
    let (query, metrics) = (&route.query, &server_info.metrics);
    target.only = api.authorizer().confinement(&context.call.user, &route.attributes());
    if let Some(warning) = &target.resource.deprecation {
        context.call.warn(warning.as_str());
    }
    let presenter = Presenter::negotiate(api, headers, route, &target)?;
    if let Some(goal) = query.all("waitFor").next() {
        let _counted = metrics.requests.watching(route);
        let answer = Box::pin(operation::wait(api, &context.call.user, route, &target, goal)).await?;
        audit::object(&mut context.call, &target.resource, &answer.object).await?;
        return Ok(finish(headers, query, presenter.object(answer.code, answer.object).await?));
    }
    // Every verb but get is boxed, so that a get does not pay for moving their much larger futures.
    let reply = match route.verb {
        _ if components::is_asked_for(&target) => {
            Box::pin(server_info.components.answer(api, context, presenter)).await?
        }
        Verb::Get => {
            let object = api.get(&target, options::revision(query)?).await?;
            audit::object(&mut context.call, &target.resource, &object).await?;
            query::acknowledge(context, &presenter, None);
            presenter.object(200, object).await?
        }
        Verb::Watch => return Box::pin(begin_watch(api, server_info, context, presenter)).await,
        Verb::List | Verb::DeleteCollection => Box::pin(collection(api, context, presenter, body)).await?,
        _ => Box::pin(write(api, context, presenter, body)).await?,
    };
    Ok(finish(headers, query, reply))
}

/// The options of a list or a watch, with its query.
fn selection(presenter: &Presenter, route: &Route<'_>) -> Result<ListOptions> {
    let mut options = options::list(&route.query)?;
    options.query = query::parse(presenter, route, options.fields.take_paths())?;
    Ok(options)
}

async fn begin_watch(
    api: &Api,
    server_info: &ServerInfo,
    context: &mut RequestContext<'_>,
    presenter: Presenter,
) -> Result<Reply> {
    let (route, requests) = (context.route, &server_info.metrics.requests);
    let options = selection(&presenter, route)?;
    query::acknowledge(context, &presenter, options.query.as_deref());
    let turns = options.query.as_ref().map(|_| context.bulk_queue());
    let fills_informer = options.send_initial_events == Some(true) && options.bookmarks;

    let reply = if permitted::is_asked_for(route) {
        let permitted = PermittedNamespaces::find(api, &context.call.user, route).await?;
        let watcher = permitted.watch(&presenter.target, options).await?;
        watch::reply(presenter, watcher, turns, Some(requests.watching(route)))
    } else {
        let watcher = api.watch(&presenter.target, &options).await?;
        watch::reply(presenter, watcher, turns, Some(requests.watching(route)))
    };
    let may_compress = fills_informer && api.features().is_on(Gate::WatchListCompression);
    Ok(if may_compress { finish_watch(&context.head.headers, reply) } else { reply })
}

async fn list_by_query(
    api: &Api,
    context: &RequestContext<'_>,
    target: &Target,
    options: &ListOptions,
) -> Result<Page> {
    if !permitted::is_asked_for(context.route) {
        return api.list(target, options).await;
    }
    PermittedNamespaces::find(api, &context.call.user, context.route).await?.list(target, options.clone()).await
}

async fn collection(
    api: &Api,
    context: &mut RequestContext<'_>,
    presenter: Presenter,
    body: Incoming,
) -> Result<Reply> {
    let bulk_queue = context.bulk_queue();
    let (head, route) = (context.head, context.route);
    let (target, selection) = (&presenter.target, selection(&presenter, route)?);
    let page = match route.verb {
        Verb::List if selection.query.is_some() => {
            bulk_queue.run_in_pieces(Box::pin(list_by_query(api, context, target, &selection))).await?
        }
        // A list that may have to wait for its version must not hold up the caller's others.
        Verb::List if selection.revision > Some(api.store().revision()) => api.list(target, &selection).await?,
        Verb::List => bulk_queue.run(api.list(target, &selection)).await?,
        _ => {
            let call = &mut context.call;
            let options = options::delete(call, &head.headers, route, &body::read(body).await?, api.features())?;
            call.deletes_collection = true;
            api.delete_collection(call, target, &selection, &options).await?
        }
    };
    query::acknowledge(context, &presenter, selection.query.as_deref());
    audit::page(&mut context.call, &target.resource, &page).await?;
    list::reply(presenter, page, bulk_queue).await
}

async fn write(api: &Api, context: &mut RequestContext<'_>, presenter: Presenter, body: Incoming) -> Result<Reply> {
    let RequestContext { head, route, call, .. } = context;
    let (headers, query, target) = (&head.headers, &route.query, &presenter.target);
    let bytes = body::read(body).await?;
    let follower;
    let answer = match route.verb {
        Verb::Create | Verb::Update => {
            let encoding = body::encoding(headers)?;
            options::write(call, headers, route, None)?;
            follower = operation::follow(call, headers, route, target)?;
            let document = body::decode(encoding, &bytes, target.form())?;
            audit::body(call, &document.value);
            match route.verb {
                Verb::Create => api.create(call, target, document).await?,
                _ => api.update(call, target, document).await?,
            }
        }
        Verb::Patch => {
            let patch = body::patch_type(headers, query, &target.resource.form)?;
            options::write(call, headers, route, Some(patch))?;
            follower = operation::follow(call, headers, route, target)?;
            let document = body::decode_patch(patch, &bytes)?;
            audit::body(call, &document.value);
            api.patch(call, target, patch, document).await?
        }
        _ => {
            let mut options = options::delete(call, headers, route, &bytes, api.features())?;
            if UnsafeDelete::is_asked_for(&call.options, api.features()) {
                let answer = Box::pin(api.delete_unreadable(call, target)).await?;
                return presenter.object(answer.code, answer.object).await;
            }
            follower = operation::follow(call, headers, route, target)?;
            if follower.is_some() {
                options.propagation.get_or_insert(DeletionPropagation::Foreground);
            }
            api.delete(call, target, &options).await?
        }
    };
    audit::object(call, &target.resource, &answer.object).await?;
    let operation = match &answer.object {
        // A new Operation needs no second one to follow it: `respond-async` returns the Operation itself.
        Object::Stored(record)
            if answer.code == 201 && roadstead_operations::is_operations(target) && !call.dry_run =>
        {
            operation::is_preferred(headers).then_some(record)
        }
        _ => follower.as_ref().and_then(|follower| follower.operation()),
    };
    match operation {
        Some(operation) => operation::accepted(api, route, &presenter, operation.clone()).await,
        None => presenter.object(answer.code, answer.object).await,
    }
}

/// What the path names, if it exists and takes the verb.
fn find_target(api: &Api, route: &Route<'_>) -> Result<Target> {
    let catalog = api.catalog();
    let resource = catalog.find(&route.group, &route.version, &route.resource).ok_or_else(Status::no_route)?;
    let spans_namespaces = resource.namespaced && route.namespace.is_empty();
    if (!resource.namespaced && !route.namespace.is_empty()) || (spans_namespaces && !route.name.is_empty()) {
        return Err(Status::no_route());
    }
    let mut target = Target::new(resource.clone(), &route.namespace, &route.name);
    if !route.subresource.is_empty() {
        // The status of a custom resource whose CRD has none is missing as the object would be.
        let missing = || match resource.crd_name() {
            Some(_) => Status::not_found(&resource.name, &route.name),
            None => Status::no_route(),
        };
        target = target.subresource(&route.subresource).ok_or_else(missing)?;
    }
    if route.has_tail {
        return Err(Status::no_route());
    }
    let verbs = target.subresource.as_ref().map_or(&resource.verbs, |subresource| &subresource.verbs);
    let fits_path = match route.verb {
        Verb::List | Verb::Watch => true,
        Verb::Create => !spans_namespaces && route.name.is_empty() == route.subresource.is_empty(),
        Verb::DeleteCollection => !spans_namespaces,
        _ => !route.name.is_empty(),
    };
    if !fits_path || !verbs.iter().any(|verb| verb == route.verb.as_str()) {
        return Err(wrong_method());
    }
    if route.verb != Verb::Watch {
        check_name(&route.name)?;
    }
    Ok(target)
}

/// Refuses a name that no object of any kind can have.
fn check_name(name: &str) -> Result<()> {
    let why = match name {
        "." | ".." => format!("may not be '{name}'"),
        _ if name.contains('%') => "may not contain '%'".into(),
        _ => return Ok(()),
    };
    Err(Status::bad_request(format_args!("Name parameter invalid: {name:?}: {why}")))
}

pub(crate) fn wrong_method() -> Status {
    Status::method_not_allowed("the server does not allow this method on the requested resource").about("", "", "")
}
