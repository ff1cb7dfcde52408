//! Why a certificate is not trusted, in the words that people know from Go and search for.

use roadstead_model::time::Timestamp;

/// Why a certificate is not trusted.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Distrust {
    /// It cannot be read, for this reason.
    #[error("x509: {0}")]
    Malformed(&'static str),
    /// It has an extension that a reader must understand, and we do not.
    #[error("x509: unhandled critical extension")]
    CriticalExtension,
    /// It is not valid yet. The first time is the present, and the second its start.
    #[error("x509: certificate has expired or is not yet valid: current time {0:.0} is before {1}")]
    Early(Timestamp, Timestamp),
    /// It has expired. The first time is the present, and the second its end.
    #[error("x509: certificate has expired or is not yet valid: current time {0:.0} is after {1}")]
    Expired(Timestamp, Timestamp),
    /// No authority has its issuer's name.
    #[error("x509: certificate signed by unknown authority")]
    UnknownAuthority,
    /// An authority has its issuer's name, and does not vouch for it.
    #[error(
        "x509: certificate signed by unknown authority \
         (possibly because of {cause:?} while trying to verify candidate authority certificate {authority:?})"
    )]
    NotSignedBy {
        /// The authority's common name.
        authority: String,
        /// What is wrong with the signature.
        cause: &'static str,
    },
    /// An intermediate is not marked as an authority.
    #[error("x509: certificate is not authorized to sign other certificates")]
    NotAnAuthority,
    /// An authority allows fewer others below it.
    #[error("x509: too many intermediates for path length constraint")]
    PathTooLong,
    /// It, or one of its authorities, is for another purpose.
    #[error("x509: certificate specifies an incompatible key usage")]
    Purpose,
    /// An authority's name constraints rule out one of its names.
    #[error("x509: a root or intermediate certificate is not authorized to sign for this name: {0}")]
    ConstrainedName(String),
    /// An authority requires a policy, and none holds along the path.
    #[error("x509: no valid chains built: all candidate chains have invalid policies")]
    Policies,
    /// It is for other hosts.
    #[error("x509: {0}")]
    OtherHost(String),
    /// Its authorities, or their constraints, are too many to go through.
    #[error("x509: the certificate chain takes too much work to verify")]
    TooComplex,
}

impl Distrust {
    /// Of the reasons for which several paths fail, the one with the highest rank is reported.
    pub(super) fn rank(&self) -> u8 {
        match self {
            Self::UnknownAuthority => 0,
            Self::NotSignedBy { .. } => 1,
            _ => 2,
        }
    }
}
