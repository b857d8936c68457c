#!lua flags=allow-oom
-- Edits the sets of records in KEYS, and returns the time. ARGV has the time (negative for the
-- server's), the milliseconds by which a key outlasts its records, and the sets' new version.
-- Then for each set it has the number of edits, and each edit's id, life and value.

local now, grace, version = tonumber(ARGV[1]), tonumber(ARGV[2]), ARGV[3]
if now < 0 then
  local time = redis.call('TIME')
  now = time[1] * 1000000 + time[2]
end

local at = 4
for _, key in ipairs(KEYS) do
  local edits = tonumber(ARGV[at])
  at = at + 1
  for _ = 1, edits do
    local id, life, value = ARGV[at], tonumber(ARGV[at + 1]), ARGV[at + 2]
    redis.call('HSET', key, id, struct.pack('>I8I8', now, now + life) .. value)
    at = at + 3
  end

  -- A record that is deleted has just been given no life, so it goes with the expired ones.
  local stored, last = redis.call('HGETALL', key), 0
  for i = 1, #stored, 2 do
    local expires = #stored[i] == 16 and #stored[i + 1] >= 16 and struct.unpack('>I8', stored[i + 1], 9) or 0
    if expires <= now then redis.call('HDEL', key, stored[i]) end
    last = math.max(last, expires)
  end
  if last > now then
    redis.call('HSET', key, 'version', version)
    redis.call('PEXPIREAT', key, string.format('%d', math.floor(last / 1000) + grace))
  end
end
return now
