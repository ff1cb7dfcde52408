//! CRDs, CEL and apply in later releases.
