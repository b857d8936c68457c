-- The general path serves any check on any log. Redis runs the whole script for every
-- call, and defining a function has a cost, so the path is defined in three layers, each
-- when it is first needed. Defining it all at once would cost Redis 10% more CPU for a lone
-- caller's admission to a long log, and 8% more for a reservation and its refund.
local function defineGeneralPath(keys, heads, input, reply, now, grace, holdFor)
  local call, pack, unpackAt, sub, byte = redis.call, struct.pack, struct.unpack, string.sub, string.byte

  --include run.lua
  --include ticket.lua

  -- extras returns the functions that the usual admission does not need. Some of them
  -- call count, which log.lua defines.
  local count
  local definedExtras
  local function extras()
    if definedExtras then return definedExtras end
    local exports = {}
    definedExtras = exports

    --include runsearch.lua

    -- tree returns the functions for long logs.
    local definedTree
    local function tree()
      if definedTree then return definedTree end
      local exports = {}
      definedTree = exports
      --include tree.lua
      return exports
    end
    exports.tree = tree

    --include wait.lua
    --include refund.lua
    --include list.lua
    --include modes.lua
    return exports
  end

  --include log.lua
  --include check.lua
  --include save.lua
  return check, record, saveAll
end
