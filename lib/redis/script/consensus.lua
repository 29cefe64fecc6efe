-- Votes, leases and probes.

local VERDICT_GONE = -1
local MAX_FAILED = 16

local function count(set)
  local total = 0
  for _ in pairs(set) do total = total + 1 end
  return total
end

local function positionIn(list, wanted)
  for position, item in ipairs(list) do
    if item == wanted then return position end
  end
end

-- The verdict, if it is still the open one that the operation is about.
local function stillOpen(op)
  local verdict = verdictOf(op.id)
  return verdict and verdict.open and verdict.generation == op.generation and verdict
end

function operations.use(op)
  use(op.roots)
end

-- Returns the number of votes if this one decided.
function operations.vote(op)
  local verdict = verdictOf(op.id)
  if verdict and (verdict.open or verdict.generation > op.generation) then return end
  if not hasRoom(BALLOTS, op.id) or not hasRoom(CIRCUITS, op.id) then return end

  local ballot = ballotOf(op.id)
  ballot.votes[member] = true
  local byUse = math.max(2, math.ceil(countUsers(op.root) / 4))
  local quorum = op.quorum or math.min(byUse, math.max(size, op.size))
  if count(ballot.votes) >= quorum then
    for voter in pairs(ballot.votes) do
      if not isAlive(voter) then ballot.votes[voter] = nil end
    end
  end
  local votes = count(ballot.votes)
  if votes < quorum then return putBallot(op.id, ballot) end

  local reason = votes .. (votes == 1 and ' instance' or ' instances') .. ' opened it'
  -- Rounded up, so that it counts as later than an action of this same millisecond.
  decide(op.id, { open = true, since = now + 1, deadline = now + op.wait, reason = reason })
  return votes
end

function operations.withdraw(op)
  local ballot = ballotOf(op.id)
  if not ballot.votes[member] then return end
  ballot.votes[member] = nil
  if next(ballot.votes) then putBallot(op.id, ballot) else redis.call('HDEL', BALLOTS, op.id) end
end

-- One whose probe stayed silent stands back until all the silent ones have, and a while longer.
local function endLeases(ballot, lifetime)
  local ended = false
  for session, back in pairs(ballot.silent) do
    if (tonumber(back) or 0) <= now then ballot.silent[session] = nil end
  end
  for lease, held in pairs(ballot.leases) do
    local alive = type(held) == 'table' and isAlive(held.member)
    if not alive or (tonumber(held.expires) or 0) <= now then
      ballot.leases[lease], ended = nil, true
      local turns = math.min(MAX_FAILED, count(ballot.silent)) + 1.5
      if alive then ballot.silent[tostring(held.session)] = now + math.ceil(lifetime * turns) end
    end
  end
  return ended
end

-- Returns nothing for a grant, and for a denial the time after which to ask again.
function operations.lease(op)
  local verdict = verdictOf(op.id)
  if not verdict then return VERDICT_GONE end
  if not verdict.open then return end
  local users = countUsers(op.root)
  -- It grows with the fleet, which so asks a few hundred times a second at most.
  local pause = math.max(100, 5 * users)
  if verdict.generation ~= op.generation then return pause end

  local ballot = ballotOf(op.id)
  if endLeases(ballot, op.lifetime) then putBallot(op.id, ballot) end
  if ballot.silent[request.session] and count(ballot.silent) < users then return pause end
  if positionIn(ballot.failed, request.session) and now < ballot.graceUntil then
    return math.max(pause, ballot.graceUntil - now)
  end
  if count(ballot.leases) >= op.limit then return pause end
  local held = { member = member, session = request.session, expires = now + op.lifetime }
  ballot.leases[member .. ':' .. op.lease] = held
  putBallot(op.id, ballot)
end

-- Returns 1 if this probe closed the circuit.
function operations.probed(op)
  if not stillOpen(op) then return end
  local ballot = ballotOf(op.id)
  ballot.leases[member .. ':' .. op.lease] = nil
  if op.succeeded then
    ballot.successes = ballot.successes + 1
    ballot.silent[request.session] = nil
    local position = positionIn(ballot.failed, request.session)
    if position then table.remove(ballot.failed, position) end
  end
  if ballot.successes < op.threshold then return putBallot(op.id, ballot) end
  close(op.id, 'its probes succeeded')
  return 1
end

-- Those whose probes failed last stand back for a while, so that the lease moves on.
function operations.reopen(op)
  local verdict = stillOpen(op)
  if not verdict then return end
  local ballot = ballotOf(op.id)
  local position = positionIn(ballot.failed, request.session)
  -- That a sick instance is still sick must not undo what a healthy one has shown.
  if position and ballot.successes > 0 then return end

  if position then table.remove(ballot.failed, position) end
  table.insert(ballot.failed, request.session)
  local room = math.min(MAX_FAILED, countUsers(op.root) - 1)
  while #ballot.failed > room do table.remove(ballot.failed, 1) end

  local fresh, deadline = newBallot(), now + math.ceil(op.wait)
  fresh.failed, fresh.silent = ballot.failed, ballot.silent
  fresh.graceUntil = deadline + math.max(250, math.ceil(op.wait / 2))
  local reason = 'a probe failed'
  decide(op.id, { open = true, since = verdict.since, deadline = deadline, reason = reason }, fresh)
end

function operations.close(op)
  if stillOpen(op) then close(op.id, 'an instance has closed it') end
end
