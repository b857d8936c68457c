-- A long log is a tree of runs. A full run is sealed as a field of the hash, named
-- by its level and last time, and the level above gains a record of that time and
-- its units. So from oldest to newest the log is levels[#levels] to levels[1], and
-- then run, which is level 0. A call reads a few paths, or none if no sealed entry
-- has expired.

-- defineTree takes functions of rare.lua.
local function defineTree(totalAt, nthNewest, reduce, without)
  local tree = {}

  local function nameOf(kind, level, time) return pack('>c1BI7', kind, level, time) end

  local function field(log, name)
    local value = log.fields[name]
    if value == nil then
      value = log.hashed and call('HGET', log.key, name)
      log.fields[name] = value
    end
    return value
  end

  local function setField(log, name, value)
    log.changed = log.changed or {}
    log.fields[name], log.changed[name] = value, true
  end

  local function sealed(log, level, time) return assert(field(log, nameOf('n', level, time))) end
  tree.sealed = sealed

  -- levelsOf comes before any other use of a log's fields.
  local function levelsOf(log)
    if not log.levels then
      log.fields = {}
      local levels, stored, at = {}, log.hashed and assert(field(log, 'levels')) or '', 1
      while at <= #stored do levels[#levels + 1], at = unpackAt('>I4c0', stored, at) end
      log.levels = levels
    end
    return log.levels
  end
  tree.levels = levelsOf

  local function storeLevels(log)
    local stored = ''
    for _, run in ipairs(log.levels) do stored = stored .. pack('>I4c0', #run, run) end
    setField(log, 'levels', stored)
  end

  -- firstAfter returns the time and units of a run's first record after cutoff, the
  -- units of the later ones, and the number before. It returns nothing if there is none.
  local function firstAfter(run, cutoff)
    local gone, units, time, _, _, width = through(run, cutoff)
    if not time then return end
    local own = totalAt(run, width, gone + 1) - totalAt(run, width, gone)
    return time, own, units - own, gone
  end

  -- after returns the sealed units after cutoff, the first of their times if that is
  -- on its way, and whether a whole leaf lies before.
  function tree.after(log, cutoff)
    local levels, live, first, stale = levelsOf(log), 0, nil, false
    for level = #levels, 1, -1 do
      local run, depth = levels[level], live == 0 and level or 0
      for below = depth - 1, 0, -1 do
        local time, _, later, gone = firstAfter(run, cutoff)
        stale = stale or gone ~= 0
        if not time then break end
        run, live = sealed(log, below, time), live + later
      end
      local _, units, time = through(run, cutoff)
      if depth > 0 then first = time end
      live = live + units
    end
    return live, first, stale
  end

  function tree.timeOf(log, nth)
    for level, run in ipairs(levelsOf(log)) do
      local time
      time, nth = nthNewest(run, nth)
      if time then
        for below = level - 1, 0, -1 do time, nth = nthNewest(sealed(log, below, time), nth) end
        return time
      end
    end
  end

  local function promote(log, level, run)
    local _, units, _, last = through(run, -1)
    local above = log.levels[level + 1] or EMPTY
    if select(5, through(above, -1)) >= FAN then
      promote(log, level + 1, above)
      above = EMPTY
    end
    setField(log, nameOf('n', level, last), run)
    log.levels[level + 1] = appendWeighted(above, last, units)
  end

  -- seal moves a log's run into its tree, if it can. Each of its tickets becomes a
  -- field, and they are listed in one more.
  function tree.seal(log)
    local tickets, _, units, first, last = log.tickets or '', through(log.run, -1)
    -- Two sealed runs of a level must not end at one time.
    if not first or last == log.now or log.added > 0 then return false end
    -- A string becomes a hash by being deleted, and a slot that is migrating takes
    -- no new key. The run then grows until the log has moved.
    if not log.hashed and type(redis.pcall('EXISTS', log.key .. '?')) == 'table' then return false end
    levelsOf(log)
    promote(log, 0, log.run)
    storeLevels(log)
    if tickets ~= '' then setField(log, nameOf('t', 0, last), tickets) end
    for at = 1, #tickets, TICKET_BYTES do
      setField(log, sub(tickets, at, at + 7), sub(tickets, at, at + TICKET_BYTES - 1))
    end
    log.sealed, log.first, log.free = (log.sealed or 0) + units, log.sealed and log.first or first, last + 1
    log.run, log.tickets = EMPTY, false
    return true
  end

  local function dropTickets(log, time)
    local tickets = field(log, nameOf('t', 0, time))
    if not tickets then return end
    setField(log, nameOf('t', 0, time), false)
    for at = 1, #tickets, TICKET_BYTES do setField(log, sub(tickets, at, at + 7), false) end
  end

  -- A released ticket may hold again, so its old leaf must not drop it later.
  local function unlist(log, time, ticket)
    local name = nameOf('t', 0, time)
    local found, others = cut(field(log, name), TICKET_BYTES, ticket)
    if found then setField(log, name, others) end
  end

  -- prune is without for a run of any level. It can also take the whole leaf that
  -- ends at the time, or unlist a released ticket.
  local function prune(log, level, run, time, units, wholeLeaf, released)
    if level == 0 then return wholeLeaf and EMPTY or without(run, time, units) end
    local found, own = firstAfter(run, time - 1)
    if not found or own < units then return end
    local child = (level > 1 or not wholeLeaf) and sealed(log, level - 1, found)
    child = prune(log, level - 1, child, time, units, wholeLeaf, released)
    if not child then return end
    if released and level == 1 then unlist(log, found, released) end
    if child == EMPTY and level == 1 then dropTickets(log, found) end
    setField(log, nameOf('n', level - 1, found), child ~= EMPTY and child)
    return reduce(run, time, units)
  end

  function tree.remove(log, time, units, wholeLeaf, released)
    local levels = levelsOf(log)
    local level = #levels
    while level > 1 and select(4, through(levels[level], -1)) < time do level = level - 1 end
    local run = prune(log, level, levels[level], time, units, wholeLeaf, released)
    if not run then return end
    levels[level] = run
    while levels[#levels] == EMPTY do levels[#levels] = nil end
    storeLevels(log)
    if not levels[1] then
      log.sealed = false
    elseif wholeLeaf or time == log.first then
      local left, first = tree.after(log, -1)
      log.sealed, log.first = left, assert(first)
    else
      log.sealed = log.sealed - units
    end
  end

  -- An admission drops at most a leaf, so many that expire at once go by degrees.
  function tree.dropOldestLeaf(log, cutoff)
    local levels = levelsOf(log)
    local time, units = firstAfter(levels[#levels], -1)
    for level = #levels - 1, 1, -1 do time, units = firstAfter(sealed(log, level, time), -1) end
    if time <= cutoff then tree.remove(log, time, units, true) end
  end

  -- takeTicket forgets a ticket, and returns its record if there was one.
  function tree.takeTicket(log, ticket)
    levelsOf(log)
    local found = field(log, ticket)
    if found then setField(log, ticket, false) end
    return found
  end

  -- save writes the fields that have changed.
  function tree.save(log)
    local set, delete = {}, {}
    local function send()
      if set[1] then call('HSET', log.key, unpack(set)) end
      if delete[1] then call('HDEL', log.key, unpack(delete)) end
      set, delete = {}, {}
    end
    for name in pairs(log.changed) do
      if log.fields[name] then
        set[#set + 1] = name
        set[#set + 1] = log.fields[name]
      else
        delete[#delete + 1] = name
      end
      if #set + #delete > 1000 then send() end -- unpack has a limit
    end
    send()
  end

  return tree
end
