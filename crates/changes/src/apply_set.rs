//! kubectl's ApplySet, with a Secret as its parent.
//!
//! Each member has a label with the set's id. The parent lists the members' kinds and namespaces, which is where the
//! next apply looks for those to prune. `kubectl apply --prune --applyset` reads and writes the same.

use std::collections::{BTreeSet, HashSet};

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use roadstead_api::in_process::attributes;
use roadstead_api::{Api, Call, Result, Target};
use roadstead_kinds::core::endpoints::follows_service;
use roadstead_kinds::roadstead::APPLY_SET_LABEL;
use roadstead_model::{Status, Str, Value, effort, value};
use roadstead_store::{Record, Scope, stored};

use crate::item::{Intent, Item};
use crate::pass::Pass;
use crate::reference::Reference;

const ID: &str = "applyset.kubernetes.io/id";
const TOOLING: &str = "applyset.kubernetes.io/tooling";
const KINDS: &str = "applyset.kubernetes.io/contains-group-kinds";
const NAMESPACES: &str = "applyset.kubernetes.io/additional-namespaces";

/// A digest of the members' names. Each change of membership thus writes the parent, so that of two racing applies the
/// second sees what the first has added, and prunes it.
const MEMBERS: &str = "roadstead.dev/members";

/// kubectl refuses a set of any other tool, and writes the parent as this manager.
const TOOL: &str = "kubectl";
const PARENT_MANAGER: &str = "kubectl-applyset";

/// The work of finding where an object is stored.
const STEPS_PER_LOOKUP: usize = 64;

pub(crate) struct ApplySet {
    parent: Reference,
    id: String,
}

impl ApplySet {
    pub fn new(namespace: &str, name: &str) -> Self {
        let parent = Reference {
            api_version: "v1".into(),
            kind: "Secret".into(),
            namespace: namespace.into(),
            name: name.into(),
        };
        Self { parent, id: format!("applyset-{}-v1", hash(&format!("{name}.{namespace}.Secret."))) }
    }

    pub fn name(&self) -> &str {
        &self.parent.name
    }

    /// Marks an object as a member. Labels that are no map are left for the apply to refuse.
    pub fn label(&self, object: &mut Value) {
        if object.labels().is_null() || object.labels().as_object().is_some() {
            object.set_label(APPLY_SET_LABEL, &self.id);
        }
    }

    /// Refuses to take over the member of another set. The two would take it from each other, and prune it in turn.
    pub fn check_membership(&self, target: &Target, record: &Record) -> Result<()> {
        match record.label(APPLY_SET_LABEL) {
            Some(other) if other != self.id => {
                let why = format!("it belongs to another set ({other}); force the apply to move it to this one");
                Err(Status::conflict(&target.resource.name, &target.name, why))
            }
            _ => Ok(()),
        }
    }

    /// The item for the parent, whose content is known only once the members are located.
    pub fn parent_item(&self, call: &Call) -> Item {
        let mut item = Item::new(call, "spec.set".into(), self.parent.clone(), Intent::Apply(Value::Null));
        item.call.manager = PARENT_MANAGER.into();
        item
    }

