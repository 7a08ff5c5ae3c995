//! How stored columns nest into structs, lists and maps.
//!
//! As in Parquet, only leaves have values. Beside each is a definition level, which counts the optional and repeated
//! fields above it that are present, and a repetition level, which says at what depth a list goes on.

/// A field of the schema, with all that lies within it.
#[derive(Clone)]
pub struct Nest {
    pub name: String,
    /// The definition level from which it is not null.
    pub present: i16,
    /// The number of its leaves.
    pub width: usize,
    pub holds: Holds,
}

#[derive(Clone)]
pub enum Holds {
    /// The stored column of this index.
    Leaf(usize),
    Struct(Vec<Nest>),
    /// It has elements from the definition level after `present` on, and `depth` is their repetition level.
    /// The element of a map is a struct of a leaf and a value.
    List {
        element: Box<Nest>,
        depth: i16,
        is_map: bool,
    },
    /// A variant, or something else whose leaves mean nothing by themselves.
    Opaque,
}

#[derive(Clone, Copy, Default)]
pub struct Levels {
    pub present: i16,
    depth: i16,
}

impl Levels {
    pub fn optional(self) -> Self {
        Self { present: self.present + 1, ..self }
    }

    pub fn repeated(self) -> Self {
        Self { present: self.present + 1, depth: self.depth + 1 }
    }
}

impl Nest {
    /// A struct that is never null.
    pub fn record(fields: Vec<Self>) -> Self {
        Self::new("*", Levels::default(), Holds::Struct(fields))
    }

    /// The indices of its stored columns in order. The error is the name of a part that is opaque.
    pub fn leaves(&self) -> Result<Vec<usize>, &str> {
        match &self.holds {
            Holds::Leaf(index) => Ok(vec![*index]),
            Holds::Struct(fields) => Ok(fields.iter().map(Self::leaves).collect::<Result<Vec<_>, _>>()?.concat()),
            Holds::List { element, .. } => element.leaves(),
            Holds::Opaque => Err(&self.name),
        }
    }

    pub fn new(name: &str, levels: Levels, holds: Holds) -> Self {
        let width = match &holds {
            Holds::Leaf(_) | Holds::Opaque => 1,
            Holds::Struct(fields) => fields.iter().map(|field| field.width).sum(),
            Holds::List { element, .. } => element.width,
        };
        Self { name: name.to_owned(), present: levels.present, width, holds }
    }

    pub fn list(name: &str, levels: Levels, element: Self, is_map: bool) -> Self {
        Self::new(name, levels, Holds::List { element: Box::new(element), depth: levels.depth + 1, is_map })
    }

    /// Whether `parts` are a key and a value that JSON can hold as an object.
    pub fn are_key_and_value(parts: &[Self]) -> bool {
        matches!(parts, [Self { holds: Holds::Leaf(_), .. }, _])
    }
}
