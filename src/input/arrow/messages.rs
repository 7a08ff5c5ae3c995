//! Cutting a stream into its messages: a schema, and then dictionaries and record batches.
//!
//! The format lets a stream end after any message, so a writer that dies would pass for one that is done. Every
//! common writer ends with a marker, and here it is required.

use crate::base::error::{Error, Result};
use crate::input::bytes::{Bytes, Stretch};
use crate::input::columnar::limits::{Budget, Reservation, Subject};
use crate::input::options::Options;
use arrow_buffer::Buffer;
use arrow_ipc::root_as_message;
use std::ops::Range;

/// What each message starts with. The length of its header follows, which is 0 for the end.
const MARK: [u8; 4] = [0xff; 4];
const PREFIX: usize = 8;

pub struct Message {
    pub header: Buffer,
    pub body: Buffer,
}

pub struct Messages {
    pub bytes: Bytes,
    subject: Subject,
    budget: Budget,
    has_ended: bool,
}

/// What the bytes at some place are.
enum Found {
    Message {
        header: Range<usize>,
        end: usize,
    },
    End,
    /// More must be seen: up to this place.
    Part(usize),
}

/// Some messages' bytes, and their share of the decoders' memory if they are more than a chunk.
struct Held(Stretch, #[expect(dead_code, reason = "it is held until it is dropped")] Option<Reservation>);

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Messages {
    pub fn new(bytes: Bytes, subject: Subject, budget: Budget) -> Self {
        Self { bytes, subject, budget, has_ended: false }
    }

    /// The messages that fit in `window` bytes, or one that is larger; none at the end. The caller holds no earlier
    /// message, since this may wait for the memory that those take.
    pub fn next(&mut self, mut window: usize, options: &Options) -> Result<Vec<Message>> {
        let (mut found, mut at, mut reserved) = (Vec::new(), 0, None);
        while !self.has_ended {
            let bytes = self.bytes.peek(window)?;
            let is_all = bytes.len() < window;
            match find(bytes, at, &self.subject)? {
                Found::Message { header, end } => {
                    found.push((header, end));
                    at = end;
                }
                Found::End if self.bytes.peek(at + PREFIX + 1)?.len() > at + PREFIX => {
                    return Err(Error::data(format!(
                        "{} goes on after the end of its Arrow stream",
                        self.subject.name
                    ))
                    .with_hint("name the files or their folder as the input; streams cannot be concatenated"));
                }
                Found::End => self.has_ended = true,
                Found::Part(_) if at > 0 => break,
                Found::Part(_) if is_all => {
                    let name = &self.subject.name;
                    return Err(Error::data(format!(
                        "{name} is cut off: its Arrow stream lacks the marker of its end"
                    ))
                    .with_hint("check that its writer finished and closed the stream, or copy the file again"));
                }
                Found::Part(end) => {
                    let fits = self.subject.check_fits("record batches", end as u64, options);
                    fits.map_err(|error| error.and_hint("or write smaller batches"))?;
                    drop(reserved.take());
                    reserved = (end > options.chunk_size).then(|| self.budget.reserve(end as u64, options.memory));
                    window = end;
                }
            }
        }
        let all = Buffer::from(bytes::Bytes::from_owner(Held(self.bytes.take(at), reserved)));
        let part = |range: Range<usize>| all.slice_with_length(range.start, range.len());
        let message =
            |(header, end): (Range<usize>, usize)| Message { body: part(header.end..end), header: part(header) };
        Ok(found.into_iter().map(message).collect())
    }
}

fn find(bytes: &[u8], at: usize, subject: &Subject) -> Result<Found> {
    let Some(&[mark @ .., a, b, c, d]) = bytes[at..].first_chunk::<PREFIX>() else {
        return Ok(Found::Part(at + PREFIX));
    };
    if mark != MARK {
        return Err(subject.damaged("a message does not start as one must"));
    }
    let header = at + PREFIX..at + PREFIX + u32::from_le_bytes([a, b, c, d]) as usize;
    let body = match bytes.get(header.clone()) {
        None => return Ok(Found::Part(header.end)),
        Some([]) => return Ok(Found::End),
        Some(header) => root_as_message(header).ok().and_then(|message| usize::try_from(message.bodyLength()).ok()),
    };
    let end = header.end + body.ok_or_else(|| subject.damaged("a message has a damaged header"))?;
    Ok(if end <= bytes.len() { Found::Message { header, end } } else { Found::Part(end) })
}
