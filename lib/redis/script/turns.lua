-- Taking turns to probe. A turn holds the others back for a gap that is never longer than their
-- own. The last two instances to fail hold nobody back, so it takes three to keep a circuit shut.

local GONE = -1
local DISTRUSTED = 2
local STAND_BACK = 1.5
local EXCLUSIVE_MS = 400

-- Whether the outage that the operation is about is still going on.
local function isCurrent(op)
  local verdict = verdictOf(op.id)
  return verdict and verdict.open and verdict.since == op.since
end

local function turnsOf(ballot)
  ballot.turns = ballot.turns or { takenAt = 0, gap = 0, successes = 0, failures = 0, failed = {} }
  return ballot.turns
end

local function failedLately(turns)
  for _, failure in ipairs(turns.failed) do
    if failure.session == request.session then return true end
  end
  return false
end

-- Returns nothing for a grant, and for a denial the time after which to ask again.
function operations.turn(op)
  local verdict = verdictOf(op.id)
  if not verdict then return GONE end
  if not verdict.open then return end
  local ballot = ballotOf(op.id)
  local turns = turnsOf(ballot)
  local distrusted = failedLately(turns)

  local gap = math.min(turns.gap, op.waits)
  local due = turns.takenAt + (distrusted and gap * STAND_BACK or gap)
  -- A probe that takes longer than the asker's own failures says nothing about the asker's.
  if turns.silentSince then due = math.min(due, turns.silentSince + op.patience) end
  if turns.holder then due = isAlive(turns.holder) and math.max(due, turns.exclusiveUntil) or now end
  if now < due and turns.successes == 0 then return math.ceil(due - now) end

  -- The distrusted get one such span between other turns, or two of them could fill all the time.
  if not (distrusted and turns.retried) then turns.exclusiveUntil = now + EXCLUSIVE_MS end
  turns.holder, turns.retried = member, distrusted
  if not distrusted then
    turns.takenAt, turns.gap, turns.silentSince = now, op.gap, turns.silentSince or now
  end
  putBallot(op.id, ballot)
end

function operations.handBack(op)
  local ballot = ballotOf(op.id)
  local turns = turnsOf(ballot)
  if turns.holder ~= member then return end
  turns.takenAt, turns.holder, turns.silentSince = 0, nil, nil
  putBallot(op.id, ballot)
end

function operations.failed(op)
  if not isCurrent(op) then return end
  local ballot = ballotOf(op.id)
  local turns = turnsOf(ballot)
  turns.failures = turns.failures + 1
  if turns.holder == member then turns.holder = nil end
  if not failedLately(turns) then
    -- By when they were sent, so that a slow failure does not make room for a sick instance's next.
    table.insert(turns.failed, { session = request.session, sentAt = op.sentAt })
    table.sort(turns.failed, function(a, b) return a.sentAt > b.sentAt end)
    turns.failed[DISTRUSTED + 1] = nil
    turns.successes, turns.silentSince = 0, nil
  end
  putBallot(op.id, ballot)
end

-- Returns the fleet's failed probes, if this one closed the circuit.
function operations.succeeded(op)
  if not isCurrent(op) then return end
  local ballot = ballotOf(op.id)
  local turns = turnsOf(ballot)
  turns.successes = turns.successes + 1
  if turns.successes >= op.threshold then
    close(op.id, 'its probes succeeded')
    return { failedProbes = turns.failures }
  end
  if turns.successes == 1 then table.insert(succeeded, op.id) end
  putBallot(op.id, ballot)
end

function operations.close(op)
  if isCurrent(op) then close(op.id, 'an instance has closed it') end
end
