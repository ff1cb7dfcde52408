//! What was deleted together with a Namespace or a CRD: all in it whose deletion began after its own.

use std::collections::{BTreeMap, HashMap, HashSet};

use futures_util::{StreamExt, stream};
use roadstead_api::{CRDS, Result};
use roadstead_model::{Status, Str};
use roadstead_store::journal::Subject;
use roadstead_store::{Key, Record, Revision, stored};

use super::{NoState, Undo, UndoOutcome, UndoReport, write};
use crate::note::Action;
use crate::past::Past;
use crate::{CLAIMS, JOBS, NAMESPACES, PODS, content, reach, secrets};

const ACCOUNTS: &str = "serviceaccounts";
const QUOTAS: &str = "resourcequotas";

/// The order in which resources come back. Each finds what it needs, and no pod runs before what guards it. All that are not
/// named come at `""`.
const ORDER: [&[&str]; 5] = [
    &[ACCOUNTS, "configmaps", "networkpolicies.networking.k8s.io", "roles.rbac.authorization.k8s.io", "secrets"],
    &[CLAIMS, "rolebindings.rbac.authorization.k8s.io", "services"],
    &["limitranges"],
    &[""],
    &[
        "cronjobs.batch",
        "daemonsets.apps",
        "deployments.apps",
        JOBS,
        PODS,
        "replicasets.apps",
        "replicationcontrollers",
        "statefulsets.apps",
    ],
];

/// How long a chain of owners is followed. It also ends a cycle of them.
const MAX_OWNER_DEPTH: usize = 16;

/// How many objects are written between two looks at the Operation, and how many at a time.
const BATCH: usize = 256;
const WRITES_AT_ONCE: usize = 32;

pub(super) fn has_contents(key: &Key) -> bool {
    key.resource == NAMESPACES || key.resource == CRDS
}

/// What history has about the contents of a Namespace or a CRD.
#[derive(Default)]
struct Contents {
    /// The last states of the objects that went with it.
    lost: Vec<Record>,
    /// What has happened under each name since the Namespace or the CRD is there again.
    later: HashMap<Key, Later>,
    /// Whether some deletions may have no entry.
    has_gap: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Later {
    Created,
    Changed,
    /// An Operation wrote it: this undo before a crash, or an earlier one that left something out.
    BroughtBack,
}

/// What has become of one object.
enum Fate {
    Written,
    AlreadyBack,
    LeftOut(&'static str),
    Missed(String),
    /// It is to be tried again.
    Postponed(Status),
}

impl Undo<'_> {
    /// Brings back what went with `container`, which is back itself, and whose deletion began at `deleted_at`.
    pub(super) async fn bring_contents_back(
        &self,
        container: &Key,
        deleted_at: Revision,
        mut report: UndoReport,
    ) -> Result<UndoOutcome> {
        let Contents { lost, later, has_gap } = self.read_contents(container, deleted_at).await?;
        if has_gap {
            report.miss(container, "history lacked room while it was deleted, so more may be missing than is named");
        }
        let lost = self.only_permitted(lost, &mut report).await?;
        report.total += lost.len();

        let mut failure = None;
        let mut postponed = HashSet::new();
        for batch in in_stages(lost).iter().flat_map(|stage| stage.chunks(BATCH)) {
            if !self.sponsor.goes_on() {
                return Ok(UndoOutcome::Undecided);
            }
            if self.api.snapshot().get(container).is_none_or(|live| live.is_deleting()) {
                return Ok(UndoOutcome::Superseded);
            }

            let tries: Vec<_> =
                batch.iter().map(|state| self.bring_back(state, later.get(state.key()).copied(), &postponed)).collect();
            let fates: Vec<_> = stream::iter(tries).buffered(WRITES_AT_ONCE).collect().await;
            let has_written = fates.iter().any(|fate| matches!(fate, Fate::Written));

            let snapshot = self.api.snapshot();
            for (state, fate) in batch.iter().zip(fates) {
                match fate {
                    Fate::Written | Fate::AlreadyBack => report.count(state, &snapshot)?,
                    Fate::LeftOut(why) => {
                        report.total -= 1;
                        report.caution(state.key(), why);
                    }
                    Fate::Missed(why) => report.miss(state.key(), why),
                    Fate::Postponed(cause) => {
                        // A webhook may word each failure differently, and each new report would cut the back-off short.
                        report.miss(state.key(), format_args!("its last try was answered with {}", cause.code));
                        postponed.insert(Str::from(state.uid()));
                        failure.get_or_insert(cause);
                    }
                }
            }
            if has_written {
                self.sponsor.show(&report).await?;
            }
        }

        match failure {
            Some(failure) => self.sponsor.show(&report).await.and(Err(failure)),
            None => Ok(UndoOutcome::Done(report)),
        }
    }

