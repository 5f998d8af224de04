%% Two nodes and three brokers on loopback, with three replicas. `make bench-cluster' runs it.
-module(cluster_bench).

-export([main/1]).

-import(cluster_nodes, [call/3, eventually/1, run/2, stat/2]).

-define(STREAM,          "seb_reasoning").
-define(SAMPLES_A_ROUND, 200).
-define(PAUSE_MS,        10).


-spec main([string()]) -> no_return().
main([Directory, Rounds]) ->
    Servers = nats_servers:start(3, Directory),
    Nats = #{url => nats_servers:url(Servers), replicas => 3},
    Stopped = [ cluster_nodes:new(Name, Directory) || Name <- ["a", "b"] ],
    [A0, B0] = [ cluster_nodes:trusting(Node, Stopped) || Node <- Stopped ],
    {Events, Traces} = record_backlog(A0, list_to_integer(Rounds)),
    Config = #{name => <<?STREAM>>, subjects => [<<?STREAM ".>">>], num_replicas => 3},
    nats_servers:api(Servers, "STREAM.CREATE." ?STREAM, Config),
    nats_servers:leader(Servers, ?STREAM),

    %% Each side works alone, from its start until it has caught up.
    A = cluster_nodes:start(A0, Nats),
    Relaying = seconds_until(fun() -> stat(A, relay_lag) =:= 0 end),
    #{<<"bytes">> := Bytes, <<"messages">> := Messages} = nats_servers:stream_state(Servers, ?STREAM),
    B = cluster_nodes:start(B0, Nats),
    Importing = seconds_until(fun() -> stat(B, imported) =:= Traces end),
    cluster_nodes:settle([A, B], Servers),
    Delays = lists:sort(delays(A, B, ?SAMPLES_A_ROUND * list_to_integer(Rounds))),

    io:format("~b events of ~b traces; ~b delays~n", [Events, Traces, length(Delays)]),
    [ io:format("~-42s ~10.2f~n", [Name, float(Value)])
      || {Name, Value} <- [{"relayed, events a second", Events / Relaying},
                           {"imported, events a second", Events / Importing},
                           {"stream, bytes an event", Bytes / Events},
                           {"stream, messages an event", Messages / Events},
                           {"emit on A to subscriber on B, median ms", percentile(50, Delays)},
                           {"emit on A to subscriber on B, p99 ms", percentile(99, Delays)}] ],
    lists:foreach(fun cluster_nodes:stop/1, [A, B]),
    nats_servers:stop(Servers),
    halt().


record_backlog(Stopped, Rounds) ->
    Node = cluster_nodes:start(Stopped, undefined),
    Runs = shared_data:tau_bench_runs(),
    Ids = [ {ok, _} = call(Node, record_chat, [Messages, #{}]) || _ <- lists:seq(1, Rounds), {_, Messages} <- Runs ],
    #{next_offset := Events} = call(Node, stats, []),
    cluster_nodes:stop(Node),
    {Events, length(Ids)}.


seconds_until(Holds) ->
    {Microseconds, ok} = timer:tc(fun() -> eventually(Holds) end),
    Microseconds / 1.0e6.


%% Each step of one open trace carries the time of its emit; both VMs read the same clock. The
%% first also waits for the subscription's consumer, and is left out.
delays(A, B, Count) ->
    Listener = run(B, fun() -> spawn(fun() -> listen(Count + 1, []) end) end),
    {ok, _} = call(B, subscribe, ["reasoning/timed", live, #{scope => cluster, types => [step], pid => Listener}]),
    {ok, Run} = call(A, start_trace, [#{agent_id => "timed"}]),
    Emit = fun() -> seb_reasoning:emit_step(Run, cluster_nodes:thought(integer_to_binary(os:system_time(microsecond)))) end,
    [ begin {ok, _} = run(A, Emit), timer:sleep(Pause) end || Pause <- [1000 | lists:duplicate(Count, ?PAUSE_MS)] ],
    run(B, fun() -> Listener ! {delays, self()}, receive {Listener, Delays} -> tl(Delays) end end).


listen(0, Delays) ->
    receive {delays, From} -> From ! {self(), lists:reverse(Delays)} end;
listen(Count, Delays) ->
    receive
        {seb_reasoning, _, #{payload := #{step_json := Json}}} ->
            Now = os:system_time(microsecond),
            {ok, #{<<"content">> := Emitted}} = seb_reasoning:decode_json(Json),
            listen(Count - 1, [(Now - binary_to_integer(Emitted)) / 1000 | Delays])
    end.


percentile(Percent, Sorted) -> lists:nth(ceil(length(Sorted) * Percent / 100), Sorted).
