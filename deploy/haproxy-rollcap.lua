-- The action "http-request lua.rollcap POLICY", which asks rollcap about a request.
-- It needs the section "listen rollcap" and the deny rule in haproxy.cfg.

local token = os.getenv("ROLLCAP_TOKEN") or ""
local address = "abns@rollcap"
local timeout_seconds = 15

-- These describe the client's own connection and body, so rollcap does not get them.
local withheld = {
  ["connection"] = true, ["content-length"] = true, ["expect"] = true,
  ["keep-alive"] = true, ["te"] = true, ["transfer-encoding"] = true, ["upgrade"] = true,
}

-- The client gets these headers of a refusal.
local relayed = { "cache-control", "content-type", "ratelimit", "ratelimit-policy", "retry-after" }

-- question returns the request to rollcap. With HTTP/1.0, the answer is never chunked.
local function question(txn, policy)
  local own = {
    ["host"] = "rollcap",
    ["x-rollcap-token"] = token,
    ["x-forwarded-for"] = txn.sf:src(),
    ["x-forwarded-method"] = txn.sf:method(),
    ["x-forwarded-uri"] = txn.f:pathq() or txn.sf:url(), -- "OPTIONS *" has no path
    ["x-forwarded-host"] = txn.sf:req_fhdr("host"),
  }
  local lines = { "GET /v1/policies/" .. policy .. "/auth HTTP/1.0" }
  for name, value in pairs(own) do
    table.insert(lines, name .. ": " .. value)
  end
  for name, values in pairs(txn.http:req_get_headers()) do
    if not own[name] and not withheld[name] then
      for i = 0, #values do
        table.insert(lines, name .. ": " .. values[i])
      end
    end
  end
  return table.concat(lines, "\r\n") .. "\r\n\r\n"
end

-- exchange returns the text of rollcap's answer, or nil.
local function exchange(request)
  local socket = core.tcp()
  socket:settimeout(timeout_seconds)
  local answer = socket:connect(address) and socket:send(request) and socket:receive("*a")
  socket:close()
  return answer
end

-- parse returns an answer's status, headers and body, or nil.
local function parse(answer)
  local status, head, body = answer:match("^HTTP/1%.%d (%d%d%d)(.-)\r\n\r\n(.*)$")
  if not status then
    return nil
  end
  local headers = {}
  for name, value in head:gmatch("\n([^:]+): *([^\r]*)") do
    headers[name:lower()] = value
  end
  return tonumber(status), headers, body
end

local function refuse(txn, status, headers, body)
  local reply = txn:reply({ status = status, body = body })
  for _, name in ipairs(relayed) do
    if headers[name] then
      reply:add_header(name, headers[name])
    end
  end
  txn:done(reply)
end

core.register_action("rollcap", { "http-req" }, function(txn, policy)
  -- An earlier policy's answer must not stand for this one's.
  txn:set_var("txn.rollcap_admitted", false)
  txn:unset_var("txn.rollcap_ratelimit")
  txn:unset_var("txn.rollcap_ratelimit_policy")

  local status, headers, body = parse(exchange(question(txn, policy)) or "")
  if status == 204 then
    txn:set_var("txn.rollcap_admitted", true)
    if headers["ratelimit"] then
      txn:set_var("txn.rollcap_ratelimit", headers["ratelimit"])
      txn:set_var("txn.rollcap_ratelimit_policy", headers["ratelimit-policy"])
    end
  elseif status and status ~= 502 then -- a 502 is HAProxy's own, for a connection that rollcap has closed
    refuse(txn, status, headers, body)
  end
end, 1)
