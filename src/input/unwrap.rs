//! What a file holds, told by its first bytes, with compression and text encoding taken off.

use super::bytes::{Bytes, Meter, Reader, Spares, read_error};
use super::files::Input;
use super::lines::HEAD_BYTES;
use super::notes::Notes;
use super::options::Options;
use super::text::{BOM, Validity};
use crate::base::error::{Error, Result};
use crate::dump::Header;
use crate::format::rdb::MAGIC_SIZE;
use crate::job::InputFormat;
use crate::s3::{Object, Transfer};
use encoding_rs::{Encoding, UTF_8};
use infer::MatcherType;
use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek};

/// Enough for every signature; tar's comes last.
const SIGNATURE_BYTES: u64 = 264;
const MAX_LAYERS: usize = 3;
/// The largest window that zstd writes is 2 GiB.
const MAX_ZSTD_WINDOW_LOG: u32 = 31;
const ARROW_MARK: &[u8] = &[0xff; 4];
const READ_BUFFER: usize = 64 << 10;

pub enum Contents {
    Text(Bytes, Validity),
    Dump(Unwrapped),
    #[cfg(feature = "parquet")]
    Parquet(super::parquet::Stored),
    #[cfg(feature = "arrow")]
    Arrow(Bytes),
}

/// A file's bytes with compression taken off.
pub struct Unwrapped {
    /// The first of them, enough to tell what they are.
    pub head: Vec<u8>,
    pub rest: Reader,
    /// The file itself, if it can be used in place.
    pub in_place: Option<File>,
    /// The object itself, if it can be read by ranges.
    object: Option<Object>,
    meter: Meter,
}

/// A decompressor may hold the memory of `transfer`.
pub fn decompress(input: &Input, transfer: &Transfer) -> Result<Unwrapped> {
    let failed = |cause| read_error(&input.name, cause);
    let stream = input.open(transfer)?;
    stream.file().into_iter().for_each(widen_pipe);
    // The file itself, for as long as it can be used in place. Standard input may be part-way through one.
    let is_whole = |mut file: &File| input.size().is_some() && file.stream_position().is_ok_and(|at| at == 0);
    let mut in_place = stream.file().filter(|file| is_whole(file)).map(File::try_clone).transpose().map_err(failed)?;
    let mut object = input.object.clone();
    let meter = Meter::default();
    let mut reader = meter.around(stream);

    let mut head = signature(&mut reader).map_err(failed)?;
    for _ in 0..MAX_LAYERS {
        let Some(compression) = Compression::of(&head) else { break };
        reader = compression.undo(rejoin(head, reader), transfer.memory).map_err(failed)?;
        head = signature(&mut reader).map_err(failed)?;
        (in_place, object) = (None, None);
    }
    Ok(Unwrapped { head, rest: reader, in_place, object, meter })
}

