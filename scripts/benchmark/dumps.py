"""Commands that read a dump, against the server's own checker."""

import shlex
import shutil
from pathlib import Path

from .bench import RDBFORGE, Bench, build
from .servers import BIN, server
from .timing import comparison

# A server's usual mix: many strings and small collections, and a few large ones. ARGV[1] is the scale.
KEYSPACE = """
local function token(n, len) return string.sub(redis.sha1hex(n .. math.random()), 1, len) end
local function fill(command, prefix, keys, least, most, entry)
    for key = 1, math.ceil(keys * ARGV[1]) do
        for n = 1, math.random(least, most) do redis.call(command, prefix .. key, entry(n)) end
    end
end
for n = 1, 500000 * ARGV[1] do redis.call('SET', 'token:' .. token(n, 32), token(n, 40), 'EX', 10000000 + n) end
fill('INCRBY', 'hits:', 500000, 1, 1, function(n) return math.random(1e9) end)
fill('APPEND', 'html:', 50000, 10, 80, function(n) return '<li class="item">' .. math.random(999) .. '</li>' end)
fill('HSET', 'account:', 300000, 3, 6, function(n) return 'field' .. n, token(n, 4 * n) end)
fill('SADD', 'follows:', 50000, 2, 90, function(n) return math.random(1e8) end)
fill('ZADD', 'viewed:', 50000, 2, 30, function(n) return 1.8e9 + math.random(1e7), token(n, 9) end)
fill('RPUSH', 'feed:', 30000, 2, 40, function(n) return token(n, 14) end)
fill('HSET', 'lookup:', 50, 1000, 25000, function(n) return 'sku' .. n, token(n, 20) end)
fill('SADD', 'blocked:', 50, 1000, 25000, function(n) return token(n, 24) end)
fill('ZADD', 'ranking:', 50, 1000, 25000, function(n) return math.random(1e7) / 100, 'entrant' .. n end)
"""
# Adds nine copies of every key.
TENFOLD = """
for _, key in ipairs(redis.call('KEYS', '*')) do
    for copy = 1, 9 do redis.call('COPY', key, key .. copy .. '0000000') end
end
"""


def time_commands(bench: Bench, title: str, dump: Path) -> None:
    path = shlex.quote(str(dump))
    convert = f"{path} --target valkey-9.1"
    bench.run(build(convert, "converted.rdb") + " --force")
    commands = {
        "`redis-check-rdb`": f"{shlex.quote(str(BIN / 'redis-check-rdb'))} {path}",
        "`estimate`": f"{RDBFORGE} estimate {path} --json",
        "`estimate` from a pipe": f"cat {path} | {RDBFORGE} estimate - --json",
        "`build --target valkey-9.1`": build(convert),
        "`build --shards 6`": build(f"{path} --shards 6"),
        "`diff` with its conversion": f"{RDBFORGE} diff {path} converted.rdb",
        "`export` as JSON Lines": f"mkdir out; {RDBFORGE} export {path} -o out/rows.jsonl",
        "`export` as CSV": f"mkdir out; {RDBFORGE} export {path} -o out/rows.csv",
        "`build` with a layout over its rows": build(f"{path} --where type=hash -l 'HSET {{key}} {{field}} {{value}}'"),
        "`cp`, synced": f"cp {path} out; sync out",
    }
    comparison(f"{title}, {dump.stat().st_size / 1e6:,.0f} MB", bench.race(commands))
    bench.run("rm converted.rdb")


def dumps(bench: Bench) -> None:
    """estimate, convert, split, diff and export a dump, and one of ten times its keys"""
    folder = bench.folder / "dumps"
    folder.mkdir()
    if bench.dump:
        shutil.copyfile(bench.dump, folder / "dump.rdb")
    with server(folder) as live:
        if not bench.dump:
            live.ask("EVAL", KEYSPACE, "0", str(bench.scale))
            live.ask("SAVE")
        (folder / "dump.rdb").rename(folder / "once.rdb")
        live.ask("EVAL", TENFOLD, "0")
        live.ask("SAVE")
    time_commands(bench, "A mixed dump", bench.dump.resolve() if bench.dump else folder / "once.rdb")
    time_commands(bench, "Ten times its keys", folder / "dump.rdb")
    bench.run("rm -r dumps")
