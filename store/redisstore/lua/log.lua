-- A log is read once for a batch, changed in memory and written at the end. It has
--   run      its newest entries
--   now      the batch's time, or its newest entry's if that is later
--   added    the units that the batch has admitted, which are not yet in run
--   retain   how long to keep those; weighted is set if they must be one record
--   cost     that of the check in hand, and wanted is its retention
--   window   the one last counted, with its live units and perhaps the oldest's time
--   untidy   set if an admission has work to do first
--   dirty    set if it must be written although nothing is added
--   tickets  a ticket, time and units for each reservation in run, if any
--   holds    the same and a deadline, for each hold that is pending
--   sealed   only if it is long: the units in its tree, with the first of their
--            times, and the time from which run is free to start
-- A short log is a string. A long one is a hash, with such a string as its head.

-- decode fills in a log from a head that is more than a run.
local function decode(log, head)
  local form, run, tickets, holds, at = unpackAt(HEAD, head)
  assert(form == 'm' and #tickets % TICKET_BYTES == 0 and #holds % HOLD_BYTES == 0)
  log.run, log.tickets, log.holds = run, tickets ~= '' and tickets, holds ~= '' and holds
  if log.hashed then
    log.sealed, log.first, log.free, at = unpackAt(SEALED, head, at)
    if log.free > log.now then log.now = log.free end
  end
  assert(at == #head + 1)
end

-- count finds the units in a window.
local function count(log, window)
  local gone, live, oldest, last, n = through(log.run, log.now - window)
  if last > log.now then
    log.now = last
    gone, live, oldest = through(log.run, last - window)
  end
  local untidy = gone > 0 or n >= SHORT or log.tickets or log.holds
  if log.sealed then
    local units, first, stale = log.sealed, log.first, false
    if first <= log.now - window then units, first, stale = rare().tree().after(log, log.now - window) end
    if units > 0 then live, oldest = live + units, first end
    untidy = untidy or stale or n >= LEAF
  end
  assert(live >= 0 and live % 1 == 0) -- or step.go could misread the reply
  log.window, log.live, log.oldest, log.untidy = window, live + log.added, oldest, untidy
end

-- tidy drops entries that nobody counts and holds that lapsed by a time, and seals
-- a full run. It comes before an admission, since it may find a long log damaged.
local function tidy(log, retain, lapsed)
  local cutoff, tickets, holds = log.now - retain, log.tickets, log.holds
  if log.sealed and log.first <= cutoff then rare().tree().dropOldestLeaf(log, cutoff) end
  local gone, _, _, _, n, width = through(log.run, cutoff)
  local most = log.sealed and LEAF or SHORT
  if gone > 0 and not log.sealed then
    -- In a weighted run, the last total to go stays as the base.
    log.run, n = gone == n and EMPTY or (width == PLAIN and 'p' or 'w') .. sub(log.run, width * gone + 2), n - gone
    if tickets then
      local at = 1
      while at < #tickets and unpackAt('>I7', tickets, at + 8) <= cutoff do at = at + TICKET_BYTES end
      tickets = at < #tickets and sub(tickets, at)
      log.tickets = tickets
    end
  end
  if (n >= most or tickets and #tickets >= most * TICKET_BYTES) and not rare().tree().seal(log) then
    log.weighted = true
  end
  -- Holds lapse in about the order that they were made.
  while holds and unpackAt('>I7', holds, 1 + TICKET_BYTES) <= lapsed do
    holds = #holds > HOLD_BYTES and sub(holds, HOLD_BYTES + 1)
    log.holds = holds
  end
  log.untidy = false
end
