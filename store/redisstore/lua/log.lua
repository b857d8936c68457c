-- A log is read once for a batch, changed in memory, and written at the end. A short log
-- is stored as a string, its head. A long log is a hash with a head and a tree of older
-- entries. In memory it is a table with these fields:
--
--   key          its Redis key
--   isHash       set if it is stored as a hash
--   run          its newest entries
--   tickets      a ticket, a time and units for each reservation in run, or false
--   holds        the same and a deadline for each hold, or false
--   sealed       the units in its tree, or false if it has none
--   firstSealed  the time of the oldest entry in its tree
--   sealedUntil  a time later than any in its tree, and no later than any in run
--   now          the batch's time, or that of its newest entry if that is later
--
--   window       the window that it was last counted for
--   live         the units in that window
--   oldest       the time of the oldest of those, if counting came across it
--   needsTrim    set if it must be trimmed before it takes an entry
--
--   checkCost    the cost of the check that may be recorded next
--   checkRetain  that check's retention
--   added        the units that the batch has recorded, which are not yet in run
--   retain       the longest retention of those
--   weighted     set if they must be written as one weighted record
--   dirty        set if it must be written even though nothing is added

-- logs has the logs that the batch has read, by the index of their key.
local logs = {}

-- readLog makes a log from an element of heads. The window is that of its first check.
local function readLog(key, head, window)
  local log = {
    key = keys[key], run = head, now = now, added = 0, retain = 0, checkCost = 0, checkRetain = 0,
    window = head == EMPTY and window, live = 0, oldest = false, needsTrim = false,
  }
  if head == true then
    log.isHash = true
    head = call('HGET', log.key, 'head')
  elseif head == EMPTY or byte(head) ~= HEAD_FORM then
    return log -- the head is a bare run
  end

  local form, run, tickets, holds, at = unpackAt(HEAD, head)
  assert(form == 'm' and #tickets % TICKET_BYTES == 0 and #holds % HOLD_BYTES == 0)
  log.run = run
  log.tickets = tickets ~= '' and tickets
  log.holds = holds ~= '' and holds
  if log.isHash then
    log.sealed, log.firstSealed, log.sealedUntil, at = unpackAt(SEALED, head, at)
    if log.sealedUntil > log.now then log.now = log.sealedUntil end
  end
  assert(at == #head + 1)
  return log
end

-- count sets a log's window, live, oldest and needsTrim.
function count(log, window)
  local expired, live, oldest, last, n = measure(log.run, log.now - window)
  if last > log.now then -- the server's clock has been set back
    log.now = last
    expired, live, oldest = measure(log.run, last - window)
  end
  local needsTrim = expired > 0 or n >= SHORT or log.tickets or log.holds
  if log.sealed then
    local units, first, hasExpiredLeaf = log.sealed, log.firstSealed, false
    if first <= log.now - window then units, first, hasExpiredLeaf = extras().tree().after(log, log.now - window) end
    if units > 0 then
      live = live + units
      oldest = first
    end
    needsTrim = needsTrim or hasExpiredLeaf or n >= LEAF
  end
  -- A damaged total could otherwise make reply.go misread the answers that follow.
  assert(live >= 0 and live % 1 == 0)
  log.window, log.live, log.oldest, log.needsTrim = window, live + log.added, oldest, needsTrim
end

-- trim drops the entries that are past their retention, turns lapsed holds into ordinary
-- entries, and moves a full run into the tree. No verdict changes.
local function trim(log, retain)
  local cutoff = log.now - retain
  local tickets, holds = log.tickets, log.holds
  if log.sealed and log.firstSealed <= cutoff then extras().tree().dropOldestLeaf(log, cutoff) end

  local expired, _, _, _, n, width = measure(log.run, cutoff)
  if expired > 0 and not log.sealed then
    -- In a weighted run, the total of the last record to go stays as the base.
    log.run = expired == n and EMPTY or (width == PLAIN and 'p' or 'w') .. sub(log.run, width * expired + 2)
    n = n - expired
    if tickets then
      local at = 1
      while at < #tickets and unpackAt('>I7', tickets, at + 8) <= cutoff do at = at + TICKET_BYTES end
      tickets = at < #tickets and sub(tickets, at)
      log.tickets = tickets
    end
  end

  local longest = log.sealed and LEAF or SHORT
  if n >= longest or tickets and #tickets >= longest * TICKET_BYTES then
    local moved = extras().tree().seal(log)
    if not moved then log.weighted = true end -- the run then grows by at most one record
  end

  -- Holds lapse in about the order that they were made. A lapsed one is remembered for
  -- another holdFor, so that a late release still finds it.
  while holds and unpackAt('>I7', holds, 1 + TICKET_BYTES) <= now - holdFor do
    holds = #holds > HOLD_BYTES and sub(holds, HOLD_BYTES + 1)
    log.holds = holds
  end
  log.needsTrim = false
end
