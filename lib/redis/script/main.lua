-- Runs the request: the heartbeat, the operations, and then the update and the reply.

function operations.ping() end

-- A vote counts only while its instance is listed.
function operations.leave()
  redis.call('ZREM', INSTANCES, request.session)
  recount()
end

-- These two return Redis's error if it takes no writes. One that is full refuses only a script's
-- first write, so one of them always comes first.
local function heartbeat()
  local added = redis.pcall('ZADD', INSTANCES, now + request.lifetime, request.session)
  if type(added) == 'table' then return added.err end
  if added == 0 then return end
  redis.call('PEXPIRE', INSTANCES, RETENTION)
  recount()
end

local function saveClock()
  local saved = redis.pcall('HSET', META, 'clock', now, 'clockShift', clockShift)
  return type(saved) == 'table' and saved.err or nil
end

-- Redis does not undo a script that fails, so a step that fails must not stop the script from
-- publishing what the others have stored. Returns nothing for such a step, and 0 for no result.
local failure

local function attempt(step, ...)
  local ok, result = pcall(step, ...)
  if ok then return result or 0 end
  failure = type(result) == 'table' and result.err or tostring(result)
end

-- A client resends a request whose answer was lost. It gets the same results, and changes nothing.
local results = {}

local function runOnce()
  local last = decode(redis.call('GET', LAST_REQUEST), { serial = 'number', results = 'table' })
  if last and last.serial >= request.serial then
    results = last.results
    return
  end
  for i, op in ipairs(request.operations) do results[tostring(i)] = attempt(operations[op.op], op) end
  local record = cjson.encode({ serial = request.serial, results = results })
  redis.call('SET', LAST_REQUEST, record, 'PX', RETENTION)
end

-- A plain heartbeat stamps nothing that lasts, so one a second is enough to keep the clock.
local clockIsFresh = now - (tonumber(meta.clock) or 0) < 1000 and tonumber(meta.clockShift) == clockShift
local refused = request.lifetime and heartbeat()
if not refused and not (request.lifetime and #request.operations == 0 and clockIsFresh) then
  refused = saveClock()
end

-- A Redis that takes no writes is still read, for its kill switches.
if not refused then
  if not meta.epoch then put(META, 'epoch', epoch) end
  -- What was meant for a store that has since been flushed does not run.
  if request.epoch == epoch and #request.operations > 0 then attempt(runOnce) end
  if request.lifetime then attempt(sweep) end
end

local update = {
  epoch = refused and not meta.epoch and 'none' or epoch, previous = version, version = version,
  circuits = changes.circuits, actions = changes.actions,
  probing = announcements.probing[1] and announcements.probing,
  succeeded = announcements.succeeded[1] and announcements.succeeded,
}
local changed = not refused and (not meta.epoch or next(changes.circuits) or next(changes.actions))
if changed then
  update.version = nextVersion
  put(META, 'version', nextVersion)
end
-- A user without the right to publish still shares by heartbeat.
if changed or update.probing or update.succeeded then
  redis.pcall('PUBLISH', request.channel, cjson.encode(update))
end

local reply = update
reply.time = string.format('%.0f.%03d', now, time[2] % 1000)
reply.size, reply.results, reply.refused, reply.failure = size, results, refused, failure
reply.actionCount = request.lifetime and redis.call('HLEN', ACTIONS)
reply.page = request.page and readPage(request.page)
return cjson.encode(reply)
