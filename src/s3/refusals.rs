//! The requests of a build without the `s3` feature.

use super::task::Task;
use super::url::{Object, Page, Query, Url};
use crate::base::error::Error;
use std::ops::Range;

fn refuse<T>(url: &Url) -> Task<T> {
    let error = Error::job(format!("{url}: this build of rdbforge does not use S3"));
    Task::failed(error.with_hint("build it with the s3 feature, which is on by default"))
}

pub fn head(url: &Url) -> Task<Option<Object>> {
    refuse(url)
}

pub fn list(folder: &Url, _: Query) -> Task<Page> {
    refuse(folder)
}

pub fn get(object: &Object, _: Range<u64>) -> Task<Vec<u8>> {
    refuse(&object.url)
}

pub fn put(url: &Url, _: Vec<u8>) -> Task<()> {
    refuse(url)
}

pub fn delete(url: &Url) -> Task<()> {
    refuse(url)
}

pub fn begin_upload(url: &Url) -> Task<String> {
    refuse(url)
}

pub fn put_part(url: &Url, _: String, _: usize, _: Vec<u8>) -> Task<String> {
    refuse(url)
}

pub fn complete_upload(url: &Url, _: String, _: Vec<String>) -> Task<()> {
    refuse(url)
}

pub fn abort_upload(url: &Url, _: String) -> Task<()> {
    refuse(url)
}
