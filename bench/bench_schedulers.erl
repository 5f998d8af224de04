%% Long schedules under full load: 64 agents, one more with steps of up to 16 MiB, and a subscriber.
%% The monitor reads the wall clock, so it also reports a scheduler that the operating system took
%% off its core. A second run counts processor time instead. The control for both is as many busy
%% processes that never call the library.
%%
%% BENCH_SECONDS: the length of the load. BENCH_STEP_KIB: the largest step.
-module(bench_schedulers).

-export([run/1]).

-import(bench_figures, [now_us/0]).

-define(AGENTS,   64).
-define(LIMIT_MS, 2).
-define(SHOWN,    5).
%% Room for the rest of a step, around its large value.
-define(ENVELOPE_BYTES, 256).


-spec run(file:filename()) -> ok.
run(Scratch) ->
    Largest = 1024 * bench:setting("BENCH_STEP_KIB", 16 * 1024),
    ok = persistent_term:put(?MODULE, large_steps([ Largest div Part || Part <- [256, 64, 16, 4, 1] ])),
    true = garbage_collect(),
    Micros = 1.0e6 * bench:setting("BENCH_SECONDS", 10),
    {Took, {Events, Large}, Long} = bench_app:with(Scratch, #{}, fun() -> monitored(fun() -> load(now_us() + Micros) end) end),
    io:format("load: ~b events in ~.1f s, with ~b large steps of up to ~b KiB~n", [Events, Took / 1.0e6, Large, Largest div 1024]),
    report("load", Long),
    {_, _, Control} = monitored(fun() -> control(now_us() + Took) end),
    report("control", Control),
    bench_app:with(Scratch, #{}, fun() -> report_cpu_time("load", fun() -> load(now_us() + Micros) end) end),
    report_cpu_time("control", fun() -> control(now_us() + Micros) end).


report_cpu_time(Label, Work) ->
    {Turns, Long} = bench_cpu_time:turns(Work, ?LIMIT_MS),
    report(io_lib:format("~s, by processor time, of ~b turns", [Label, Turns]), Long).


%% Of each size, one step that is a single text and one that is many small values.
large_steps(Sizes) ->
    Steps = bench_runs:all_steps(),
    Values = sized(Steps),
    Texts = sized([ Text || #{content := Text} <- Steps ]),
    [ #{type => <<"ToolResult">>, tool => <<"read">>, call_id => <<"large">>, result => Result}
      || Size <- Sizes,
         Room <- [Size - ?ENVELOPE_BYTES],
         Result <- [iolist_to_binary(fill(Room, Texts, Texts)), fill(Room, Values, Values)] ].


sized(Values) ->
    [ begin {ok, Json} = seb_reasoning:canonical_json(Value), {byte_size(Json) + 1, Value} end || Value <- Values ].


fill(Room, [], All) -> fill(Room, All, All);
fill(Room, [{Bytes, _} | _], _All) when Bytes > Room -> [];
fill(Room, [{Bytes, Value} | Rest], All) -> [Value | fill(Room - Bytes, Rest, All)].


load(Deadline) ->
    Subscriber = bench_subscriber:start(),
    ok = bench_subscriber:subscribe(Subscriber),
    Agents = [ fun() -> bench_load:record_until(Agent, Deadline) end || Agent <- lists:seq(1, ?AGENTS) ],
    [Large | Counts] = bench_load:parallel([fun() -> record_large(Deadline) end | Agents]),
    Events = 3 * Large + lists:sum(Counts),
    ok = bench_subscriber:await(Subscriber, Events),
    Events = bench_app:stat(synced_offset),
    {Events, Large}.


%% Each step is a trace of its own, and every one is recorded at least once.
record_large(Deadline) ->
    Recorded = length([ bench_load:record_steps(<<"large">>, [Step]) || Step <- persistent_term:get(?MODULE) ]),
    case now_us() < Deadline of
        true -> Recorded + record_large(Deadline);
        false -> Recorded
    end.


control(Deadline) -> bench_load:parallel(lists:duplicate(?AGENTS + 2, fun() -> spin(Deadline) end)).


spin(Deadline) ->
    5050 = lists:sum(lists:seq(1, 100)),
    now_us() >= Deadline orelse spin(Deadline).


monitored(Fun) ->
    Collector = spawn_link(fun() -> collect([]) end),
    _ = erlang:system_monitor(Collector, [{long_schedule, ?LIMIT_MS}]),
    {Micros, Result} = bench_figures:timed(Fun),
    _ = erlang:system_monitor(undefined),
    Collector ! {report, self()},
    receive {Collector, Long} -> {Micros, Result, Long} end.


collect(Long) ->
    receive
        {monitor, _, long_schedule, Info} -> collect([maps:from_list(Info) | Long]);
        {report, To} -> To ! {self(), Long}
    end.


report(Label, Long) ->
    io:format("~s: ~b long schedules of ~b ms or more~n", [Label, length(Long), ?LIMIT_MS]),
    Places = maps:groups_from_list(fun place/1, fun(#{timeout := Millis}) -> Millis end, Long),
    Worst = lists:reverse(lists:sort([ {lists:max(Times), length(Times), Place} || {Place, Times} <- maps:to_list(Places) ])),
    lists:foreach(fun({Millis, Count, Place}) -> io:format("  worst ~b ms, of ~b: ~s~n", [Millis, Count, Place]) end,
                  lists:sublist(Worst, ?SHOWN)).


place(#{port_op := Operation}) -> io_lib:format("port ~s", [Operation]);
place(#{in := In, out := Out}) -> io_lib:format("in ~s, out ~s", [function(In), function(Out)]).


function({Module, Name, Arity}) -> io_lib:format("~s:~s/~b", [Module, Name, Arity]);
function(_) -> "unknown".
