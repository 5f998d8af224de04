%% What a big job costs, and how long another agent waits beside it.
%%
%% BENCH_CHAIN: traces in the long chain. BENCH_TRACES: traces in the log that is paged and erased from.
%% BENCH_STEPS: steps of the big call, and steps with a new symbol each. SEB_REASONING_BIN: the command.
-module(bench_big_jobs).

-export([run/1]).

-import(bench_figures, [timed/1, median/1, mib/1]).

-define(AGENTS, 32).


-spec run(file:filename()) -> ok.
run(Scratch) ->
    Steps = bench:setting("BENCH_STEPS", 1_000_000),
    bench_app:with(Scratch, #{}, fun() -> chains(bench:setting("BENCH_CHAIN", 30_000)) end),
    bench_app:with(Scratch, #{}, fun() -> many_traces(bench:setting("BENCH_TRACES", 200_000)) end),
    {Key, Bundle} = bench_app:with(Scratch, #{}, fun() -> big_record(Steps) end),
    Import = fun() -> {ok, _} = seb_reasoning:import(Bundle) end,
    bench_app:with(Scratch, #{trusted_keys => [Key]}, fun() -> beside("its import", Import) end),
    [ bench_app:with(Scratch, #{}, fun() -> new_symbols(Steps, Each) end) || Each <- [10, Steps] ],
    ok.


chains(Length) ->
    {{Root, Tip}, {ShortRoot, ShortTip}} = {chain(Length), chain(30)},
    Compare = fun(What, Call) ->
                      [Long, Short] = [ typical(fun() -> {ok, _} = Call(Ends) end) || Ends <- [{Root, Tip}, {ShortRoot, ShortTip}] ],
                      io:format("~s: ~b us on a chain of ~b, ~b us on one of 30 (~.1f times)~n",
                                [What, round(Long), Length, round(Short), Long / Short])
              end,
    Standing = fun({_, Last}) -> seb_reasoning:standing(Last) end,
    [ {ok, _} = seb_reasoning:challenge(record([]), no, 0) || _ <- lists:seq(1, 1000) ],
    Compare("standing after 1,000 unrelated challenges", Standing),
    Compare("10 ancestors", fun({_, Last}) -> seb_reasoning:find(ancestors, Last, #{limit => 10}) end),
    Compare("10 descendants", fun({First, _}) -> seb_reasoning:find(descendants, First, #{limit => 10}) end),
    [ {ok, _} = seb_reasoning:challenge(First, no, 0) || First <- [Root, ShortRoot] ],
    Compare("standing once the first is disputed", Standing),
    beside("the search for a cycle through it",
           fun() -> {error, {cycle, _}} = seb_reasoning_knowledge:link_traces(Root, Tip, closes) end).


chain(Length) ->
    Root = record([]),
    {Root, lists:foldl(fun(_, Last) -> record([{extends, Last}]) end, Root, lists:seq(2, Length))}.


many_traces(Count) ->
    in_parallel(Count, fun(Number) -> {ok, _} = seb_reasoning:record_trace([step(Number)], #{}) end),
    Range = {0, os:system_time(microsecond)},
    {Whole, {ok, Ids}} = timed(fun() -> seb_reasoning:find(time_range, Range) end),
    {Paged, Count} = timed(fun() -> page_through(Range, undefined) end),
    io:format("time_range over ~b traces: ~b ms in one call, ~b ms in pages of 100~n", [Count, ms(Whole), ms(Paged)]),
    %% A stop packs the segments, which is no part of an erasure.
    ok = bench_app:stop(),
    ok = application:start(seb_reasoning),
    Erase = fun(Place) -> fun() -> ok = seb_reasoning:erase(lists:nth(Place, Ids), asked) end end,
    {_, _} = statistics(runtime),
    (Erase(Count div 2))(),
    io:format("one erasure among them: ~b ms of processor time~n", [element(2, statistics(runtime))]),
    beside("another erasure", Erase(Count div 3)).


page_through(Range, After) ->
    case seb_reasoning:find(time_range, Range, #{limit => 100, 'after' => After}) of
        {ok, []} -> 0;
        {ok, Ids} -> length(Ids) + page_through(Range, lists:last(Ids))
    end.


big_record(Count) ->
    Steps = lists:duplicate(Count, #{type => thought, content => <<"one of many">>}),
    {ok, Id} = beside(io_lib:format("record_trace of ~b steps", [Count]), fun() -> seb_reasoning:record_trace(Steps, #{}) end),
    {{ok, Key}, {ok, Bundle}} = {seb_reasoning:public_key(), seb_reasoning:export(Id, json)},
    {Key, Bundle}.


new_symbols(Count, Each) ->
    Trace = fun(Number) ->
                    {ok, Run} = seb_reasoning:start_trace(),
                    lists:foreach(fun(Index) -> {ok, _} = seb_reasoning:emit_step(Run, step(Number * Each + Index)) end,
                                  lists:seq(1, Each)),
                    {ok, _} = seb_reasoning:finalize(Run)
            end,
    Dir = bench_app:stat(data_dir),
    Tail = ["tail", "--follow", "--data-dir", Dir, "reasoning/challenges"],
    Reader = open_port({spawn_executable, os:getenv("SEB_REASONING_BIN")}, [{args, Tail}]),
    beside(io_lib:format("~b steps with a new symbol, ~b a trace", [Count, Each]),
           fun() -> in_parallel(Count div Each, Trace) end),
    timer:sleep(6000),
    Sizes = [ mib(bench_os:bytes(filename:join(Dir, Name))) || Name <- ["index.redb", "log"] ],
    io:format("  with a reader in another process: index ~.1f MiB, log ~.1f MiB~n", Sizes),
    {os_pid, ReaderPid} = erlang:port_info(Reader, os_pid),
    "" = os:cmd("kill " ++ integer_to_list(ReaderPid)).


%% Runs Job while one agent emits steps and another also waits for the disk, and gives its result.
beside(What, Job) ->
    Agents = [ spawn_link(fun() -> agent(Then) end) || Then <- [fun() -> ok end, fun seb_reasoning:sync/0] ],
    {Took, Result} = timed(Job),
    %% What the job leaves to the store's threads counts too.
    timer:sleep(2000),
    [Step, Synced] = [ begin Agent ! {stop, self()}, receive {Agent, Longest} -> Longest end end || Agent <- Agents ],
    io:format("~s: ~b ms; beside it the longest step took ~.1f ms, and with its fsync ~.1f ms~n",
              [What, ms(Took), Step / 1000, Synced / 1000]),
    Result.


agent(Then) ->
    {ok, Run} = seb_reasoning:start_trace(),
    agent(fun() -> {ok, _} = seb_reasoning:emit_step(Run, #{type => thought, content => beside}), ok = Then() end, 0).


agent(Emit, Longest) ->
    {Took, ok} = timed(Emit),
    receive
        {stop, Caller} -> Caller ! {self(), max(Took, Longest)}
    after
        2 ->
            agent(Emit, max(Took, Longest))
    end.


in_parallel(Count, Job) ->
    Monitors = [ spawn_monitor(fun() -> lists:foreach(Job, lists:seq(First, Count, ?AGENTS)) end)
                 || First <- lists:seq(1, min(Count, ?AGENTS)) ],
    [ normal = receive {'DOWN', Monitor, process, _, Reason} -> Reason end || {_, Monitor} <- Monitors ].


record(Parents) ->
    {ok, Id} = seb_reasoning:record_trace([#{type => thought, content => link}], #{parents => Parents}),
    Id.


step(Number) -> #{type => thought, content => <<"one of many">>, symbols => [<<"order ", (integer_to_binary(Number))/binary>>]}.


typical(Call) -> median([ element(1, timed(Call)) || _ <- lists:seq(1, 21) ]).


ms(Micros) -> round(Micros / 1000).
