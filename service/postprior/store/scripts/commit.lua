#!lua
-- Arguments: each key's type, the link to hold, expected rows, new rows, marks to remove and to
-- add, and the entry (id, payload, the place of the row to stamp). Returns the head, or nil if stale.
-- Redis does not roll back, so every check comes before the first write; the line above makes
-- a full Redis refuse the script whole.
local types, after, expect, rows, remove, add, entry = unpack(args)

for i, key in ipairs(KEYS) do
  local found = redis.call('TYPE', key).ok
  if found ~= 'none' and found ~= types[i] then
    return redis.error_reply('WRONGTYPE ' .. key .. ' holds something else; use another prefix')
  end
end
if after and not holds(after[1], after[2]) then return false end
for _, row in ipairs(expect) do
  if redis.call('HGET', KEYS[row[1]], row[2]) ~= row[3] then return false end
end

-- Always a write, so that a WAIT after it vouches for everything that the script saw.
redis.call('HINCRBY', HEAD, 'commits', 1)
if entry then
  local position = text(redis.call('HINCRBY', HEAD, 'position', 1))
  redis.call('HSET', LINKS, position, entry[1])
  redis.call('HSET', LOG, position, entry[2])
  if entry[3] then rows[entry[3]][3] = rows[entry[3]][3] .. position end
end
for _, row in ipairs(rows) do
  if row[3] then
    redis.call('HSET', KEYS[row[1]], row[2], row[3])
  else
    redis.call('HDEL', KEYS[row[1]], row[2])
  end
end
for _, mark in ipairs(remove) do redis.call('ZREM', KEYS[mark[1]], mark[2]) end
for _, mark in ipairs(add) do redis.call('ZADD', KEYS[mark[1]], '0', mark[2]) end
return head()
