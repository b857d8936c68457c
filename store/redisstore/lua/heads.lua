-- heads has an element for each key: its string, false if there is no such key, or true
-- if it has another type, as a long log does. failure is the error of a read.
local heads, failure, metLongLog

if keysToGet > 0 then
  -- GET is the cheapest read where a slot has few keys. The server counts an error for each
  -- long log that it meets, so a client that has met one lately does not ask for it.
  heads = {false}
  for key = 1, keysToGet do
    local head = redis.pcall('GET', keys[key])
    if head and head.err then
      if not string.find(head.err, 'WRONGTYPE') then
        failure = head.err
        break
      end
      head, metLongLog = true, true
    end
    heads[key] = head
  end
else
  -- MGET gives false for another type too, so EXISTS tells that from a missing key. Each of
  -- those commands can take only the keys of one slot.
  local from, to = 1, #keys
  for slot = 1, slots > 0 and slots or 1 do
    if slots > 0 then to = unpackAt('<H', input, checksEnd + 2 * slot - 1) end
    local read = redis.pcall('MGET', unpack(keys, from, to))
    failure = read.err
    if failure then break end
    heads = heads or read -- the first slot's are in their places already
    local found, count = 0, #read
    for i = 1, count do
      local head = read[i]
      heads[from + i - 1] = head
      if head then found = found + 1 end
    end

    local existing = found
    if found < count then
      existing = redis.pcall('EXISTS', unpack(keys, from, to))
      failure = type(existing) == 'table' and existing.err
      if failure then break end
    end
    for key = from, to do
      if found == existing then break end
      local hasOtherType = not heads[key] and (existing == count or call('EXISTS', keys[key]) == 1)
      if hasOtherType then
        heads[key], metLongLog = true, true
        found = found + 1
      end
    end
    from = to + 1
  end
end

if failure then
  -- Nothing has been written yet, so the client can safely send the call again. A declared key
  -- of a moving slot may have expired since the server routed the call. A call that crosses
  -- slots is sent again slot by slot, which shows any other cause.
  local moving = slots > 0 or string.find(failure, 'non local key') or string.find(failure, 'rehashing')
  return {err = moving and 'TRYAGAIN a key has left a slot that is moving' or failure}
end
