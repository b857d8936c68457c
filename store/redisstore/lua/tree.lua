-- A long log is a tree of runs. A run that is full is sealed: it becomes a field of the
-- hash, named by its level and its last time, and the run of the level above gains a
-- record of that time and its units. A sealed run of level 0 is a leaf.
--
-- log.levels has the unsealed run of each level from 1 up. From oldest to newest, the log
-- is levels[#levels] down to levels[1], and then log.run. A call reads a few paths of the
-- tree, or none if no sealed entry has expired.

-- The kind is 'n' for a sealed run, and 't' for the list of a leaf's tickets.
local function fieldName(kind, level, time) return pack('>c1BI7', kind, level, time) end

-- getField returns false for a field that does not exist. It reads each field only once.
local function getField(log, name)
  local value = log.fields[name]
  if value == nil then
    value = log.isHash and call('HGET', log.key, name)
    log.fields[name] = value
  end
  return value
end

-- setField deletes the field if the value is false.
local function setField(log, name, value)
  log.fields[name] = value
  log.changedFields = log.changedFields or {}
  log.changedFields[name] = true
end

local function sealedRun(log, level, time) return assert(getField(log, fieldName('n', level, time))) end
exports.sealedRun = sealedRun

-- loadLevels returns log.levels. It must be called before any other use of the fields.
local function loadLevels(log)
  if not log.levels then
    log.fields = {}
    local stored = log.isHash and assert(getField(log, 'levels')) or ''
    local levels, at = {}, 1
    while at <= #stored do levels[#levels + 1], at = unpackAt('>I4c0', stored, at) end
    log.levels = levels
  end
  return log.levels
end
exports.levels = loadLevels

local function storeLevels(log)
  local stored = ''
  for _, run in ipairs(log.levels) do stored = stored .. pack('>I4c0', #run, run) end
  setField(log, 'levels', stored)
end

-- firstAfter finds a run's first record after cutoff, and returns nothing if there is none.
-- It returns the record's time and units, the units of the later records, and the number
-- of earlier ones.
local function firstAfter(run, cutoff)
  local before, units, time, _, _, width = measure(run, cutoff)
  if not time then return end
  local own = totalAt(run, width, before + 1) - totalAt(run, width, before)
  return time, own, units - own, before
end

-- after returns the sealed units made after cutoff, the time of the first of them if it
-- comes across that, and whether a whole leaf lies before cutoff.
function exports.after(log, cutoff)
  local levels = loadLevels(log)
  local live, first, hasExpiredLeaf = 0, nil, false
  for level = #levels, 1, -1 do
    -- Only the level that cutoff falls in is followed down. Newer levels count whole.
    local run, depth = levels[level], live == 0 and level or 0
    for below = depth - 1, 0, -1 do
      local time, _, later, before = firstAfter(run, cutoff)
      hasExpiredLeaf = hasExpiredLeaf or before ~= 0
      if not time then break end
      run = sealedRun(log, below, time)
      live = live + later
    end
    local _, units, time = measure(run, cutoff)
    if depth > 0 then first = time end
    live = live + units
  end
  return live, first, hasExpiredLeaf
end

-- timeOf returns when the nth newest sealed unit was made.
function exports.timeOf(log, nth)
  for level, run in ipairs(loadLevels(log)) do
    local time
    time, nth = nthNewest(run, nth)
    if time then
      for below = level - 1, 0, -1 do time, nth = nthNewest(sealedRun(log, below, time), nth) end
      return time
    end
  end
end

-- sealRun seals the run of a level, and first that of the level above if it is full.
local function sealRun(log, level, run)
  local _, units, _, last = measure(run, -1)
  local above = log.levels[level + 1] or EMPTY
  local _, _, _, _, recordsAbove = measure(above, -1)
  if recordsAbove >= FAN then
    sealRun(log, level + 1, above)
    above = EMPTY
  end
  setField(log, fieldName('n', level, last), run)
  log.levels[level + 1] = appendWeighted(above, last, units)
end

-- seal moves log.run into the tree as a leaf, or returns false if it cannot yet. Each of
-- the run's tickets becomes a field, and one more field lists them.
function exports.seal(log)
  local _, units, first, last = measure(log.run, -1)
  -- A leaf is named by its last time, so no later entry may have that time.
  if not first or last == log.now or log.added > 0 then return false end
  if not log.isHash then
    -- A string must be deleted to become a hash, and a slot that is moving takes no new
    -- key. In such a slot, asking for a key that does not exist fails.
    local answer = redis.pcall('EXISTS', log.key .. '?')
    if type(answer) == 'table' then return false end
  end

  loadLevels(log)
  sealRun(log, 0, log.run)
  storeLevels(log)
  local tickets = log.tickets or ''
  if tickets ~= '' then setField(log, fieldName('t', 0, last), tickets) end
  for at = 1, #tickets, TICKET_BYTES do
    setField(log, sub(tickets, at, at + 7), sub(tickets, at, at + TICKET_BYTES - 1))
  end
  if not log.sealed then log.firstSealed = first end
  log.sealed = (log.sealed or 0) + units
  log.sealedUntil = last + 1
  log.run, log.tickets = EMPTY, false
  return true
end

-- dropTickets deletes the tickets of the leaf that ends at a time.
local function dropTickets(log, time)
  local name = fieldName('t', 0, time)
  local tickets = getField(log, name)
  if not tickets then return end
  setField(log, name, false)
  for at = 1, #tickets, TICKET_BYTES do setField(log, sub(tickets, at, at + 7), false) end
end

-- unlistTicket takes a ticket off the list of the leaf that ends at a time. A released
-- ticket may take another hold, which must not be dropped with the old leaf.
local function unlistTicket(log, time, ticket)
  local name = fieldName('t', 0, time)
  local found, others = cutRecord(getField(log, name), TICKET_BYTES, ticket)
  if found then setField(log, name, others) end
end

-- removeBelow takes the units out of the sealed runs below a run, and returns that run
-- without them. It returns nil or false if they are not there.
local function removeBelow(log, level, run, time, units, wholeLeaf, releasedTicket)
  if level == 0 then return wholeLeaf and EMPTY or without(run, time, units) end
  local childTime, childUnits = firstAfter(run, time - 1)
  if not childTime or childUnits < units then return end
  -- A leaf that goes whole need not be read.
  local child = (level > 1 or not wholeLeaf) and sealedRun(log, level - 1, childTime)
  child = removeBelow(log, level - 1, child, time, units, wholeLeaf, releasedTicket)
  if not child then return end
  if level == 1 and releasedTicket then unlistTicket(log, childTime, releasedTicket) end
  if level == 1 and child == EMPTY then dropTickets(log, childTime) end
  setField(log, fieldName('n', level - 1, childTime), child ~= EMPTY and child)
  return reduce(run, time, units)
end

-- remove takes sealed units made at a time out of the log, if it has them. With wholeLeaf
-- it takes the leaf that ends at that time. releasedTicket is set if they were a hold.
function exports.remove(log, time, units, wholeLeaf, releasedTicket)
  local levels = loadLevels(log)
  local level = #levels
  while level > 1 do
    local _, _, _, last = measure(levels[level], -1)
    if last >= time then break end
    level = level - 1
  end
  local run = removeBelow(log, level, levels[level], time, units, wholeLeaf, releasedTicket)
  if not run then return end
  levels[level] = run
  while levels[#levels] == EMPTY do levels[#levels] = nil end
  storeLevels(log)
  if not levels[1] then
    log.sealed = false
  elseif wholeLeaf or time == log.firstSealed then
    local left, first = exports.after(log, -1)
    log.sealed, log.firstSealed = left, assert(first)
  else
    log.sealed = log.sealed - units
  end
end

-- dropOldestLeaf drops one leaf if it ends by cutoff. When many entries expire at once,
-- each admission thus does only a small part of the work.
function exports.dropOldestLeaf(log, cutoff)
  local levels = loadLevels(log)
  local time, units = firstAfter(levels[#levels], -1)
  for level = #levels - 1, 1, -1 do time, units = firstAfter(sealedRun(log, level, time), -1) end
  if time <= cutoff then exports.remove(log, time, units, true) end
end

-- findTicket returns the record of a sealed ticket, or false.
function exports.findTicket(log, ticket)
  loadLevels(log)
  return getField(log, ticket)
end

-- takeTicket forgets a sealed ticket, and returns its record if there was one.
function exports.takeTicket(log, ticket)
  local found = exports.findTicket(log, ticket)
  if found then setField(log, ticket, false) end
  return found
end

-- save writes the fields that have changed.
function exports.save(log)
  local set, delete = {}, {}
  local function send()
    if set[1] then call('HSET', log.key, unpack(set)) end
    if delete[1] then call('HDEL', log.key, unpack(delete)) end
    set, delete = {}, {}
  end
  for name in pairs(log.changedFields) do
    if log.fields[name] then
      set[#set + 1] = name
      set[#set + 1] = log.fields[name]
    else
      delete[#delete + 1] = name
    end
    if #set + #delete > 1000 then send() end -- unpack takes only so many values
  end
  send()
end
