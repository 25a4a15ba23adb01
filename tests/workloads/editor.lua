-- For Neovim: keeps its own Lua libraries busy, as plugins do. It creates the file `ready`, and runs until it is killed.

local namespace = vim.api.nvim_create_namespace("load")
local lines = vim.fn.readfile(vim.env.VIMRUNTIME .. "/lua/vim/lsp/util.lua")

local function edit()
  vim.api.nvim_buf_set_lines(0, 0, -1, false, lines)
  local edits = {}
  for line = 0, 200, 4 do
    local place = { line = line, character = 0 }
    table.insert(edits, { range = { start = place, ["end"] = place }, newText = "-- " })
  end
  vim.lsp.util.apply_text_edits(edits, vim.api.nvim_get_current_buf(), "utf-16")
end

local function diagnose()
  local found = {}
  for number = 1, 300 do
    local words = vim.split(vim.trim(lines[number]), "%s+")
    table.insert(found, { lnum = number, col = 0, message = words[1], severity = #words % 4 + 1 })
  end
  vim.diagnostic.set(namespace, 0, found)
  return vim.inspect(vim.deepcopy(vim.diagnostic.get(0)))
end

io.open("ready", "w"):close()
while true do
  edit()
  vim.json.encode({ diagnose() })
end
