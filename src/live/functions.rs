//! The libraries of functions that a dump brings. Every master needs all of them.

use super::connection::Connection;
use super::deployment::LiveDeployment;
use crate::base::error::{Error, Result, excerpt};
use crate::dump::Library;
use redis::{RedisResult, Value};
use std::collections::HashMap;

/// Those that the job has, and that the dump of `--since` does not.
fn libraries<'a>(deployment: &'a LiveDeployment<'_>) -> impl Iterator<Item = &'a Library> {
    let inventory = deployment.setup.inventory().into_iter();
    inventory.flat_map(|all| all.libraries.iter().filter(|library| !all.old_libraries.contains(library)))
}

/// Whether the server has this very library. `None` if it does not say.
fn holds(connection: &mut Connection<'_>, library: &Library) -> RedisResult<Option<bool>> {
    let listed = connection.ask::<Vec<HashMap<String, Value>>>((
        "FUNCTION",
        "LIST",
        "LIBRARYNAME",
        &library.name,
        "WITHCODE",
    ))?;
    let source = Value::BulkString(library.source.clone());
    Ok(listed.map(|listed| listed.iter().any(|found| found.get("library_code") == Some(&source))))
}

/// Fails if a load would get as far as the functions, and then be refused.
pub fn check_allowed(deployment: &LiveDeployment<'_>) -> Result<()> {
    if libraries(deployment).next().is_none() || deployment.allows(&["FUNCTION", "LOAD", ""]) {
        return Ok(());
    }
    Err(Error::server("the server refuses FUNCTION LOAD, and the dump has functions; nothing was sent")
        .with_hint("allow the user +function, or add --drop functions"))
}

/// Replaces any other library of the same name.
pub fn load(deployment: &LiveDeployment<'_>) -> Result<()> {
    for mut router in deployment.routers() {
        for library in libraries(deployment) {
            let link = &mut router.links[0];
            if link.with(|connection| holds(connection, library))? == Some(true) {
                continue;
            }
            let reply =
                link.with(|connection| connection.ask_each(&[("FUNCTION", "LOAD", "REPLACE", &library.source)]))?;
            if let Err(cause) = Value::Array(reply).extract_error() {
                let (master, name) = (&link.endpoint, excerpt(&library.name));
                return Err(Error::server(format!(
                    "{master} has the keys, but refused the library {name}: {}",
                    master.quote(&cause)
                )));
            }
        }
    }
    Ok(())
}

/// A sentence for each library that a master lacks. `None` if one does not say.
pub fn differences(deployment: &LiveDeployment<'_>) -> Result<Option<Vec<String>>> {
    let mut lacking = Vec::new();
    for mut router in deployment.routers() {
        for library in libraries(deployment) {
            let Some(is_held) = router.links[0].with(|connection| holds(connection, library))? else { return Ok(None) };
            let sentence = || {
                format!("the library {} is missing on {}, or has other code", excerpt(&library.name), router.master())
            };
            lacking.extend((!is_held).then(sentence));
        }
    }
    Ok(Some(lacking))
}
