//! DefaultStorageClass and DefaultIngressClass: an object that names no class gets the cluster's default one.

use std::cmp::Reverse;

use roadstead_api::Result;
use roadstead_api::admission::{Plugin, Request};
use roadstead_model::Value;
use roadstead_store::stored;

pub(super) struct DefaultClass {
    /// The group and resource of the objects that get a class.
    users: (&'static str, &'static str),
    field: &'static str,
    /// The annotation that named the class before there was a field.
    old_annotation: &'static str,
    classes: &'static str,
    /// A class is a default if one of these annotations is `true`.
    marks: &'static [&'static str],
}

pub(super) const STORAGE: DefaultClass = DefaultClass {
    users: ("", "persistentvolumeclaims"),
    field: "spec.storageClassName",
    old_annotation: "volume.beta.kubernetes.io/storage-class",
    classes: "storageclasses.storage.k8s.io",
    marks: &["storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"],
};

pub(super) const INGRESS: DefaultClass = DefaultClass {
    users: ("networking.k8s.io", "ingresses"),
    field: "spec.ingressClassName",
    old_annotation: "kubernetes.io/ingress.class",
    classes: "ingressclasses.networking.k8s.io",
    marks: &["ingressclass.kubernetes.io/is-default-class"],
};

impl DefaultClass {
    /// The class that an object names, in either way.
    pub fn named_by<'a>(&self, object: &'a Value) -> Option<&'a str> {
        object.annotation(self.old_annotation).or(object.at(self.field).as_str())
    }
}

impl Plugin for DefaultClass {
    fn applies(&self, request: &Request<'_>) -> bool {
        request.creates(self.users.0, self.users.1)
    }

    fn mutate(&self, request: &Request<'_>, object: &mut Value) -> Result<()> {
        if self.named_by(object).is_none() {
            let records = request.all(self.classes);
            let classes = records.iter().map(stored::cached).collect::<Result<Vec<_>>>()?;
            let defaults = classes
                .into_iter()
                .filter(|class| self.marks.iter().any(|mark| class.annotation(mark) == Some("true")));
            let newest =
                defaults.min_by_key(|class| (Reverse(class.at("metadata.creationTimestamp").str()), class.name()));
            object.set(self.field, newest.map(Value::name));
        }
        Ok(())
    }
}
