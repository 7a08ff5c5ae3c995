//! One leaf of a record batch, as the values and levels that Parquet would store for it.

use crate::data::batch::Fault;
use crate::input::columnar::column::{Cells, Column, Decoded, LeafValues, write_values};
use crate::input::columnar::form::Value;
use crate::input::columnar::select::Leaf;
use arrow_array::cast::AsArray;
use arrow_array::types::{ArrowPrimitiveType, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type};
use arrow_array::{Array, OffsetSizeTrait, downcast_dictionary_array, downcast_run_array};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;
use std::ops::Range;

/// What an entry takes here: its levels, and the place of its value.
const ENTRY_BYTES: u64 = 12;

/// One move from a place in an array towards the places of its values.
enum Step<'a> {
    /// To the same place, one definition level up, unless it is null.
    Present(Option<&'a NullBuffer>),
    /// To a place among a dictionary's or a run's values, unless it is null.
    Lookup(Box<dyn Fn(usize) -> Option<usize> + 'a>),
    /// To the places of a list's elements.
    Elements(Box<dyn Fn(usize) -> Range<usize> + 'a>),
}

/// `route` has the field to take in each struct. The entries that are decoded at once may take `memory`.
pub fn open<'a>(array: &'a dyn Array, route: &[usize], leaf: &'a Leaf, memory: u64) -> Box<dyn LeafValues + 'a> {
    fn integers<'a, T: ArrowPrimitiveType<Native: Into<i64>>>(array: &'a dyn Array) -> impl Fn(usize) -> Value<'a> {
        let values = &array.as_primitive::<T>().values()[..];
        move |at| Value::Integer(values[at].into())
    }
    let (steps, array) = descend(array, route);
    let entries = Entries { most: (memory / ENTRY_BYTES) as usize, ..Entries::default() };
    macro_rules! reader {
        ($view:expr) => {
            Box::new(Reader { leaf, steps, view: $view, entries, next_row: 0, written: 0 })
        };
        ($values:expr, $variant:ident) => {{
            let values = $values;
            reader!(move |at| Value::$variant(values.value(at)))
        }};
    }
    match array.data_type() {
        DataType::Null => reader!(|_| Value::Bytes(&[])),
        DataType::Boolean => reader!(array.as_boolean(), Boolean),
        DataType::Int8 => reader!(integers::<Int8Type>(array)),
        DataType::Int16 => reader!(integers::<Int16Type>(array)),
        DataType::Int32 => reader!(integers::<Int32Type>(array)),
        DataType::Int64 => reader!(integers::<Int64Type>(array)),
        DataType::Float32 => reader!(array.as_primitive::<Float32Type>(), Float),
        DataType::Float64 => reader!(array.as_primitive::<Float64Type>(), Double),
        DataType::Binary => reader!(array.as_binary::<i32>(), Bytes),
        DataType::LargeBinary => reader!(array.as_binary::<i64>(), Bytes),
        DataType::BinaryView => reader!(array.as_binary_view(), Bytes),
        DataType::FixedSizeBinary(_) => reader!(array.as_fixed_size_binary(), Bytes),
        other => unreachable!("{other} is refused before it is read"),
    }
}

/// The steps from `array` to the values that `route` leads to, and those.
fn descend<'a>(mut array: &'a dyn Array, route: &[usize]) -> (Vec<Step<'a>>, &'a dyn Array) {
    let (mut steps, mut route) = (Vec::new(), route.iter());
    loop {
        if !matches!(array.data_type(), DataType::Dictionary(..) | DataType::RunEndEncoded(..) | DataType::Null) {
            steps.push(Step::Present(array.nulls().filter(|nulls| nulls.null_count() > 0)));
        }
        let (step, inner): (_, &dyn Array) = match array.data_type() {
            DataType::Struct(_) => {
                array = array.as_struct().column(*route.next().expect("a field for each struct"));
                continue;
            }
            DataType::Dictionary(..) => downcast_dictionary_array! {
                array => (Step::Lookup(Box::new(move |at| array.key(at))), array.values()),
                _ => unreachable!("a dictionary's keys are integers")
            },
            DataType::RunEndEncoded(..) => downcast_run_array! {
                array => (Step::Lookup(Box::new(move |at| Some(array.get_physical_index(at)))), array.values()),
                _ => unreachable!("a run's ends are integers")
            },
            DataType::List(_) => list::<i32>(array),
            DataType::LargeList(_) => list::<i64>(array),
            DataType::ListView(_) => list_view::<i32>(array),
            DataType::LargeListView(_) => list_view::<i64>(array),
            DataType::FixedSizeList(_, len) => {
                let len = *len as usize;
                (Step::Elements(Box::new(move |at| at * len..(at + 1) * len)), array.as_fixed_size_list().values())
            }
            DataType::Map(..) => (between(array.as_map().value_offsets()), array.as_map().entries()),
            kind => {
                steps.extend(kind.is_null().then(|| Step::Lookup(Box::new(|_| None))));
                return (steps, array);
            }
        };
        steps.push(step);
        array = inner;
    }
}

