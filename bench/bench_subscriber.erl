%% A process that takes batches of events, and counts them.
-module(bench_subscriber).

-export([start/0, start/1, subscribe/1, await/2]).

-define(TIMEOUT_MS, 120_000).


-spec start() -> pid().
start() -> start(fun(_Batch) -> ok end).


-spec start(fun(([map()]) -> ok)) -> pid().
start(OnBatch) -> spawn_link(fun() -> count(OnBatch, 0, unknown) end).


-spec subscribe(pid()) -> ok.
subscribe(Subscriber) ->
    {ok, _} = seb_reasoning:subscribe(<<"reasoning/*">>, live, #{pid => Subscriber, batch => 1000, window => 20000}),
    ok.


%% Waits until it has had exactly this many events, and ends it.
-spec await(pid(), non_neg_integer()) -> ok.
await(Subscriber, Events) ->
    Subscriber ! {expect, Events, self()},
    receive
        {Subscriber, Seen} ->
            Events = Seen,
            ok
    after
        ?TIMEOUT_MS ->
            error({events_missing, Events})
    end.


count(_OnBatch, Seen, {Expected, Waiter}) when Seen >= Expected -> Waiter ! {self(), Seen};
count(OnBatch, Seen, Goal) ->
    receive
        {seb_reasoning, _, Batch} when is_list(Batch) ->
            ok = OnBatch(Batch),
            count(OnBatch, Seen + length(Batch), Goal);
        {expect, Events, Waiter} ->
            count(OnBatch, Seen, {Events, Waiter})
    end.
