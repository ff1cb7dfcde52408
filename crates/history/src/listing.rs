//! ObjectHistory: the changes of an object, of a collection or of all in a namespace. Also the purge of an object's.

use std::collections::HashMap;

use roadstead_access::authz::Attributes;
use roadstead_api::{Api, Call, Catalog, Resource, Result, Target};
use roadstead_kinds::roadstead::API_VERSION;
use roadstead_model::time::{self, Timestamp};
use roadstead_model::{Status, Str, User, Value, json, value};
use roadstead_store::journal::{Query, Subject};
use roadstead_store::{Key, Record, Revision, stored};

use crate::note::Action;
use crate::past::{self, PastChange};
use crate::reach::{self, Horizon, VERB};
use crate::{NAMESPACES, secrets};

const DEFAULT_LIMIT: usize = 500;

/// How many pages of the journal one request reads while they have nothing for it. It then answers with an empty page.
const MAX_EMPTY_READS: usize = 20;

/// Which changes are wanted.
#[derive(Debug, Default)]
pub struct HistoryOptions {
    /// Only those at or after this time.
    pub since: Option<Timestamp>,
    /// At most this many.
    pub limit: Option<usize>,
    /// The `continue` of the page before.
    pub token: Option<String>,
}

/// The ObjectHistory of an object or a collection, as JSON. The caller has the verb on the target.
pub async fn list(api: &Api, user: &User, target: &Target, options: &HistoryOptions) -> Result<Vec<u8>> {
    past::require_journal(api)?;
    let key = target.key();
    let subject = if !key.name.is_empty() {
        Subject::Key(key.clone())
    } else if target.resource.namespaced && key.namespace.is_empty() {
        Subject::All
    } else {
        Subject::Namespace(key.namespace.to_string())
    };

    let horizon = Horizon::for_user(api, user, &key).await?;
    let page = read_page(api, subject, options, Selection::OneResource { name: &key.resource, horizon }).await?;

    // A mistyped name must not pass for an object that nobody has changed.
    let is_unknown = page.changes.is_empty() && page.token.is_none() && options.token.is_none();
    if is_unknown && !key.name.is_empty() && !is_known(api, &key, horizon).await? {
        return Err(Status::not_found(&target.resource.name, &key.name));
    }
    page.to_json(api, Some(&target.resource)).await
}

/// The ObjectHistory of everything in a namespace on whose resource the caller has the verb, as JSON. It authorizes the
/// call, and refuses one who has the verb on nothing there.
pub async fn list_namespace(api: &Api, call: &Call, namespace: &str, options: &HistoryOptions) -> Result<Vec<u8>> {
    let (catalog, user) = (api.catalog(), &*call.user);
    let mut covered = NAMESPACES;
    for resource in catalog.served().filter(|resource| resource.namespaced) {
        if reach::covers(api, user, &resource.stored_as, namespace).await? {
            covered = &resource.stored_as;
            break;
        }
    }
    api.authorize_call(call, &reach::attributes(covered, namespace)).await?;
    past::require_journal(api)?;

    let own = Horizon::of_namespace(api, namespace).await?;
    let selection = Selection::Permitted { user, namespace, own, horizons: HashMap::new() };
    let page = read_page(api, Subject::Namespace(namespace.into()), options, selection).await?;

    let key = Key::new(NAMESPACES, "", namespace);
    if page.changes.is_empty() && page.token.is_none() && !is_known(api, &key, Horizon::Unlimited).await? {
        return Err(Status::not_found(&api.builtin(NAMESPACES).name, namespace));
    }
    page.to_json(api, None).await
}

/// Removes all of an object's history, and returns how many changes that were. It authorizes the call.
///
/// A purge also removes the record of who did what, so a right within the object's namespace is not enough.
pub async fn purge(api: &Api, call: &Call, asked: &Attributes<'_>, key: &Key) -> Result<usize> {
    let everywhere = Attributes { namespace: "", ..*asked };
    api.authorize_call(call, &Attributes { verb: VERB, subresource: "", ..everywhere }).await?;
    api.authorize_call(call, &everywhere).await?;

    if !call.dry_run {
        return api.store().journal().purge(key).await.map_err(past::failure);
    }
    let (mut past, mut count) = (past::Past::of_object(api, key), 0);
    while past.next().await?.is_some() {
        count += 1;
    }
    Ok(count)
}

/// Whether an object exists, or has any history within the horizon.
async fn is_known(api: &Api, key: &Key, horizon: Horizon) -> Result<bool> {
    if api.snapshot().get(key).is_some() {
        return Ok(true);
    }
    let newest = past::read(api, &Query { limit: 1, ..Query::new(Subject::Key(key.clone())) }).await?;
    Ok(newest.entries.into_iter().any(|entry| horizon.shows(&PastChange::new(api, entry))))
}

/// Which of a subject's changes a request is shown.
enum Selection<'a> {
    OneResource {
        name: &'a str,
        horizon: Horizon,
    },
    /// Those of each resource on which the user has the verb.
    Permitted {
        user: &'a User,
        namespace: &'a str,
        /// Where today's namespace begins.
        own: Horizon,
        /// What has been found out about each resource.
        horizons: HashMap<Str, Option<Horizon>>,
    },
}

