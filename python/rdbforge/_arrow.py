"""Writing a table to the program as an Arrow stream. What its values mean is for the program to say."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any

import pyarrow as pa

BATCH_BYTES = 512 << 10
"""The program starts on the first batches while later ones are sent, and any `memory` has room for one."""

OPAQUE = {"ARROW:extension:name": "arrow.opaque"}
"""Marks a column whose bytes mean nothing, which the program refuses if a layout reads it."""

Choice = Callable[[Sequence[str]], Sequence[int]]
"""Gives the places of the columns that are needed, among those with these names."""


def batches_of(table: Any, choose: Choice) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """The needed columns of anything that offers an Arrow stream."""
    if _is_frame_of("pandas", table):
        # pandas converts all that it is given at once, which takes time and fails for a column of mixed objects.
        table = pa.Table.from_pandas(table.iloc[:, list(choose([str(name) for name in table.columns]))])
        return table.schema, iter(table.to_batches())
    if _is_frame_of("polars", table):
        table = table[:, list(choose(table.columns))]
        reader = pa.RecordBatchReader.from_stream(table)
        # Polars gives a Python object as its address, and says nothing of that.
        kinds = zip(reader.schema, table.dtypes, strict=True)
        return pa.schema([field.with_metadata(OPAQUE) if kind.is_object() else field for field, kind in kinds]), reader
    # An exception that passes through the C interface loses its type.
    reader = table if isinstance(table, pa.RecordBatchReader) else pa.RecordBatchReader.from_stream(table)
    places = choose(reader.schema.names)
    return pa.schema([reader.schema.field(place) for place in places]), (batch.select(places) for batch in reader)


def _is_frame_of(library: str, table: Any) -> bool:
    """Without importing a library that the caller does not use."""
    return library in sys.modules and isinstance(table, sys.modules[library].DataFrame)


def write(schema: pa.Schema, batches: Iterable[pa.RecordBatch], pipe: IO[bytes]) -> None:
    """Only a stream that is whole gets the marker of its end, without which the program refuses it."""
    plain = pa.schema([_without_views(field) for field in schema])
    # A `with` block would write that marker after an exception too. The options keep the environment out.
    options = pa.ipc.IpcWriteOptions(use_legacy_format=False, metadata_version=pa.ipc.MetadataVersion.V5)
    writer = pa.ipc.new_stream(pipe, plain, options=options)
    for batch in batches:
        start, step = 0, max(1, BATCH_BYTES * batch.num_rows // max(1, _size(batch)))
        while start < batch.num_rows:
            part = batch.slice(start, step)
            writer.write_batch(part if plain == schema else part.cast(plain))
            start += step
    writer.close()


def _size(batch: pa.RecordBatch) -> int:
    """Without dictionaries, which are sent only once."""
    columns = (batch.select([place]) for place in range(batch.num_columns))
    return sum(4 * len(one) if pa.types.is_dictionary(one.schema[0].type) else one.nbytes for one in columns)


def _without_views(field: pa.Field) -> pa.Field:
    """A slice of views would be written with all the strings of its column."""
    kind = field.type
    if pa.types.is_string_view(kind):
        kind = pa.large_string()
    elif pa.types.is_binary_view(kind):
        kind = pa.large_binary()
    elif pa.types.is_struct(kind):
        kind = pa.struct([_without_views(inner) for inner in kind])
    elif pa.types.is_map(kind):
        kind = pa.map_(_without_views(kind.key_field), _without_views(kind.item_field), kind.keys_sorted)
    elif pa.types.is_large_list(kind):
        kind = pa.large_list(_without_views(kind.value_field))
    elif pa.types.is_list(kind):
        kind = pa.list_(_without_views(kind.value_field))
    elif pa.types.is_fixed_size_list(kind):
        kind = pa.list_(_without_views(kind.value_field), kind.list_size)
    return field.with_type(kind)