pub fn open(input: &Input, options: &Options, spares: &Spares, notes: &mut Notes) -> Result<Contents> {
    let unwrapped = decompress(input, &options.transfer)?;
    if is_dump(&unwrapped.head) {
        return Ok(Contents::Dump(unwrapped));
    }
    let Unwrapped { mut head, rest: mut reader, in_place, object, meter } = unwrapped;
    if let Some(error) = refusal(&input.name, &head) {
        return Err(error);
    }
    // Even an empty input is taken for Arrow if the job says so, since it is then a stream that was cut off.
    let is_parquet = head.starts_with(b"PAR1") && is_binary(&head);
    if !is_parquet && (options.format == Some(InputFormat::Arrow) || head.starts_with(ARROW_MARK) && is_binary(&head)) {
        check_format(input, InputFormat::Arrow, "an Arrow stream", options)?;
        let mapped = in_place.filter(|_| options.map).and_then(|file| Bytes::mapped(&input.name, &file, 0));
        let streamed = || Bytes::streamed(&input.name, rejoin(head, reader), meter, spares, options.chunk_size);
        return arrow(mapped.unwrap_or_else(streamed));
    }
    if !head.is_empty() && (options.format == Some(InputFormat::Parquet) || is_parquet) {
        return parquet(input, in_place, object, rejoin(head, reader), options);
    }

    let marked = Encoding::for_bom(&head).map(|(encoding, _)| encoding);
    let foreign = marked.or(options.encoding).filter(|&encoding| encoding != UTF_8 && !options.binary);
    let mark = if head.starts_with(BOM) { BOM.len() } else { 0 };
    let validity = if options.binary { Validity::Any } else { foreign.map_or(Validity::Utf8, Validity::Decoded) };
    if let Some(file) = in_place.filter(|_| options.map && foreign.is_none())
        && let Some(bytes) = Bytes::mapped(&input.name, &file, mark)
    {
        return Ok(Contents::Text(bytes, validity));
    }
    reader = rejoin(head.split_off(mark), reader);
    if let Some(encoding) = foreign {
        if marked.is_some() {
            notes.add(format!("Read as {}, by its byte-order mark.", encoding.name()));
        }
        reader = Box::new(encoding_rs_io::DecodeReaderBytesBuilder::new().encoding(foreign).build(reader));
    }
    let bytes = Bytes::streamed(&input.name, reader, meter, spares, options.chunk_size.max(HEAD_BYTES));
    Ok(Contents::Text(bytes, validity))
}

fn signature(reader: &mut Reader) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    reader.take(SIGNATURE_BYTES).read_to_end(&mut head).map(|_| head)
}

pub fn rejoin(head: Vec<u8>, rest: Reader) -> Reader {
    Box::new(Cursor::new(head).chain(rest))
}

/// Lets a pipe's writer run ahead while a chunk is parsed.
fn widen_pipe(file: &File) {
    #[cfg(target_os = "linux")]
    // SAFETY: the descriptor is open, and this request takes an integer. It fails harmlessly on
    // anything but a pipe, and where the system allows less.
    unsafe {
        libc::fcntl(std::os::fd::AsRawFd::as_raw_fd(file), libc::F_SETPIPE_SZ, 1 << 20);
    }
    #[cfg(not(target_os = "linux"))]
    let _ = file;
}

enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // The second is a skippable frame, with which pzstd starts.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    fn undo(self, reader: Reader, memory: u64) -> io::Result<Reader> {
        let reader = BufReader::with_capacity(READ_BUFFER, reader);
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(reader)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(reader)?;
                decoder.window_log_max(memory.ilog2().min(MAX_ZSTD_WINDOW_LOG))?;
                Box::new(decoder)
            }
        })
    }
}

/// Whether `head` has control characters that no text has. Many signatures are letters that text may start with.
fn is_binary(head: &[u8]) -> bool {
    head.iter().any(|byte| matches!(byte, 0 | 4..=8 | 0x0e..=0x19))
}

/// Text may start with the same letters, but an opcode does not follow them.
fn is_dump(head: &[u8]) -> bool {
    Header::is_at_start_of(head) && (is_binary(head) || head.get(MAGIC_SIZE).is_some_and(|byte| *byte > 0xf4))
}

/// The error for the file `name`, if it is of a well-known kind that cannot be read.
pub fn refusal(name: &str, head: &[u8]) -> Option<Error> {
    let (kind, remedy) = unsupported(head)?;
    Some(Error::data(format!("{name} is {kind}, which rdbforge does not read")).with_hint(remedy))
}

