-- Membership, and the answer.

function operations.ping() end

-- Votes and turns count only while their holder is listed.
function operations.leave()
  redis.call('ZREM', INSTANCES, member)
  recount()
end

-- Returns Redis's error if it takes no writes. When it is full, it refuses only a script's first.
local function enter(lifetime)
  local added = redis.pcall('ZADD', INSTANCES, now + lifetime, member)
  if type(added) == 'table' then return added.err end
  if added == 0 then return end
  if request.former then redis.call('ZREM', INSTANCES, request.session .. ':' .. request.former) end
  redis.call('PEXPIRE', INSTANCES, RETENTION)
  recount()
end

-- A client resends a request whose answer was lost. It gets the same results, and changes nothing.
local function runOnce()
  local last = decode(redis.call('GET', LAST_REQUEST), { serial = 'number', results = 'table' })
  if last and last.serial >= request.serial then return last.results end
  local results = {}
  for i, op in ipairs(request.operations) do results[tostring(i)] = operations[op.op](op) or 0 end
  local record = cjson.encode({ serial = request.serial, results = results })
  redis.call('SET', LAST_REQUEST, record, 'PX', RETENTION)
  return results
end

local lifetime, results = request.lifetime, {}
local refused = lifetime and enter(lifetime)
-- What was meant for a store that has since been flushed does not run.
if not refused and request.epoch == epoch and #request.operations > 0 then results = runOnce() end
if lifetime and not refused then sweep() end

local news = {
  epoch = refused and not meta[1] and 'none' or epoch, previous = version, version = version,
  circuits = changes.circuits, actions = changes.actions, succeeded = succeeded[1] and succeeded,
}
local changed = not refused and (not meta[1] or next(changes.circuits) or next(changes.actions))
if changed then
  news.version = nextVersion
  put(META, 'epoch', epoch, 'version', nextVersion)
end
-- A user without the right to publish still shares by heartbeat.
if changed or news.succeeded then redis.pcall('PUBLISH', request.channel, cjson.encode(news)) end

news.time = string.format('%s%03d.%03d', time[1], math.floor(time[2] / 1000), time[2] % 1000)
news.size, news.results, news.refused = size, results, refused
news.actionCount = lifetime and redis.call('HLEN', ACTIONS)
news.page = request.page and readPage(request.page)
return cjson.encode(news)
