%% What idle subscriptions cost 64 writers. Each has a process and a partition of its own.
%%
%% BENCH_SUBSCRIPTIONS: how many. BENCH_RUNS: runs a round. BENCH_ROUNDS: rounds.
-module(bench_idle).

-export([run/1]).

-import(bench_figures, [median/1]).

-define(AGENTS, 64).


-spec run(file:filename()) -> ok.
run(Scratch) ->
    Idle = bench:setting("BENCH_SUBSCRIPTIONS", 10_000),
    Numbers = lists:seq(1, bench:setting("BENCH_RUNS", 3200)),
    Measure = fun(Count) -> bench_app:with(Scratch, #{}, fun() -> rate(Numbers, Count) end) end,
    Rounds = [ lists:map(Measure, [0, Idle]) || _ <- lists:seq(1, bench:setting("BENCH_ROUNDS", 5)) ],
    io:format("0 idle subscriptions: ~b events/s~n", [round(median([ Without || [Without, _] <- Rounds ]))]),
    io:format("~b idle subscriptions: ~b events/s~n", [Idle, round(median([ With || [_, With] <- Rounds ]))]),
    io:format("cost to writers: ~.1f%~n", [median([ 100 * (1 - With / Without) || [Without, With] <- Rounds ])]).


rate(Numbers, Count) ->
    Subscribers = [ subscriber(<<"reasoning/idle-", (integer_to_binary(N))/binary>>) || N <- lists:seq(1, Count) ],
    Count = bench_app:stat(subscriptions),
    {Rate, _} = bench_load:rate(Numbers, ?AGENTS),
    Count = bench_app:stat(subscriptions),
    lists:foreach(fun(Subscriber) -> ok = bench_subscriber:await(Subscriber, 0) end, Subscribers),
    Rate.


subscriber(Partition) ->
    Subscriber = bench_subscriber:start(),
    {ok, _} = seb_reasoning:subscribe(Partition, live, #{pid => Subscriber, batch => 1000}),
    Subscriber.
