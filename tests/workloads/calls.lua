-- Calls whose order and shares are known, for Lua 5.1 to 5.4 and LuaJIT: calls.lua MODE. It creates the file
-- `ready`, and runs until it is killed. No call here is a tail call unless a comment says so.

local load = loadstring or load

local function burn(rounds)
  local n = 0
  for i = 1, rounds do
    n = (n * 31 + i) % 1009 -- the hot line
  end
  return n
end

local function sixty() return burn(60000) + 1 end
local function thirty() return burn(30000) + 1 end
local function ten() return burn(10000) + 1 end

local function in_callback() return burn(300) + 1 end
local function in_pcall() return burn(20000) + 1 end
local function in_method() return burn(20000) + 1 end
local function in_index() return burn(20000) + 1 end
local function in_iterator() return burn(10000) + 1 end
local function in_coroutine() return burn(10000) + 1 end
local function in_inner() return burn(20000) + 1 end
local function in_tail() return burn(20000) + 1 end
local function in_varargs() return burn(20000) + 1 end
local function in_error() return burn(20000) + 1 end

local function compare(a, b) return in_callback() and a < b end

local function sorts()
  local list = {}
  for i = 1, 24 do list[i] = i * 7 % 25 end
  table.sort(list, compare)
end

local function protected() in_pcall() end

local Shape = {}
function Shape:area() in_method() end

local lazy = setmetatable({}, { __index = function() in_index() end })

local function iterator(_, i)
  in_iterator()
  if i < 2 then return i + 1 end
end

local function inner_body()
  while true do
    in_inner()
    coroutine.yield()
  end
end

local function yields()
  in_coroutine()
  coroutine.yield()
  in_coroutine()
end

local function outer_body()
  local inner = coroutine.wrap(inner_body)
  while true do
    inner()
    -- Lua 5.1 cannot yield across pcall.
    if _VERSION == "Lua 5.1" and not jit then yields() else pcall(yields) end
  end
end

local function tail_called() in_tail() end
local function tail_caller() return tail_called() end -- a tail call
local function varargs(...) return in_varargs() + select("#", ...) end

local function fails()
  in_error()
  error("on purpose")
end

local function collects()
  for _ = 1, 3000 do Garbage = { {}, {} } end
end

local function compiles()
  for i = 1, 20 do load(("local x = %d + #'a' "):format(i):rep(50)) end
end

-- Nearly all its time goes into calls and returns, when the interpreter's records are half written.
local function leaf_a(x) return x + 1 end
local function leaf_b(x) return x, leaf_a end
local function tail_b(x) return leaf_b(x) end -- a tail call
local function less(a, b) return a < b end
local function spins() while true do coroutine.yield() end end
local spinner = coroutine.wrap(spins)
local function only_a(x)
  leaf_a(x)
  pairs(Shape)
  pcall(leaf_a, x)
end
local function only_b(x)
  local list = { 2, 1, x }
  leaf_b(x)
  tail_b(x)
  table.sort(list, less)
  spinner()
end

local function descend(depth, bottom)
  if depth == 0 then
    bottom()
  elseif depth % 2 == 0 then
    descend(depth - 1, bottom)
  else
    descend(depth - 1, bottom)
  end
end

-- Writes what debug.traceback is made of, which itself leaves out the middle of a deep stack.
local function write_backtrace()
  local lines = {}
  for level = 3, math.huge do
    local frame = debug.getinfo(level, "Sln")
    if not frame then break end
    if frame.what == "main" then
      table.insert(lines, 1, ("calls.lua %d\n"):format(frame.currentline))
    elseif frame.what == "Lua" then
      table.insert(lines, 1, ("%s calls.lua:%d %d\n"):format(frame.name, frame.linedefined, frame.currentline))
    end
  end
  local file = assert(io.open("expected", "w"))
  file:write(table.concat(lines))
  file:close()
end

local modes = {}

function modes.split()
  while true do
    sixty()
    thirty()
    ten()
  end
end

function modes.calls()
  local outer = coroutine.create(outer_body)
  while true do
    sorts()
    pcall(protected)
    Shape:area()
    local _ = lazy.missing
    for _ in iterator, nil, 0 do end
    assert(coroutine.resume(outer))
    tail_caller()
    varargs(1, 2, 3)
    pcall(fails)
    collects()
    compiles()
  end
end

