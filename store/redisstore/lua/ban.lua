-- endOfBan returns when a ban ends. A ban's entry has a unit for each ban in its row, and bans
-- has the time to remember a ban for, and then each length.
local function endOfBan(bans, began, units)
  return began + struct.unpack('<d', bans, math.min(8 * units, #bans - 8) + 1)
end
