%% Erlang calls whose stacks are known: erl -noshell -run calls main CASE. It writes the file `ready`, and runs until
%% it is killed. A call that is not meant as a tail call is followed by `ok`.
-module(calls).
-export([main/1, by_apply/1]).
%% Otherwise the compiler sees that a function returns `ok`, and makes a tail call of it.
-compile(no_module_opt).

main([Case]) ->
    erlang:system_flag(backtrace_depth, 64),
    Run = case Case of
              "split" -> fun split/0;
              "calls" -> fun calls/0;
              "churn" -> fun churn/0;
              "collect" -> [spawn(fun() -> forever(fun collect/0) end) || _ <- [1, 2, 3]], fun collect/0;
              "deep" -> fun() -> descend(250, fun hash_forever/0) end;
              "asleep" -> fun() -> descend(250, fun open_pipe/0) end;
              "compile" -> fun() -> {ok, calls, _} = compile:file(calls, [binary]) end;
              "huge" -> fun huge/0;
              "reload" -> reloader();
              "traced" -> traced();
              "idle" -> fun() -> timer:sleep(1) end
          end,
    ok = file:write_file("ready", erlang:system_info(otp_release)),
    spawn(fun() -> forever(Run) end).

forever(Run) ->
    Run(),
    forever(Run).

burn(0, Sum) -> Sum;
burn(N, Sum) -> burn(N - 1, (Sum * 31 + N) rem 1009).

split() -> sixty(), thirty(), ten(), ok.
sixty() -> burn(60000, 0), ok.
thirty() -> burn(30000, 0), ok.
ten() -> burn(10000, 0), ok.

