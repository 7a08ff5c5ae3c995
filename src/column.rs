//! One value for each row of a batch.
//!
//! Digests and ids usually have one width and sit at equal distances. Such a column is described by
//! three numbers instead of a span for each row: slicing it is free, and copying it chooses the size
//! of its moves once. This is found out batch by batch, so an odd line slows only its own batch.

use crate::batch::Span;
use crate::copy::copy_ends;

#[derive(Clone, Copy)]
pub enum Column<'a> {
    Even(Even<'a>),
    Uneven { data: &'a [u8], spans: &'a [Span] },
}

/// Values of one width at equal distances. A constant has a stride of zero.
#[derive(Clone, Copy)]
pub struct Even<'a> {
    /// Starts at the first value.
    pub data: &'a [u8],
    pub stride: usize,
    pub width: usize,
    pub rows: usize,
}

impl<'a> Column<'a> {
    pub fn new(data: &'a [u8], spans: &'a [Span]) -> Self {
        if let [first, second, ..] = spans
            && let Some(stride) = second.start.checked_sub(first.start)
        {
            let differs = |(a, b): (&Span, &Span)| {
                (b.start.wrapping_sub(a.start) ^ stride) | (b.end.wrapping_sub(a.end) ^ stride)
            };
            if spans.iter().zip(&spans[1..]).map(differs).fold(0, |any, bits| any | bits) == 0 {
                return Self::Even(Even {
                    data: &data[first.start as usize..],
                    stride: stride as usize,
                    width: first.len(),
                    rows: spans.len(),
                });
            }
        }
        Self::Uneven { data, spans }
    }

    pub fn as_even(self) -> Option<Even<'a>> {
        if let Self::Even(even) = self { Some(even) } else { None }
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> &'a [u8] {
        match self {
            Self::Even(even) => even.get(row),
            Self::Uneven { data, spans } => spans[row].of(data),
        }
    }

    /// Calls `each` with every row and its value. The compiler makes one loop for each form.
    #[inline(always)]
    pub fn each(self, mut each: impl FnMut(usize, &'a [u8])) {
        match self {
            Self::Even(even) => (0..even.rows).for_each(|row| each(row, even.get(row))),
            Self::Uneven { data, spans } => spans.iter().enumerate().for_each(|(row, span)| each(row, span.of(data))),
        }
    }

    /// Whether `test` holds for the length of any value.
    #[inline(always)]
    pub fn any_length(self, test: impl Fn(usize) -> bool) -> bool {
        match self {
            Self::Even(even) => test(even.width),
            Self::Uneven { spans, .. } => spans.iter().fold(false, |any, span| any | test(span.len())),
        }
    }
}

impl<'a> Even<'a> {
    pub fn constant(value: &'a [u8], rows: usize) -> Self {
        Self { data: value, stride: 0, width: value.len(), rows }
    }

    /// Values that lie end to end.
    pub fn packed(data: &'a [u8], width: usize, rows: usize) -> Self {
        Self { data, stride: width, width, rows }
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> &'a [u8] {
        &self.data[row * self.stride..][..self.width]
    }

    /// Copies each row's value to `to[row * stride..]`.
    pub fn copy_to(self, to: &mut [u8], stride: usize) {
        #[inline(always)]
        fn each_row(from: Even<'_>, to: &mut [u8], stride: usize, copy: impl Fn(&mut [u8], &[u8])) {
            (0..from.rows).for_each(|row| copy(&mut to[row * stride..][..from.width], from.get(row)));
        }
        match self.width {
            0 => {}
            1 => each_row(self, to, stride, copy_ends::<1>),
            2..4 => each_row(self, to, stride, copy_ends::<2>),
            4..8 => each_row(self, to, stride, copy_ends::<4>),
            8..16 => each_row(self, to, stride, copy_ends::<8>),
            16..=32 => each_row(self, to, stride, copy_ends::<16>),
            33..=64 => each_row(self, to, stride, copy_ends::<32>),
            _ => each_row(self, to, stride, <[u8]>::copy_from_slice),
        }
    }
}