fn between<O: OffsetSizeTrait>(offsets: &[O]) -> Step<'_> {
    Step::Elements(Box::new(move |at| offsets[at].as_usize()..offsets[at + 1].as_usize()))
}

fn list<O: OffsetSizeTrait>(array: &dyn Array) -> (Step<'_>, &dyn Array) {
    (between(array.as_list::<O>().value_offsets()), array.as_list::<O>().values())
}

fn list_view<O: OffsetSizeTrait>(array: &dyn Array) -> (Step<'_>, &dyn Array) {
    let lists = array.as_list_view::<O>();
    let elements =
        move |at| lists.value_offset(at).as_usize()..(lists.value_offset(at) + lists.value_size(at)).as_usize();
    (Step::Elements(Box::new(elements)), lists.values())
}

/// The decoded rows of a leaf.
#[derive(Default)]
struct Entries {
    levels: Vec<i16>,
    /// The repetition levels; none if the leaf lies in no list.
    depths: Vec<i16>,
    /// Where each value that is not null lies in its array.
    places: Vec<usize>,
    /// Lists may overlap, or hold a type that takes no bytes, so a small batch can stand for any number of entries.
    most: usize,
}

/// How far a walk along the steps has come.
#[derive(Clone, Copy, Default)]
struct Reached {
    level: i16,
    /// The repetition level of the next entry, and the number of lists that have been entered.
    depth: i16,
    lists: i16,
}

impl Entries {
    /// Adds those that `steps` reach from `place`. `None` if they are too many.
    fn add(&mut self, steps: &[Step<'_>], mut place: usize, mut reached: Reached) -> Option<()> {
        let mut steps = steps.iter();
        loop {
            match steps.next() {
                Some(Step::Present(Some(nulls))) if nulls.is_null(place) => break,
                Some(Step::Present(_)) => reached.level += 1,
                Some(Step::Lookup(lookup)) => match lookup(place) {
                    Some(found) => place = found,
                    None => break,
                },
                Some(Step::Elements(elements)) => {
                    let (elements, lists) = (elements(place), reached.lists + 1);
                    if elements.is_empty() {
                        break;
                    } else if elements.len() > self.most.saturating_sub(self.levels.len()) {
                        return None;
                    }
                    return elements.clone().try_for_each(|element| {
                        let depth = if element == elements.start { reached.depth } else { lists };
                        self.add(steps.as_slice(), element, Reached { level: reached.level + 1, depth, lists })
                    });
                }
                None => {
                    self.places.push(place);
                    break;
                }
            }
        }
        self.levels.push(reached.level);
        self.depths.push(reached.depth);
        Some(())
    }
}

struct Reader<'a, V> {
    leaf: &'a Leaf,
    steps: Vec<Step<'a>>,
    /// The value at a place.
    view: V,
    entries: Entries,
    next_row: usize,
    /// How many of the decoded values have been written.
    written: usize,
}

impl<'a, V: Fn(usize) -> Value<'a>> LeafValues for Reader<'a, V> {
    fn levels(&self) -> (&[i16], &[i16]) {
        (&self.entries.levels, &self.entries.depths)
    }

    fn value(&self, index: usize) -> Option<Value<'_>> {
        self.entries.places.get(index).map(|&place| (self.view)(place))
    }
}

impl<'a, V: Fn(usize) -> Value<'a>> Column for Reader<'a, V> {
    fn decode(&mut self, skip: usize, rows: usize) -> Decoded {
        let Self { steps, entries, .. } = self;
        let mut range = self.next_row + skip..self.next_row + skip + rows;
        (self.next_row, self.written) = (range.end, 0);
        entries.levels.clear();
        entries.depths.clear();
        entries.places.clear();
        if steps.iter().all(|step| matches!(step, Step::Present(None))) {
            entries.levels.resize(rows, self.leaf.present);
            entries.places.extend(range);
        } else {
            let added = range.try_for_each(|row| entries.add(steps, row, Reached::default()));
            added.ok_or("its lists have more elements than fit in --memory")?;
        }
        let len = |&place: &usize| if let Value::Bytes(bytes) = (self.view)(place) { bytes.len() } else { 0 };
        Ok(entries.places.iter().map(len).max().unwrap_or(0))
    }

    fn write(&mut self, rows: Range<usize>, data: &mut Vec<u8>, cells: &mut Cells, faults: &mut Vec<Fault>) {
        let mut places = self.entries.places[self.written..].iter();
        let next = || places.next().map(|&place| (self.view)(place));
        write_values(self.leaf, &self.entries.levels, next, rows, data, cells, faults);
        self.written = self.entries.places.len() - places.len();
    }
}
