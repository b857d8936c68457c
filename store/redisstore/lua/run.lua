-- A run is a string of records in order of time, counted from 1. A plain run is
-- 'p' and a 7-byte time for each unit. A weighted run is 'w', a base, and for each
-- distinct time that time and a running total. Totals are doubles.

local call, pack, unpackAt, sub, byte = redis.call, struct.pack, struct.unpack, string.sub, string.byte

-- through returns the number of records made at or before time, the units in the
-- rest and the time of their first, and then the run's last time, number of records
-- and their width. It raises an error on what is not a run.
local function through(run, time)
  if run == EMPTY then return 0, 0, nil, -1, 0, PLAIN end
  local size, form, first = #run, unpackAt('>BI7', run)
  local n, width, last, total = (size - 1) / PLAIN, PLAIN, first
  if form ~= 112 or size % PLAIN ~= 1 then
    assert(form == 119 and size % WEIGHTED == 9)
    n, width, first = (size - 9) / WEIGHTED, WEIGHTED, unpackAt('>I7', run, 10)
    last, total = unpackAt('>I7d', run, size - 14)
  elseif n > 1 then
    last = unpackAt('>I7', run, size - 6)
  end
  local gone = 0
  if last <= time then
    return n, 0, nil, last, n, width
  elseif first <= time then
    local kept, probe = n, 2 -- usually few have gone
    gone, first = 1, last
    while probe < kept do
      local at = unpackAt('>I7', run, width * probe - 5)
      if at <= time then gone = probe else kept, first = probe, at end
      probe = (gone + kept + (gone + kept) % 2) / 2
    end
  end
  return gone, total and total - unpackAt('>d', run, WEIGHTED * gone + 2) or n - gone, first, last, n, width
end

-- appendWeighted adds units at a time no earlier than any in a sound run, and
-- returns a weighted one.
local function appendWeighted(run, time, units)
  if run == EMPTY then return pack('>c1dI7d', 'w', 0, time, units) end
  local plain = byte(run) == 112
  local base = not plain and unpackAt('>d', run, 2)
  if plain or base > 2 ^ 40 then -- totals must stay exact for ever
    local parts, previous = {pack('>c1d', 'w', 0)}, nil
    for at = plain and 2 or 10, #run, plain and PLAIN or WEIGHTED do
      local made = unpackAt('>I7', run, at)
      local total = plain and (at + 5) / PLAIN or unpackAt('>d', run, at + 7) - base
      parts[#parts + (made == previous and 0 or 1)], previous = pack('>I7d', made, total), made
    end
    run = table.concat(parts)
  end
  local last, total = unpackAt('>I7d', run, #run - 14)
  return (last == time and sub(run, 1, -WEIGHTED - 1) or run) .. pack('>I7d', time, total + units)
end
