-- Sessions and their events.

-- One session's hash, its events sorted as text, and their positions in order of arrival.
local session, events, event_order = unpack(KEYS, LAST_INDEX_KEY + 1)

local EVENT_OVERHEAD_BYTES = 160
-- The maximum number of entries that one operation sweeps, which bounds its duration.
local SWEEP_COUNT = 128

local function get_deadline(id)
    return tonumber(call('ZSCORE', all_sessions, id) or now + SHARED_KEY_TTL)
end

local function is_present(id)
    return call('EXISTS', session) == 1 and get_deadline(id) > now and not is_due_for_deletion(session)
end

local function extend_lifetime(id, lifetime)
    for _, key in ipairs({ session, events, event_order }) do
        set_ttl(key, now + lifetime)
    end
    call('ZADD', all_sessions, now + lifetime, id)
end

local function evict_expired()
    for _, id in ipairs(call('ZRANGEBYSCORE', all_sessions, '-inf', now, 'LIMIT', 0, SWEEP_COUNT)) do
        evict_session(id)
    end
end

local function delete_keys()
    call('UNLINK', session, events, event_order)
    call('ZREM', expiry, session, events, event_order)
end

-- Returns the session's remaining lifetime.
function operations.destroy(id)
    local lifetime = is_present(id) and get_deadline(id) - now or 0
    delete_keys()
    remove_from_index(id)
    return lifetime
end

