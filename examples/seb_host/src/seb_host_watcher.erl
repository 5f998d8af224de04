%% @doc A subscriber that prints every agent's reasoning as it reaches the disk.
-module(seb_host_watcher).

-export([start_link/0, await/2]).


%% @doc Watches until the store stops.
-spec start_link() -> pid().
start_link() ->
    Owner = self(),
    Watcher = spawn_link(fun() -> watch(Owner) end),
    Options = #{pid => Watcher, types => [step, trace_complete, query]},
    {ok, _Ref} = seb_reasoning:subscribe(<<"reasoning/*">>, live, Options),
    Watcher.


%% @doc Waits for the next event of a type to be printed, so that the caller's lines come after it.
-spec await(pid(), trace_complete | query) -> ok.
await(Watcher, Type) ->
    receive
        {Watcher, printed, Type} -> ok
    after
        30000 ->
            error({not_printed, Type})
    end.


watch(Owner) ->
    receive
        {seb_reasoning, _Ref, #{type := Type, payload := Payload}} ->
            Agent = seb_host_text:harmless(maps:get(agent_id, Payload)),
            io:format("   ~ts ~ts~n", [string:pad(Agent, 12), line(Type, Payload)]),
            _ = Type =:= step orelse (Owner ! {self(), printed, Type}),
            watch(Owner);
        {seb_reasoning, _Ref, {closed, _Reason}} ->
            ok
    end.


line(step, #{step_index := Index, step_json := Json}) ->
    {ok, Step} = seb_reasoning:decode_json(Json),
    [integer_to_list(Index), $\s, seb_host_text:step(Step)];
line(trace_complete, #{trace_id := TraceId}) ->
    ["  sealed and signed as trace ", seb_host_text:short(TraceId)];
line(query, #{agent_id := <<"policy_001">>}) ->
    "  reads its decision back before it answers";
line(query, #{query_type := Type, query_data := Data}) ->
    seb_host_text:harmless(io_lib:format("  asks for traces by ~ts ~ts", [Type, Data])).
