-- Tickets and holds are strings of records that each begin with a ticket.

-- cut returns a ticket's record, if it has one, and the other records or false.
local function cut(records, size, ticket)
  local at = records and string.find(records, ticket, 1, true)
  while at and at % size ~= 1 do at = string.find(records, ticket, at + 1, true) end
  if not at then return nil, records end
  if #records == size then return records, false end
  return sub(records, at, at + size - 1), sub(records, 1, at - 1) .. sub(records, at + size)
end

-- takeHold ends a hold's pending, and returns its record if it had one.
local function takeHold(log, ticket)
  local hold
  hold, log.holds = cut(log.holds, HOLD_BYTES, ticket)
  if hold then log.dirty = true end
  return hold
end
