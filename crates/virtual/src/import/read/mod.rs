//! Reading a whole cluster with nothing but GETs, and no more than a page of it in memory.

mod pages;
mod plan;
mod survey;

use roadstead_api::{MAX_OBJECT_BYTES, Result};
use roadstead_fleet::ApiResource;
use roadstead_model::{GroupResource, Release, Status, Value, json};
use roadstead_outbound::ApiClient;

use self::pages::Pages;
use self::plan::{Definitions, name_of};
use self::survey::Survey;
pub(super) use self::survey::nearest_release;
use super::batch::full_name;
use super::{Batch, Notes, secrets};

/// A batch ends before it passes this size.
const BATCH_BYTES: usize = 1 << 20;

/// The largest and the deepest object that a batch can carry within the limits of a request.
const MAX_ITEM_BYTES: usize = MAX_OBJECT_BYTES - 1024;
const MAX_ITEM_DEPTH: usize = json::MAX_DEPTH - 3;

/// The way to the cluster that is read.
pub trait Source {
    /// A client for its version and its discovery.
    fn discovery_client(&self) -> Result<ApiClient>;

    /// A client for one page of a resource.
    fn list_client(&self, resource: &ApiResource) -> Result<ApiClient>;
}

impl Source for ApiClient {
    fn discovery_client(&self) -> Result<ApiClient> {
        Ok(self.clone())
    }

    fn list_client(&self, _: &ApiResource) -> Result<ApiClient> {
        Ok(self.clone())
    }
}

/// Where the objects go.
pub trait Destination {
    /// Stores a batch, and says what it has left out. A failure ends the import.
    fn store(&self, batch: Batch) -> impl Future<Output = Result<Notes>>;

    /// Is told how far the reader has got.
    fn show(&self, _progress: &ReadProgress) {}
}

/// How far a reader has got.
#[derive(Debug, Default)]
pub struct ReadProgress {
    /// The resource that it is reading.
    pub resource: String,
    /// How many resources it has finished with.
    pub resources_done: usize,
    /// How many there are. Until the CRDs have been read, this is an estimate.
    pub resources: usize,
    /// How many objects it has read.
    pub objects: usize,
}

/// Reads a cluster.
pub struct Reader<S> {
    source: S,
    survey: Survey,
    definitions: Definitions,
    progress: ReadProgress,
    forbidden: Vec<String>,
    has_listed_any: bool,
    /// What could not be read. It comes first in the report, so that details do not crowd it out.
    unread: Notes,
    details: Notes,
}

impl<S: Source> Reader<S> {
    /// Asks a cluster for its release and its resources. Fails if it does not answer, or refuses the credential.
    pub async fn survey(source: S) -> Result<Self> {
        let mut unread = Notes::default();
        let survey = Survey::of(&source.discovery_client()?, &mut unread).await?;
        Ok(Self {
            source,
            survey,
            definitions: Definitions::default(),
            progress: ReadProgress::default(),
            forbidden: Vec::new(),
            has_listed_any: false,
            unread,
            details: Notes::default(),
        })
    }

    /// The cluster's release, or the nearest one that Roadstead has.
    pub fn release(&self) -> Release {
        self.survey.release
    }

    /// Copies every object that it may read, and returns what is missing.
    pub async fn copy_to(mut self, destination: &impl Destination) -> Result<Notes> {
        self.progress.resources = self.survey.resources.len();
        for resource in plan::definitions(&self.survey.resources) {
            self.copy_resource(&resource, destination).await?;
        }

        let rest = plan::rest(&self.survey.resources, &self.definitions, &mut self.unread);
        self.progress.resources = self.progress.resources_done + rest.len();
        for resource in rest {
            self.copy_resource(&resource, destination).await?;
        }

        if !self.has_listed_any {
            return Err(Status::new(
                403,
                "Forbidden",
                "none of the origin's resources may be listed in all namespaces",
            ));
        }
        self.unread.add_list("not read, as listing them is forbidden", &self.forbidden);
        self.unread.append(&self.details);
        Ok(self.unread)
    }

    async fn copy_resource(&mut self, resource: &ApiResource, destination: &impl Destination) -> Result<()> {
        self.progress.resource = name_of(resource).to_string();
        let mut pages = Pages::of(resource);
        loop {
            destination.show(&self.progress);
            let page = match self.source.list_client(resource) {
                Ok(client) => pages.next(&client).await,
                Err(refusal) => Err(refusal),
            };
            match page {
                Ok(objects) => self.copy_page(resource, objects, destination).await?,
                Err(failure) => {
                    self.note_failure(&failure, pages.has_begun()).await?;
                    break;
                }
            }
            if pages.has_ended() {
                break;
            }
        }
        self.progress.resources_done += 1;
        Ok(())
    }

    /// One resource may fail. But if the whole origin has gone, what was read so far must not pass for a copy of it.
    async fn note_failure(&mut self, failure: &Status, has_begun: bool) -> Result<()> {
        let resource = self.progress.resource.clone();
        if failure.code == 403 && !has_begun {
            self.forbidden.push(resource);
            return Ok(());
        }
        let is_there = match self.source.discovery_client() {
            Ok(client) if failure.code != 401 => client.get("/version").await.is_ok(),
            _ => false,
        };
        if !is_there {
            let why = format!("the origin was lost while its {resource} were read: {}", failure.message);
            return Err(Status::unavailable(why));
        }
        let extent = if has_begun { "read only in part" } else { "not read" };
        self.unread.add(format_args!("{extent}: {resource}: {}", failure.message));
        Ok(())
    }

    async fn copy_page(
        &mut self,
        resource: &ApiResource,
        objects: Vec<Value>,
        destination: &impl Destination,
    ) -> Result<()> {
        self.has_listed_any = true;
        self.progress.objects += objects.len();
        let name = name_of(resource);

        let (mut items, mut bytes) = (Vec::new(), 0);
        for mut object in objects {
            self.definitions.learn(&name, &object);
            let Some(size) = prepare(&name, &mut object) else {
                self.details.add(format_args!("left out {name} {}: it is too large", full_name(&object)));
                continue;
            };
            if !items.is_empty() && bytes + size > BATCH_BYTES {
                self.send(resource, std::mem::take(&mut items), destination).await?;
                bytes = 0;
            }
            items.push(object);
            bytes += size;
        }
        if !items.is_empty() {
            self.send(resource, items, destination).await?;
        }
        Ok(())
    }

    async fn send(&mut self, resource: &ApiResource, items: Vec<Value>, destination: &impl Destination) -> Result<()> {
        let batch = Batch { version: resource.version.clone(), plural: resource.plural.clone(), items };
        self.details.append(&destination.store(batch).await?);
        Ok(())
    }
}

/// Makes an object fit to leave the reader, and returns its size. `None` if no batch can carry it.
fn prepare(resource: &GroupResource, object: &mut Value) -> Option<usize> {
    secrets::redact(&resource.to_string(), object);
    let mut size = json::to_vec(object).len();
    if size > MAX_ITEM_BYTES {
        object.take("metadata.managedFields");
        size = json::to_vec(object).len();
    }
    (size <= MAX_ITEM_BYTES && object.depth() <= MAX_ITEM_DEPTH).then_some(size)
}
