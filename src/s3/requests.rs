//! Single requests. The client signs them, and repeats those that fail in passing.

use super::failure::{changed, explain};
use super::settings::Settings;
use super::task::Task;
use super::url::{Object, Page, Query, Url};
use crate::base::error::{Error, Result};
use object_store::aws::AmazonS3;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path as Key;
use object_store::{Error as StoreError, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{LazyLock, Mutex};
use tokio::runtime::{Builder, Runtime};

/// The most threads that sign, encrypt and copy for requests.
const MAX_THREADS: usize = 4;

static RUNTIME: LazyLock<Result<Runtime>> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
    let runtime = Builder::new_multi_thread().worker_threads(threads).enable_all().build();
    runtime.map_err(|cause| Error::job(format!("cannot start the threads for S3: {cause}")))
});

/// The bucket's client, which keeps its connections for as long as the variables stay the same.
fn client(bucket: &str, settings: &Settings) -> Result<AmazonS3> {
    static CLIENTS: Mutex<BTreeMap<String, (Settings, AmazonS3)>> = Mutex::new(BTreeMap::new());
    let mut clients = CLIENTS.lock().unwrap();
    if clients.get(bucket).is_none_or(|(known, _)| known != settings) {
        clients.insert(bucket.to_owned(), (settings.clone(), settings.client(bucket)?));
    }
    Ok(clients[bucket].1.clone())
}

/// Starts `request`, which gives the client's error outside and one of ours inside. `action` is for messages.
fn start<T: Send + 'static, F: Future<Output = Result<Result<T>, StoreError>> + Send + 'static>(
    action: &'static str,
    url: &Url,
    request: impl FnOnce(AmazonS3, Key, Url) -> F,
) -> Task<T> {
    let spawn = || {
        let (settings, url) = (Settings::from_environment(), url.clone());
        let key = Key::parse(&url.key).map_err(|cause| Error::job(format!("cannot {action} {url}: {cause}")))?;
        let request = request(client(&url.bucket, &settings)?, key, url.clone());
        let (sender, outcome) = std::sync::mpsc::channel();
        let running = RUNTIME.as_ref().map_err(Error::clone)?.spawn(async move {
            // Whoever has stopped waiting needs no answer.
            _ = sender.send(request.await.unwrap_or_else(|cause| Err(explain(action, &url, &cause, &settings))));
        });
        Ok(Task::new(outcome, move || running.abort()))
    };
    spawn().unwrap_or_else(Task::failed)
}

fn object(bucket: &Url, about: ObjectMeta) -> Object {
    Object { url: bucket.with_key(about.location), size: about.size, tag: about.e_tag.unwrap_or_default() }
}

/// The object, if there is one. Servers that keep real folders answer for those as for an empty object.
pub fn head(url: &Url) -> Task<Option<Object>> {
    start("look up", url, |client, key, url| async move {
        match client.head(&key).await {
            Err(StoreError::NotFound { .. }) => Ok(Ok(None)),
            found => Ok(Ok(Some(object(&url, found?)))),
        }
    })
}

pub fn list(folder: &Url, query: Query) -> Task<Page> {
    start("list", folder, |client, _, folder| async move {
        let Query { start, is_shallow, most, page } = query;
        let delimiter = is_shallow.then(|| "/".into());
        let options = PaginatedListOptions { delimiter, max_keys: most, page_token: page, ..Default::default() };
        let prefix = Some(folder.prefix() + &start).filter(|prefix| !prefix.is_empty());
        let page = client.list_paginated(prefix.as_deref(), options).await?;
        Ok(Ok(Page {
            objects: page.result.objects.into_iter().map(|about| object(&folder, about)).collect(),
            folders: page.result.common_prefixes.into_iter().map(|key| folder.with_key(key)).collect(),
            next: page.page_token.filter(|token| !token.is_empty()),
        }))
    })
}

/// Just the bytes of `range`, which is not empty, and only from this version of the object.
pub fn get(object: &Object, range: Range<u64>) -> Task<Vec<u8>> {
    let (size, tag) = (object.size, object.tag.clone());
    start("read", &object.url, |client, key, url| async move {
        let if_match = (!tag.is_empty()).then(|| tag.clone());
        let options = GetOptions { if_match, range: Some(range.clone().into()), ..GetOptions::default() };
        let reply = match client.get_opts(&key, options).await {
            Err(StoreError::Precondition { .. }) => return Ok(Err(changed(&url, "it was replaced"))),
            Err(StoreError::NotFound { .. }) => return Ok(Err(changed(&url, "it was removed"))),
            reply => reply?,
        };
        // Not every server heeds the condition, and some quote a tag in one place and not in another.
        let is_other = |now: &String| !tag.is_empty() && now.trim_matches('"') != tag.trim_matches('"');
        if reply.meta.size != size || reply.meta.e_tag.as_ref().is_some_and(is_other) {
            return Ok(Err(changed(&url, "it was replaced")));
        }
        let bytes = Vec::from(reply.bytes().await?);
        let is_whole = bytes.len() as u64 == range.end - range.start;
        Ok(if is_whole { Ok(bytes) } else { Err(Error::data(format!("cannot read {url}: a reply was cut short"))) })
    })
}

pub fn put(url: &Url, bytes: Vec<u8>) -> Task<()> {
    start("write", url, |client, key, _| async move { client.put(&key, bytes.into()).await.map(|_| Ok(())) })
}

pub fn delete(url: &Url) -> Task<()> {
    start("remove", url, |client, key, _| async move {
        match client.delete(&key).await {
            Err(StoreError::NotFound { .. }) => Ok(Ok(())),
            outcome => outcome.map(Ok),
        }
    })
}

/// The id of a new upload in parts.
pub fn begin_upload(url: &Url) -> Task<String> {
    start("write", url, |client, key, _| async move { client.create_multipart(&key).await.map(Ok) })
}

/// The tag of the part, whose `index` counts from 0.
pub fn put_part(url: &Url, upload: String, index: usize, bytes: Vec<u8>) -> Task<String> {
    start("write", url, |client, key, _| async move {
        client.put_part(&key, &upload, index, bytes.into()).await.map(|part| Ok(part.content_id))
    })
}

pub fn complete_upload(url: &Url, upload: String, tags: Vec<String>) -> Task<()> {
    let parts = tags.into_iter().map(|content_id| PartId { content_id }).collect();
    start("write", url, |client, key, _| async move {
        client.complete_multipart(&key, &upload, parts).await.map(|_| Ok(()))
    })
}

pub fn abort_upload(url: &Url, upload: String) -> Task<()> {
    start("abort", url, |client, key, _| async move { client.abort_multipart(&key, &upload).await.map(Ok) })
}
