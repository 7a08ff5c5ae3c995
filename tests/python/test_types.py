"""A table gives the same bytes as the Parquet file that its own library writes for it."""

import datetime as dt
import random
import subprocess
import uuid
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rdbforge

LAYOUTS = ["HSET row:{id} {*}", "SET json:{id} {*|json}"]
LONG = "a text that is too long to lie within its view"
MOMENT = dt.datetime(2031, 3, 17, 9, 30, 0, 250000)


def built(data, folder, layouts=LAYOUTS, **options):
    rdbforge.build(data, layouts, folder / "out.resp", format="resp", force=True, **options)
    return (folder / "out.resp").read_bytes()


def save_stream(table, path, rows=None, **options):
    with pa.ipc.new_stream(path, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=rows)
    return path


def every_type():
    texts, lists = ["é", None, "", LONG], [[1, None], None, [], [3]]
    numbers = [Decimal("-0.50"), None, Decimal("0.00"), Decimal("1234567.89")]
    moments = [MOMENT, None, dt.datetime(1969, 12, 31, 23, 59, 59), dt.datetime(2000, 1, 1)]
    pair = pa.struct([("n", pa.int8()), ("deep", pa.struct([("tags", pa.list_(pa.string()))]))])
    pairs = [{"n": 1, "deep": {"tags": ['"', None]}}, None, {"n": None, "deep": None}, {"n": 2, "deep": {"tags": []}}]
    columns = [
        pa.nulls(4),
        pa.array([True, None, False, True]),
        *(pa.array([-(2 ** (n - 1)), None, 0, 2 ** (n - 1) - 1], f"int{n}") for n in (8, 16, 32, 64)),
        *(pa.array([2**n - 1, None, 0, 1], f"uint{n}") for n in (8, 16, 32, 64)),
        *(pa.array([1.1, None, float("nan"), -1e30], kind) for kind in ("float32", "float64")),
        *(pa.array(texts, kind) for kind in ("string", "large_string", "string_view")),
        *(pa.array(texts, kind) for kind in ("binary", "large_binary", "binary_view")),
        pa.array([b"ab", None, b"cd", b"ef"], pa.binary(2)),
        pa.array(['{"a": 1}', None, "2", "[]"], pa.json_()),
        pa.array([uuid.UUID(int=n << 100 | 0xABC).bytes for n in range(4)], pa.uuid()),
        pa.array(texts).dictionary_encode(),
        pa.array([7, None, 7, 8]).dictionary_encode(),
        *(pa.array(numbers, kind(9, 2)) for kind in (pa.decimal32, pa.decimal64, pa.decimal128, pa.decimal256)),
        pa.array([Decimal(1 - 10**38), None, 0, 10**38 - 1], pa.decimal128(38, 0)),
        *(pa.array([it and it.date() for it in moments], kind) for kind in ("date32", "date64")),
        *(pa.array([1, None, 0, 86399], kind) for kind in ("time32[s]", "time32[ms]", "time64[us]", "time64[ns]")),
        *(pa.array(moments, pa.timestamp(unit, zone)) for unit in ("s", "ms", "us", "ns") for zone in (None, "+08:00")),
        *(pa.array(lists, kind(pa.int32())) for kind in (pa.list_, pa.large_list)),
        pa.array([[0.1, 2], [3, None], [5, 6], [7, 8]], pa.list_(pa.float32(), 2)),
        pa.array([lists, None, [], [None]]),
        pa.array([texts, None, [], [LONG]], pa.list_(pa.string_view())),
        pa.array([[("a", [1]), ("b", None)], None, [], [("c", [])]], pa.map_(pa.string(), pa.list_(pa.int8()))),
        pa.array([[(1, "a")], None, [], [(2, None)]], pa.map_(pa.int32(), pa.string())),
        pa.array(pairs, pair),
        pa.array([pairs, None, [], pairs[:1]], pa.list_(pair)),
    ]
    return pa.table({"id": range(4)} | {f"c{place}": column for place, column in enumerate(columns)})


