-- Sweeping and reading the hashes, a page at a time, so that no request holds Redis up.

local SWEEP_PAGE = 200
local PAGE_BYTES = 16000
local PAGE_ENTRIES = 1000

local function sweepPage(key, cursorField, visit)
  local cursor = redis.call('HGET', META, cursorField) or '0'
  local found = redis.call('HSCAN', key, cursor, 'COUNT', SWEEP_PAGE)
  for id, text in pairs(hashFrom(found[2])) do visit(id, text) end
  redis.call('HSET', META, cursorField, found[1])
  redis.call('PEXPIRE', key, RETENTION)
end

-- Votes that still stand are renewed, which touches their ballot.
local function isInUse(ballotText)
  local ballot = decode(ballotText, BALLOT)
  return ballot and ballot.touched > now - RETENTION
end

local function sweepBallots()
  sweepPage(BALLOTS, 'ballotsCursor', function(id, text)
    if not isInUse(text) then redis.call('HDEL', BALLOTS, id) end
  end)
end

local function sweepDecisions(closedToo)
  sweepPage(CIRCUITS, 'circuitsCursor', function(id, text)
    local decision = decode(text, DECISION)
    local old = not decision or decision.deadline < now - RETENTION
    if old and not isInUse(redis.call('HGET', BALLOTS, id)) then return forget(id) end
    if closedToo and decision and not decision.open then forget(id) end
  end)
end

-- One heartbeat a minute starts a sweep, and those that follow carry it on.
local function sweep()
  local due = now >= (tonumber(meta.sweepAt) or 0)
  if due then
    redis.call('ZREMRANGEBYSCORE', INSTANCES, '-inf', now)
    redis.call('PEXPIRE', INSTANCES, RETENTION)
    recount()
    redis.call('HSET', META, 'sweepAt', now + MINUTE)
  end
  if due or (meta.circuitsCursor or '0') ~= '0' then sweepDecisions(false) end
  if due or (meta.ballotsCursor or '0') ~= '0' then sweepBallots() end
  if due then sweepHistory() end
end

local madeRoom = false

-- Returns whether there is room for a decision.
local function makeRoom(id)
  if hasRoom(CIRCUITS, id) then return true end
  if not madeRoom then sweepDecisions(true) end
  madeRoom = true
  return hasRoom(CIRCUITS, id)
end

local function isOverride(text)
  return string.find(text, '^{"at":[%d.]+,"action":"force') ~= nil
end

-- Kill switches come first, however much else there is.
local PASSES = {
  { key = ACTIONS, into = 'actions', wants = isOverride },
  { key = ACTIONS, into = 'actions', wants = function(text) return not isOverride(text) end },
  { key = CIRCUITS, into = 'circuits', wants = function() return true end },
}

local function readPage(position)
  local page, bytes, entries = { circuits = {}, actions = {} }, 0, 0
  while PASSES[position.pass] and bytes < PAGE_BYTES and entries < PAGE_ENTRIES do
    local pass = PASSES[position.pass]
    local found = redis.call('HSCAN', pass.key, position.cursor, 'COUNT', 50)
    for id, text in pairs(hashFrom(found[2])) do
      entries = entries + 1
      if pass.wants(text) then page[pass.into][id], bytes = text, bytes + #id + #text end
    end
    position.cursor = found[1]
    if found[1] == '0' then position.pass = position.pass + 1 end
  end
  if PASSES[position.pass] then page.next = position end
  return page
end
