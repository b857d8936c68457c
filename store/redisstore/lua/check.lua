-- These functions answer one check, and record it if batch.lua admits its step.

-- These are the same for all the checks of a step.
local op, holding, apart, ticket

-- perform does an operation that judges nothing. It appends the answer to a reply of some
-- length. It returns the new length, and STOP if the rest of the step must do nothing.
local function perform(log, mode, window, limit, retain, length, stopped)
  if op == LIST then
    count(log, window)
    local list = extras().list(log, limit)
    for i = 1, #list do reply[length + i] = list[i] end
    return length + #list
  end

  local answer = false
  if op == RESET then
    log.dirty = true
  elseif op == REFUND then
    local _, _, _, newest = measure(log.run, -1)
    local made = extras().refund(log, ticket, false)
    answer = made and made > math.max(log.now, newest) - window
    if made and mode == ONCE then extras().clear(log) end
  elseif op == VOID then
    extras().voidReceipt(log, ticket)
  elseif mode == ONCE then
    answer = not extras().changeReceipt(log, ticket, op)
  elseif op == CONFIRM then
    takeHold(log, ticket)
  elseif op == LOOSEN then
    extras().addTicket(log, ticket)
  elseif op == CLAIM then
    if not stopped then takeHold(log, ticket) end
  elseif op == RELEASE and (apart or not stopped) then
    -- What a duplicate has confirmed is no longer this request's to release.
    local mayRelease = not apart or cutRecord(log.holds, HOLD_BYTES, ticket)
    local made = mayRelease and extras().refund(log, ticket, true)
    if not made then -- an entry that is left may be the hold's
      count(log, retain)
      answer = log.live > 0
    end
  end
  reply[length + 1] = answer and 1 or 0
  return length + 1, answer and mode == ONCE and (op == RELEASE or op == CLAIM) and STOP
end

-- check answers the check at a position of the input, and appends the answer to a reply of
-- some length. refusedAt is the position of the last check that gave a FINAL refusal. It
-- raises an error if the log is damaged, and otherwise returns
--   the new length, and how the check refuses its step, if it does,
--   the log if an admitted step is to be recorded in it, and any function to call first;
--   or else no log, and a function that starts a ban which the step has earned.
local function check(at, length, alreadyRefused, refusedAt)
  local wantsNextFree, key, window, limit, isHold, isUsual, retain, cost
  wantsNextFree, key, window, limit, op, isHold, isUsual, retain, cost = unpackAt(CHECK, input, at)
  local mode, isShadow, isApart, mayWrite, since = ENFORCE, 0, 0, 0, 0
  if isUsual == 0 then mode, isShadow, isApart, mayWrite, since = unpackAt(MODE, input, at + MODE_AT) end
  holding, apart = isHold == 1, isApart == 1
  ticket = (holding or apart or op ~= SPEND and op ~= PEEK) and sub(input, at + TICKET_AT, at + TICKET_AT + 7)

  local log = logs[key]
  if not log or op == RESET then
    -- A reset does not read what is stored, so it also clears a damaged log.
    log = readLog(key, op ~= RESET and heads[key] or EMPTY, window)
    logs[key] = log
  end
  if op > PEEK then return perform(log, mode, window, limit, retain, length, alreadyRefused) end
  if log.window ~= window then count(log, window) end

  if apart and mode < ONCE then
    local hasEntry = extras().keep(log, ticket)
    length = length + 1
    reply[length] = hasEntry and 1 or 0
    if hasEntry then return length, STOP end
  end

  -- The mode says what the check means for its step. A new mode goes here.
  local refusal, records, first
  if mode <= RECORD_ONLY then
    local live, oldest = log.live, log.oldest
    if since > 0 then live, oldest = extras().countSince(log, since) end
    length = length + 1
    reply[length] = live < limit and limit - live or 0

    if live + cost <= limit or mode == RECORD_ONLY then
      records = mode ~= CHECK_ONLY
    else
      -- The request fits once the nth newest unit has left the window.
      local nth = limit - cost + 1
      reply[length + 1] = nth < 1 and NEVER or (nth == live and oldest or extras().timeOf(log, nth)) + window - now
      local onlyHoldsRefuse = log.holds and extras().hasPending(log, log.now - log.window, live + cost - limit)
      reply[length + 2] = onlyHoldsRefuse and 1 or 0
      length = length + 2
      refusal = isShadow == 0 and (nth < 1 and STOP or onlyHoldsRefuse and FOR_NOW or FINAL)
    end

    if wantsNextFree == 1 then
      -- A cost that is recorded whatever the room may put the log in debt.
      local kept = mode == RECORD_ONLY and op ~= PEEK and not alreadyRefused and limit - cost or limit
      local nth = live < kept and live or kept
      local made = nth < 1 and log.now or nth == live and oldest or extras().timeOf(log, nth)
      length = length + 1
      reply[length] = limit == 0 and NEVER or made + window - now
    end
  elseif mode == REPLACE then
    length, records = length + 1, true
    reply[length] = 0
    first = extras().replacer(sub(input, at + REPLACES_AT, at + REPLACES_AT + 7), window, isShadow == 1)
  elseif mode == ONCE then
    length, refusal, first = extras().checkOnce(log, length, mayWrite == 1)
    records = not refusal
  elseif mode == BAN then
    local earned = mayWrite == 1 and (apart or refusedAt == at - CHECK_BYTES)
    return extras().checkBan(log, length, ARGV[#ARGV - cost], since, retain, earned)
  end
  if not records or op == PEEK then return length, refusal end

  -- Trimming may find the log damaged, so it cannot wait until others have been recorded.
  -- It would be wasted on a step that is already refused.
  if log.needsTrim and not alreadyRefused and mode ~= ONCE then trim(log, retain) end
  log.checkCost, log.checkRetain = cost, retain
  return length, refusal, log, first
end

-- record adds the entry of a log's last check, after any function that must come first.
-- It cannot fail.
local function record(log, first)
  if first then first(log) end
  local cost = log.checkCost
  if cost == 0 then return end
  if log.live == 0 then log.oldest = log.now end
  log.live = log.live + cost
  log.added = log.added + cost
  if log.checkRetain > log.retain then log.retain = log.checkRetain end
  if cost > 1 then log.weighted = true end
  if op == RESERVE then log.tickets = (log.tickets or '') .. pack(TICKET, ticket, log.now, cost) end
  if holding then log.holds = (log.holds or '') .. pack(HOLD_RECORD, ticket, log.now, cost, now + holdFor) end
end
