//! Where an object is, and which version of it is meant.

use crate::base::error::{Error, Result};
use crate::base::quote;
use std::fmt;
use std::path::{Path, PathBuf};

const SCHEME: &str = "s3://";

/// Whether `path` starts with `s3://`.
pub fn is_url(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().starts_with(SCHEME.as_bytes())
}

/// An object, or a folder: the objects whose keys go on from its own with a slash.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Url {
    pub bucket: String,
    /// Without a slash at either end. It is empty for the bucket itself.
    pub key: String,
}

impl Url {
    /// `None` for a path in the file system.
    pub fn of(path: &Path) -> Result<Option<Self>> {
        if !is_url(path) {
            return Ok(None);
        }
        let invalid = |why: &str| Error::job(format!("{} is not a valid S3 URL: {why}", quote::path(path)));
        let text = &path.to_str().ok_or_else(|| invalid("it is not UTF-8"))?[SCHEME.len()..];
        let (bucket, key) = text.split_once('/').unwrap_or((text, ""));
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-._".contains(letter);
        if !bucket.starts_with(|letter: char| letter.is_ascii_alphanumeric()) || !bucket.chars().all(is_allowed) {
            return Err(invalid("it does not start with the name of a bucket").with_hint(
                "write s3://BUCKET/KEY; a server goes in AWS_ENDPOINT_URL, and keys in AWS_ACCESS_KEY_ID and \
                 AWS_SECRET_ACCESS_KEY",
            ));
        }
        let url = Self { bucket: bucket.to_owned(), key: key.strip_suffix('/').unwrap_or(key).to_owned() };
        if !key.is_empty() && url.key.split('/').any(|name| matches!(name, "" | "." | "..")) {
            return Err(invalid("it has two slashes in a row, or a folder named . or .."));
        }
        Ok(Some(url))
    }

    pub fn to_path(&self) -> PathBuf {
        self.to_string().into()
    }

    pub fn with_key(&self, key: impl Into<String>) -> Self {
        Self { bucket: self.bucket.clone(), key: key.into() }
    }

    /// What the keys in this folder start with.
    pub fn prefix(&self) -> String {
        if self.key.is_empty() { String::new() } else { format!("{}/", self.key) }
    }

    pub fn join(&self, relative: &str) -> Self {
        self.with_key(self.prefix() + relative)
    }

    /// The last part of the key.
    pub fn name(&self) -> &str {
        self.key.rsplit_once('/').map_or(&self.key, |(_, name)| name)
    }

    /// What a copy on a disk is called.
    pub fn local_name(&self) -> &str {
        if self.key.is_empty() { &self.bucket } else { self.name() }
    }

    /// `None` for the bucket.
    pub fn parent(&self) -> Option<Self> {
        (!self.key.is_empty()).then(|| self.with_key(self.key.rsplit_once('/').map_or("", |(folder, _)| folder)))
    }

    /// The rest of the key, if this lies in `folder`.
    pub fn within(&self, folder: &Self) -> Option<&str> {
        self.key.strip_prefix(&folder.prefix()).filter(|_| self.bucket == folder.bucket)
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}{}/{}", self.bucket, self.key)
    }
}

/// An object as it was when it was found. Reading it fails once it is another.
#[derive(Clone, Debug)]
pub struct Object {
    pub url: Url,
    pub size: u64,
    /// Its ETag, which changes with its contents.
    pub tag: String,
}

/// Part of a listing.
#[derive(Default)]
pub struct Page {
    pub objects: Vec<Object>,
    pub folders: Vec<Url>,
    /// What asks for the next page, if there is one.
    pub next: Option<String>,
}

/// What a listing is asked for.
#[derive(Clone, Default)]
#[cfg_attr(not(feature = "s3"), expect(dead_code, reason = "nothing is sent"))]
pub struct Query {
    /// What the names in the folder start with.
    pub start: String,
    /// Whether to name each subfolder in place of its objects.
    pub is_shallow: bool,
    /// The most entries on a page; by default the server chooses.
    pub most: Option<usize>,
    /// From [`Page::next`].
    pub page: Option<String>,
}
