-- These functions are for true costs, ids and bans. Their logs have been counted.

-- countSince returns the units in a log's window that were made after a time, and the time
-- of the oldest if it comes across that. The others leave first, so they lengthen no wait.
function exports.countSince(log, since)
  if since >= log.now then return 0 end
  if since > log.now - log.window then count(log, log.now - since) end
  return log.live, log.oldest
end

-- replacer returns the function that takes a reservation's entry out of a log, just before
-- its true cost is recorded there.
function exports.replacer(reservation, window, isShadow)
  return function(log)
    -- A damaged tree must not stop the batch when other logs have been written.
    local sound, made = pcall(exports.refund, log, reservation, false)
    local counted = sound and made and made > log.now - window
    if isShadow and not counted then log.checkCost = 0 end
  end
end

-- Only the newest entry matters in the log of an id or a ban, so it keeps no other.
local function clear(log)
  log.run, log.tickets, log.holds, log.added, log.live = EMPTY, false, false, 0, 0
end
exports.clear = clear

-- voidReceipt makes a reservation's receipt a hold that only a refund can end.
function exports.voidReceipt(log, ticket)
  if cutRecord(log.tickets, TICKET_BYTES, ticket) then
    log.holds, log.dirty = pack(HOLD_RECORD, ticket, log.now, VOIDED, now + holdFor), true
  end
end

-- changeReceipt confirms, releases, loosens or claims a ticket's held receipt. It reports
-- whether the same may then be done to the entries.
function exports.changeReceipt(log, ticket, op)
  local hold = cutRecord(log.holds, HOLD_BYTES, ticket)
  if not hold then return false end
  local _, made, stage, deadline = unpackAt(HOLD_RECORD, hold)
  if stage == VOIDED or stage == CLAIMED and op ~= CONFIRM then return false end

  log.dirty = true
  if op == RELEASE then
    clear(log)
  elseif op == CONFIRM or op == CLAIM and stage == WHOLE then
    log.holds = false
  else
    log.holds = pack(HOLD_RECORD, ticket, made, op == CLAIM and CLAIMED or LOOSE, deadline)
    return op == LOOSEN
  end
  return true
end

-- checkOnce answers 1 for a new id. For a repeat it answers 0, the two halves of the
-- entry's ticket, and its stage and age if it is a hold. It returns the new length of the
-- reply, STOP for a repeat, and the function to call before a new id is recorded.
function exports.checkOnce(log, length, rewrite)
  assert(not log.isHash)
  if log.live == 0 then
    reply[length + 1] = 1
    return length + 1, false, clear
  end
  local high, low, made, stage = 0, 0, nil, nil
  if log.holds or log.tickets then high, low, made, stage = unpackAt('>I4I4I7I4', log.holds or log.tickets) end
  reply[length + 1], reply[length + 2], reply[length + 3] = 0, high, low
  reply[length + 4], reply[length + 5] = log.holds and stage or 0, log.holds and log.now - made or 0
  -- WAIT covers only what precedes its own connection's last write.
  if rewrite then log.dirty = true end
  return length + 5, STOP
end

-- checkBan answers 1 if no ban lasts or is earned, and 0 and the time left if one lasts. If
-- one is earned it answers 2, and then its length if it is started, or 0. It
-- returns what check does.
function exports.checkBan(log, length, bans, since, retain, earned)
  assert(not log.isHash)
  local lengths = #bans / 8 - 1
  local began = log.added > 0 and log.now or log.oldest
  local place = log.live > 0 and (since == 0 or began > since) and math.min(log.live, lengths) or 0
  local ends = place > 0 and endOfBan(bans, began, place) or 0
  if ends > log.now then
    reply[length + 1], reply[length + 2] = 0, ends - now
    return length + 2, FINAL
  elseif not earned then
    reply[length + 1] = 1
    return length + 1
  end

  reply[length + 1], reply[length + 2] = 2, 0
  local remembered = place > 0 and log.now - began < unpackAt('<d', bans)
  place = remembered and math.min(place + 1, lengths) or 1
  return length + 2, FINAL, nil, function()
    clear(log)
    log.added, log.live, log.retain = place, place, math.max(log.retain, retain)
    reply[length + 2] = endOfBan(bans, log.now, place) - now
  end
end
