//! Reading a job's dumps on all threads, and choosing the keys that it takes.

use super::inventory::{DumpReport, Inventory, Need};
use super::open::{Dumps, Origin, Role};
use crate::base::copy::Buffer;
use crate::base::error::{Error, Result, excerpt};
use crate::base::units::Count;
use crate::base::workers::Turn;
use crate::data::extras::Extras;
use crate::dump::{self, Batch, Decoder, Fault, Form, Found, Library};
use crate::job::Deployment;
use crate::job::dumps::{Feature, OnConflict};
use crate::job::expiry::Expiry;
use crate::job::resources::Resources;
use crate::pipeline::intake::Intake;

/// The latest expiry that Redis gives a field.
const REDIS_LAST_FIELD_EXPIRY: u64 = (1 << 46) - 1;

/// A job's dumps, with the other parts of it that reading them needs.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub dumps: &'a Dumps,
    pub deployment: &'a Deployment,
    pub expiry: &'a Expiry,
    pub resources: &'a Resources,
    /// Whether the job's choice of keys is for its base, as its input has no dump.
    pub filters_base: bool,
}

/// One thread's means of choosing keys, and what it has noted of them.
pub(super) struct Chooser<'a> {
    reading: Reading<'a>,
    /// Drops nothing, so that what is dropped can be counted.
    decoder: Decoder,
    inventory: Inventory,
    room: Buffer,
    /// Where the latest key came from.
    latest: Option<(Role, u32)>,
}

impl Reading<'_> {
    /// Calls `work` with every batch and the number of its dump, and then completes the job's inventory.
    pub(super) fn each_batch<S: Send>(
        self,
        states: &mut [S],
        work: impl Fn(&mut S, &mut Chooser<'_>, u16, &Batch, &Turn<'_>) -> Result<()> + Sync,
    ) -> Result<()> {
        let (Self { dumps, expiry, .. }, workers) = (self, &self.resources.workers);
        let mut unread = std::mem::take(&mut *dumps.unread.lock().unwrap());
        assert!(!unread.is_empty(), "dumps are read once");
        workers.control.begin("reading", unread.iter().map(|open| open.size()).sum());
        let chooser = || {
            let (inventory, room, latest) = Default::default();
            Chooser { reading: self, decoder: Decoder::new(expiry.started), inventory, room, latest }
        };
        let mut threads: Vec<_> = states.iter_mut().map(|state| (state, chooser())).collect();
        let readers = unread.iter_mut().flat_map(|open| &mut open.readers).zip(0..);
        let batches = readers.flat_map(|(reader, number)| {
            std::iter::from_fn(move || Some(reader.next_batch().transpose()?.map(|batch| (number, batch))))
        });
        workers.run(batches, &mut threads, |(state, chooser), (number, batch), turn| {
            workers.control.advance(batch.size());
            work(state, chooser, number, &batch, turn)
        })?;

        let mut inventory = Inventory { dropped: dumps.dropped.clone(), ..Inventory::default() };
        threads.into_iter().for_each(|(_, chooser)| inventory.merge(chooser.inventory));
        inventory.databases.extend(dumps.inputs.is_empty().then(|| self.deployment.db.unwrap_or(0)));
        unread.iter_mut().try_for_each(|open| open.check_unchanged())?;
        for (reader, origin) in unread.into_iter().flat_map(|open| open.readers).zip(&dumps.origins) {
            add_rest(&mut inventory, dumps, reader, origin)?;
        }
        dumps.check_databases(&inventory, self.deployment)?;
        dumps.inventory.set(inventory).expect("dumps are read once");
        Ok(())
    }
}

