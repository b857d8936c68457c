-- refund takes back the entry of a reservation or a hold. It returns the entry's time, or
-- false if the log does not know the ticket.
function exports.refund(log, ticket, releasing)
  local hold = takeHold(log, ticket)
  local found
  found, log.tickets = cutRecord(log.tickets, TICKET_BYTES, ticket)
  if not found and log.sealed then found = tree().takeTicket(log, ticket) end
  found = found or hold
  if not found then return false end

  local _, time, units = unpackAt(TICKET, found)
  log.window = false -- so that the log is counted again
  log.dirty = true
  if time == log.now then
    -- Units of one time are all alike, so those that are not yet written can go first.
    local unwritten = math.min(units, log.added)
    log.added = log.added - unwritten
    units = units - unwritten
  end
  if log.sealed and time < log.sealedUntil then
    tree().remove(log, time, units, false, releasing and ticket)
  elseif units > 0 then
    log.run = without(log.run, time, units) or log.run
  end
  return time
end

local function hasTicket(log, ticket)
  return cutRecord(log.tickets, TICKET_BYTES, ticket) or log.sealed and tree().findTicket(log, ticket)
end

-- keep reports whether a log has a ticket's entry, and confirms that if it is a hold.
function exports.keep(log, ticket)
  return takeHold(log, ticket) or hasTicket(log, ticket)
end

-- addTicket gives a hold a ticket record, by which keep finds its entry once the hold has ended.
function exports.addTicket(log, ticket)
  local hold = cutRecord(log.holds, HOLD_BYTES, ticket)
  if hold and not hasTicket(log, ticket) then
    log.tickets, log.dirty = (log.tickets or '') .. sub(hold, 1, TICKET_BYTES), true
  end
end
