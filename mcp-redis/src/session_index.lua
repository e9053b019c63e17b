-- The index that selects sessions for eviction, by the same rules as the memory store.
--
-- A request pins its session to its replica. The replica releases the pin when the session has no
-- request, call or stream there. Only sessions with no pin are candidates.

-- Ids by when they expire, and those that have made no call by when they were created.
local all_sessions, unused_sessions = KEYS[4], KEYS[5]
-- By id, a JSON object: `owner`, `bytes`, `used`, `is_unused`, and `pins` by replica.
local entries = KEYS[6]
-- `OWNER:USED:ID` of each candidate, sorted as text; and the unused anonymous ones by `used`.
local candidates, unused_candidates = KEYS[7], KEYS[8]
-- Pinned ids by when their pins expire.
local pinned = KEYS[9]
-- `usage` has each owner's amount. `ranking` has the owners with a candidate, in eviction order.
local count_pool = { usage = KEYS[10], ranking = KEYS[11] }
local byte_pool = { usage = KEYS[12], ranking = KEYS[13] }
local LAST_INDEX_KEY = 13

-- The field of `usage` with the sum for all owners.
local TOTAL = '*'
-- A replica touches an active session every 30 seconds, so a pin this old is of one that stopped.
local PIN_LEASE = 90000

local function set_index_ttls()
    local deadline = get_last_deadline(all_sessions, now + SHARED_KEY_TTL)
    for index = 4, LAST_INDEX_KEY do
        set_ttl(KEYS[index], deadline)
    end
end

local function get_usage(pool, owner)
    return tonumber(call('HGET', pool.usage, owner) or 0)
end

local function add_usage(pool, owner, amount)
    for _, field in ipairs({ owner, TOTAL }) do
        if amount ~= 0 and call('HINCRBY', pool.usage, field, amount) == 0 then
            call('HDEL', pool.usage, field)
        end
    end
end

-- The last use and the id of the owner's least recently used candidate.
local function find_oldest_candidate(owner)
    -- A semicolon sorts just after a colon.
    local range = { '[' .. owner .. ':', '(' .. owner .. ';' }
    local member = call('ZRANGEBYLEX', candidates, range[1], range[2], 'LIMIT', 0, 1)[1]
    return string.match(member or '', '^[^:]+:(%d+):(.*)$')
end

local function update_rank(owner)
    local last_used = find_oldest_candidate(owner)
    for _, pool in ipairs({ count_pool, byte_pool }) do
        if last_used then
            -- The amount decides, and the time breaks a tie.
            call('ZADD', pool.ranking, last_used - get_usage(pool, owner) * 2 ^ 52, owner)
        else
            call('ZREM', pool.ranking, owner)
        end
    end
end

local function load_entry(id)
    local entry_json = call('HGET', entries, id)
    return entry_json and cjson.decode(entry_json)
end

local function format_candidate(id, entry)
    return entry.owner .. ':' .. entry.used .. ':' .. id
end

local function remove_candidate(id, entry)
    if not next(entry.pins) and call('ZREM', candidates, format_candidate(id, entry)) == 1 then
        call('ZREM', unused_candidates, id)
        update_rank(entry.owner)
    end
end

-- Stores an entry that is not a candidate, and makes it one if it has no pin.
local function save_entry(id, entry)
    call('HSET', entries, id, cjson.encode(entry))
    if not next(entry.pins) then
        call('ZREM', pinned, id)
        call('ZADD', candidates, 0, format_candidate(id, entry))
        if entry.is_unused then
            call('ZADD', unused_candidates, entry.used, id)
        end
        update_rank(entry.owner)
    end
end

local function format_time(value)
    return string.format('%017.0f', value)
end

local function build_entry(id, record, last_used)
    local is_json, fields = pcall(cjson.decode, record)
    local owner = is_json and type(fields) == 'table' and fields.owner
    local is_anonymous = type(owner) ~= 'string'
    return {
        owner = redis.sha1hex(is_anonymous and 'session ' .. id or 'owner ' .. owner),
        bytes = #record,
        used = format_time(last_used),
        is_unused = is_anonymous and call('ZSCORE', unused_sessions, id) ~= false,
        pins = {},
    }
end

local function insert_entry(id, entry)
    add_usage(count_pool, entry.owner, 1)
    add_usage(byte_pool, entry.owner, entry.bytes)
    save_entry(id, entry)
end

local function remove_from_index(id)
    for _, key in ipairs({ all_sessions, unused_sessions, pinned }) do
        call('ZREM', key, id)
    end
    local entry = load_entry(id)
    if entry then
        remove_candidate(id, entry)
        call('HDEL', entries, id)
        add_usage(count_pool, entry.owner, -1)
        add_usage(byte_pool, entry.owner, -entry.bytes)
        update_rank(entry.owner)
    end
end

-- The session's keys are not in KEYS, so they are only scheduled for deletion.
local function evict_session(id)
    remove_from_index(id)
    for _, kind in ipairs({ 'session', 'events', 'order' }) do
        schedule_deletion(table.concat({ ARGV[1], kind, id }, ':'), 0)
    end
end

-- `sequence` orders one replica's pins and releases, which may arrive out of order.
local function add_pin(id, entry, replica, sequence)
    entry.pins[replica] = math.max(entry.pins[replica] or 0, sequence)
    call('ZADD', pinned, now + PIN_LEASE, id)
end

local function update_entry(id, mutate_entry)
    local entry = load_entry(id)
    if entry then
        remove_candidate(id, entry)
        mutate_entry(entry)
        save_entry(id, entry)
    end
end

-- `releases` is `ID SEQUENCE`, repeated with spaces between.
local function release_pins(replica, releases)
    for id, sequence in string.gmatch(releases, '(%S+) (%d+)') do
        update_entry(id, function(entry)
            if (entry.pins[replica] or 0) <= tonumber(sequence) then
                entry.pins[replica] = nil
            end
        end)
    end
end

local function get_total(pool)
    -- In a mixed fleet `all_sessions` has sessions with no entry.
    return pool == count_pool and call('ZCARD', all_sessions) or get_usage(pool, TOTAL)
end

local function select_victim(pool, owner)
    if is_mixed then
        -- An earlier version pins nothing, so any session that has made a call may be active.
        return call('ZRANGE', unused_sessions, 0, 0)[1]
    end
    local usage = get_usage(pool, owner)
    if usage == 0 and call('ZCARD', unused_candidates) > call('ZCARD', all_sessions) / 8 then
        return call('ZRANGE', unused_candidates, 0, 0)[1]
    end
    local largest_owner = call('ZRANGE', pool.ranking, 0, 0)[1]
    local _, id = find_oldest_candidate(largest_owner and get_usage(pool, largest_owner) > usage and largest_owner or owner)
    return id
end

-- Evicts until `amount` more fits in `limit`, or else tries the reserve, as the core's `Budget`
-- sizes it. Returns whether the amount fits.
local function ensure_capacity(pool, owner, amount, limit)
    if is_mixed and pool == byte_pool then
        return true
    end
    while amount <= limit and get_total(pool) + amount > limit do
        local victim = select_victim(pool, owner)
        if not victim then
            break
        end
        evict_session(victim)
    end
    local total = get_total(pool) + amount
    local reserve = math.max(math.floor(limit / 8), math.min(limit, 4))
    local reserve_share = math.max(math.floor(reserve / 8), math.min(reserve, 2))
    return total <= limit or total <= limit + reserve and get_usage(pool, owner) + amount <= reserve_share
end
