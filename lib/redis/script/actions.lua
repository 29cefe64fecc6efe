-- Manual actions. Their text is not decoded: cjson refuses some of what users can type.

local NO_ROOM = -1
local RESETS_DROPPED = 1000

local function stampOf(text)
  local at, action = string.match(text or '', '^{"at":([%d.]+),"action":"([%a-]+)"')
  return tonumber(at) or 0, action
end

-- Reading all the actions is slow, so it is done once a request at most, and removes many.
local swept = false

local function dropOldestResets()
  if swept then return end
  swept = true
  local resets = {}
  for id, text in pairs(hashFrom(redis.call('HGETALL', ACTIONS))) do
    local at, action = stampOf(text)
    if action == 'reset' then table.insert(resets, { id = id, at = at }) end
  end
  table.sort(resets, function(a, b) return a.at < b.at end)
  for i = 1, math.min(#resets, RESETS_DROPPED) do
    redis.call('HDEL', ACTIONS, resets[i].id)
    changes.actions[resets[i].id] = ''
  end
end

-- What an action ends: the decisions from before it, on its key or on the circuit and all its keys.
local function openBefore(op, at)
  local keysStart, ids = string.sub(op.root, 1, -2) .. ',', {}
  for _, id in ipairs(op.id == op.root and redis.call('HKEYS', CIRCUITS) or { op.id }) do
    local decision = (id == op.id or string.sub(id, 1, #keysStart) == keysStart) and decisionOf(id)
    if decision and decision.open then
      local since = type(decision.trip) == 'string' and stampOf(decision.trip) or decision.since
      if since <= at then table.insert(ids, id) end
    end
  end
  return ids
end

function operations.act(op)
  local at = stampOf(op.text)
  if at <= stampOf(redis.call('HGET', ACTIONS, op.id)) then return end
  if not hasRoom(ACTIONS, op.id) then dropOldestResets() end
  if not hasRoom(ACTIONS, op.id) then return NO_ROOM end
  redis.call('HSET', ACTIONS, op.id, op.text)
  changes.actions[op.id] = op.text
  for _, id in ipairs(openBefore(op, at)) do close(id, 'a manual action') end
end

-- Whether the circuit or key has closed, or has been tripped again, since a trip at this time.
local function isSuperseded(op, at)
  local own, root = decisionOf(op.id), decisionOf(op.root)
  if own and own.since > at + 1 and (own.trip or not own.open) then return true end
  return root and root.trip and root.since > at + 1
end

function operations.trip(op)
  local at = stampOf(op.text)
  if op.restored and isSuperseded(op, at) then return end
  for _, id in ipairs({ op.id, op.root }) do
    local latestAt, latest = stampOf(redis.call('HGET', ACTIONS, id))
    if at <= latestAt or (latest and latest ~= 'reset') then return end
  end
  local deadline, decision = math.floor(at + op.wait), decisionOf(op.id)
  if deadline < now or (decision and decision.trip == op.text) then return end
  if not makeRoom(op.id) then return NO_ROOM end

  -- A key's own deadline would cut the trip short.
  for _, id in ipairs(openBefore(op, at)) do forget(id) end
  decide(op.id, {
    open = true, since = math.ceil(at), deadline = deadline,
    reason = 'tripped by hand', trip = op.text,
  })
end