function modes.brief()
  while true do
    for i = 1, 100 do only_a(i) end
    for i = 1, 30 do only_b(i) end
  end
end

function modes.tails()
  while true do tail_b(1) end
end

-- Chunks of one shape are freed and loaded in turn, so each gets the addresses of the other.
function modes.churn()
  local text = "local function in_%s(burn) return burn(100000) + 1 end in_%s(...)"
  while true do
    for _, name in ipairs({ "even", "odds" }) do
      load(text:format(name, name), "@" .. name .. ".lua")(burn)
      collectgarbage()
    end
  end
end

-- Waits until the named pipe `gate` is opened, and then works.
function modes.deep()
  local function bottom()
    write_backtrace()
    io.open("gate")
    while true do burn(100000) end
  end
  descend(500, bottom)
end

-- For LuaJIT: what a trace can do besides looping.
function modes.traces()
  local ffi = require("ffi")
  ffi.cdef([[
    void qsort(void *, size_t, size_t, int (*)(const void *, const void *));
    void *memchr(const void *, int, size_t);
    int usleep(unsigned);
  ]])
  local numbers, bytes, fields = ffi.new("int[8]"), ffi.new("char[65536]"), {}
  for i = 1, 200 do fields["key" .. i] = i end
  local function ordered() return in_callback() - 2000 end
  local callback = ffi.cast("int (*)(const void *, const void *)", ordered)
  local function calls_back() for _ = 1, 8 do ffi.C.qsort(numbers, 8, 4, callback) end end
  jit.off(calls_back)

  -- The trace for many closures of one function does not say which it has inlined.
  local function make_step(factor)
    local function inlined(x)
      if x < 0 then return 0 end
      x = math.sin(math.sin(math.sin(x + factor))) + 2
      if x < 0 then return 0 end
      return x
    end
    return inlined
  end
  local steps = {}
  for i = 0, 7 do steps[i] = make_step(i) end
  local function between(i, x) return steps[i % 8](x) + 1 end
  local function inlines() for i = 1, 5000 do Result = between(i, i) end end
  local function searches() for i = 1, 300 do Result = ffi.C.memchr(bytes, 1 + i % 2, 65536) == nil end end
  local function visits() for _ = 1, 300 do for _, value in pairs(fields) do Result = value end end end
  local function sleeps() for i = 1, 100 do ffi.C.usleep(i == 100 and 500 or 0) end end

  for round = 1, math.huge do
    calls_back()
    inlines()
    searches()
    visits()
    if round % 20 == 0 then sleeps() end
  end
end

-- For LuaJIT: traces that end in another frame than the one they began in, and move their base on the way.
function modes.bases()
  local abs = math.abs
  local function middle() return burn(2) + 1 end
  local function goes_up() return middle() + 1 end

  -- These two are compiled for even numbers first. Their side traces, for odd ones, return into their callers.
  local function returns(i)
    if abs(i) % 2 == 0 then return 1 end
    return i
  end
  local function chooses(i)
    if i < 0 then return 1 end
    return i
  end
  local function returns_abs(i)
    if abs(i) % 2 == 0 then return 1 end
    return abs(chooses(i)) -- a tail call
  end

  local function interpreted() end
  local count = 0
  local function goes_down()
    interpreted() -- so that no trace begins here
    count = count + 1
    -- No guard follows the return until the comparison.
    return 3 / (3 / (3 / (count % 4 < 2 and returns or returns_abs)(count))) < 0
  end
  jit.off(interpreted)

  burn(1000)
  for _ = 1, 300 do
    interpreted()
    returns(2)
    returns_abs(2)
  end
  local text = ("x"):rep(1000)
  while true do
    for _ = 1, 4000 do
      interpreted()
      pcall(goes_up)
    end
    text:gsub(".", goes_down)
  end
end

-- The name of each function in these chunks is sought among thousands of variables.
function modes.costly()
  local text = string.rep("do local a end\n", 4000) .. "local f\n" .. string.rep("f = function() end\n", 2000)
    .. "local start = os.clock() while os.clock() - start < 0.005 do end"
  local kept = {}
  for i = 1, math.huge do
    kept[i % 200] = load(text, "=chunk" .. i)
    kept[i % 200]()
  end
end

io.open("ready", "w"):close()
if arg[1] == "deep" then modes.deep() else modes[arg[1]]() end
