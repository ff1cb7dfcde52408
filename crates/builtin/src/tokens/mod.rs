//! The tokens of service accounts: issuing them, and noting when one in a Secret was last used.

mod request;
mod usage;

use roadstead_api::Builder;

pub(crate) use usage::bootstrap_object;

pub(crate) fn install(builder: &mut Builder) {
    builder.action("serviceaccounts/token", |api, call, target, body| {
        Box::pin(request::request_token(api, call, target, body))
    });
    builder.background_task(usage::record);
}
