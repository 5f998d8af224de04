%% The time from just before emit_step to a live subscriber's receiving the step, with 64 agents.
-module(bench_delivery).

-export([peak_rate/1, paced/2]).

-import(bench_figures, [now_us/0]).

-define(AGENTS, 64).


-spec peak_rate([pos_integer()]) -> float().
peak_rate(Numbers) ->
    Subscriber = bench_subscriber:start(),
    ok = bench_subscriber:subscribe(Subscriber),
    Events = bench_runs:events(Numbers),
    {Micros, ok} = bench_figures:timed(fun() ->
                                               _ = bench_load:share(Numbers, ?AGENTS, fun bench_load:record/2),
                                               bench_subscriber:await(Subscriber, Events)
                                       end),
    bench_figures:per_second(Events, Micros).


%% Records at this many events a second. Gives the rate reached, and each step's delay.
-spec paced([pos_integer()], number()) -> {float(), [float()]}.
paced(Numbers, Rate) ->
    Sent = ets:new(sent, [public, {write_concurrency, true}]),
    Received = ets:new(received, [public]),
    Subscriber = bench_subscriber:start(fun(Batch) -> note_arrival(Received, Batch) end),
    ok = bench_subscriber:subscribe(Subscriber),
    Started = now_us(),
    %% Each event takes the next free moment, whichever agent has it.
    Turns = atomics:new(1, []),
    AwaitTurn = fun() -> bench_load:sleep_until(Started + atomics:add_get(Turns, 1, 1) * 1.0e6 / Rate) end,
    _ = bench_load:share(Numbers, ?AGENTS, fun(Agent, Number) -> record(Sent, AwaitTurn, Agent, Number) end),
    Events = bench_runs:events(Numbers),
    ok = bench_subscriber:await(Subscriber, Events),
    Reached = bench_figures:per_second(Events, now_us() - Started),
    Delays = [ ets:lookup_element(Received, Step, 2) - Time || {Step, Time} <- ets:tab2list(Sent) ],
    Events = length(Delays) + 2 * length(Numbers),
    {Reached, Delays}.


record(Sent, AwaitTurn, Agent, Number) ->
    ok = AwaitTurn(),
    RunId = bench_load:start(Agent),
    lists:foreach(fun(Step) ->
                          ok = AwaitTurn(),
                          Time = now_us(),
                          {ok, Index} = seb_reasoning:emit_step(RunId, Step),
                          true = ets:insert(Sent, {{RunId, Index}, Time})
                  end,
                  bench_runs:steps(Number)),
    ok = AwaitTurn(),
    {ok, _} = seb_reasoning:finalize(RunId).


note_arrival(Received, Batch) ->
    Time = now_us(),
    true = ets:insert(Received, [ {{RunId, Index}, Time} || #{type := step, payload := #{run_id := RunId, step_index := Index}} <- Batch ]),
    ok.
