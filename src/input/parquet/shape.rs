//! How a file's stored columns nest, by the rules of today's writers and of older ones.

use crate::input::columnar::nest::{Holds, Levels, Nest};
use parquet::basic::{ConvertedType, Repetition};
use parquet::schema::types::{SchemaDescriptor, Type};

fn repetition(field: &Type) -> Repetition {
    let about = field.get_basic_info();
    if about.has_repetition() { about.repetition() } else { Repetition::REQUIRED }
}

/// The file's top-level fields.
pub fn roots(schema: &SchemaDescriptor) -> Vec<Nest> {
    nest_fields(schema.root_schema(), Levels::default(), &mut 0)
}

/// `next` is the index of the next stored column.
fn nest_fields(group: &Type, levels: Levels, next: &mut usize) -> Vec<Nest> {
    let fields = group.get_fields().iter().map(|field| nest_field(field, levels, next));
    fields.filter(|field| field.width > 0).collect()
}

/// `above` are the levels of what holds `field`.
fn nest_field(field: &Type, above: Levels, next: &mut usize) -> Nest {
    match repetition(field) {
        Repetition::REQUIRED => nest_contents(field, above, next),
        Repetition::OPTIONAL => nest_contents(field, above.optional(), next),
        Repetition::REPEATED => Nest::list(field.name(), above, nest_contents(field, above.repeated(), next), false),
    }
}

/// `field` as if it were neither optional nor repeated.
fn nest_contents(field: &Type, levels: Levels, next: &mut usize) -> Nest {
    if field.is_primitive() {
        *next += 1;
        return Nest::new(field.name(), levels, Holds::Leaf(*next - 1));
    }
    let about = field.get_basic_info();
    let is_repeated = |field: &Type| repetition(field) == Repetition::REPEATED;
    match (about.converted_type(), field.get_fields()) {
        (ConvertedType::LIST, [inner]) if is_repeated(inner) => {
            // Older writers repeat the element itself, and mark one that is a struct of one field by its name.
            let is_wrapper = inner.is_group()
                && matches!(inner.get_fields(), [only] if !is_repeated(only))
                && !["array", &format!("{}_tuple", field.name())].contains(&inner.name());
            let element = match is_wrapper {
                true => nest_field(&inner.get_fields()[0], levels.repeated(), next),
                false => nest_contents(inner, levels.repeated(), next),
            };
            Nest::list(field.name(), levels, element, false)
        }
        (ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE, [inner]) if is_repeated(inner) && inner.is_group() => {
            let parts = nest_fields(inner, levels.repeated(), next);
            let is_map = Nest::are_key_and_value(&parts);
            Nest::list(field.name(), levels, Nest::new(inner.name(), levels.repeated(), Holds::Struct(parts)), is_map)
        }
        _ => {
            let fields = Holds::Struct(nest_fields(field, levels, next));
            Nest::new(field.name(), levels, if about.logical_type_ref().is_some() { Holds::Opaque } else { fields })
        }
    }
}