impl Dumps {
    /// What reading found, added to what reading the job's `records` did, if it has layouts.
    pub fn intake(&self, records: Option<Intake>, least: Option<Count>) -> Result<Intake> {
        let inventory = self.inventory().expect("the dumps have been read");
        let dumps = Intake { records: inventory.taken, filtered: inventory.filtered, ..Intake::default() };
        let mut intake = records.unwrap_or(dumps);
        intake.notes.extend(inventory.notes());
        if self.inputs.is_empty() {
            let left = Count(inventory.filtered);
            intake
                .notes
                .extend((left.0 > 0).then(|| format!("Left out the keys of the base that were not chosen: {left}.")));
            return Ok(intake);
        }
        match least {
            // Unlike an export, a dump that is empty shows by its end that it is whole.
            None if intake.records == 0 && inventory.filtered > 0 && !self.has_old() => {
                let flags =
                    if self.from_db.is_some() { "--from-db, --match or --exclude" } else { "--match or --exclude" };
                Err(Error::data(format!("{flags} leaves out all {} keys", Count(inventory.filtered)))
                    .with_hint("a pattern has to match the whole key, as in --match 'user:*'; `rdbforge estimate` lists the prefixes"))
            }
            None => Ok(intake),
            least => intake.check_enough(least).map(|()| intake),
        }
    }
}

impl Chooser<'_> {
    /// Calls `take` with the key at `index` of a batch of the dump `origin`, and the database that it goes to,
    /// unless the job leaves it out.
    #[inline(always)]
    pub fn offer(
        &mut self,
        origin: u16,
        (batch, index): (&Batch, usize),
        take: impl FnOnce(&Found<'_>, u32) -> Result<(), Fault>,
    ) -> Result<()> {
        let Self { reading: Reading { dumps, deployment, expiry, filters_base, .. }, decoder, inventory, room, latest } =
            self;
        let role = dumps.origins[usize::from(origin)].role;
        batch.with_key(index, room, |found| {
            let (wanted_db, db) = match role {
                Role::Input => (dumps.from_db, deployment.db.unwrap_or(found.db)),
                Role::Base => (dumps.from_db, found.db),
                // The job has no say over a database that it does not write to.
                Role::Old if dumps.inputs.is_empty() => (deployment.db.or(Some(0)), found.db),
                Role::Old => (deployment.db.or(dumps.from_db), found.db),
            };
            let is_wanted = wanted_db.is_none_or(|wanted| wanted == found.db) && dumps.filter.takes(found.name);
            if !is_wanted && (role != Role::Base || *filters_base) {
                inventory.filtered += u64::from(role != Role::Old);
                return Ok(());
            }
            let form = Form::of(found.value.saved.type_id, found.value.saved.is_valkey)?;
            if role != Role::Old && found.expiry.is_none_or(|end| end > expiry.started) {
                if !form.is_universal() || found.has_metadata {
                    note_needs(inventory, decoder, found, form)?;
                }
                inventory.has_history |= found.has_history;
            }
            if latest.replace((role, found.db)) != Some((role, found.db)) {
                inventory.databases.insert(db);
                inventory.input_databases.extend((role == Role::Input).then_some(found.db));
            }
            inventory.taken += u64::from(role == Role::Input);
            match form {
                Form::Module if dumps.drops(Feature::Modules) => Ok(()),
                Form::Array if dumps.drops(Feature::Arrays) => Ok(()),
                _ => take(found, db),
            }
        })
    }
}

#[inline(never)]
fn note_needs(inventory: &mut Inventory, decoder: &mut Decoder, found: &Found<'_>, form: Form) -> Result<(), Fault> {
    decoder.decode(found.value, |decoded| {
        let Extras { opaque, field_expiries, stream, .. } =
            decoded.and_then(|it| it.extras.copied()).unwrap_or_default();
        let groups = stream.map_or(&[][..], |state| &state.groups);
        let needs = [
            opaque.map(|name| if form == Form::Array { Need::Arrays } else { Need::ModuleKeys(name.into()) }),
            found.has_metadata.then_some(Need::KeyMetadata),
            field_expiries.map(|_| Need::FieldTtls),
            field_expiries.filter(|it| it.latest.0 > REDIS_LAST_FIELD_EXPIRY).map(|_| Need::DistantFieldTtls),
            stream
                .and_then(|it| it.idempotency.as_ref())
                .filter(|it| !it.producers.is_empty())
                .map(|_| Need::Idempotency),
            groups.iter().any(|group| !group.released.is_empty()).then_some(Need::ReleasedMessages),
        ];
        needs.into_iter().flatten().for_each(|need| inventory.note(need, found.name));
        inventory.has_groups |= !groups.is_empty();
        if let Form::Stream(version) = form {
            inventory.stream_version = inventory.stream_version.max(version);
        }
        Ok(())
    })
}

