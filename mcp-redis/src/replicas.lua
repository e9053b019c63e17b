-- The signing key, consumed nonces, tasks, and replica liveness.

-- The version of the keys' names and types, in all scripts.
local LAYOUT = '1'
local MAX_CONSUMED_NONCES = 250000

local consumed_nonces = KEYS[4]
-- The index in KEYS of an operation's first own key.
local FIRST_OWN_KEY = 5

-- `run_id` is Redis's run id, or empty if INFO is forbidden. `is_verified` then says whether a replica
-- has already sent a heartbeat to this Redis process.
local function detect_restart(replica, run_id, is_verified, own_last_heartbeat)
    local stored_run_id, last_heartbeat = unpack(call('HMGET', shared_key, 'run', 'beat'))
    local stored_heartbeat = call('ZSCORE', replicas, replica)
    -- Behind a proxy, a failover loses data and closes no connection.
    if not last_heartbeat or stored_heartbeat and tonumber(stored_heartbeat) < tonumber(own_last_heartbeat) then
        return true
    end
    if run_id == '' then
        return is_verified ~= '1'
    end
    return run_id ~= stored_run_id
end

-- An earlier version writes `beat` and not `indexed_beat`. It depends on the TTLs of sessions.
local function update_mode(may_evict)
    local last_heartbeat, indexed_heartbeat, legacy_heartbeat =
        unpack(call('HMGET', shared_key, 'beat', 'indexed_beat', 'legacy_beat'))
    if last_heartbeat and last_heartbeat ~= indexed_heartbeat then
        legacy_heartbeat = last_heartbeat
        call('HSET', shared_key, 'legacy_beat', legacy_heartbeat)
    end
    is_mixed = legacy_heartbeat and now - legacy_heartbeat < REPLICA_LEASE
    is_persistent = may_evict == '1' and not is_mixed
    call('HSET', shared_key, 'mixed', is_mixed and 1 or 0, 'persistent', is_persistent and 1 or 0)
end

function operations.beat(
    replica, proposed_key, proposed_epoch, restored_epoch, own_last_heartbeat, run_id, is_verified, may_evict
)
    local layout, last_heartbeat, last_epoch = unpack(call('HMGET', shared_key, 'layout', 'beat', 'epoch'))
    if layout and layout ~= LAYOUT then
        return redis.error_reply('ERR the prefix has data in layout ' .. layout .. ', not ' .. LAYOUT)
    end
    bypass_memory_limit()
    call('ZREMRANGEBYSCORE', replicas, '-inf', now - REPLICA_LEASE)
    local has_restarted = detect_restart(replica, run_id, is_verified, own_last_heartbeat)
    update_mode(may_evict)

    -- The epoch is stored among its nonces, so that they cannot be lost without it. After a restart
    -- or a failover the latest nonces may be missing.
    local epoch = call('ZRANGEBYSCORE', consumed_nonces, '+inf', '+inf')[1]
    if has_restarted or not epoch then
        epoch = proposed_epoch
        call('UNLINK', consumed_nonces)
        call('ZADD', consumed_nonces, '+inf', epoch)
    end
    call('ZREMRANGEBYSCORE', consumed_nonces, '-inf', now)

    -- In a new epoch a replica counts as alive only after it has restored its journal.
    if has_restarted or last_epoch and last_epoch ~= epoch then
        call('UNLINK', replicas)
    end
    if call('EXISTS', replicas) == 0 or math.abs(now - last_heartbeat) > OUTAGE_THRESHOLD then
        call('HSET', shared_key, 'steady', now)
    end
    if restored_epoch == epoch then
        call('ZADD', replicas, now, replica)
    end

    call('HSET', shared_key, 'layout', LAYOUT, 'epoch', epoch, 'beat', now, 'indexed_beat', now)
    if run_id ~= '' then
        call('HSET', shared_key, 'run', run_id)
    end
    call('HSETNX', shared_key, 'key', proposed_key)
    for _, key in ipairs({ shared_key, replicas, consumed_nonces }) do
        set_ttl(key, now + SHARED_KEY_TTL)
    end
    return { call('HGET', shared_key, 'key'), epoch, now, is_persistent and 1 or 0 }
