-- Checks that a decision rests on what is stored now, and if so charges it. The windows are those of quota.go.
-- KEYS: the APIs, the keys, the key's links, and a counter for each window.
-- ARGV: API name and digest, key name and digest, linked, the zone's offset in ms, and a limit for each window.
local api = redis.call('HGET', KEYS[1], ARGV[1]) or ''
local key = redis.call('HGET', KEYS[2], ARGV[3]) or ''
local linked = redis.call('HEXISTS', KEYS[3], ARGV[1])
local function digest(text) return text == '' and '' or redis.sha1hex(text) end
if digest(api) ~= ARGV[2] or digest(key) ~= ARGV[4] or linked ~= tonumber(ARGV[5]) then
  return cjson.encode({stale = true, api = api, key = key, linked = linked == 1})
end

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local lengths, size = {86400000, 60000, 1000}, 16
local runs, totals = {}, {}
for i = 1, 3 do
  local limit = tonumber(ARGV[6 + i])
  if limit >= 0 then
    -- A counter is its total, and then each run's expiry and calls.
    local stored = redis.call('GET', KEYS[3 + i]) or struct.pack('>d', 0)
    local total, at = struct.unpack('>d', stored)
    while at < #stored do
      local expires, calls = struct.unpack('>dd', stored, at)
      if expires > now then break end
      total, at = total - calls, at + size
    end
    if total >= limit then
      for next = at, #stored, size do
        local expires, calls = struct.unpack('>dd', stored, next)
        total = total - calls
        if total < limit then return cjson.encode({exceeded = i - 1, wait = expires - now}) end
      end
      return cjson.encode({exceeded = i - 1, wait = lengths[i]})
    end
    runs[i], totals[i] = string.sub(stored, at), total + 1
  end
end

for i = 1, 3 do
  if totals[i] then
    local expires, calls, grain = now + lengths[i], 1, lengths[i] / 100
    if i == 1 then expires = expires - (now + ARGV[6]) % lengths[i] end
    if runs[i] ~= '' then
      local last, before = struct.unpack('>dd', runs[i], #runs[i] - size + 1)
      if math.floor(last / grain) >= math.floor(expires / grain) then
        runs[i], expires, calls = string.sub(runs[i], 1, -size - 1), math.max(last, expires), before + 1
      end
    end
    redis.call('SET', KEYS[3 + i], struct.pack('>d', totals[i]) .. runs[i] .. struct.pack('>dd', expires, calls), 'PX', expires - now)
  end
end
return cjson.encode({used = {totals[1] or 0, totals[2] or 0, totals[3] or 0}})