/// Adds what a dump that has been read holds outside its keys.
fn add_rest(inventory: &mut Inventory, dumps: &Dumps, reader: dump::Reader, origin: &Origin) -> Result<()> {
    let (Origin { name, role, header }, dump::Reader { mut libraries, mut module_data, .. }) = (origin, reader);
    if *role == Role::Old {
        inventory.old_libraries.extend(libraries.drain(..).filter(|_| !dumps.drops(Feature::Functions)));
        inventory.old_module_data.extend(module_data.drain(..).filter(|_| !dumps.drops(Feature::Modules)));
    }
    inventory.dumps.push(DumpReport {
        path: name.to_string(),
        rdb_version: header.version,
        saved_by: header.saved_by.as_ref().map(|(product, release)| format!("{product} {}", release.escape_debug())),
        target: header.target(),
        used_memory_bytes: header.used_memory,
    });
    // The inputs come first, and so win over the base.
    let rule = if *role == Role::Base { OnConflict::First } else { dumps.on_conflict };
    let conflict = |what: String, feature: Feature| {
        Error::data(format!("{what} in {name} differs from that in an earlier dump")).with_hint(format!(
            "choose with --on-conflict first or --on-conflict last, or add --drop {}",
            feature.name()
        ))
    };
    for library in libraries {
        if !inventory.libraries.iter().any(|known| known.name == library.name) {
            inventory.note(Need::Functions, &library.name);
            if header.saved_by.as_ref().is_some_and(|(product, _)| *product == "valkey") && names_server(&library) {
                inventory.note(Need::ValkeyFunctions, &library.name);
            }
        }
        let what = format!("the library {}", excerpt(&library.name));
        if !dumps.drops(Feature::Functions) && !settle(&mut inventory.libraries, library, |a, b| a.name == b.name, rule)
        {
            return Err(conflict(what, Feature::Functions));
        }
    }
    for data in module_data {
        inventory.note(Need::ModuleData(data.module.clone()), &[]);
        let what = format!("what the module type {} saved", data.module);
        let is_same_slot =
            |a: &dump::ModuleData, b: &dump::ModuleData| (&a.module, a.is_after_keys) == (&b.module, b.is_after_keys);
        if !dumps.drops(Feature::Modules) && !settle(&mut inventory.module_data, data, is_same_slot, rule) {
            return Err(conflict(what, Feature::Modules));
        }
    }
    Ok(())
}

/// Adds `new` to `all`, in which it may have a namesake. False if that is a conflict which `rule` does not settle.
fn settle<T: PartialEq>(all: &mut Vec<T>, new: T, is_namesake: impl Fn(&T, &T) -> bool, rule: OnConflict) -> bool {
    match (all.iter_mut().find(|known| is_namesake(known, &new)), rule) {
        (None, _) => all.push(new),
        (Some(known), OnConflict::Error) => return *known == new,
        (Some(known), OnConflict::Last) => *known = new,
        (Some(_), OnConflict::First) => {}
    }
    true
}

/// Whether the code has `server.` and a name, as a word of its own.
fn names_server(library: &Library) -> bool {
    let mut words = library.source.split(|byte| !byte.is_ascii_alphanumeric() && !b"_.:/-".contains(byte));
    words.any(|word| word.strip_prefix(b"server.").is_some_and(|member| !member.is_empty()))
}
