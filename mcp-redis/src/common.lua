-- The start of each script. ARGV is the prefix, an operation's name, and its arguments. KEYS has
-- every key that the operation accesses, since some services reject any other. Times are in
-- milliseconds.
--
-- A full Redis rejects a script only at its first write, and only if that write adds data. So an
-- operation that admits new data adds first, and one that must succeed calls `bypass_memory_limit`.

local operations = {}
local call = redis.call
local shared_key, expiry, replicas = KEYS[1], KEYS[2], KEYS[3]

-- A replica with no heartbeat for this long, while others have one, has stopped.
local REPLICA_LEASE = 8000
-- If no replica has a heartbeat for this long, Redis itself was unavailable.
local OUTAGE_THRESHOLD = 3000
-- The TTL of the keys that all replicas share, from the last heartbeat.
local SHARED_KEY_TTL = 3600000

-- Redis's clock is the only one, so the replicas' clocks need not agree.
local time = call('TIME')
local microseconds = time[1] * 1000000 + time[2]
local now = math.floor(microseconds / 1000)

-- Set by the heartbeat. Keys are `persistent`, with no TTL, if Redis may evict keys that have one.
-- The fleet is `mixed` while it has a replica that does not maintain the session index.
local persistent, mixed = unpack(call('HMGET', shared_key, 'persistent', 'mixed'))
local is_persistent, is_mixed = persistent == '1', mixed == '1'

local function bypass_memory_limit()
    call('ZREM', expiry, '')
end

local function set_ttl(key, deadline)
    if is_persistent then
        call('PERSIST', key)
    else
        call('PEXPIREAT', key, deadline)
    end
end

-- The later of `deadline` and the highest score in the sorted set `key`.
local function get_last_deadline(key, deadline)
    return math.max(call('ZRANGE', key, -1, -1, 'WITHSCORES')[2] or 0, deadline)
end

-- Schedules `key` for deletion by the maintenance loop at `deadline`, whether or not it has a TTL.
local function schedule_deletion(key, deadline)
    call('ZADD', expiry, deadline, key)
    set_ttl(expiry, get_last_deadline(expiry, now + SHARED_KEY_TTL))
end

local function is_due_for_deletion(key)
    local deadline = call('ZSCORE', expiry, key)
    return deadline and tonumber(deadline) <= now
end

-- Whether heartbeats have arrived without an outage for `duration`.
local function is_stable(duration)
    local stable_since, last_heartbeat = unpack(call('HMGET', shared_key, 'steady', 'beat'))
    return stable_since and now - stable_since >= duration and now - last_heartbeat <= OUTAGE_THRESHOLD
end
