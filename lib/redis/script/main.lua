-- Membership, housekeeping, and the answer.

function operations.ping() end

-- Votes and leases count only while their holder is listed.
function operations.leave()
  redis.call('ZREM', INSTANCES, member)
  recount()
end

local function heartbeat(lifetime)
  -- This write comes first, since only a script's first is refused when Redis is out of memory.
  if redis.call('ZADD', INSTANCES, now + lifetime, member) == 0 then return end
  if request.former then redis.call('ZREM', INSTANCES, request.session .. ':' .. request.former) end
  redis.call('PEXPIRE', INSTANCES, RETENTION)
  recount()
end

local function isStale(ballot)
  if ballot.touched > now - RETENTION then return false end
  for voter in pairs(ballot.votes) do
    if isAlive(voter) then return false end
  end
  return true
end

-- One instance a minute does this for all.
local function sweep()
  redis.call('ZREMRANGEBYSCORE', INSTANCES, '-inf', now)
  recount()
  local inUse = {}
  for id, text in pairs(hashOf(BALLOTS)) do
    local ballot = decode(text, BALLOT)
    inUse[id] = ballot and not isStale(ballot)
    if not inUse[id] then redis.call('HDEL', BALLOTS, id) end
  end
  for id, text in pairs(hashOf(CIRCUITS)) do
    local verdict = decode(text, VERDICT)
    if not inUse[id] and (not verdict or verdict.deadline < now - RETENTION) then forget(id) end
  end
  for _, key in ipairs({ CIRCUITS, BALLOTS, INSTANCES }) do
    redis.call('PEXPIRE', key, RETENTION)
  end
  redis.call('HSET', META, 'sweepAt', now + MINUTE)
end

local beat, results = request.heartbeat, {}
if beat then heartbeat(beat.lifetime) end
-- What was meant for a store that has since been flushed does not run.
if request.epoch == epoch then
  for i, op in ipairs(request.operations) do results[tostring(i)] = operations[op.op](op) or 0 end
end
if beat and now >= (tonumber(meta[4]) or 0) then sweep() end

local news = {
  epoch = epoch, previous = version, version = version,
  circuits = changes.circuits, actions = changes.actions,
}
if not meta[1] or next(changes.circuits) or next(changes.actions) then
  news.version = nextVersion
  put(META, 'epoch', epoch, 'version', nextVersion)
  -- A user without the right to publish still shares by heartbeat.
  redis.pcall('PUBLISH', request.channel, cjson.encode(news))
end

local behind = beat and (beat.version ~= version or beat.actions ~= redis.call('HLEN', ACTIONS))
if behind or request.epoch ~= epoch then
  news.previous, news.circuits, news.actions = nil, hashOf(CIRCUITS), hashOf(ACTIONS)
end
news.time = string.format('%s%03d.%03d', time[1], math.floor(time[2] / 1000), time[2] % 1000)
news.size, news.results = size, results
return cjson.encode(news)
