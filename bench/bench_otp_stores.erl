%% The same job on disk_log, on mnesia and on seb_reasoning. For each run: start it, encode and hash
%% each step, sign the seal, index it by symbol, sync before the seal returns, and deliver every
%% event to one subscriber.
%%
%% BENCH_RUNS: runs a round. BENCH_ROUNDS: rounds.
-module(bench_otp_stores).

-export([run/1]).

-define(STORES, [disk_log, mnesia, seb_reasoning]).


-spec run(file:filename()) -> ok.
run(Scratch) ->
    Numbers = lists:seq(1, bench:setting("BENCH_RUNS", 1600)),
    lists:foreach(fun(Agents) -> compare(Scratch, Numbers, Agents) end, [1, 64]).


compare(Scratch, Numbers, Agents) ->
    Rounds = [ maps:from_list([ {Store, measure(Store, Scratch, Numbers, Agents)} || Store <- ?STORES ])
               || _ <- lists:seq(1, bench:setting("BENCH_ROUNDS", 3)) ],
    Rate = fun(Store) -> round(bench_figures:median([ maps:get(Store, Round) || Round <- Rounds ])) end,
    Ratio = fun(Store) -> bench_figures:median([ Ours / maps:get(Store, Round) || #{seb_reasoning := Ours} = Round <- Rounds ]) end,
    io:format("agents ~b: seb_reasoning ~b events/s~n", [Agents, Rate(seb_reasoning)]),
    lists:foreach(fun(Store) ->
                          io:format("agents ~b: ~s ~b events/s, ratio ~.2f~n", [Agents, Store, Rate(Store), Ratio(Store)])
                  end,
                  [disk_log, mnesia]).


measure(seb_reasoning, Scratch, Numbers, Agents) ->
    bench_app:with(Scratch,
                   #{},
                   fun() ->
                           Subscriber = bench_subscriber:start(),
                           ok = bench_subscriber:subscribe(Subscriber),
                           rate(Numbers, Agents, Subscriber, fun bench_load:record/2, fun bench_load:sealed_runs/0)
                   end);
measure(Store, Scratch, Numbers, Agents) ->
    Dir = filename:join(Scratch, Store),
    Subscriber = bench_subscriber:start(),
    Recorder = bench_otp_recorder:open(Store, Dir, Subscriber),
    Record = fun(Agent, Number) -> bench_otp_recorder:record(Recorder, Agent, Number) end,
    Rate = rate(Numbers, Agents, Subscriber, Record, fun() -> bench_otp_recorder:sealed_runs(Recorder) end),
    Events = bench_runs:events(Numbers),
    Events = bench_otp_recorder:stored_events(Recorder),
    ok = bench_otp_recorder:close(Recorder),
    ok = file:del_dir_r(Dir),
    Rate.


rate(Numbers, Agents, Subscriber, Record, SealedRuns) ->
    Events = bench_runs:events(Numbers),
    {Micros, Sealed} = bench_figures:timed(fun() ->
                                                   _ = bench_load:share(Numbers, Agents, Record),
                                                   ok = bench_subscriber:await(Subscriber, Events),
                                                   SealedRuns()
                                           end),
    Sealed = length(Numbers),
    bench_figures:per_second(Events, Micros).
