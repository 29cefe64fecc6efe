-- Passes on the instances' announcements of their probes, and closes the fleet's circuit. Redis
-- decides nothing about who probes: see probe-spacing.ts.

local NO_DECISION = -1
-- Every announcement goes to every instance, so a fleet has a budget of deliveries. Beyond it,
-- announcements are dropped, and the instances probe more as they would alone.
local DELIVERIES_PER_SECOND = 10000

-- Whether the outage that the operation is about is still going on.
local function isCurrent(decision, op)
  return decision and decision.open and decision.since == op.since
end

local second = math.floor(now / 1000)
local announced = tonumber(meta.announcedSecond) == second and tonumber(meta.announcedCount) or 0

local function announce(op, list, announcement)
  local decision = decisionOf(op.id)
  if not decision then return NO_DECISION end
  if not isCurrent(decision, op) then return end
  -- A decision whose ballot is in use is not swept out.
  if decision.deadline < now - RETENTION / 2 then putBallot(op.id, ballotOf(op.id)) end
  if announced * size >= DELIVERIES_PER_SECOND then return end
  announced = announced + 1
  redis.call('HSET', META, 'announcedSecond', second, 'announcedCount', announced)
  table.insert(list, announcement)
end

function operations.probing(op)
  local announcement = { id = op.id, session = request.session, wait = op.wait }
  return announce(op, announcements.probing, announcement)
end

function operations.succeeded(op)
  return announce(op, announcements.succeeded, op.id)
end

function operations.close(op)
  if isCurrent(decisionOf(op.id), op) then close(op.id, 'an instance has closed it') end
end
