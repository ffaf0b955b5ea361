#!lua flags=no-writes
-- Arguments: the rows' keys. Returns the head and the rows.
-- A script, because a full Redis refuses MULTI even for reads.
local rows = {}
for i, key in ipairs(args) do rows[i] = redis.call('HGET', KEYS[key[1]], key[2]) end
return {head(), rows}
