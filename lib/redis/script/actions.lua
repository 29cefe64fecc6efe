-- Manual actions and history. Their text is not decoded: cjson refuses some of what users can type.

local NO_ROOM = -1

local function stampOf(text)
  local at, action = string.match(text or '', '^{"at":([%d.]+),"action":"([%a-]+)"')
  return tonumber(at) or 0, action
end

local function dropOldestReset()
  local oldest, oldestAt = nil, math.huge
  for id, text in pairs(hashOf(ACTIONS)) do
    local at, action = stampOf(text)
    if action == 'reset' and at < oldestAt then oldest, oldestAt = id, at end
  end
  return oldest and redis.call('HDEL', ACTIONS, oldest)
end

function operations.act(op)
  local at = stampOf(op.text)
  if at <= stampOf(redis.call('HGET', ACTIONS, op.id)) then return end
  if not hasRoom(ACTIONS, op.id) and not dropOldestReset() then return NO_ROOM end
  redis.call('HSET', ACTIONS, op.id, op.text)
  changes.actions[op.id] = op.text

  -- The action ends what was open before it: on its key, or on the circuit and all its keys.
  local keysStart = string.sub(op.root, 1, -2) .. ','
  for _, id in ipairs(op.id == op.root and redis.call('HKEYS', CIRCUITS) or { op.id }) do
    local verdict = (id == op.id or string.sub(id, 1, #keysStart) == keysStart) and verdictOf(id)
    if verdict and verdict.open and verdict.since <= at then close(id, 'a manual action') end
  end
end

function operations.trip(op)
  local at = stampOf(op.text)
  local latestAt, latest = stampOf(redis.call('HGET', ACTIONS, op.id))
  local forced = latest and latest ~= 'reset'
  local deadline = math.floor(at + op.wait)
  if forced or at <= latestAt or deadline < now then return end
  local verdict = verdictOf(op.id)
  if verdict and verdict.trip == op.text then return end
  if not hasRoom(CIRCUITS, op.id) then return NO_ROOM end
  local since = math.floor(at)
  decide(op.id, { open = true, since = since, deadline = deadline, reason = 'tripped by hand', trip = op.text })
end

function operations.record(op)
  redis.call('XADD', HISTORY, 'MAXLEN', op.limit, '*', 'item', op.text)
end
