-- saveAll writes each log that has changed. Only a new entry moves its expiry.
local function saveAll()
  local ends, ending
  for _, log in pairs(logs) do
    local head, added, expires = log.run, log.added, nil
    if added > 0 then
      -- A short log stays plain through a burst, which keeps it small.
      if log.weighted or added > 2 and log.sealed or byte(head) ~= 112 then
        head = appendWeighted(head, log.now, added)
      else
        head = head .. string.rep(pack('>I7', log.now), added)
      end
      if log.now + log.retain ~= ends then
        ends = log.now + log.retain
        ending = string.format('%d', ends / 1000 + grace)
      end
      expires = ending
    end
    if added > 0 or log.dirty then
      local empty = head == EMPTY
      if log.sealed or log.tickets or log.holds then
        local tickets, holds = log.tickets or '', log.holds or ''
        head = pack(log.sealed and HEAD .. SEALED or HEAD, 'm', #head, head, #tickets, tickets, #holds, holds, log.sealed, log.first, log.free)
      end
      if log.sealed then
        if not log.hashed then
          expires = expires or string.format('%d', call('PEXPIRETIME', log.key))
          call('UNLINK', log.key)
        end
        call('HSET', log.key, 'head', head)
        if log.changed then rare().tree().save(log) end
        -- -1 says that it had no expiry, and would delete it.
        if expires and expires ~= '-1' then call('PEXPIREAT', log.key, expires) end
      elseif empty then
        call('UNLINK', log.key)
      elseif expires then
        call('SET', log.key, head, 'PXAT', expires)
      else
        call('SET', log.key, head, 'KEEPTTL')
      end
    end
  end
end
