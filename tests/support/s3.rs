//! A real S3 server on loopback, and the command with the variables that lead to it and nowhere else.

use super::command::{Output, Workspace};
use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::{ObjectStore, ObjectStoreExt, path::Path as Key};
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

/// Its bucket is `test`. Tests share it, so each keeps to a folder of its own.
pub struct S3 {
    pub port: u16,
    variables: BTreeMap<String, String>,
    client: AmazonS3,
    runtime: tokio::runtime::Runtime,
    /// It ends when its input does, with this process.
    _script: Child,
}

impl S3 {
    pub fn shared() -> &'static Self {
        static SERVER: LazyLock<S3> = LazyLock::new(S3::start);
        &SERVER
    }

    fn start() -> Self {
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/s3-server"));
        let mut script = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(script.stdout.take().unwrap()).lines().next().expect("an S3 server").unwrap();
        let variables: BTreeMap<String, String> = serde_json::from_str(&line).unwrap();
        #[allow(deprecated, reason = "it lacks only post-quantum key exchange")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = AmazonS3Builder::new()
            .with_endpoint(&variables["AWS_ENDPOINT_URL"])
            .with_access_key_id(&variables["AWS_ACCESS_KEY_ID"])
            .with_secret_access_key(&variables["AWS_SECRET_ACCESS_KEY"])
            .with_proxy_url(&variables["AWS_ENDPOINT_URL"])
            .with_proxy_excludes("127.0.0.1")
            .with_allow_http(true)
            .with_bucket_name("test");
        let port = variables["AWS_ENDPOINT_URL"].rsplit(':').next().unwrap().parse().unwrap();
        let runtime = tokio::runtime::Runtime::new().unwrap();
        Self { port, variables, client: client.build().unwrap(), runtime, _script: script }
    }

    /// The command, with the server at `port` of loopback, where a proxy may stand in for this one.
    pub fn command_via(&self, port: u16, workspace: &Workspace, args: &[&str]) -> Command {
        let (mut command, url) = (workspace.command(args), format!("http://127.0.0.1:{port}"));
        command.env_clear().envs(&self.variables).env("AWS_ENDPOINT_URL", &url).env("AWS_ENDPOINT_URL_S3", &url);
        command.env("AWS_MAX_ATTEMPTS", "3").env("TMPDIR", workspace.dir());
        command
    }

    pub fn run_via(&self, port: u16, workspace: &Workspace, args: &[&str]) -> Output {
        self.command_via(port, workspace, args).output().unwrap().into()
    }

    pub fn run(&self, workspace: &Workspace, args: &[&str]) -> Output {
        self.run_via(self.port, workspace, args)
    }

    pub fn put(&self, key: &str, contents: impl AsRef<[u8]>) {
        let put = async { self.client.put(&Key::parse(key).unwrap(), contents.as_ref().to_vec().into()).await };
        self.runtime.block_on(put).unwrap();
    }

    pub fn get(&self, key: &str) -> Vec<u8> {
        let get = async { self.client.get(&Key::parse(key).unwrap()).await?.bytes().await };
        self.runtime.block_on(get).unwrap().into()
    }

    /// The keys below `folder`, without it, sorted.
    pub fn keys(&self, folder: &str) -> Vec<String> {
        let listing = self.client.list(Some(&Key::parse(folder).unwrap())).try_collect::<Vec<_>>();
        let objects = self.runtime.block_on(listing).unwrap();
        let mut keys: Vec<_> =
            objects.iter().filter_map(|it| Some(it.location.as_ref().get(folder.len() + 1..)?.to_owned())).collect();
        keys.sort();
        keys
    }
}