impl Selection<'_> {
    /// How far back the changes of a resource are shown, if at all.
    async fn horizon(&mut self, api: &Api, resource: &Str) -> Result<Option<Horizon>> {
        match self {
            Self::OneResource { name, horizon } => Ok((resource == *name).then_some(*horizon)),
            Self::Permitted { user, namespace, own, horizons } => {
                if let Some(known) = horizons.get(resource) {
                    return Ok(*known);
                }
                let horizon = match reach::covers(api, user, resource, namespace).await? {
                    true if reach::covers(api, user, resource, "").await? => Some(Horizon::Unlimited),
                    true => Some(*own),
                    false => None,
                };
                horizons.insert(resource.clone(), horizon);
                Ok(horizon)
            }
        }
    }
}

#[derive(Default)]
struct HistoryPage {
    changes: Vec<PastChange>,
    token: Option<String>,
    gaps_until: Revision,
}

async fn read_page(
    api: &Api,
    subject: Subject,
    options: &HistoryOptions,
    mut selection: Selection<'_>,
) -> Result<HistoryPage> {
    let cursor = options.token.as_deref().map(str::parse).transpose();
    let cursor = cursor.map_err(|_| Status::bad_request("continue is not a token that a page of history gave"))?;
    let mut query = Query { subject, since: options.since, limit: options.limit.unwrap_or(DEFAULT_LIMIT), cursor };

    let mut page = HistoryPage::default();
    for _ in 0..MAX_EMPTY_READS {
        let read = past::read(api, &query).await?;
        for entry in read.entries {
            let Some(horizon) = selection.horizon(api, &entry.key.resource).await? else { continue };
            page.changes.extend(Some(PastChange::new(api, entry)).filter(|change| horizon.shows(change)));
        }
        page.gaps_until = page.gaps_until.max(read.complete_after);
        query.cursor = read.next;
        if query.cursor.is_none() || !page.changes.is_empty() {
            break;
        }
    }
    page.token = query.cursor.map(|cursor| cursor.to_string());
    Ok(page)
}

impl HistoryPage {
    /// The items are encoded one by one, as the trees of a whole page would take many times its bytes.
    async fn to_json(&self, api: &Api, version: Option<&Resource>) -> Result<Vec<u8>> {
        let mut head = value!({"apiVersion": API_VERSION, "kind": "ObjectHistory", "metadata": {}});
        head.set("metadata.continue", self.token.as_ref());
        head.set("gapsUntil", (self.gaps_until.0 > 0).then(|| self.gaps_until.to_string()));

        let mut text = json::to_vec(&head);
        text.pop();
        text.extend_from_slice(br#","items":["#);
        let catalog = api.catalog();
        for (index, change) in self.changes.iter().enumerate() {
            if index > 0 {
                text.push(b',');
            }
            json::write(&item(&catalog, version, change).await?, &mut text);
        }
        text.extend_from_slice(b"]}\n");
        Ok(text)
    }
}

async fn item(catalog: &Catalog, version: Option<&Resource>, change: &PastChange) -> Result<Value> {
    let PastChange { key, note, revision, .. } = change;
    let mut item = value!({
        "resourceVersion": revision.to_string(),
        "time": time::format_micro(change.time),
        "user": &note.user,
        "action": note.action.name(),
        "resource": &key.resource,
        "name": &key.name,
    });
    item.set("namespace", Some(&key.namespace).filter(|namespace| !namespace.is_empty()));
    item.set("impersonator", note.impersonator.as_ref());
    item.set("operation", note.operation.as_ref());

    let previous = change.before.as_ref().filter(|_| note.action == Action::Update);
    if let Some(previous) = previous {
        item.set("previous", object(catalog, version, previous).await?);
    }
    if let Some(state) = change.state() {
        let mut object = object(catalog, version, state).await?;
        stored::set_revision(&mut object, *revision);
        if secrets::is_redacted(state) {
            for key in &note.changed_keys {
                object.entry("data").make_object().insert(key, secrets::CHANGED_PLACEHOLDER);
            }
        }
        item.set("object", object);
    }
    item.set("redacted", change.state().into_iter().chain(previous).any(secrets::is_redacted).then_some(true));
    Ok(item)
}

/// A state in the version asked for. Without one, or if its CRD no longer has the version from which to convert, it is
/// shown as it was stored.
async fn object(catalog: &Catalog, version: Option<&Resource>, state: &Record) -> Result<Value> {
    let is_convertible =
        |to: &&Resource| to.crd_name().is_none() || catalog.of_kind(state.version(), &to.form.kind).is_some();
    if let Some(resource) = version.filter(is_convertible) {
        return resource.read(state).await;
    }
    let mut object = stored::decode(state)?;
    object.set("kind", catalog.stored_as(&state.key().resource).map(|resource| &resource.form.kind));
    Ok(object)
}
