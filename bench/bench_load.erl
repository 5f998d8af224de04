%% Agents that record runs at the same time.
-module(bench_load).

-export([start/1, record/2, record_steps/2, record_until/2, share/3, rate/2, parallel/1, sealed_runs/0, sleep_until/1]).

-define(COMPETENCY, <<"support">>).


-spec start(binary()) -> binary().
start(Agent) ->
    {ok, RunId} = seb_reasoning:start_trace(#{agent_id => Agent, competency => ?COMPETENCY}),
    RunId.


%% Records a run step by step, and gives its trace id.
-spec record(binary(), pos_integer()) -> binary().
record(Agent, Number) -> record_steps(Agent, bench_runs:steps(Number)).


-spec record_steps(binary(), [bench_runs:step()]) -> binary().
record_steps(Agent, Steps) ->
    RunId = start(Agent),
    lists:foreach(fun(Step) -> {ok, _} = seb_reasoning:emit_step(RunId, Step) end, Steps),
    {ok, TraceId} = seb_reasoning:finalize(RunId),
    TraceId.


%% Has an agent record run after run until a time, and gives the number of events.
-spec record_until(pos_integer(), number()) -> non_neg_integer().
record_until(Agent, Deadline) -> record_until(integer_to_binary(Agent), Agent, Deadline, 0).


record_until(Agent, Number, Deadline, Events) ->
    case bench_figures:now_us() < Deadline of
        true ->
            _ = record(Agent, Number),
            record_until(Agent, Number + 1, Deadline, Events + bench_runs:events([Number]));
        false ->
            Events
    end.


%% Deals the runs among agents, each a process that calls Record for its own, and waits for them.
-spec share([pos_integer()], pos_integer(), fun((binary(), pos_integer()) -> Result)) -> [Result].
share(Numbers, Agents, Record) ->
    Hands = maps:groups_from_list(fun(Number) -> integer_to_binary(Number rem Agents) end, Numbers),
    lists:append(parallel([ fun() -> [ Record(Agent, Number) || Number <- Hand ] end || {Agent, Hand} <- maps:to_list(Hands) ])).


%% Events a second, until all of these runs are on disk and indexed; and each one's trace id.
-spec rate([pos_integer()], pos_integer()) -> {float(), [{pos_integer(), binary()}]}.
rate(Numbers, Agents) ->
    Events = bench_runs:events(Numbers),
    Before = bench_app:stat(next_offset),
    Started = bench_figures:now_us(),
    Recorded = share(Numbers, Agents, fun(Agent, Number) -> {Number, record(Agent, Number)} end),
    %% A query answers for all that was sealed before it.
    {ok, [_]} = seb_reasoning:find(competency, ?COMPETENCY, #{limit => 1}),
    Micros = bench_figures:now_us() - Started,
    Events = bench_app:stat(synced_offset) - Before,
    {bench_figures:per_second(Events, Micros), Recorded}.


-spec parallel([fun(() -> Result)]) -> [Result].
parallel(Funs) ->
    Parent = self(),
    Pids = [ spawn_link(fun() -> Parent ! {self(), Fun()} end) || Fun <- Funs ],
    [ receive {Pid, Result} -> Result end || Pid <- Pids ].


-spec sealed_runs() -> non_neg_integer().
sealed_runs() ->
    {ok, Ids} = seb_reasoning:find(competency, ?COMPETENCY),
    length(Ids).


%% To within the millisecond of a timer.
-spec sleep_until(number()) -> ok.
sleep_until(Time) ->
    case trunc((Time - bench_figures:now_us()) / 1000) of
        Millis when Millis > 0 -> timer:sleep(Millis);
        _ -> ok
    end.
