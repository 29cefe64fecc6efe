-- The history. docs/reference/fleet-format.md describes the hash `incidents`, which holds all but the stream.
-- A period's own text is never decoded: cjson refuses some of what users can type. Times stay
-- strings, since cjson would round them.

local MAX_STREAM = 1000
local MAX_ONGOING = 5000
local RINGS = {
  ended = { count = 500, bytes = 2 ^ 20 },
  action = { count = 1000, bytes = math.huge },
}
local PERIODS_PER_GROUP = 6
local NAMES_PER_GROUP = 1000
-- An instance that was only cut off is likely to be back by then.
local SILENCE_BEFORE_CLOSING = 10 * MINUTE
local HISTORY_RETENTION = string.format('%d', 400 * 24 * 60 * MINUTE)

local PERIOD = { id = 'string', subject = 'string', from = 'string', counts = 'table' }
local GROUP = { subject = 'string', from = 'string', to = 'string', periods = 'table' }

local function field(name)
  return redis.call('HGET', INCIDENTS, name)
end

local function increase(name, by)
  return redis.call('HINCRBY', INCIDENTS, name, by)
end

local function dropOldest(ring)
  local number = increase('dropped:' .. ring, 1)
  local text = field(ring .. ':' .. number) or ''
  redis.call('HDEL', INCIDENTS, ring .. ':' .. number)
  local group = ring == 'ended' and decode(text, GROUP)
  if group and tonumber(field('latest:' .. group.subject)) == number then
    redis.call('HDEL', INCIDENTS, 'latest:' .. group.subject)
  end
  return number, increase('bytes:' .. ring, 0 - #text)
end

-- A ring is a run of numbered fields, whose oldest make room. Without a number, the text is added.
local function putInRing(ring, text, number)
  number = number or increase('added:' .. ring, 1)
  local name = ring .. ':' .. number
  local bytes = increase('bytes:' .. ring, #text - redis.call('HSTRLEN', INCIDENTS, name))
  redis.call('HSET', INCIDENTS, name, text)
  local added, dropped = increase('added:' .. ring, 0), increase('dropped:' .. ring, 0)
  while added - dropped > RINGS[ring].count or (bytes > RINGS[ring].bytes and added - dropped > 1) do
    dropped, bytes = dropOldest(ring)
  end
  return number, dropped
end

-- Keeps only the counts and the instance of one period: never the last to end, and for choice one
-- that merely followed the fleet, or else the last to begin.
local function mergeOne(group)
  table.sort(group.periods, function(a, b) return tonumber(a.to) < tonumber(b.to) end)
  local last = table.remove(group.periods)
  table.sort(group.periods, function(a, b)
    if a.follows ~= b.follows then return b.follows end
    return tonumber(a.from) < tonumber(b.from)
  end)
  local period = table.remove(group.periods)
  table.insert(group.periods, last)
  local merged = group.merged or { instances = {}, size = 0, counts = {} }
  if not merged.instances[period.instance] and merged.size < NAMES_PER_GROUP then
    merged.instances[period.instance], merged.size = true, merged.size + 1
  end
  for name, count in pairs(period.counts) do
    merged.counts[name] = (merged.counts[name] or 0) + count
  end
  group.merged = merged
end

-- Periods that overlap share one place in the ring, so that an outage takes bounded room in any fleet.
-- A reader takes them apart again.
local function storeEnded(period)
  if redis.call('HDEL', INCIDENTS, 'ongoing:' .. period.id) == 1 then increase('count:ongoing', -1) end
  if period.dispensable then return end
  local from, to = tonumber(period.from), tonumber(period.to)
  local number = field('latest:' .. period.subject)
  local group = number and decode(field('ended:' .. number), GROUP)
  if not group or from > tonumber(group.to) or to < tonumber(group.from) then
    number, group = nil, { subject = period.subject, from = period.from, to = period.to, periods = {} }
  end
  if from < tonumber(group.from) then group.from = period.from end
  if to > tonumber(group.to) then group.to = period.to end
  local index = #group.periods + 1
  for i, other in ipairs(group.periods) do
    if other.id == period.id then index = i end
  end
  group.periods[index] = period
  if #group.periods > PERIODS_PER_GROUP then mergeOne(group) end
  local stored, dropped = putInRing('ended', cjson.encode(group), number)
  if tonumber(stored) > dropped then redis.call('HSET', INCIDENTS, 'latest:' .. period.subject, stored) end
end

local function storeOngoing(period)
  local name = 'ongoing:' .. period.id
  if not field(name) then
    if increase('count:ongoing', 0) >= MAX_ONGOING then return end
    increase('count:ongoing', 1)
  end
  redis.call('HSET', INCIDENTS, name, cjson.encode(period))
end

-- Ends the periods of instances that have long been silent.
local function sweepHistory()
  local names, silentSince = redis.call('HKEYS', INCIDENTS), {}
  for _, name in ipairs(names) do
    local session = string.match(name, '^heard:(.+)')
    local heardAt = session and string.match(field(name), '^%d+')
    if heardAt and tonumber(heardAt) < now - SILENCE_BEFORE_CLOSING then silentSince[session] = heardAt end
    if silentSince[session] then redis.call('HDEL', INCIDENTS, name) end
  end
  for _, name in ipairs(names) do
    local heardAt = silentSince[string.match(name, '^ongoing:([^:]+)')]
    local period = heardAt and decode(field(name), PERIOD)
    if period then
      period.to, period.silent = heardAt, true
      storeEnded(period)
    end
  end
  redis.call('PEXPIRE', INCIDENTS, HISTORY_RETENTION)
end

-- Says that the instance is alive, and stores the action, decision or period that comes with that.
-- Returns 1 if the hash had forgotten the instance, and so has none of its ongoing periods.
function operations.history(op)
  local heard = string.format('%d %d', now, math.ceil(op.lifetime))
  local forgotten = redis.call('HSET', INCIDENTS, 'heard:' .. request.session, heard)
  local period = op.period
  if op.action then putInRing('action', op.action) end
  if op.decision then redis.call('XADD', HISTORY, 'MAXLEN', MAX_STREAM, '*', 'item', op.decision) end
  if period and period.to then storeEnded(period) elseif period then storeOngoing(period) end
  redis.call('PEXPIRE', INCIDENTS, HISTORY_RETENTION)
  return forgotten
end
