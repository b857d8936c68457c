-- The batch script judges and records all the steps that were waiting for one server.
-- Its last argument is a header and then the checks of each step, and the reply is a list
-- of numbers. The arguments before the last are the lengths of bans. encode.go and reply.go
-- are the other end of those.
--
-- This file is the loop over the checks. It is the counterpart of Decide in
-- internal/decision: it judges each check of a step, and then records the step in
-- every log or in none. check.lua judges one check, and a new mode goes there.
--
-- script.go replaces each include line with that file, and each name in capitals with
-- its value. Numbers are only ever packed or formatted with %d, because Lua's own
-- conversion keeps 14 digits and a time has 16.

--include ban.lua
--include general.lua

local call, pack, unpackAt = redis.call, struct.pack, struct.unpack
local input = ARGV[#ARGV]

-- A key outlasts its entries by grace milliseconds. A hold stays pending for at most
-- holdFor microseconds. Only tests send a time.
local now, grace, holdFor, slots, keysToGet, firstCheck = unpackAt('<dddHH', input)
-- A call that crosses slots has its keys as its first arguments, and the index of each
-- slot's last key after its checks. In any other, slots is 0.
local keys, checksEnd = slots > 0 and ARGV or KEYS, #input - 2 * slots
if now < 0 then
  local time = call('TIME')
  now = time[1] * 1000000 + time[2]
end

--include heads.lua

local reply, replyLength = {0}, 0
-- refused is set once a check keeps the current step from being recorded. A check does so
-- FOR_NOW if only pending holds are in its way, and otherwise its refusal is FINAL. It can
-- also STOP the step, which then starts no ban either: it is a repeat, can never fit, or has
-- a damaged log. refusedAt is the position of the last check whose refusal was FINAL.
local refused, stopped, refusedAt = false, false, 0
-- earnedBans has a function for each ban that the current step has earned, if there are any.
local earnedBans
-- toRecord has three elements for each log that the current step would be recorded in.
-- From the quick path they are the key's index, its live run and its window. From the
-- general path they are the log, false and any function to call first.
local toRecord, toRecordLength = {0, 0, 0}, 0
local packedNow, expiryByWindow = pack('>I7', now), {}
-- These are the general path's functions, once a check has needed them.
local check, record, saveAll

for at = firstCheck, checksEnd, CHECK_BYTES do
  local quick, position, wantsNextFree, key, window, limit = unpackAt(QUICK_CHECK, input, at)

  -- The quick path serves one unit, or its hold, in a short plain run that no other
  -- check of the batch names. It defines no function and makes no table for a log.
  -- Without it, Redis spends 22% more CPU on a lone caller's admission, 50% more on each
  -- with 64 callers, and 25% more on each that spans two slots of a cluster.
  local run, live, oldest, firstLive = heads[key], 0, now, 2
  -- It also serves an id or a ban that has no log, unless the ban may have to start, and a
  -- ban that lasts.
  if quick > QUICK_SPEND and not run then
    quick = quick == QUICK_ONCE and QUICK_SPEND or refused and NOT_QUICK or QUICK_PEEK
  end
  if run and quick >= QUICK_PEEK then
    local size = run ~= true and #run or 0
    local form
    if size % PLAIN == 1 and size > 1 and size <= PLAIN * SHORT then form, oldest = unpackAt('>BI7', run) end
    local newest = form == PLAIN_FORM and (size > 1 + PLAIN and unpackAt('>I7', run, size - 6) or oldest)
    if newest and newest <= now then
      while oldest <= now - window do
        firstLive = firstLive + PLAIN
        oldest = firstLive < size and unpackAt('>I7', run, firstLive) or now
      end
      live = (size + 1 - firstLive) / PLAIN
    else
      quick = NOT_QUICK
    end
  end

  local banEnds = quick == QUICK_BAN and live > 0 and endOfBan(ARGV[#ARGV - unpackAt('<I4', input, at + COST_AT)], oldest, live)
  if banEnds and banEnds > now then
    reply[replyLength + 1], reply[replyLength + 2] = 0, banEnds - now
    replyLength = replyLength + 2
    refused, refusedAt = true, at
  elseif (quick == QUICK_PEEK or quick == QUICK_SPEND) and live <= limit then
    replyLength = replyLength + 1
    reply[replyLength] = limit - live
    if live == limit then
      reply[replyLength + 1] = oldest + window - now
      reply[replyLength + 2] = 0 -- a plain run has no holds
      replyLength = replyLength + 2
      refused, refusedAt = true, at
    elseif quick == QUICK_SPEND then
      toRecord[toRecordLength + 1] = key
      toRecord[toRecordLength + 2] = live == 0 and EMPTY or firstLive > 2 and 'p' .. string.sub(run, firstLive) or run
      toRecord[toRecordLength + 3] = window
      toRecordLength = toRecordLength + 3
    end
    if wantsNextFree == 1 then
      replyLength = replyLength + 1
      reply[replyLength] = oldest + window - now
    end
  elseif quick == QUICK_CONFIRM and run and run ~= true and #run > ONE_HOLD_BYTES
      and unpackAt('>c5', run) == pack('>c1I4', 'm', #run - ONE_HOLD_BYTES)
      and unpackAt('c8', run, #run + 1 - HOLD_BYTES) == unpackAt('c8', input, at + TICKET_AT) then
    -- The head is a run and this one hold, so confirming it leaves the run alone.
    call('SET', keys[key], unpackAt('>xI4c0', run), 'KEEPTTL')
    replyLength = replyLength + 1
    reply[replyLength] = 0
  else
    if not check then check, record, saveAll = defineGeneralPath(keys, heads, input, reply, now, grace, holdFor) end
    local ok, newLength, refusal, log, action = pcall(check, at, replyLength, refused, refusedAt)
    if not ok then
      newLength = replyLength + 1
      reply[newLength] = DAMAGED
      refusal = STOP
    end
    replyLength = newLength
    if refusal then
      refused, stopped = true, stopped or refusal == STOP
      if refusal == FINAL then refusedAt = at end
    end
    if log then
      toRecord[toRecordLength + 1] = log
      toRecord[toRecordLength + 2] = false
      toRecord[toRecordLength + 3] = action or false
      toRecordLength = toRecordLength + 3
    elseif action then
      earnedBans = earnedBans or {}
      earnedBans[#earnedBans + 1] = action
    end
  end

  if position ~= NOT_LAST then
    -- All or nothing is decided here. Nothing else in the script adds an entry.
    if not refused then
      for i = 1, toRecordLength, 3 do
        local target, liveRun, length = toRecord[i], toRecord[i + 1], toRecord[i + 2]
        if liveRun then
          local head = liveRun .. packedNow
          if position == LAST_OF_HOLD then
            local hold = pack(HOLD_RECORD, unpackAt('c8', input, at + TICKET_AT), now, 1, now + holdFor)
            head = pack(HEAD, 'm', #head, head, 0, '', HOLD_BYTES, hold)
          end
          local expiry = expiryByWindow[length]
          if not expiry then
            expiry = string.format('%d', (now + length) / 1000 + grace)
            expiryByWindow[length] = expiry
          end
          call('SET', keys[target], head, 'PXAT', expiry)
        else
          record(target, toRecord[i + 2])
        end
      end
      toRecordLength = 0
    else
      for i = 1, earnedBans and not stopped and #earnedBans or 0 do earnedBans[i]() end
      toRecordLength, refused, stopped, refusedAt, earnedBans = 0, false, false, 0, nil
    end
  end
end
if saveAll then saveAll() end
if metLongLog then -- one number after the last answer says so
  replyLength = replyLength + 1
  reply[replyLength] = 0
end

-- Redis sends a string more cheaply than a table. unpack takes only so many values.
if replyLength == 1 then return pack('<d', reply[1]) end
local parts, partLength = {0}, 1024
for from = 0, replyLength - 1, partLength do
  local n = math.min(partLength, replyLength - from)
  parts[from / partLength + 1] = pack('<' .. string.rep('d', n), unpack(reply, from + 1, from + n))
end
return parts[2] and table.concat(parts) or parts[1]
