#!lua flags=no-writes
-- ARGV has the version that the caller has of each set of records in KEYS. Returns a list with
-- the time, and then a list for each set that has another version: its place in KEYS, and its
-- fields and values.

local reply = {redis.call('TIME')}
for i, key in ipairs(KEYS) do
  if (redis.call('HGET', key, 'version') or '0') ~= ARGV[i] then
    local stored = redis.call('HGETALL', key)
    table.insert(stored, 1, tostring(i))
    reply[#reply + 1] = stored
  end
end
return reply