end

-- Returns nil if liveness is unknown: every replica gets a full lease to reconnect after an outage.
function operations.is_alive(replica)
    local last_heartbeat = call('ZSCORE', replicas, replica)
    if last_heartbeat and now - last_heartbeat < REPLICA_LEASE then
        return 1
    end
    return is_stable(REPLICA_LEASE) and call('EXISTS', replicas) == 1 and 0 or nil
end

function operations.spend(epoch, nonce, lifetime)
    if call('ZSCORE', consumed_nonces, epoch) ~= 'inf' then
        return 0
    end
    if call('ZCARD', consumed_nonces) > MAX_CONSUMED_NONCES then
        return redis.error_reply('ERR ' .. MAX_CONSUMED_NONCES .. ' request states were consumed within ' .. lifetime .. ' ms')
    end
    return call('ZADD', consumed_nonces, 'NX', now + lifetime, nonce)
end

function operations.save_task(replica, record, has_ended, lifetime)
    local task_key = KEYS[FIRST_OWN_KEY]
    local ended_flag = call('HGET', task_key, 'ended')
    if ended_flag == '1' then
        return 0
    end
    -- Only a new task is rejected. One that has run must be able to store its result.
    if ended_flag then
        bypass_memory_limit()
    end
    local epoch = call('HGET', shared_key, 'epoch') or ''
    call('HSET', task_key, 'record', record, 'ended', has_ended, 'writer', replica, 'epoch', epoch)
    set_ttl(task_key, now + lifetime)
    schedule_deletion(task_key, now + lifetime)
    return 1
end

function operations.restore_task(replica, record, has_ended, lifetime)
    bypass_memory_limit()
    -- A record of this epoch is at least as new as the journal's record of a running task.
    local epoch = call('HGET', KEYS[FIRST_OWN_KEY], 'epoch')
    if has_ended == '1' or epoch ~= call('HGET', shared_key, 'epoch') then
        operations.save_task(replica, record, has_ended, lifetime)
    end
end

-- Returns the record unless it is over `inline_bytes`, whether the task has ended, and the name of
-- its writer if its latest state is lost.
function operations.load_task(inline_bytes)
    local task_key = KEYS[FIRST_OWN_KEY]
    local ended_flag, writer, epoch = unpack(call('HMGET', task_key, 'ended', 'writer', 'epoch'))
    if not ended_flag or is_due_for_deletion(task_key) then
        return nil
    end
    local is_stale = ended_flag ~= '1' and epoch and epoch ~= call('HGET', shared_key, 'epoch')
    if is_stale and not operations.is_alive(writer) then
        return redis.error_reply('ERR the replica of a task has not restored it since a restart')
    end
    local is_inline = call('HSTRLEN', task_key, 'record') <= tonumber(inline_bytes)
    return { is_inline and call('HGET', task_key, 'record'), ended_flag, is_stale and writer }
end

-- Returns the task's remaining lifetime.
function operations.remove_task()
    local task_key = KEYS[FIRST_OWN_KEY]
    local deadline = call('ZSCORE', expiry, task_key) or now
    call('UNLINK', task_key)
    call('ZREM', expiry, task_key)
    return math.max(deadline - now, 0)
end

function operations.list_scheduled_keys()
    return call('ZRANGE', expiry, 0, -1)
end

function operations.delete_due_keys()
    for index = FIRST_OWN_KEY, #KEYS do
        if is_due_for_deletion(KEYS[index]) then
            call('UNLINK', KEYS[index])
            call('ZREM', expiry, KEYS[index])
        end
    end
end

function operations.persist_keys()
    for index = FIRST_OWN_KEY, is_persistent and #KEYS or 0 do
        call('PERSIST', KEYS[index])
    end
end