/// What the file is and what to do with it, if it is of a well-known kind that cannot be read.
fn unsupported(head: &[u8]) -> Option<(String, String)> {
    const EXPORT: &str = "export the data as CSV, JSON or Parquet";
    /// The formats of our field, which `infer` does not know.
    const DATA_FORMATS: [(&[u8], &str, &str); 6] = [
        (b"ORC", "an ORC file", EXPORT),
        (b"Obj\x01", "an Avro file", EXPORT),
        (b"ARROW1", "an Arrow file (Feather)", "export the data as Parquet, or as an Arrow stream"),
        (b"SEQ\x06", "a Hadoop sequence file", EXPORT),
        (b"\xff\x06\0\0sNaPpY", "compressed with Snappy", "decompress it, or export with gzip or zstd"),
        (b"\x78\x9c", "compressed with zlib", "decompress it, or export with gzip or zstd"),
    ];
    if !is_binary(head) {
        return None;
    }
    if let Some((_, kind, remedy)) = DATA_FORMATS.iter().find(|(signature, ..)| head.starts_with(signature)) {
        return Some((kind.to_string(), remedy.to_string()));
    }
    let kind =
        infer::get(head).filter(|kind| matches!(kind.matcher_type(), MatcherType::Archive | MatcherType::Doc))?;
    let remedy = match kind.extension() {
        "bz2" => "pipe it in: bzip2 -dc FILE | rdbforge ... -".into(),
        tool @ ("xz" | "lz4") => format!("pipe it in: {tool} -dc FILE | rdbforge ... -"),
        "gz" | "zst" => "it is compressed many times over; decompress it first".into(),
        "tar" | "zip" | "7z" | "rar" => "unpack an archive and name the folder; save an .xlsx workbook as CSV".into(),
        _ => EXPORT.into(),
    };
    // The old Office formats and Windows installers share a signature, and only the first hold tables.
    let extension = if matches!(kind.extension(), "doc" | "msi") { "xls" } else { kind.extension() };
    Some((format!("a .{extension} file"), remedy))
}

/// Fails if the job names another format than the one that `input` has.
fn check_format(input: &Input, format: InputFormat, kind: &str, options: &Options) -> Result<()> {
    let Some(named) = options.format.filter(|&named| named != format) else { return Ok(()) };
    let named = format!("{named:?}").to_lowercase();
    Err(Error::data(format!("{} is {kind}, not {named}", input.name)).with_hint("leave --input-format out"))
}

#[cfg(feature = "arrow")]
fn arrow(bytes: Bytes) -> Result<Contents> {
    Ok(Contents::Arrow(bytes))
}

#[cfg(not(feature = "arrow"))]
fn arrow(bytes: Bytes) -> Result<Contents> {
    Err(Error::job(format!("{}: this build of rdbforge does not read Arrow", bytes.name))
        .with_hint("build it with the arrow feature, which is on by default"))
}

/// Parquet is read from its end, so a stream is first copied to an unlinked file.
#[cfg(feature = "parquet")]
fn parquet(
    input: &Input,
    in_place: Option<File>,
    object: Option<Object>,
    mut stream: Reader,
    options: &Options,
) -> Result<Contents> {
    use super::parquet::Stored;
    use crate::s3::Download;
    use std::io::Write;
    check_format(input, InputFormat::Parquet, "a Parquet file", options)?;
    if let Some(file) = in_place {
        return Ok(Contents::Parquet(Stored::File(file)));
    }
    if let Some(object) = object.filter(|object| !Download::takes_one_request(object, &options.transfer)) {
        return Ok(Contents::Parquet(Stored::Object(object)));
    }
    let unwritten = |cause| Error::io("write a temporary file in", &options.transfer.temp_dir, cause);
    let mut spool = tempfile::tempfile_in(&options.transfer.temp_dir).map_err(unwritten)?;
    let mut block = Vec::with_capacity(READ_BUFFER);
    loop {
        block.clear();
        match (&mut stream).take(READ_BUFFER as u64).read_to_end(&mut block) {
            Ok(0) => return Ok(Contents::Parquet(Stored::File(spool))),
            Ok(_) => spool.write_all(&block).map_err(unwritten)?,
            Err(cause) => return Err(read_error(&input.name, cause)),
        }
    }
}

#[cfg(not(feature = "parquet"))]
fn parquet(input: &Input, _: Option<File>, _: Option<Object>, _: Reader, _: &Options) -> Result<Contents> {
    Err(Error::job(format!("{}: this build of rdbforge does not read Parquet", input.name))
        .with_hint("build it with the parquet feature, which is on by default"))
}
