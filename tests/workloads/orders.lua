-- A script for Redis: it stores orders as JSON, and adds them up.

local function store(count)
  for i = 1, count do
    redis.call("HSET", "orders", i, cjson.encode({ id = i, price = i % 17, note = ("order %d"):format(i) }))
  end
end

local function total()
  local sum = 0
  for _, text in ipairs(redis.call("HVALS", "orders")) do sum = sum + cjson.decode(text).price end
  return sum
end

store(500)
return total() + 0
