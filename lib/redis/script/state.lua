-- The parts in this folder are joined into one script, which makes every change to the fleet.
-- This one reads the request and the clock, and holds what the others share.

local META, CIRCUITS, BALLOTS, ACTIONS, INSTANCES, HISTORY = unpack(KEYS)
local FIRST_USERS_KEY = 7
local INCIDENTS, LAST_REQUEST = KEYS[10], KEYS[11]
local MAX_ENTRIES = 10000
local MINUTE = 60000
local RETENTION = 10 * MINUTE

local request = cjson.decode(ARGV[1])

local meta = {}
local META_FIELDS = {
  'epoch', 'version', 'size', 'sweepAt', 'circuitsCursor', 'ballotsCursor',
  'clock', 'clockShift', 'announcedSecond', 'announcedCount',
}
for i, value in ipairs(redis.call('HMGET', META, unpack(META_FIELDS))) do
  meta[META_FIELDS[i]] = value or nil
end

-- The fleet's clock never goes back. If Redis's does, the difference is added from then on.
local time = redis.call('TIME')
local serverNow = time[1] * 1000 + math.floor(time[2] / 1000)
local now = math.max(serverNow + (tonumber(meta.clockShift) or 0), tonumber(meta.clock) or 0)
local clockShift = now - serverNow

local epoch = meta.epoch or request.session .. '@' .. now
local version = tonumber(meta.version) or 0
local size = tonumber(meta.size) or 0
-- From the clock, so that a replica that takes over does not repeat a version that it missed.
local nextVersion = math.max(now, version + 1)

-- What this request will publish.
local changes = { circuits = {}, actions = {} }
local announcements = { probing = {}, succeeded = {} }

local operations = {}

local function hashFrom(list)
  local hash = {}
  for i = 1, #list, 2 do hash[list[i]] = list[i + 1] end
  return hash
end

-- A record is nil if it lacks one of these fields and types.
local function decode(text, shape)
  local ok, record = pcall(cjson.decode, text or 'null')
  if not ok or type(record) ~= 'table' then return nil end
  for field, kind in pairs(shape) do
    if type(record[field]) ~= kind then return nil end
  end
  return record
end

local DECISION = { generation = 'number', open = 'boolean', since = 'number', deadline = 'number' }
local BALLOT = { votes = 'table', touched = 'number' }

local function put(key, id, ...)
  redis.call('HSET', key, id, ...)
  redis.call('PEXPIRE', key, RETENTION)
end

local function decisionOf(id)
  return decode(redis.call('HGET', CIRCUITS, id), DECISION)
end

-- Only `votes` is used. Release 0.3 throws away a ballot that lacks the other fields.
local function newBallot()
  return { votes = {}, leases = {}, failed = {}, silent = {}, successes = 0, graceUntil = 0 }
end

-- With the votes that still count. One that has no expiry is from before release 0.3.
local function ballotOf(id)
  local ballot = decode(redis.call('HGET', BALLOTS, id), BALLOT) or newBallot()
  for voter, vote in pairs(ballot.votes) do
    if type(vote) ~= 'table' or (vote.expiresAt or 0) <= now then ballot.votes[voter] = nil end
  end
  return ballot
end

local function putBallot(id, ballot)
  ballot.touched = now
  put(BALLOTS, id, cjson.encode(ballot))
end

local function hasRoom(key, id)
  return redis.call('HLEN', key) < MAX_ENTRIES or redis.call('HEXISTS', key, id) == 1
end

-- A new generation starts with a new ballot, so that no vote carries over.
local function decide(id, decision)
  decision.generation = nextVersion
  changes.circuits[id] = cjson.encode(decision)
  put(CIRCUITS, id, changes.circuits[id])
  redis.call('HDEL', BALLOTS, id)
end

local function close(id, reason)
  decide(id, { open = false, since = now, deadline = now, reason = reason })
end

local function forget(id)
  redis.call('HDEL', CIRCUITS, id)
  changes.circuits[id] = ''
end

local function recount()
  size = redis.call('ZCOUNT', INSTANCES, now, '+inf')
  put(META, 'size', size)
end
