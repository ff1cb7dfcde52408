//! Kubernetes objects as data: values, schemas, codecs, selectors and patches.
