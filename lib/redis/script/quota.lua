-- Reserves room in the shared windows of one circuit or key. Each window is a sliding-window log in
-- a key of its own. lib/pipeline/quota-ledger.ts describes the request and the reply. The script only
-- stores the demand of live calls. Instances work out the room to keep for it, and send that number.
--
-- A waiting call that is refused leaves a claim, one for each instance. Other waiters leave room for
-- the claims before their own, so instances take turns and a large cost is not starved.

local DEMAND_SPANS, TOLERANCE = 10, 1e-12
-- A log with EXACT_ENTRIES merges what falls into one of its SLOTS, which bounds it at about 260
-- entries. Every request reads and writes the whole log, so more would cost time in Redis.
local EXACT_ENTRIES, SLOTS = 32, 200
-- How long a claim outlasts the time at which its instance should ask again.
local CLAIM_GRACE_MS = 250
-- A waiter that only others' claims keep out asks this often, since those may be dropped.
local CLAIM_CHECK_MS = 1000

-- The fields of an entry. OPEN counts the requests whose calls are not known to be answered.
local ID, AT, AMOUNT, BY_WAITERS, OPEN, COUNTED_BY = 1, 2, 3, 4, 5, 6

local session, request = ARGV[1], cjson.decode(ARGV[2])
local time = redis.call('TIME')
local wall = time[1] * 1000 + time[2] / 1000

local function load(key, asked)
  local readable, state = pcall(cmsgpack.unpack, redis.pcall('GET', key))
  if not readable or type(state) ~= 'table' or not state.entries then
    state = { epoch = time[1] .. '.' .. time[2], wall = wall, now = 0, serial = 0 }
    state.entries, state.claims, state.demand = {}, {}, {}
  end
  -- A window has its own clock, which stands still if Redis's steps back.
  state.now, state.wall = state.now + math.max(0, wall - state.wall), wall
  return setmetatable({ key = key, state = state, now = state.now }, { __index = asked })
end

local function amountIn(window, cost)
  return window.weighted and cost or 1
end

-- When an entry leaves the window: a span after the provider must have counted its calls.
local function endOf(window, entry)
  local latest = entry[OPEN] > 0 and entry[AT] + window.margin or entry[AT]
  return math.max(latest, entry[COUNTED_BY]) + window.per
end

-- The soonest that it may leave, since the answers to recent calls may not be reported yet.
local function soonestEndOf(window, entry)
  if entry[AT] < window.now - window.per / 2 then return endOf(window, entry) end
  return math.max(entry[AT], entry[COUNTED_BY]) + window.per
end

local function add(window, at, amount, byWaiters)
  local entries, slot = window.state.entries, window.per / SLOTS
  local position = #entries + 1
  while position > 1 and entries[position - 1][AT] > at do position = position - 1 end
  for near = position - 1, #entries >= EXACT_ENTRIES and position or 0 do
    local entry = entries[near]
    if entry and math.floor(entry[AT] / slot) == math.floor(at / slot) then
      entry[AT], entry[OPEN] = math.max(entry[AT], at), entry[OPEN] + 1
      entry[AMOUNT], entry[BY_WAITERS] = entry[AMOUNT] + amount, entry[BY_WAITERS] + byWaiters
      return entry[ID]
    end
  end
  window.state.serial = window.state.serial + 1
  table.insert(entries, position, { window.state.serial, at, amount, byWaiters, 1, at })
  return window.state.serial
end

local function applyReports(window)
  if #window.reports == 0 then return end
  local byId = {}
  for _, entry in ipairs(window.state.entries) do byId[entry[ID]] = entry end
  for _, item in ipairs(window.reports) do
    local entry, report = item[1] == window.state.epoch and byId[item[2]], item[3]
    if entry and report.refund then
      local amount = amountIn(window, report.refund[1])
      entry[AMOUNT] = entry[AMOUNT] - amount
      if report.refund[2] then entry[BY_WAITERS] = entry[BY_WAITERS] - amount end
    elseif entry and report.counted then
      entry[COUNTED_BY] = math.max(entry[COUNTED_BY], window.now - report.counted)
    elseif entry then
      entry[OPEN] = entry[OPEN] - 1
      entry[COUNTED_BY] = math.max(entry[COUNTED_BY], window.now - report.answered)
    end
  end
