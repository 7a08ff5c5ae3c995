//! A job's options for the dumps that it reads as rows.

use super::row::Column;
use crate::base::error::{Error, Result};
use crate::base::units::Moment;
use crate::data::value::ValueType;
use crate::dump::{Fault, Form, Found};
use crate::job::Job;
use crate::job::dumps::{Feature, KeyFilter};
use crate::layout::Condition;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[derive(Clone)]
pub struct DumpOptions {
    filter: KeyFilter,
    from_db: Option<u32>,
    /// The types whose rows the job's conditions would all leave out. `None` is for modules and arrays.
    skipped_types: Vec<Option<ValueType>>,
    pub(super) dropped: Vec<Feature>,
    /// Keys and fields that have expired by then are left out.
    pub(super) now: Moment,
    /// Whether the job says for itself how few records are too few.
    pub(super) has_min_records: bool,
    /// Whether the job has read a dump as rows so far. All of its sources share this.
    pub has_dump: Arc<AtomicBool>,
    /// A flag that is given in vain, unless the job has met a dump by the end of this input.
    pub flag_that_needs_one: Option<&'static str>,
}

impl DumpOptions {
    pub fn of(job: &Job) -> Self {
        Self {
            filter: job.key_filter(),
            from_db: job.from_db,
            skipped_types: Vec::new(),
            dropped: job.drop.clone(),
            now: Moment::now(),
            has_min_records: job.min_records.is_some(),
            has_dump: Arc::default(),
            flag_that_needs_one: None,
        }
    }

    /// Has keys passed over, without being decoded, if their type alone fails one of these.
    pub fn skip_types(&mut self, conditions: &[Condition]) {
        let fails = |value_type: &Option<ValueType>| {
            conditions.iter().any(|it| it.rules_out(Column::Type.name(), value_type.map_or("module", ValueType::name)))
        };
        self.skipped_types = ValueType::ALL.into_iter().map(Some).chain([None]).filter(fails).collect();
    }

    #[inline]
    pub(super) fn takes(&self, found: &Found<'_>) -> Result<bool, Fault> {
        let form = Form::of(found.value.saved.type_id, found.value.saved.is_valkey)?;
        let value_type = (!matches!(form, Form::Module | Form::Array)).then(|| form.value_type());
        Ok(self.from_db.is_none_or(|db| db == found.db)
            && !self.skipped_types.contains(&value_type)
            && self.filter.takes(found.name))
    }

    /// For when all of the input has been opened.
    pub fn check_used(&self) -> Result<()> {
        let Some(flag) = self.flag_that_needs_one.filter(|_| !self.has_dump.load(Relaxed)) else { return Ok(()) };
        Err(Error::job(format!("{flag} chooses from a dump, and the job reads none"))
            .with_hint("leave it out; to choose among records, use --where"))
    }
}
