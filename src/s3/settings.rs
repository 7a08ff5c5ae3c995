//! The server, the credentials and the patience that the AWS variables ask for.

use crate::base::error::{Error, Result};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::{Certificate, ClientOptions, RetryConfig};
use std::collections::BTreeMap;
use std::time::Duration;

/// Unless `AWS_MAX_ATTEMPTS` gives another number.
const ATTEMPTS: usize = 8;
/// For one attempt. Eight parts at once need 5 Mbit/s to arrive within it.
const TIMEOUT: Duration = Duration::from_secs(120);
/// No attempt starts this long after the first.
const PATIENCE: Duration = Duration::from_secs(300);

/// The first that is set counts.
const ENDPOINTS: [&str; 3] = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"];
const SECRETS: [&str; 4] =
    ["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_ACCESS_KEY_ID", "AWS_SSE_CUSTOMER_KEY_BASE64"];
/// With none of these, credentials are those of the machine's role on EC2.
const CREDENTIALS: [&str; 5] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
];
pub const GIVE_KEYS: &str = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; for a profile or single sign-on, run \
                             `eval \"$(aws configure export-credentials --format env)\"`";

/// The variables that start with `AWS_` and are not empty.
#[derive(Clone, PartialEq, Eq)]
pub struct Settings(BTreeMap<String, String>);

impl Settings {
    pub fn from_environment() -> Self {
        let all = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Self(all.filter(|(name, value)| name.starts_with("AWS_") && !value.is_empty()).collect())
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    fn is_on(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    fn endpoint(&self) -> Option<(&'static str, &str)> {
        ENDPOINTS.into_iter().find_map(|name| Some((name, self.get(name)?)))
    }

    /// `text` from a server, which may repeat what it was sent. A very short key is no secret, and masking it would
    /// garble the words.
    pub fn without_secrets(&self, text: &str) -> String {
        let secrets = SECRETS.into_iter().filter_map(|name| self.get(name)).filter(|secret| secret.len() > 3);
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }

    /// Makes no request.
    pub fn client(&self, bucket: &str) -> Result<AmazonS3> {
        self.check()?;
        // This fails only if the program that embeds us has chosen a provider, which then serves.
        #[allow(deprecated, reason = "it lacks only post-quantum key exchange")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let attempts = self.get("AWS_MAX_ATTEMPTS").map_or(Ok(ATTEMPTS), str::parse).ok().filter(|&count| count > 0);
        let attempts = attempts.ok_or_else(|| Error::job("AWS_MAX_ATTEMPTS is not a number from 1 up"))?;
        let retry = RetryConfig { max_retries: attempts - 1, retry_timeout: PATIENCE, ..RetryConfig::default() };
        let mut builder = AmazonS3Builder::new().with_client_options(self.connection()?).with_retry(retry);
        // Objects are removed one at a time, for which every server has the plain request.
        builder = builder.with_disable_bulk_delete(true);
        for (name, value) in &self.0 {
            if let Ok(key) = name.to_ascii_lowercase().parse() {
                builder = builder.with_config(key, value);
            }
        }
        builder.with_bucket_name(bucket).build().map_err(|cause| {
            Error::job(format!("the AWS variables cannot be used: {}", self.without_secrets(&cause.to_string())))
        })
    }

    fn connection(&self) -> Result<ClientOptions> {
        let is_plain = self.endpoint().is_some_and(|(_, url)| url.starts_with("http://"));
        let options = ClientOptions::new().with_timeout(TIMEOUT).with_allow_http(is_plain);
        let Some(path) = self.get("AWS_CA_BUNDLE") else { return Ok(options) };
        let pem = std::fs::read(path).map_err(|cause| Error::io("read AWS_CA_BUNDLE,", path, cause))?;
        let authorities = Certificate::from_pem_bundle(&pem).ok().filter(|all| !all.is_empty());
        let authorities = authorities.ok_or_else(|| Error::job("AWS_CA_BUNDLE does not name a PEM certificate"))?;
        Ok(authorities.into_iter().fold(options, ClientOptions::with_root_certificate))
    }

    /// Refuses what the client would panic on, or would pass over in favour of another identity.
    fn check(&self) -> Result<()> {
        let is_server = |text: &str| {
            let is_bare = !text.contains(['@', '?', '#']) && text.bytes().all(|byte| byte.is_ascii_graphic());
            is_bare
                && ["http://", "https://"].iter().any(|it| text.starts_with(it))
                && reqwest::Url::parse(text).is_ok()
        };
        if let Some((name, _)) = self.endpoint().filter(|(_, url)| !is_server(url)) {
            return Err(Error::job(format!(
                "{name} is not the URL of a server (it is not shown, as it may hold a key)"
            ))
            .with_hint("write it as https://HOST or http://HOST:PORT"));
        }
        for name in SECRETS.into_iter().chain(["AWS_REGION", "AWS_DEFAULT_REGION"]) {
            if self.get(name).is_some_and(|value| !value.bytes().all(|byte| byte.is_ascii_graphic())) {
                return Err(Error::job(format!("{name} holds a space, a line end or a character that is not ASCII"))
                    .with_hint("set it again without that"));
            }
        }
        if CREDENTIALS.iter().any(|name| self.get(name).is_some()) || self.is_on("AWS_SKIP_SIGNATURE") {
            Ok(())
        } else if self.get("AWS_PROFILE").is_some() {
            Err(Error::job("AWS_PROFILE is set, and rdbforge does not read profiles").with_hint(GIVE_KEYS))
        } else if self.is_on("AWS_EC2_METADATA_DISABLED") {
            Err(Error::job("the environment has no credentials for S3").with_hint(GIVE_KEYS))
        } else {
            Ok(())
        }
    }
}

#[test]
fn variables_that_cannot_work_are_refused_and_not_shown() {
    for (name, value, said) in [
        ("AWS_PROFILE", "staging", "does not read profiles"),
        ("AWS_EC2_METADATA_DISABLED", "True", "no credentials"),
        ("AWS_SESSION_TOKEN", "s3cr3t\n", "AWS_SESSION_TOKEN holds a space"),
        ("AWS_ENDPOINT_URL", "http://ann:s3cr3t@127.0.0.1", "not the URL of a server"),
        ("AWS_ENDPOINT_URL_S3", "127.0.0.1:9000", "not the URL of a server"),
    ] {
        let message = Settings([(name.into(), value.into())].into()).check().unwrap_err().to_string();
        assert!(message.contains(said) && !message.contains("s3cr3t"), "{message}");
    }
}
