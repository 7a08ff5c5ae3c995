//! What to say when a request fails.
//!
//! A server's reply may repeat the request, session token and all. So only its code and its message are shown.

use super::settings::{GIVE_KEYS, Settings};
use super::url::Url;
use crate::base::error::{Error, ErrorKind};
use std::error::Error as _;

/// The client has no public type for a reply, only a text that starts with this.
const REPLY: &str = "Server returned ";

/// Reads as "cannot `action` `url`: cause".
pub fn explain(action: &str, url: &Url, error: &object_store::Error, settings: &Settings) -> Error {
    let whole = error.to_string();
    let (cause, hint) = match whole.split_once(REPLY) {
        Some((_, reply)) => of_reply(reply),
        None if whole.contains("redirect without LOCATION") => {
            ("the bucket is in another region".to_owned(), "set AWS_REGION to the bucket's region")
        }
        None if whole.contains("/latest/api/token") => {
            ("neither the environment nor this machine's role gives credentials".to_owned(), GIVE_KEYS)
        }
        None => {
            let root = std::iter::successors(error.source(), |&cause| cause.source()).last();
            let hint = match whole.contains("Error performing ") || whole.contains("HTTP error") {
                true => "check the network, AWS_ENDPOINT_URL and AWS_CA_BUNDLE; AWS_MAX_ATTEMPTS sets how often to try",
                false => "check that the server speaks S3, and that no key there has // or a control character",
            };
            (root.map_or(whole.clone(), ToString::to_string), hint)
        }
    };
    Error::new(ErrorKind::Io, format!("cannot {action} {url}: {}", settings.without_secrets(&cause))).with_hint(hint)
}

/// `reply` is as in `non-2xx status code: 403 Forbidden: <Error>...`.
fn of_reply(reply: &str) -> (String, &'static str) {
    let element = |name: &str| Some(reply.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    let status = reply.strip_prefix("non-2xx status code: ").and_then(|rest| rest.split(':').next());
    let said: Vec<_> = [status, element("Code"), element("Message")].into_iter().flatten().collect();
    let hint = match (element("Code").unwrap_or_default(), status.unwrap_or_default().get(..3)) {
        ("NoSuchBucket", _) => "check the bucket's name, and AWS_ENDPOINT_URL",
        ("AuthorizationHeaderMalformed" | "PermanentRedirect", _) => "set AWS_REGION to the bucket's region",
        ("ExpiredToken" | "InvalidToken", _) => "renew the credentials, AWS_SESSION_TOKEN too",
        ("InvalidAccessKeyId" | "SignatureDoesNotMatch", _) => {
            "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and that they are for this server"
        }
        (_, Some("401" | "403")) => "check the credentials, and that their policy allows this",
        _ => "check the URL and the AWS variables, or run the job again if the server was at fault",
    };
    (format!("the server says {}", said.join(": ")), hint)
}

pub fn changed(url: &Url, how: &str) -> Error {
    Error::data(format!("{url} changed while it was being read: {how}"))
        .with_hint("run the job again once the object is complete")
}

#[test]
fn only_the_code_and_the_message_of_a_reply_are_shown() {
    let reply = "non-2xx status code: 400 Bad Request: <Error><Code>ExpiredToken</Code><Message>Too old.</Message>\
                 <Token-0>s3cr3t</Token-0></Error>";
    assert_eq!(of_reply(reply).0, "the server says 400 Bad Request: ExpiredToken: Too old.");
}
