%% The bytes on disk for the tau-bench runs, against their messages as compact JSON.
%%
%% BENCH_RUNS: how many of the 200.
-module(bench_disk).

-export([run/1]).


-spec run(file:filename()) -> ok.
run(Scratch) ->
    Chats = [ Messages || {_, Messages} <- lists:sublist(shared_data:tau_bench_runs(), bench:setting("BENCH_RUNS", 200)) ],
    Json = lists:sum([ iolist_size(jiffy:encode(Messages)) || Messages <- Chats ]),
    Dir = filename:join(Scratch, "data"),
    ok = bench_app:start(Dir, #{}),
    Ids = lists:map(fun record/1, Chats),
    Traces = lists:map(fun read/1, Ids),
    Events = bench_app:stat(synced_offset),
    ok = bench_app:stop(),

    Total = bench_os:bytes(Dir),
    Log = bench_os:bytes(filename:join(Dir, "log")),
    Index = bench_os:bytes(filename:join(Dir, "index.redb")),

    ok = bench_app:start(Dir, #{}),
    {ok, Ids} = seb_reasoning:find(competency, chat),
    Traces = lists:map(fun read/1, Ids),
    ok = bench_app:stop(),

    io:format("~b runs, ~b events; their messages as compact JSON: ~b bytes~n", [length(Ids), Events, Json]),
    io:format("on disk: ~b bytes (log ~b, index ~b, other ~b)~n", [Total, Log, Index, Total - Log - Index]),
    io:format("disk over JSON: ~.2f~n", [Total / Json]).


record(Messages) ->
    {ok, Id} = seb_reasoning:record_chat(Messages, #{agent_id => airline}),
    Id.


read(Id) ->
    {ok, #{steps := [#{} | _]} = Trace} = seb_reasoning:get_trace(Id),
    Trace.