-- Returns whether it was created, and whether keys are due for deletion.
function operations.create(id, record, lifetime, count_limit, byte_limit, replica, releases)
    -- A full Redis rejects this first write. The rest of the operation replaces it.
    call('HSET', session, 'used', now)
    operations.destroy(id)
    release_pins(replica, releases)
    evict_expired()
    local owner = build_entry(id, record, microseconds).owner
    local has_capacity = ensure_capacity(count_pool, owner, 1, tonumber(count_limit))
        and ensure_capacity(byte_pool, owner, #record, tonumber(byte_limit))
    if has_capacity then
        call('HSET', session, 'record', record, 'used', now)
        call('ZADD', unused_sessions, microseconds, id)
        insert_entry(id, build_entry(id, record, microseconds))
        extend_lifetime(id, lifetime)
    end
    set_index_ttls()
    return { has_capacity and 1 or 0, #call('ZRANGEBYSCORE', expiry, '-inf', now, 'LIMIT', 0, 1) }
end

function operations.get(id)
    return is_present(id) and call('HMGET', session, 'record', 'used') or nil
end

-- Adds a session that an earlier version stored to the index, or removes one whose hash is gone.
function operations.index(id)
    bypass_memory_limit()
    if not is_present(id) then
        operations.destroy(id)
    elseif call('HEXISTS', entries, id) == 0 then
        local record, last_used = unpack(call('HMGET', session, 'record', 'used'))
        insert_entry(id, build_entry(id, record, last_used * 1000))
        extend_lifetime(id, get_deadline(id) - now)
        set_index_ttls()
    end
end

function operations.touch(id, is_call, lifetime, replica, sequence)
    if not is_present(id) then
        return nil
    end
    bypass_memory_limit()
    if call('HEXISTS', entries, id) == 0 then
        operations.index(id)
    end
    update_entry(id, function(entry)
        entry.used = format_time(microseconds)
        entry.is_unused = entry.is_unused and is_call ~= '1'
        add_pin(id, entry, replica, sequence)
    end)
    if is_call == '1' then
        call('ZREM', unused_sessions, id)
    end
    call('HSET', session, 'used', now)
    extend_lifetime(id, lifetime)
    -- `maintain` renews the TTLs of the other index keys.
    local deadline = get_last_deadline(all_sessions, now + SHARED_KEY_TTL)
    set_ttl(all_sessions, deadline)
    set_ttl(pinned, deadline)
    return { call('HGET', session, 'record'), now }
end

function operations.update(id, old_record, new_record, byte_limit)
    if not is_present(id) or call('HGET', session, 'record') ~= old_record then
        return 0
    end
    call('HSET', session, 'record', new_record)
    local has_capacity = true
    update_entry(id, function(entry)
        local added_bytes = #new_record - entry.bytes
        has_capacity = added_bytes <= 0 or ensure_capacity(byte_pool, entry.owner, added_bytes, tonumber(byte_limit))
        if has_capacity then
            add_usage(byte_pool, entry.owner, added_bytes)
            update_rank(entry.owner)
            entry.bytes = #new_record
        end
    end)
    set_index_ttls()
    if not has_capacity then
        call('HSET', session, 'record', old_record)
        return redis.error_reply('ERR limit reached (`sessions.memory_bytes` = ' .. byte_limit .. ')')
    end
    return 1
end

function operations.list()
    return call('ZRANGEBYSCORE', all_sessions, now + 1, '+inf')
end

function operations.count()
    return call('ZCOUNT', all_sessions, now + 1, '+inf')
end

local function remove_events(prefix)
    call('ZREMRANGEBYLEX', events, '[' .. prefix .. ':', '(' .. prefix .. ';')
end

function operations.append(id, stream, position, event, is_last, byte_limit, oversized_lifetime)
    if not is_present(id) then
        return
    end
    local add_result = redis.pcall('ZADD', events, 0, event)
    if type(add_result) == 'table' then
        -- Redis is full. A client that resumed a stream with no last event would wait forever.
        if is_last == '1' then
            remove_events(stream)
        end
        return add_result
    elseif add_result == 0 then
        return
    end
    local event_bytes = #event + EVENT_OVERHEAD_BYTES
    local event_count = call('RPUSH', event_order, event_bytes .. ' ' .. position)
    if event_count == 1 then
        call('HDEL', session, 'bytes')
    end
    local total_bytes = call('HINCRBY', session, 'bytes', event_bytes)
    while total_bytes > tonumber(byte_limit) and event_count > 1 do
        local freed_bytes, oldest_position = string.match(call('LPOP', event_order), '(%d+) (.*)')
        remove_events(oldest_position)
        total_bytes = call('HINCRBY', session, 'bytes', -freed_bytes)
        event_count = event_count - 1
    end
    for _, key in ipairs({ events, event_order }) do
        set_ttl(key, get_deadline(id))
        -- An oversized event is the session's only one.
        if event_bytes > tonumber(byte_limit) then
            schedule_deletion(key, now + oversized_lifetime)
        else
            call('ZREM', expiry, key)
        end
    end
end

function operations.events(id, first_position, stream)
    if not is_present(id) then
        return {}
    end
    return call('ZRANGEBYLEX', events, '[' .. first_position, '(' .. stream .. ';')
end

-- `pins` has the form of `release_pins`'s argument.
function operations.restore_pins(replica, pins)
    bypass_memory_limit()
    for id, sequence in string.gmatch(pins, '(%S+) (%d+)') do
        update_entry(id, function(entry)
            add_pin(id, entry, replica, sequence)
        end)
    end
    set_index_ttls()
end

-- The ids that are in only one of `all_sessions` and `entries`, which an earlier version causes.
local function find_unindexed_ids()
    local ids = {}
    if is_mixed or call('ZCARD', all_sessions) == call('HLEN', entries) then
        return ids
    end
    for _, id in ipairs(call('ZRANGE', all_sessions, 0, -1)) do
        if call('HEXISTS', entries, id) == 0 then
            table.insert(ids, id)
        end
    end
    for _, id in ipairs(call('HKEYS', entries)) do
        if not call('ZSCORE', all_sessions, id) then
            table.insert(ids, id)
        end
    end
    return ids
end

-- Returns keys that are due for deletion, and ids that need `index`.
function operations.maintain(replica, releases)
    bypass_memory_limit()
    release_pins(replica, releases)
    -- After an outage, the replicas first get the time to renew their pins.
    if is_stable(PIN_LEASE / 2) then
        for _, id in ipairs(call('ZRANGEBYSCORE', pinned, '-inf', now, 'LIMIT', 0, SWEEP_COUNT)) do
            update_entry(id, function(entry)
                entry.pins = {}
            end)
        end
    end
    evict_expired()
    set_index_ttls()
    local due_keys = call('ZRANGEBYSCORE', expiry, '-inf', now, 'LIMIT', 0, 4 * SWEEP_COUNT)
    return { due_keys, find_unindexed_ids() }
end
