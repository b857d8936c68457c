-- The batch. ARGV[1] is a header and then requests, each of one or more checks.
-- step.go is the other end of those, and of the reply.
--
-- This file itself serves the usual check, without a function or a table of its
-- own: one unit, or its hold, in a short plain run that no other check of the batch
-- names. All else goes to general, which script.go makes of the other files. That
-- also puts in the value of each name in capitals.
--
-- Numbers are only ever packed or formatted with %d: Lua's own conversion keeps 14
-- digits, and a time has 16.

local call, pack, unpackAt, keys, input = redis.call, struct.pack, struct.unpack, KEYS, ARGV[1]

-- grace is the milliseconds that a key outlasts its entries.
local now, grace, holdFor, start = unpackAt('<ddd', input)
if now < 0 then
  local time = call('TIME')
  now = time[1] * 1000000 + time[2]
end

-- heads has each key's string, false if there is no key, or true for another type,
-- which MGET does not tell from that.
local heads, found = redis.pcall('MGET', unpack(keys)), 0
for key = 1, #heads do
  if heads[key] then found = found + 1 end
end
local existing = heads.err and heads or found < #keys and redis.pcall('EXISTS', unpack(keys)) or found
if type(existing) == 'table' then
  -- A key of a moving slot may have expired since the server routed the call. Only
  -- here is it certain that nothing has been written.
  local moving = string.find(existing.err, 'non local key') or string.find(existing.err, 'rehashing')
  return moving and redis.error_reply('TRYAGAIN a key has left a slot that is moving') or existing
end
for key = 1, #keys do
  if found == existing then break end
  if not heads[key] and (existing == #keys or call('EXISTS', keys[key]) == 1) then heads[key], found = true, found + 1 end
end

-- fitting has three places for each check of a request that it would record: the
-- key's place, its live run and its window, or else a log and false.
local reply, replies, fitting, fits, refused = {0}, 0, {0, 0, 0}, 0, false
local stamp, expiries, check, record, saveAll = pack('>I7', now), {}, nil, nil, nil
for at = start, #input, CHECK_BYTES do
  local quick, standing, key, window, limit = unpackAt(QUICK_CHECK, input, at)
  local run, live, oldest, from = heads[key], 0, now, 2
  if run and quick >= QUICK_PEEK then
    local size, form = run ~= true and #run or 0, nil
    if size % PLAIN == 1 and size > 1 and size <= PLAIN * SHORT then form, oldest = unpackAt('>BI7', run) end
    if form == 112 and (size > 8 and unpackAt('>I7', run, size - 6) or oldest) <= now then
      while oldest <= now - window do
        from = from + PLAIN
        oldest = from < size and unpackAt('>I7', run, from) or now
      end
      live = (size + 1 - from) / PLAIN
    else
      quick = NOT_QUICK
    end
  end

  if quick >= QUICK_PEEK and live <= limit then
    replies = replies + 1
    reply[replies] = limit - live
    if live == limit then
      reply[replies + 1], reply[replies + 2], replies, refused = oldest + window - now, 0, replies + 2, true
    elseif quick >= QUICK_SPEND and not refused then
      run = live == 0 and EMPTY or from > 2 and 'p' .. string.sub(run, from) or run
      fitting[fits + 1], fitting[fits + 2], fitting[fits + 3], fits = key, run, window, fits + 3
    end
    if quick % 2 == WANT_NEXT then
      replies = replies + 1
      reply[replies] = oldest + window - now
    end
  elseif quick == QUICK_CONFIRM and run and run ~= true and #run > ONE_HOLD_BYTES
      and unpackAt('>c5', run) == pack('>c1I4', 'm', #run - ONE_HOLD_BYTES)
      and unpackAt('c8', run, #run + 1 - HOLD_BYTES) == unpackAt('c8', input, at + TICKET_AT) then
    call('SET', keys[key], unpackAt('>xI4c0', run), 'KEEPTTL')
    replies = replies + 1
    reply[replies] = 0
  else
    if not check then check, record, saveAll = general(keys, heads, input, reply, now, grace, holdFor) end
    local sound, length, refuses, log = pcall(check, at, replies, refused)
    if not sound then reply[replies + 1], length, refuses = DAMAGED, replies + 1, true end
    if log then fitting[fits + 1], fitting[fits + 2], fits = log, false, fits + 3 end
    replies, refused = length, refused or refuses
  end

  if standing ~= NOT_LAST then
    local hold = standing == LAST_OF_HOLD and pack(HOLD_RECORD, unpackAt('c8', input, at + TICKET_AT), now, 1, now + holdFor)
    for i = 1, refused and 0 or fits, 3 do
      key, run, window = fitting[i], fitting[i + 1], fitting[i + 2]
      if run then
        local head, expires = run .. stamp, expiries[window]
        if not expires then
          expires = string.format('%d', (now + window) / 1000 + grace)
          expiries[window] = expires
        end
        call('SET', keys[key], hold and pack(HEAD, 'm', #head, head, 0, '', HOLD_BYTES, hold) or head, 'PXAT', expires)
      else
        record(key)
      end
    end
    fits, refused = 0, false
  end
end
if saveAll then saveAll() end

-- Redis sends a string for less than it does a table. unpack has a limit.
if replies == 1 then return pack('<d', reply[1]) end
local parts, most = {0}, 1024
for from = 0, replies - 1, most do
  local n = math.min(most, replies - from)
  parts[from / most + 1] = pack('<' .. string.rep('d', n), unpack(reply, from + 1, from + n))
end
return parts[2] and table.concat(parts) or parts[1]