%% Every way into C, and back.
calls() ->
    Bytes = binary:copy(<<"abcdefgh">>, 4096),
    bif(Bytes), trapping(lists:seq(1, 20000)), nif(Bytes), dirty_nif(40), garbage(), dirty_garbage(),
    guard(1 bsl 4000, 100), builds(Bytes, 2000), maps(3000, #{}), callback(), throws(3000), applies(), ok.

bif(Bytes) -> [erlang:md5(Bytes) || _ <- lists:seq(1, 10)], ok.
trapping(List) -> put(bytes, term_to_binary([List, List, List, List])), ok.
nif(Bytes) -> [zlib:compress(Bytes) || _ <- lists:seq(1, 4)], ok.
dirty_nif(0) -> ok;
dirty_nif(N) -> prim_file:read_file("calls.beam"), dirty_nif(N - 1).
%% A comprehension recurses, so a longer one would make more stack than a walk scans.
garbage() -> put(list, [[{N} || N <- lists:seq(1, 1000)] || _ <- lists:seq(1, 10)]), ok.
%% A dirty scheduler collects a heap of this size.
dirty_garbage() -> collects(), ok.
collects() -> put(kept, case get(kept) of undefined -> lists:seq(1, 100000); Kept -> Kept end), garbage_collect(), ok.
guard(_, 0) -> ok;
guard(Big, N) when Big * Big > N -> guard(Big, N - 1).
builds(_, 0) -> ok;
builds(Bytes, N) -> put(built, <<N:13, Bytes:500/binary, N:19, (N + 200)/utf8>>), builds(Bytes, N - 1).
maps(0, _) -> ok;
maps(N, Map) -> maps(N - 1, Map#{{N} => N}).
callback() -> lists:foreach(fun each/1, [20000, 20000, 20000]), ok.
each(N) -> burn(N, 0), ok.
throws(0) -> ok;
throws(N) -> try thrower(N) catch throw:_ -> caught() end, throws(N - 1).
thrower(N) -> burn(10, N), throw(N).
caught() -> burn(10, 1), ok.
applies() -> apply(?MODULE, list_to_atom("by_apply"), [50000]), ok.
by_apply(N) -> burn(N, 0), ok.

%% Short calls. The room that wide/2 makes for its variables is where tall/1 has just left its return addresses.
churn() -> churn(100000, list_to_tuple(lists:seq(1, 8))), ok.
churn(0, _) -> ok;
churn(N, Tuple) -> tall(N), wide(N, Tuple), switch(N rem 6, Tuple), churn(N - 1, Tuple).
tall(N) -> tall_1(N) + 1.
tall_1(N) -> tall_2(N) + 1.
tall_2(N) -> tall_3(N) + 1.
tall_3(N) -> tall_leaf(N) + 1.
tall_leaf(N) -> N band 7.
wide(N, {A, B, C, D, E, F, G, H}) -> wide_leaf(N) + A + B + C + D + E + F + G + H.
wide_leaf(N) -> N bxor 5.
switch(N, {A, B, C, D, _, _, _, _} = Tuple) ->
    case N of
        0 -> switch_leaf(A) + B;
        1 -> switch_leaf(B) + C + D;
        2 -> switch_leaf(C) + A + B + D;
        3 -> switch_leaf(erlang:phash2(Tuple)) + D;
        4 -> try switch_leaf(D) div (N - 4) catch error:badarith -> switch_leaf(A) + B end;
        5 -> self() ! N, receive Message -> switch_leaf(Message) + C after 1000 -> D end
    end.
switch_leaf(N) -> N + 1.

%% The heaps of several processes grow and shrink side by side, and each takes its stack along.
collect() ->
    Length = length(lists:seq(1, rand:uniform(400))),
    erlang:garbage_collect(),
    erlang:garbage_collect(),
    Length.

%% Erlang lists a function that calls itself from one place only once, so these take turns.
descend(0, Last) -> repeat(20, Last), ok;
descend(N, Last) -> step(N, Last), ok.
step(N, Last) ->
    descend(N - 1, Last),
    ok.
repeat(0, Last) ->
    Last(),
    ok;
repeat(N, Last) -> repeat(N - 1, Last), ok.

hash_forever() ->
    write_backtraces(),
    hash(binary:copy(<<"abcdefgh">>, 512)).
hash(Bytes) -> erlang:md5(Bytes), hash(Bytes).
open_pipe() -> write_backtraces(), prim_file:open("pipe", [read]), ok.

%% Each lists the callers of this function's caller, from the outermost. Only the short sort has lines.
write_backtraces() ->
    {backtrace, Text} = process_info(self(), backtrace),
    {current_stacktrace, [_, _ | Short]} = process_info(self(), current_stacktrace),
    {match, [_, _ | Names]} = re:run(Text, "Return addr \\S+ \\((calls:\\S+) \\+ (\\d+)", [global, {capture, [1, 2], list}]),
    Unique = lists:foldl(fun(Same, [Same | _] = Kept) -> Kept; (Other, Kept) -> [Other | Kept] end, [], Names),
    file:write_file("expected_lines", [io_lib:format("~w:~w/~w ~w~n", [M, F, A, Line])
                                       || {M, F, A, [{file, "calls.erl"}, {line, Line}]} <- lists:reverse(Short)]),
    file:write_file("expected", [[Name, $\n] || [Name, _] <- Unique]).

%% More than a walk scans.
huge() -> huge(100000), ok.
huge(0) -> burn(20000000, 0), ok;
huge(N) -> huge(N - 1), ok.

%% Versions of one module that differ only in a name, or only in their lines, and so get each other's addresses.
reloader() ->
    [Even, Odds, Moved] = [version(Name, Line) || {Name, Line} <- [{even, 1}, {odds, 1}, {even, 101}]],
    fun() -> run_even(Even), run_odds(Odds), run_moved(Moved), ok end.
version(Name, Line) ->
    Text = io_lib:format("-module(plugin). -export([run/1]). run(N) -> ~w(N, 0), ok. ~w(0, S) -> S;"
                         "~w(N, S) -> ~w(N - 1, (S * 31 + N) rem 1009).", [Name, Name, Name, Name]),
    {ok, Tokens, _} = erl_scan:string(lists:flatten(Text), Line),
    {ok, plugin, Code} = compile:forms(forms(Tokens, []), [no_module_opt]),
    Code.
forms([], []) -> [];
forms([{dot, _} = Dot | Rest], Form) -> [element(2, erl_parse:parse_form(lists:reverse(Form, [Dot]))) | forms(Rest, [])];
forms([Token | Rest], Form) -> forms(Rest, [Token | Form]).
load(Code) -> code:purge(plugin), {module, plugin} = code:load_binary(plugin, "plugin.beam", Code).
run_even(Code) -> load(Code), plugin:run(1000000), ok.
run_odds(Code) -> load(Code), plugin:run(1000000), ok.
run_moved(Code) -> load(Code), plugin:run(1000000), ok.

%% A tracer puts frames of its own on the stack, with pointers to the traced functions.
traced() ->
    Tracer = spawn(fun() -> forever(fun() -> receive _ -> ok end end) end),
    [erlang:trace_pattern({?MODULE, Name, 0}, [{'_', [], [{return_trace}]}], [local, call_time]) || Name <- [split, sixty]],
    erlang:trace(new, true, [call, {tracer, Tracer}]),
    fun split/0.
