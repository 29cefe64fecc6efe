-- Counts the instances that use a circuit and those that have opened it, and opens it for the fleet
-- when those reach the quorum.

local MAX_NAMES = 20

-- Users are kept by the minute, in three sets that are used in rotation.
local minute = math.floor(now / MINUTE)

local function usersKey(when)
  return KEYS[FIRST_USERS_KEY + when % 3]
end

local function use(roots)
  local members = {}
  for i, root in ipairs(roots) do
    members[2 * i - 1], members[2 * i] = 0, root .. ' ' .. request.session
  end
  redis.call('ZADD', usersKey(minute), unpack(members))
  redis.call('PEXPIREAT', usersKey(minute), (minute + 2) * MINUTE - clockShift)
end

local function countUsers(root)
  use({ root })
  local function during(when)
    return redis.call('ZLEXCOUNT', usersKey(when), '[' .. root .. ' ', '(' .. root .. '!')
  end
  return math.max(during(minute), during(minute - 1))
end

local function count(set)
  local total = 0
  for _ in pairs(set) do total = total + 1 end
  return total
end

local function quorumFor(op)
  local byUse = math.max(2, math.ceil(countUsers(op.root) / 4))
  return op.quorum or math.min(byUse, math.max(size, op.size))
end

-- The votes of processes that have run at the same time. One that was killed counts as alive for a
-- while, but has not been heard from since its successor started.
local function concurrent(votes)
  local heardAt, lastStart = {}, 0
  for voter, vote in pairs(votes) do
    local expiry = tonumber(redis.call('ZSCORE', INSTANCES, voter)) or 0
    if expiry <= now then
      votes[voter] = nil
    else
      heardAt[voter] = math.max(vote.at, expiry - vote.lifetime)
      lastStart = math.max(lastStart, vote.joinedAt)
    end
  end
  local found = {}
  for voter, vote in pairs(votes) do
    if heardAt[voter] >= lastStart then found[voter] = vote end
  end
  return found
end

local function namesOf(votes, names)
  for _, vote in pairs(votes) do
    if count(names) < MAX_NAMES then names[vote.name] = true end
  end
  return names
end

local function earliest(votes, field)
  local found = now
  for _, vote in pairs(votes) do found = math.min(found, vote[field]) end
  return found
end

function operations.use(op)
  use(op.roots)
end

-- Returns the votes' number and names, if this one decided.
function operations.vote(op)
  local decision, ballot = decisionOf(op.id), ballotOf(op.id)
  if decision and decision.open then
    if (decision.openedBy or {})[op.vote.name] then return end
    ballot.alsoOpenedBy = namesOf({ op.vote }, ballot.alsoOpenedBy or {})
    return putBallot(op.id, ballot)
  end
  -- The fleet has closed since, and the voter has not heard.
  if decision and decision.generation > op.generation then return end
  if not hasRoom(BALLOTS, op.id) then return end

  op.vote.at = now
  ballot.votes[request.session] = op.vote
  local quorum = quorumFor(op)
  local votes = count(ballot.votes) >= quorum and concurrent(ballot.votes) or {}
  local total = count(votes)
  if total < quorum or not makeRoom(op.id) then return putBallot(op.id, ballot) end

  local names = namesOf(votes, {})
  decide(op.id, {
    -- Rounded up, so that it counts as later than an action of this same millisecond.
    open = true, since = now + 1, deadline = now + op.wait, openedBy = names,
    openedAt = earliest(votes, 'openedAt'), failingSince = earliest(votes, 'failingSince'),
    reason = total .. (total == 1 and ' instance' or ' instances') .. ' opened it',
  })
  return { votes = total, names = names }
end

function operations.withdraw(op)
  local ballot = ballotOf(op.id)
  if not ballot.votes[request.session] then return end
  ballot.votes[request.session] = nil
  if next(ballot.votes) then putBallot(op.id, ballot) else redis.call('HDEL', BALLOTS, op.id) end
end

function operations.voters(op)
  local decision, ballot = decisionOf(op.id), ballotOf(op.id)
  local names = decision and decision.openedBy or {}
  for name in pairs(ballot.alsoOpenedBy or {}) do names[name] = true end
  return namesOf(concurrent(ballot.votes), names)
end
