-- heads has an element for each key: its string, false if there is no such key, or true
-- if it has another type.
local heads, failure, metLongLog = keysToGet > 0 and {false}, false, false

-- GET is the cheapest read where a slot has few keys. The server counts an error for each
-- long log that it meets, so a client that has met one lately does not ask for it.
for key = 1, keysToGet do
  local head = redis.pcall('GET', keys[key])
  if head and head.err then
    failure = not string.find(head.err, 'WRONGTYPE') and head.err or failure
    head, metLongLog = true, true
  end
  heads[key] = head
end

-- MGET gives false for another type too, so EXISTS tells that from a missing key. Each of
-- those commands can take only the keys of one slot.
local from, to = 1, #keys
for slot = 1, keysToGet > 0 and 0 or slots > 0 and slots or 1 do
  if slots > 0 then to = unpackAt('<H', input, checksEnd + 2 * slot - 1) end
  local read = redis.pcall('MGET', unpack(keys, from, to))
  heads = heads or read
  local found, count = 0, #read
  for i = 1, count do
    local head = read[i]
    heads[from + i - 1] = head
    if head then found = found + 1 end
  end

  local existing = found < count and redis.pcall('EXISTS', unpack(keys, from, to)) or found
  failure = count == 0 and read.err or existing ~= found and type(existing) == 'table' and existing.err
  if failure then break end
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

if failure then
  -- The server routed the call by its declared keys, and one of those may have expired
  -- since. Nothing has been written yet, so the client can safely send the call again.
  local moving = slots > 0 or string.find(failure, 'non local key') or string.find(failure, 'rehashing')
  return {err = moving and 'TRYAGAIN a key has left a slot that is moving' or failure}
end