    /// The parent for these items.
    pub fn parent(&self, api: &Api, items: &[Item]) -> Value {
        let members = || {
            items.iter().filter(|item| matches!(item.intent, Intent::Apply(_))).filter(|item| item.staged().is_some())
        };
        let listed =
            |part: fn(&Reference) -> String| members().map(|item| part(&item.reference)).collect::<BTreeSet<_>>();
        let joined = |parts: BTreeSet<String>| Vec::from_iter(parts).join(",");

        let mut namespaces = listed(|member| member.namespace.to_string());
        namespaces.retain(|namespace| !namespace.is_empty() && *namespace != self.parent.namespace);
        let names = listed(|member| format!("{}/{}/{}", member.group_kind(), member.namespace, member.name));
        let annotations = value!({
            TOOLING: format!("{TOOL}/v{}.0", api.features().release()),
            KINDS: joined(listed(|member| member.group_kind().to_string())),
            NAMESPACES: joined(namespaces),
            MEMBERS: hash(&joined(names)),
        });
        let metadata = value!({"name": &self.parent.name, "labels": {ID: &self.id}, "annotations": annotations});
        value!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})
    }

    /// The committed members that the request does not name. The caller must be allowed to list them.
    pub async fn leavers(&self, pass: &Pass<'_>, call: &Call, named: &[Item]) -> Result<Vec<Reference>> {
        let (api, catalog) = (pass.staged, pass.staged.catalog());
        let Some(parent) = self.committed_parent(pass, call).await? else { return Ok(Vec::new()) };
        let listed = |annotation| parent.annotation(annotation).unwrap_or("").split(',').filter(|it| !it.is_empty());
        let namespaces: HashSet<_> = listed(NAMESPACES).chain([self.parent.namespace.as_str(), ""]).collect();
        let references = named.iter().map(|item| &item.reference).chain([&self.parent]);
        let mut known: HashSet<_> = references.filter_map(|it| it.key(&catalog, &pass.options.namespace)).collect();

        let (mut leavers, mut listable) = (Vec::new(), HashSet::<(Str, Str)>::new());
        for group_kind in listed(KINDS).collect::<BTreeSet<_>>() {
            let (kind, group) = group_kind.split_once('.').unwrap_or((group_kind, ""));
            let Some(resource) = catalog.versions_of_kind(group, kind).find(|it| it.served) else { continue };
            let members =
                pass.committed.scan(&Scope::resource(&resource.stored_as).with_label(APPLY_SET_LABEL, &self.id), None);
            for record in members.filter(|record| namespaces.contains(record.key().namespace.as_str())) {
                let key = record.key();
                if record.is_deleting() || !known.insert(key.clone()) || is_derived(&record)? {
                    continue;
                }
                if listable.insert((key.resource.clone(), key.namespace.clone())) {
                    let collection = Target::new(resource.clone(), &key.namespace, "");
                    require(api, call, "list", &collection).await?;
                }
                leavers.push(Reference::of_target(&Target::new(resource.clone(), &key.namespace, &key.name)));
            }
        }
        Ok(leavers)
    }

    /// The parent as it is stored. A Secret of that name which is something else is refused.
    async fn committed_parent(&self, pass: &Pass<'_>, call: &Call) -> Result<Option<Value>> {
        let target = self.parent.locate(&pass.staged.catalog(), "", "patch")?;
        require(pass.staged, call, "get", &target).await?;
        let Some(record) = target.find(&pass.committed) else { return Ok(None) };

        let parent = stored::decode_lean(record)?;
        let tool = parent.annotation(TOOLING).map(|tooling| tooling.rsplit_once('/').map_or(tooling, |(tool, _)| tool));
        let why = match tool {
            _ if parent.label(ID) != Some(&self.id) => {
                "this Secret is not the parent of a set; give the set another name".into()
            }
            Some(TOOL) => return Ok(Some(parent)),
            other => format!("the set is managed by another tool, {:?}", other.unwrap_or("")),
        };
        Err(Status::conflict(&target.resource.name, &target.name, why))
    }

    /// Refuses to prune what holds data without the caller's word, and what the `named` objects lie in even with it.
    pub fn check_pruning(pass: &Pass<'_>, named: &[Item], leaver: &Reference) -> Result<()> {
        let (options, catalog) = (pass.options, pass.staged.catalog());
        if !leaver.key(&catalog, &options.namespace).is_some_and(|key| pass.data.goes_with(&key)) {
            return Ok(());
        }
        let is_held = |reference: &&Reference| {
            effort::spend(STEPS_PER_LOOKUP);
            reference.key(&catalog, &options.namespace).is_some_and(|key| match leaver.kind.as_str() {
                "Namespace" => key.namespace == leaver.name,
                _ => key.resource == leaver.name,
            })
        };
        let applied = named.iter().filter(|item| matches!(item.intent, Intent::Apply(_))).map(|item| &item.reference);
        let mut staying = applied.chain(options.set.as_ref().map(|set| &set.parent));
        if ["Namespace", "CustomResourceDefinition"].contains(&leaver.kind.as_str())
            && let Some(held) = staying.find(is_held)
        {
            let why = format!(
                "it would be pruned, and take {held} with it; apply it too, or remove its label {APPLY_SET_LABEL}"
            );
            return Err(Status::unprocessable(format_args!("{why}, since not even pruneData allows that")));
        }
        if !options.prunes_data {
            return Err(Status::unprocessable(
                "it would be pruned with the data that it holds or owns, which needs pruneData",
            ));
        }
        Ok(())
    }
}

/// Whether a controller has made the object, and given it the labels of a member.
fn is_derived(record: &Record) -> Result<bool> {
    if follows_service(&record.key().resource, |name| record.label(name)) {
        return Ok(true);
    }
    Ok(record.owners().next().is_some() && stored::decode_lean(record)?.controller().is_some())
}

/// Requires a right to read, for something that the change set reads in the caller's name.
pub(crate) async fn require(api: &Api, call: &Call, verb: &str, target: &Target) -> Result<()> {
    let asked = attributes(verb, target);
    api.authorizer().consult(&call.user, &asked).await.require(&call.user, &asked)
}

fn hash(text: &str) -> String {
    URL_SAFE_NO_PAD.encode(digest(&SHA256, text.as_bytes()))
}
