//! Lua for what a transaction cannot do: stop at a command that fails, and report that to `redis-cli --pipe`,
//! which does not look for errors inside the reply to `EXEC`.

/// Takes a key, its length command, and a command with a time. The first fails on a key of another
/// type, and then the second is not run.
pub const EXPIRE: &[u8] = b"redis.call(ARGV[1],KEYS[1]) redis.call(ARGV[2],KEYS[1],ARGV[3])";

/// Takes a key and its length command, which fails on a key of another type and so keeps it.
pub const DELETE: &[u8] = b"redis.call(ARGV[1],KEYS[1]) redis.call('UNLINK',KEYS[1])";

/// Takes a key, a command with a time, and a write with its arguments. The expiry is set if the write succeeds.
pub const WRITE_AND_EXPIRE: &[u8] = b"redis.call(ARGV[3],KEYS[1],unpack(ARGV,4)) redis.call(ARGV[1],KEYS[1],ARGV[2])";

/// Takes a staging key and its key, a command that counts what the staging key holds, the count that it
/// must give, and the command that sets the key's expiry.
pub const SWAP: &[u8] = b"\
    if redis.call(ARGV[1],KEYS[1]) ~= tonumber(ARGV[2]) then \
        redis.call('UNLINK',KEYS[1]) \
        return redis.error_reply('ERR a part of a large key did not arrive, so it keeps its old value') \
    end \
    redis.call('UNLINK',KEYS[2]) \
    redis.call('RENAME',KEYS[1],KEYS[2]) \
    redis.call(ARGV[3],KEYS[2],unpack(ARGV,4))";

/// Takes a list or stream, its length command, the command that adds to it, the length that it must have, and for
/// each entry a count and that many words. A key that is longer has had these entries already.
pub const EXTEND: &[u8] = b"\
    local surplus=redis.call(ARGV[1],KEYS[1])-ARGV[3] \
    if surplus<0 then return redis.error_reply('ERR a list or stream is shorter than the patch expects') end \
    local i=4 \
    while surplus==0 and i<#ARGV do \
        redis.call(ARGV[2],KEYS[1],unpack(ARGV,i+1,i+ARGV[i])) \
        i=i+ARGV[i]+1 \
    end";

/// Takes a key and its staging key, a HyperLogLog's string, and perhaps a command with a time.
///
/// A new key gets the very string. `PFMERGE` would rebuild it register by register, which is slow, leaves
/// spare room in it, and can turn it dense where `PFADD` did not.
pub const MERGE_HYPERLOGLOG: &[u8] = b"\
    if not redis.call('SET',KEYS[1],ARGV[1],'NX') then \
        redis.call('SET',KEYS[2],ARGV[1]) \
        local reply = redis.pcall('PFMERGE',KEYS[1],KEYS[2]) \
        redis.call('UNLINK',KEYS[2]) \
        if reply.err then return reply end \
    end \
    if ARGV[2] then redis.call(ARGV[2],KEYS[1],ARGV[3]) end";
