//! Headers that name a user: `Impersonate-…`, and the `X-Remote-…` of an authenticating proxy.

use http::{HeaderMap, HeaderName, HeaderValue};
use roadstead_model::{Status, User};

const PREFIX: &str = "impersonate-";

/// Makes the headers ask for this user, or for none.
pub(super) fn set(headers: &mut HeaderMap, user: Option<&User>) -> Result<(), Status> {
    name_user(headers, PREFIX, user)
}

/// Makes the headers that begin with `prefix`, which is in lower case, name this user or none.
pub fn name_user(headers: &mut HeaderMap, prefix: &str, user: Option<&User>) -> Result<(), Status> {
    let present: Vec<_> = headers.keys().filter(|name| name.as_str().starts_with(prefix)).cloned().collect();
    for name in present {
        headers.remove(name);
    }
    let Some(user) = user else { return Ok(()) };
    let mut add = |part: &str, text: &str| {
        let unfit = || Status::bad_request(format_args!("cannot pass on the {part} {text:?} in a header"));
        // The server would trim the spaces, or take an empty name for no impersonation, and act as somebody else.
        if text.trim_ascii() != text || (part == "user" && text.is_empty()) {
            return Err(unfit());
        }
        let name = HeaderName::try_from(format!("{prefix}{part}")).map_err(|_| unfit())?;
        headers
            .try_append(name, HeaderValue::from_bytes(text.as_bytes()).map_err(|_| unfit())?)
            .map(drop)
            .map_err(|_| unfit())
    };
    add("user", &user.name)?;
    if !user.uid.is_empty() {
        add("uid", &user.uid)?;
    }
    user.groups.iter().try_for_each(|group| add("group", group))?;
    for (key, values) in &user.extra {
        values.iter().try_for_each(|value| add(&format!("extra-{}", super::escape(key)), value))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_given_user_is_asked_for_and_only_exactly() {
        let mut headers = HeaderMap::new();
        headers.insert("impersonate-group", HeaderValue::from_static("system:masters"));
        let mut user = User::new("zoë", &["dev"]);
        user.extra.insert("example.com/team".into(), vec!["a".into()]);
        set(&mut headers, Some(&user)).unwrap();
        assert_eq!(headers.len(), 3);
        assert_eq!(headers["impersonate-user"].as_bytes(), "zoë".as_bytes());
        assert_eq!(headers["impersonate-group"], "dev");
        assert_eq!(headers["impersonate-extra-example.com%2fteam"], "a");
        for name in ["", "admin ", "a\nb"] {
            assert!(set(&mut headers, Some(&User::new(name, &[]))).is_err(), "{name:?}");
        }
    }
}