def test_every_arrow_type_gives_what_parquet_does(tmp_path):
    for table in (every_type(), every_type().slice(1)):
        pq.write_table(table, tmp_path / "in.parquet")
        expected = built(tmp_path / "in.parquet", tmp_path)
        assert b"1969-12-31T23:59:59Z" in expected
        assert built(table, tmp_path) == expected
        assert built(save_stream(table, tmp_path / "in.arrows"), tmp_path) == expected
        assert built(save_stream(table, tmp_path / "in.arrows", rows=1), tmp_path, no_mmap=True) == expected


def test_encodings_that_parquet_lacks_give_what_their_plain_columns_do(tmp_path):
    texts, lists = ["a", "a", None, "b"], [[1, None], None, [], [3]]
    plain = pa.table({"id": range(4), "runs": texts, "view": lists, "large": lists, "inner": [texts] * 4})
    encoded = {
        "runs": pa.RunEndEncodedArray.from_arrays([2, 3, 4], ["a", None, "b"]),
        "view": pa.array(lists, pa.list_view(pa.int64())),
        "large": pa.array(lists, pa.large_list_view(pa.int64())),
        "inner": pa.ListArray.from_arrays(
            [0, 4, 8, 12, 16], pa.array(texts * 4).dictionary_encode(null_encoding="encode")
        ),
    }
    assert built(pa.table({"id": range(4)} | encoded), tmp_path) == built(plain, tmp_path)


@pytest.mark.parametrize("deltas", [False, True])
def test_a_dictionary_may_change_between_batches(tmp_path, deltas):
    parts = [["a", "b"], ["a", "b", "c"], ["z"]]
    table = pa.table({"name": pa.chunked_array([pa.array(part).dictionary_encode() for part in parts])})
    stream = save_stream(table, tmp_path / "in.arrows", emit_dictionary_deltas=deltas)
    plain = pa.table({"name": [name for part in parts for name in part]})
    assert built(stream, tmp_path, "RPUSH all {name}") == built(plain, tmp_path, "RPUSH all {name}")


def test_pandas(tmp_path):
    df = pd.DataFrame(
        {
            "id": [1, 2, 3],
            "name": ["é", None, LONG],
            "score": [1.5, float("nan"), 2.0],
            "count": pd.array([1, None, 3], "Int64"),
            "kind": pd.Categorical(["a", "b", None]),
            "at": pd.to_datetime([MOMENT, None, MOMENT]).tz_localize("Europe/Berlin"),
            "day": [MOMENT.date(), None, MOMENT.date()],
            "price": [Decimal("1.50"), None, Decimal("2")],
            "items": [[1, 2], [], None],
            "user": [{"age": 3}, None, {"age": None}],
        }
    )
    for frame in (df, df.iloc[[2, 0, 1]], df.set_index("kind")):
        frame.to_parquet(tmp_path / "in.parquet")
        assert built(frame, tmp_path) == built(tmp_path / "in.parquet", tmp_path)
    by_index = built(df.set_index("name").assign(mixed=[1, "a", object()]), tmp_path, "SET {id} {score?}")
    assert by_index == built(df, tmp_path, "SET {id} {score?}")


