%% The part of bench_scale that runs in the application's VM.
-module(bench_scale_probe).

-export([install_runs/1, start/0, write/1, read/2, resident_at_rest/0, start_load/0, restart/1]).

-import(bench_figures, [median/1, timed/1]).

-type known() :: {Run :: pos_integer(), TraceId :: binary()}.

-define(AGENTS, 64).
-define(PAGE,   100).
%% More than half of the runs call this tool, so 6,000 events fill a page.
-define(SYMBOL, <<"get_reservation_details">>).
%% No divisor of the number of runs, so that each of them is in the sample.
-define(KEEP_ONE_IN, 7).
-define(LOAD_MS,     2000).


-spec install_runs(file:filename()) -> ok.
install_runs(File) ->
    {ok, Runs} = file:read_file(File),
    bench_runs:install(binary_to_term(Runs)).


-spec start() -> ok.
start() ->
    {ok, _} = application:ensure_all_started(seb_reasoning),
    ok.


%% Records at least this many events. Gives their rate, and a sample of the traces.
-spec write(pos_integer()) -> {float(), [known()]}.
write(Wanted) ->
    Numbers = bench_runs:numbers(1, Wanted),
    {Rate, Recorded} = bench_load:rate(Numbers, ?AGENTS),
    {Rate, [ Trace || {Number, _} = Trace <- Recorded, Number rem ?KEEP_ONE_IN =:= 0 ]}.


%% Two samples, so that one kind of read does not fill a cache for the other.
-spec read([known()], [known()]) -> #{page | get_trace | proof => float()}.
read(ToGet, ToProve) ->
    #{
      page => median([ page() || _ <- ToGet ]),
      get_trace => median(lists:map(fun get_trace/1, ToGet)),
      proof => median(lists:map(fun proof/1, ToProve))
     }.


-spec resident_at_rest() -> non_neg_integer().
resident_at_rest() ->
    lists:foreach(fun erlang:garbage_collect/1, processes()),
    timer:sleep(1000),
    bench_os:resident_bytes().


%% Leaves agents writing, and gives how many events are on disk so far.
-spec start_load() -> pos_integer().
start_load() ->
    _ = process_flag(priority, high),
    Before = bench_app:stat(synced_offset),
    Deadline = bench_figures:now_us() + 60.0e6,
    _ = [ spawn(bench_load, record_until, [Agent, Deadline]) || Agent <- lists:seq(1, ?AGENTS) ],
    %% At random, so that kills fall anywhere between two writes of the index.
    timer:sleep(?LOAD_MS + rand:uniform(1000)),
    Synced = bench_app:stat(synced_offset),
    true = Synced > Before,
    Synced.


%% The times until the application has started and until it has answered a query.
-spec restart(pos_integer()) -> {float(), float()}.
restart(Synced) ->
    {Start, ok} = timed(fun start/0),
    Query = page(),
    true = bench_app:stat(next_offset) >= Synced,
    {Start, Start + Query}.


page() ->
    {Micros, {ok, Ids}} = timed(fun() -> seb_reasoning:find(symbol, ?SYMBOL, #{limit => ?PAGE}) end),
    ?PAGE = length(Ids),
    Micros.


get_trace({Number, Id}) ->
    {Micros, {ok, #{trace_id := Id, steps := Steps}}} = timed(fun() -> seb_reasoning:get_trace(Id) end),
    {ok, Json} = seb_reasoning:canonical_json(bench_runs:steps(Number)),
    {ok, Json} = seb_reasoning:canonical_json(Steps),
    Micros.


proof({_Number, Id}) ->
    {Micros, {ok, Bundle}} = timed(fun() -> seb_reasoning:export(Id, json) end),
    {ok, #{trace_id := Id}} = seb_reasoning:verify(Bundle),
    Micros.
