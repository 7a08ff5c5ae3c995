//! What a folder holds, page after page.

use super::requests::list;
use super::task::{AT_ONCE, in_order};
use super::url::{Object, Page, Query, Url};
use crate::base::control::Control;
use crate::base::error::Result;

/// What lies directly in a folder.
pub enum Entry {
    Object(Object),
    Folder(Url),
}

impl Entry {
    pub fn url(&self) -> &Url {
        match self {
            Self::Object(object) => &object.url,
            Self::Folder(url) => url,
        }
    }
}

fn each_page(folder: &Url, query: Query, control: &Control, mut each: impl FnMut(Page) -> Result<()>) -> Result<()> {
    let mut coming = Some(list(folder, query.clone()));
    while let Some(task) = coming {
        let mut page = task.wait(control)?;
        coming = page.next.take().map(|next| list(folder, Query { page: Some(next), ..query.clone() }));
        each(page)?;
    }
    Ok(())
}

/// Calls `each` for the objects at any depth below `folder`, in no fixed order. Empty ones are left out: they hold
/// nothing, and many programs mark a folder with one.
pub fn objects(folder: &Url, control: &Control, mut each: impl FnMut(Object) -> Result<()>) -> Result<()> {
    each_page(folder, Query::default(), control, |page| {
        page.objects.into_iter().filter(|object| object.size > 0).try_for_each(&mut each)
    })
}

/// As [`objects`], for the URLs alone, and those of empty objects too.
pub fn each_key(folder: &Url, control: &Control, mut each: impl FnMut(Url)) -> Result<()> {
    each_page(folder, Query::default(), control, |page| {
        page.objects.into_iter().for_each(|object| each(object.url));
        Ok(())
    })
}

/// As [`objects`], for what lies directly in `folder` under a name that begins with `start`.
pub fn entries(folder: &Url, start: &str, control: &Control, mut each: impl FnMut(Entry) -> Result<()>) -> Result<()> {
    each_page(folder, Query { start: start.to_owned(), is_shallow: true, ..Query::default() }, control, |page| {
        let objects = page.objects.into_iter().filter(|object| object.size > 0).map(Entry::Object);
        objects.chain(page.folders.into_iter().map(Entry::Folder)).try_for_each(&mut each)
    })
}

/// The first page of objects in each of `folders`, all asked for at once.
pub fn first_objects(folders: &[Url], control: &Control) -> Vec<Result<Vec<Object>>> {
    const FEW: usize = 100;
    let tasks = folders.iter().map(|folder| list(folder, Query { most: Some(FEW), ..Query::default() }));
    in_order(tasks, 2 * AT_ONCE, control).map(|page| Ok(page?.objects)).collect()
}