def test_polars(tmp_path):
    df = pl.DataFrame(
        {
            "id": pl.Series([1, 2, 3], dtype=pl.UInt32),
            "name": ["é", None, LONG],
            "bytes": [b"a", None, LONG.encode()],
            "kind": pl.Series(["a", LONG, None], dtype=pl.Categorical),
            "size": pl.Series(["s", "l", None], dtype=pl.Enum(["s", "l"])),
            "at": pl.Series([MOMENT, None, MOMENT]).dt.replace_time_zone("Europe/Berlin"),
            "time": [MOMENT.time(), None, dt.time()],
            "price": [Decimal("1.50"), None, Decimal("2")],
            "tags": [["a", LONG], [], None],
            "vector": pl.Series([[0.1, 2], None, [3, 4]], dtype=pl.Array(pl.Float32, 2)),
            "user": [{"mail": LONG}, None, {"mail": None}],
            "nothing": [None] * 3,
        }
    )
    df.write_parquet(tmp_path / "in.parquet")
    df.write_ipc_stream(tmp_path / "in.arrows")
    expected = built(tmp_path / "in.parquet", tmp_path)
    assert built(df, tmp_path) == expected
    assert built(tmp_path / "in.arrows", tmp_path) == expected
    with_objects = df.with_columns(thing=pl.Series([object()] * 3, dtype=pl.Object))
    with pytest.raises(rdbforge.Error, match='column "thing" holds'):
        built(with_objects, tmp_path)
    assert rdbforge.estimate(with_objects, "HSET {id} {*|except:thing}")["keys"] == 3


def test_duckdb(tmp_path):
    query = f"""
        select id, 'é' || id as name, id / 3 as score, (id / 3)::float as small, (id / 8)::decimal(9, 3) as price,
            id::utinyint as byte, 'a'::enum('a', 'b') as kind, date '2031-03-17' + id::int as day,
            timestamp '{MOMENT}' as local, timestamptz '{MOMENT}+02' as instant, time '09:30:00.25' as time,
            md5(id::text)::uuid as token, '{{"a": 1}}'::json as doc, 'ab'::blob as bytes, range(id) as items,
            [id, 2]::float[2] as vector, {{'age': nullif(id, 1)}} as person, map {{'a': id}} as counts
        from range(3) ids(id)"""
    with duckdb.connect() as database:
        database.sql(query).write_parquet(str(tmp_path / "in.parquet"))
        assert built(database.sql(query), tmp_path) == built(tmp_path / "in.parquet", tmp_path)


def test_rows_keep_their_order_and_numbers_in_batches_of_any_size(tmp_path):
    rng, count = random.Random(1), 30_000
    names = [None if rng.random() < 0.1 else "x" * rng.randrange(40) for _ in range(count)]
    table = pa.table(
        {"id": range(count), "name": pa.array(names, pa.string_view()), "of": [[n] * (n % 3) for n in range(count)]}
    )
    pq.write_table(table, tmp_path / "in.parquet")
    layout, small = "RPUSH all {*|json}", {"memory": "32MiB"}
    expected = built(tmp_path / "in.parquet", tmp_path, layout)
    assert built(table, tmp_path, layout, **small) == expected
    plain = table.set_column(1, "name", pa.array(names))
    for rows in (7, count):
        assert built(save_stream(plain, tmp_path / "in.arrows", rows), tmp_path, layout, **small) == expected
        with pytest.raises(rdbforge.Error, match=rf"in.arrows:{names.index(None, 20_000) + 1}: "):
            rdbforge.estimate(tmp_path / "in.arrows", "SET {id} {name}", where="id>=20000", **small)


@pytest.mark.parametrize(
    ("column", "said"),
    [
        (pa.array([1], pa.duration("s")), "intervals"),
        (pa.array([(1, 2, 3)], pa.month_day_nano_interval()), "intervals"),
        (pa.Table.from_pandas(pd.DataFrame({"a": pd.period_range("2031", periods=1)}))["a"], "intervals"),
        (pa.array([1.0]).cast(pa.float16()), "half-precision"),
        (pa.array([1], pa.decimal256(50, 0)), "more than 38 digits"),
        (pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])]), "variants"),
    ],
)
def test_a_type_without_a_form_is_refused_unless_it_is_left_out(column, said):
    table = pa.table({"id": [1], "odd": column})
    with pytest.raises(rdbforge.Error, match=f'column "odd" holds .*{said}'):
        rdbforge.estimate(table, "HSET {id} {*}")
    assert rdbforge.estimate(table, "HSET {id} {*|except:odd}")["keys"] == 1


