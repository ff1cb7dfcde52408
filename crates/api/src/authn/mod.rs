//! Authentication: from the credentials of a request to the user who made it.

mod bearer;
#[cfg(test)]
mod tests;
mod token_file;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use http::HeaderMap;
use roadstead_model::{Status, User};

use self::bearer::Fingerprint;
use self::token_file::TokenFile;

/// Which credentials are accepted.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Whether a request without credentials is served as `system:anonymous`.
    pub anonymous: bool,
    /// A CSV file of static tokens: `token,user,uid,"group,group"`.
    pub token_file: Option<PathBuf>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { anonymous: true, token_file: None }
    }
}

/// Why authentication cannot be set up. It never quotes a credential.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    /// A file cannot be read.
    #[error("cannot read the {what} {path:?}: {cause}")]
    Unreadable {
        /// What the file is for.
        what: &'static str,
        /// Where it should be.
        path: PathBuf,
        /// What the operating system said.
        cause: io::Error,
    },
    /// A file does not hold what it should.
    #[error("the {what} {path:?} is not usable: {cause}")]
    Malformed {
        /// What the file is for.
        what: &'static str,
        /// Where it is.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
}

/// Tells who is calling.
pub struct Authenticator {
    anonymous: Option<Arc<User>>,
    token_file: TokenFile,
}

impl Authenticator {
    /// Reads the files that the settings name.
    pub fn new(settings: &Settings) -> Result<Self, SetupError> {
        Ok(Self {
            anonymous: settings.anonymous.then(|| Arc::new(User::new(User::ANONYMOUS, &[User::UNAUTHENTICATED]))),
            token_file: settings.token_file.as_deref().map(TokenFile::read).transpose()?.unwrap_or_default(),
        })
    }

    /// The user of the first credential that holds: the client certificate, then the bearer token.
    ///
    /// A `certificate_user` without a name stands for a certificate that was shown and did not hold. Only a caller who
    /// showed no credential at all is anonymous.
    pub async fn authenticate(
        &self,
        headers: &HeaderMap,
        certificate_user: Option<&Arc<User>>,
    ) -> Result<Arc<User>, Status> {
        let user = match (certificate_user, bearer::token(headers)) {
            (Some(user), _) if !user.name.is_empty() => Some(user.clone()),
            (_, Some(token)) => self.token_file.user(&Fingerprint::of(&token)).cloned(),
            (Some(_), None) => None,
            (None, None) => self.anonymous.clone(),
        };
        user.map(authenticated).ok_or_else(Status::unauthorized)
    }
}

/// Adds `system:authenticated`. Costs nothing for a user who has been through it before.
pub fn authenticated(mut user: Arc<User>) -> Arc<User> {
    if !(user.is_in(User::AUTHENTICATED) || user.is_in(User::UNAUTHENTICATED) || user.name == User::ANONYMOUS) {
        Arc::make_mut(&mut user).groups.push(User::AUTHENTICATED.into());
    }
    user
}