    /// Brings back the claims that went with a deleted `owner`. They come before it, or its controller would make empty ones.
    pub(super) async fn bring_claims_back(
        &self,
        owner: &Record,
        deleted_at: Revision,
        report: &mut UndoReport,
    ) -> Result<()> {
        let is_owned = |it: &Record| it.key().resource == CLAIMS && it.owners().any(|uid| uid == owner.uid());
        if self.api.snapshot().dependents(owner.uid()).any(|dependent| is_owned(&dependent)) {
            return Err(Status::unavailable("its claims are still being deleted"));
        }

        let (mut lost, mut brought_back) = (Vec::new(), HashSet::new());
        let mut past = Past::of(self.api, Subject::Namespace(owner.key().namespace.to_string()));
        while let Some(change) = past.next().await?.filter(|change| change.revision >= deleted_at) {
            if change.note.action == Action::Delete {
                lost.extend(change.before.filter(is_owned));
            } else if change.note.operation.is_some() {
                brought_back.insert(change.key);
            }
        }

        for claim in self.only_permitted(lost, report).await? {
            report.total += 1;
            let is_back = brought_back.contains(claim.key()) && self.api.snapshot().get(claim.key()).is_some();
            match self.bring_back(&claim, is_back.then_some(Later::BroughtBack), &HashSet::new()).await {
                Fate::Written | Fate::AlreadyBack => report.count(&claim, &self.api.snapshot())?,
                Fate::LeftOut(why) => report.miss(claim.key(), why),
                Fate::Missed(why) => report.miss(claim.key(), why),
                Fate::Postponed(cause) => return Err(cause),
            }
        }
        Ok(())
    }

    async fn read_contents(&self, container: &Key, deleted_at: Revision) -> Result<Contents> {
        // The container may have come and gone several times. These are the creations after the deletion, newest first.
        let mut creations = Vec::new();
        let mut own = Past::of_object(self.api, container);
        while let Some(change) = own.next().await?.filter(|change| change.revision > deleted_at) {
            creations.extend((change.note.action == Action::Create).then_some(change.revision));
        }
        let now = self.api.snapshot().revision();
        let [latest, next] = [creations.first(), creations.last()].map(|creation| creation.copied().unwrap_or(now));

        let is_crd = container.resource == CRDS;
        let subject = if is_crd { Subject::All } else { Subject::Namespace(container.name.to_string()) };
        let mut contents = Contents::default();
        let mut past = Past::of(self.api, subject);
        while let Some(change) = past.next().await?.filter(|change| change.revision >= deleted_at) {
            if (is_crd && change.key.resource != container.name) || is_root_ca(&change.key) {
                continue;
            }
            if change.revision >= latest {
                let later = match change.note.action {
                    _ if change.note.operation.is_some() => Later::BroughtBack,
                    Action::Create => Later::Created,
                    Action::Update | Action::Delete => Later::Changed,
                };
                let known = contents.later.entry(change.key).or_insert(later);
                *known = later.max(*known);
            } else if change.revision < next && change.note.action == Action::Delete {
                contents.lost.extend(change.before);
            }
        }
        contents.has_gap = past.gaps_until >= deleted_at;
        Ok(contents)
    }

    /// The states that the creator may read. Of the others, the report has only the resources.
    async fn only_permitted(&self, mut lost: Vec<Record>, report: &mut UndoReport) -> Result<Vec<Record>> {
        let collection = |state: &Record| Key::new(&state.key().resource, &state.key().namespace, "");
        let user = self.sponsor.call().user;

        let mut verdicts: BTreeMap<_, _> = lost.iter().map(|state| (collection(state), false)).collect();
        for (key, is_permitted) in &mut verdicts {
            *is_permitted = reach::covers(self.api, &user, &key.resource, &key.namespace).await?;
            if !*is_permitted {
                report.miss(key, "the creator lacks the verb history on them");
            }
        }
        lost.retain(|state| verdicts[&collection(state)]);
        Ok(lost)
    }