def test_text_that_is_not_utf8_is_one_bad_record():
    table = pa.table({"name": pa.array([b"a", b"\xff"]).view(pa.string())})
    assert rdbforge.estimate(table, "SET {name} 1", max_errors=1)["rejected"] == 1


def test_only_a_whole_stream_passes(tmp_path):
    table = pa.table({"id": range(4), "kind": pa.array(["a", "b"] * 2).dictionary_encode(), "of": [[1]] * 4})
    whole = save_stream(table, tmp_path / "in.arrows", rows=2).read_bytes()

    def run(stream):
        arguments = ["estimate", "-", "--input-format=arrow", "--min-records=0", "-l", "HSET {id} {*}"]
        done = subprocess.run([rdbforge.binary(), *arguments], input=stream, capture_output=True)
        return done.returncode, done.stderr.decode()

    assert run(whole) == (0, "")
    ends = [at for at in range(0, len(whole), 8) if whole[at : at + 4] == b"\xff" * 4]
    assert len(ends) == 5
    for end in [*ends, *(end + 20 for end in ends[:-1]), len(whole) - 1]:
        assert run(whole[:end])[0] == 2 and "is cut off" in run(whole[:end])[1]
    assert "cannot be concatenated" in run(whole * 2)[1]
    assert "compressed buffers" in run(save_stream(table, tmp_path / "in.arrows", compression="zstd").read_bytes())[1]
    rng = random.Random(2)
    for _ in range(100):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] = rng.randrange(256)
        status, said = run(bytes(damaged))
        assert status in (0, 2) and "panicked" not in said, said


def test_duckdb_uhugeint_keeps_its_digits(tmp_path):
    big, layouts = str(2**128 - 1), ['SET {id} {the"sum}', "RPUSH all {of.items[]}"]
    query = """select 1 id, '{0}'::{1} as "the""sum", {{'UHUGEINT': 1, 'items': ['{0}'::{1}]}} as "of" """
    with duckdb.connect() as database:
        written = built(database.sql(query.format(big, "uhugeint")), tmp_path, layouts)
        assert written.count(big.encode()) == 2
        assert written == built(database.sql(query.format(big, "varchar")), tmp_path, layouts)


def test_a_key_from_floats_gives_a_warning(tmp_path):
    df = pd.DataFrame({"id": [1, None], "v": [0.5, 2]})
    df.to_parquet(tmp_path / "in.parquet")
    for data in (df, tmp_path / "in.parquet"):
        for key, count in [("u:{id?}", 1), ("u:{id?|integer}", 0)]:
            notes = rdbforge.estimate(data, f"SET {key} {{v}}")["input_notes"]
            warnings = [note for note in notes if note.startswith("Warning")]
            assert len(warnings) == count and all("{id|integer}" in warning for warning in warnings)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"id": [1, 2], "v": [1, "a"]}),
        pd.DataFrame({"id": [1, 2], "v": [1, 2**70]}),
        pl.DataFrame({"id": [1, 2], "v": pl.Series([1, 2], dtype=pl.Int128)}),
    ],
)
def test_a_column_that_cannot_be_converted_is_named_unless_it_is_left_out(tmp_path, frame):
    without = ["SET u:{id} {*|except:v|json}", "HSET h:{id} {*|except:v}"]
    assert built(frame, tmp_path, without) == built(pa.table({"id": [1, 2], "v": [0, 0]}), tmp_path, without)
    for layouts in (LAYOUTS, [*without, "SET v:{id} {v}"]):
        with pytest.raises(rdbforge.Error, match='column "v" cannot be converted'):
            rdbforge.estimate(frame, layouts)


def test_a_lazy_frame_is_told_to_collect():
    with pytest.raises(TypeError, match=r"\.collect\(\)"):
        rdbforge.estimate(pl.LazyFrame({"id": [1]}), LAYOUTS)