end

-- What calls that cannot wait have asked for in each recent span, the present one first.
local function countDemand(window)
  local state, total, latest = window.state, window.demand[1], window.demand[2]
  while #state.demand > 0 and window.now >= state.spanStart + window.per do
    state.spanStart = state.spanStart + window.per
    table.insert(state.demand, 1, 0)
    state.demand[DEMAND_SPANS + 1] = nil
    if math.max(unpack(state.demand)) == 0 then state.demand = {} end
  end
  if total > 0 then
    if #state.demand == 0 then state.spanStart = window.now end
    state.demand[1], state.latest = (state.demand[1] or 0) + total, latest
  end
end

local function dropExpired(window)
  local entries, claims = {}, {}
  window.used, window.byWaiters, window.endsAt = 0, 0, window.now
  for _, entry in ipairs(window.state.entries) do
    local endsAt = endOf(window, entry)
    if endsAt > window.now then
      entries[#entries + 1] = entry
      window.used, window.byWaiters = window.used + entry[AMOUNT], window.byWaiters + entry[BY_WAITERS]
      window.endsAt = math.max(window.endsAt, endsAt)
    end
  end
  for _, claim in ipairs(window.state.claims) do
    local dropped = request.dropsClaim and claim.session == session
    if claim.expiresAt > window.now and not dropped then claims[#claims + 1] = claim end
  end
  window.state.entries, window.state.claims = entries, claims
end

-- The first claim of a weighted window, once it has been first for a whole span.
local function starvedClaim(window)
  local first = window.state.claims[1]
  if not first or not window.weighted then return nil end
  first.firstSince = first.firstSince or window.now
  return window.now > first.firstSince + window.per + window.margin and first or nil
end

-- This instance's position among the claims, and the sum of those before it.
local function positionInQueue(window)
  local ahead = 0
  for position, claim in ipairs(window.state.claims) do
    if claim.session == session then return position, ahead end
    ahead = ahead + claim.amount
  end
  return #window.state.claims + 1, ahead
end

-- The most that the window may hold for a call to fit: in all, and of what waiters have taken.
local function mostFor(window, cost, background)
  local amount, starved = amountIn(window, cost), starvedClaim(window)
  local room = window.limit - amount
  if not background then
    return room - (starved and starved.amount > amount and starved.amount or 0), math.huge
  end
  local _, ahead = positionInQueue(window)
  local isStarved = starved and starved.session == session
  local reserve = isStarved and 0 or math.min(window.keepFree or 0, room)
  return room - ahead, room - ahead - reserve
end

local function fits(window, cost, background)
  local most, mostByWaiters = mostFor(window, cost, background)
  return window.used * (1 - TOLERANCE) <= most and window.byWaiters * (1 - TOLERANCE) <= mostByWaiters
end

local function fitsButForClaims(windows, cost)
  for _, window in ipairs(windows) do
    local most, mostByWaiters = mostFor(window, cost, true)
    local _, ahead = positionInQueue(window)
    if window.used > most + ahead or window.byWaiters > mostByWaiters + ahead then return false end
  end
  return true
end

local function timeUntilRoom(window, cost, endOfEntry)
  local most, mostByWaiters = mostFor(window, cost, true)
  local used, byWaiters, at = window.used * (1 - TOLERANCE), window.byWaiters * (1 - TOLERANCE), window.now
  for _, entry in ipairs(window.state.entries) do
    if used > most or (byWaiters > mostByWaiters and entry[BY_WAITERS] > 0) then
      at = math.max(at, endOfEntry(window, entry))
    end
    used, byWaiters = used - entry[AMOUNT], byWaiters - entry[BY_WAITERS]
  end
  -- The claims before it fill a whole window. It asks again when they should have been served.
  if mostByWaiters < 0 then at = at + window.margin end
  return at - window.now
end

-- The room that calls which cannot wait will have, as the entries leave.
local function forecast(window, cost)
  local room = mostFor(window, cost, false) + amountIn(window, cost) - window.used * (1 - TOLERANCE)
  local steps, at = { { 0, room } }, window.now
  for _, entry in ipairs(window.state.entries) do
    at, room = math.max(at, endOf(window, entry)), room + entry[AMOUNT]
    steps[#steps + 1] = { at - window.now, room }
  end
  -- A starved waiter leaves no room even then, until it has been served.
  if room < amountIn(window, cost) then steps[#steps + 1] = { at - window.now + window.margin, room } end
  return steps
end

local function admit(window, cost, background)
  local amount = amountIn(window, cost)
  local byWaiters = background and amount or 0
  window.used, window.byWaiters = window.used + amount, window.byWaiters + byWaiters
  window.taken, window.takenByWaiters = (window.taken or 0) + amount, (window.takenByWaiters or 0) + byWaiters
  if not background then return end
  local position = positionInQueue(window)
  if window.state.claims[position] then table.remove(window.state.claims, position) end
end

local function claim(window, cost, askAgainMs)
  local claims, position = window.state.claims, positionInQueue(window)
  claims[position] = claims[position] or { session = session }
  claims[position].amount = amountIn(window, cost)
  claims[position].expiresAt = window.now + askAgainMs + CLAIM_GRACE_MS
  starvedClaim(window)
end

local function liveDemand(window)
  local state = window.state
  if #state.demand == 0 then return nil end
  return {
    spans = state.demand,
    spanLeftMs = state.spanStart + window.per - window.now,
    withOneMore = window.used - window.byWaiters + state.latest,
  }
end

local function save(window)
  local keptUntil = window.endsAt
  for _, each in ipairs(window.state.claims) do keptUntil = math.max(keptUntil, each.expiresAt) end
  if #window.state.demand > 0 then keptUntil = math.max(keptUntil, window.now + DEMAND_SPANS * window.per) end
  local ttl = string.format('%.0f', keptUntil - window.now + 1000)
  redis.call('SET', window.key, cmsgpack.pack(window.state), 'PX', ttl)
end

local windows, lost = {}, {}
for i, asked in ipairs(request.windows) do
  windows[i] = load(KEYS[i], asked)
  if asked.epoch and asked.epoch ~= windows[i].state.epoch then lost[#lost + 1] = i - 1 end
end
if #lost > 0 then return cjson.encode({ lost = lost }) end

local knowsDemand = true
for _, window in ipairs(windows) do
  applyReports(window)
  for _, missed in ipairs(window.missed) do add(window, window.now - missed[1], missed[2], 0) end
  countDemand(window)
  dropExpired(window)
  if #window.state.demand > 0 and not window.keepFree then knowsDemand = false end
end

-- The costs of the first waiter that is refused, which no later one overtakes, and of a refused call
-- that cannot wait.
local admitted, blocked, refused = {}, nil, nil
for i, call in ipairs(request.calls) do
  local cost, background = call[1], call[2]
  local ok = not (background and blocked)
  for _, window in ipairs(windows) do ok = ok and fits(window, cost, background) end
  admitted[i] = ok and 1 or 0
  if background and not knowsDemand then
    admitted[i] = '?'
  elseif ok then
    for _, window in ipairs(windows) do admit(window, cost, background) end
  elseif background then
    blocked = blocked or cost
  else
    refused = cost
  end
end

local reply = { admitted = table.concat(admitted), windows = {} }
for _, window in ipairs(windows) do
  if window.taken then
    window.entry = add(window, window.now, window.taken, window.takenByWaiters)
    window.endsAt = window.now + window.margin + window.per
  end
  if blocked then
    reply.askAgainMs = math.max(reply.askAgainMs or 1, timeUntilRoom(window, blocked, soonestEndOf))
    reply.retryAfterMs = math.max(reply.retryAfterMs or 1, timeUntilRoom(window, blocked, endOf))
  end
end
if blocked and reply.askAgainMs > CLAIM_CHECK_MS and fitsButForClaims(windows, blocked) then
  reply.askAgainMs = CLAIM_CHECK_MS
end
for i, window in ipairs(windows) do
  if blocked then claim(window, blocked, reply.askAgainMs) end
  reply.windows[i] = {
    ticket = { window.state.epoch, window.entry or 0 },
    used = window.used,
    usedForMs = window.endsAt - window.now,
    hasWaiters = #window.state.claims > 0,
    live = liveDemand(window),
    forecast = refused and forecast(window, refused),
  }
  save(window)
end
return cjson.encode(reply)