    async fn bring_back(&self, state: &Record, later: Option<Later>, postponed: &HashSet<Str>) -> Fate {
        // Without its owner it would come back as an orphan, for good.
        if state.owners().any(|uid| postponed.contains(uid)) {
            return Fate::Postponed(Status::unavailable("its owner is not back yet"));
        }
        match self.try_to_bring_back(state, later).await {
            Ok(fate) => fate,
            Err(failure) if write::may_pass(&failure) => Fate::Postponed(failure),
            Err(refusal) => Fate::Missed(refusal.message.clone()),
        }
    }

    async fn try_to_bring_back(&self, state: &Record, later: Option<Later>) -> Result<Fate> {
        let live = self.api.snapshot().get(state.key());
        match (&live, later) {
            (None, Some(_)) => return Ok(Fate::LeftOut("was left out: it has been deleted again since")),
            (Some(_), Some(Later::BroughtBack)) => return Ok(Fate::AlreadyBack),
            (Some(_), _) if secrets::is_redacted(state) => return Ok(Fate::LeftOut("was made anew by somebody else")),
            (None, _) if secrets::is_redacted(state) => return Ok(Fate::Missed(NoState::Redacted.to_string())),
            (None, _) if has_finished(state)? => {
                return Ok(Fate::LeftOut("was left out: it had finished, and would run again; undo it by its name"));
            }
            (Some(live), _) if self.is_back(state, live).await? => return Ok(Fate::AlreadyBack),
            (Some(live), _) if later == Some(Later::Changed) || !is_new_default_account(live)? => {
                return Ok(Fate::Missed("another object has taken its name, and is left as it is".into()));
            }
            _ => {}
        }
        self.put_back(state, live.as_ref()).await?;
        Ok(Fate::Written)
    }
}

/// Each namespace is given today's certificates.
fn is_root_ca(key: &Key) -> bool {
    key.resource == "configmaps" && key.name == "kube-root-ca.crt"
}

/// Whether this is the empty account that a controller puts in each new namespace, often before the undo gets there.
fn is_new_default_account(live: &Record) -> Result<bool> {
    if live.key().resource != ACCOUNTS || live.key().name != "default" {
        return Ok(false);
    }
    let account = stored::decode_lean(live)?;
    let settings =
        ["automountServiceAccountToken", "imagePullSecrets", "metadata.annotations", "metadata.labels", "secrets"];
    Ok(!settings.iter().any(|path| account.has(path)))
}

/// Whether this is a Job or a pod that had run to its end.
fn has_finished(state: &Record) -> Result<bool> {
    Ok(match state.key().resource.as_str() {
        JOBS => {
            let job = stored::decode_lean(state)?;
            job.condition_holds("Complete") || job.condition_holds("Failed")
        }
        PODS => matches!(stored::decode_lean(state)?.at("status.phase").str(), "Succeeded" | "Failed"),
        _ => false,
    })
}

/// Groups states so that each comes in a later stage than its owners, and otherwise in [`ORDER`].
///
/// A claim comes before its controller, which would make an empty one. Quotas come last.
/// They refuse everything until they have been counted, and may be lower than what was there.
fn in_stages(lost: Vec<Record>) -> Vec<Vec<Record>> {
    let mut depths: HashMap<Str, usize> = lost.iter().map(|state| (state.uid().into(), 0)).collect();
    let precedes_owner = |state: &Record| state.key().resource == CLAIMS && content::has_controller(state);
    let owned: Vec<_> = lost.iter().filter(|state| state.owners().next().is_some() && !precedes_owner(state)).collect();
    for _ in 0..MAX_OWNER_DEPTH {
        for state in &owned {
            let deepest_owner = state.owners().filter_map(|uid| depths.get(uid)).max();
            let depth = deepest_owner.map_or(0, |depth| MAX_OWNER_DEPTH.min(depth + 1));
            depths.insert(state.uid().into(), depth);
        }
    }

    let position = |resource: &str| ORDER.iter().position(|stage| stage.contains(&resource));
    let mut stages = BTreeMap::<_, Vec<_>>::new();
    for state in lost {
        let resource = state.key().resource.as_str();
        let stage = (resource == QUOTAS, depths[state.uid()], position(resource).or_else(|| position("")));
        stages.entry(stage).or_default().push(state);
    }
    for stage in stages.values_mut() {
        stage.sort_by(|a, b| a.key().cmp(b.key()));
    }
    stages.into_values().collect()
}
