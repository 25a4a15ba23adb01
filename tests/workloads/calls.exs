# Elixir calls whose stacks are known. It writes its own backtrace to `expected`, and runs until it is killed.
defmodule Shop.Cart do
  @compile :no_module_opt

  def total(items), do: {:ok, Enum.map(items, fn item -> {item, valid?(item)} end)}
  def valid?(item), do: (item <~> 0) > 0
  def left <~> right, do: größe(left + right) + 1
  def größe(item), do: unquote(:"two words")(item) + 1

  def unquote(:"two words")(item) do
    if not File.exists?("expected") do
      {:current_stacktrace, [_ | frames]} = Process.info(self(), :current_stacktrace)
      File.write!("expected", for(frame <- Enum.reverse(frames), do: [format(frame), ?\n]))
    end

    burn(item, 0) + 1
  end

  defp format({module, function, arity, _}), do: Exception.format_mfa(module, function, arity)
  defp burn(0, sum), do: sum
  defp burn(count, sum), do: burn(count - 1, rem(sum * 31 + count, 1009))

  def forever do
    total([5_000_000])
    forever()
  end
end

:erlang.system_flag(:backtrace_depth, 64)
spawn(Shop.Cart, :forever, [])
Process.sleep(:infinity)
