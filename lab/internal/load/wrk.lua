-- Sends the batches in the files named 1, 2, ... and prints the result as JSON.

---@param args string[] the number of batches
function init(args)
  ---@type string[]
  local batches = {}
  for i = 1, tonumber(args[1]) do
    local file = assert(io.open(tostring(i), "rb"))
    batches[i] = file:read("*a")
    file:close()
  end
  local turn = 0
  ---@return string
  local function next_batch()
    turn = turn % #batches + 1
    return batches[turn]
  end
  -- After init, wrk formats its one request. A global request is called every time instead.
  wrk.format = next_batch
  if #batches > 1 then
    request = next_batch
  end
end

---@param summary {duration: integer, requests: integer, bytes: integer, errors: table<string, integer>}
---@param latency fun(i: integer): integer, integer microseconds, and how often they were seen
function done(summary, latency)
  ---@type string[]
  local seen = {}
  for i = 1, #latency do
    seen[i] = string.format("[%d,%d]", latency(i))
  end
  local e = summary.errors
  io.write(string.format(
    '\n@{"Micros":%d,"Requests":%d,"Bytes":%d,"Latency":[%s],' ..
    '"Errors":{"connect":%d,"read":%d,"write":%d,"timeout":%d,"status 400 or more":%d}}\n',
    summary.duration, summary.requests, summary.bytes, table.concat(seen, ","),
    e.connect, e.read, e.write, e.timeout, e.status))
end
