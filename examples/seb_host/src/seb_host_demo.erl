%% @doc The story that `make demo' tells. Every id, standing and count in it comes from the store.
-module(seb_host_demo).

-export([main/0]).

-define(ENTRY, <<"offset_101">>).


-spec main() -> ok.
main() ->
    ok = io:setopts([{encoding, unicode}]),
    io:format("~nseb_reasoning keeps a durable, signed record of how agents reason.~n"
              "One piece of reasoning is a trace. Its standing says how it has fared in argument.~n"
              "A subscriber prints each agent's steps below, live, as they reach the disk.~n"),
    Watcher = seb_host_watcher:start_link(),
    Decisions = decide(Watcher),
    dispute(Watcher, Decisions),
    review(Watcher, Decisions),
    restart(),
    init:stop().


decide(Watcher) ->
    heading("1. The kernel checks a log entry."),
    Check = seb_agent_fsm:reason(kernel_001, <<"check-101">>, [], kernel_steps()),
    seb_host_watcher:await(Watcher, trace_complete),

    heading("2. The policy agent builds on that check, and issues a permit to commit."),
    Permit = seb_agent_fsm:reason(policy_001, <<"permit-101">>, [Check], policy_steps()),
    seb_host_watcher:await(Watcher, trace_complete),
    standings({Check, Permit}),
    {Check, Permit}.


dispute(Watcher, {Check, _Permit} = Decisions) ->
    heading("3. The auditor challenges step 1 of the check. What rests on it is undermined."),
    _ = seb_agent_fsm:challenge(auditor_001, Check, 1, <<"my copy has another hash">>),
    seb_host_watcher:await(Watcher, trace_complete),
    standings(Decisions),

    heading("4. The kernel hears of the challenge and rebuts it. The check is upheld: it stood its test."),
    _ = seb_agent_fsm:rebut(kernel_001, <<"that copy predates the last sync">>),
    seb_host_watcher:await(Watcher, trace_complete),
    standings(Decisions).


review(Watcher, {Check, Permit}) ->
    heading("5. The auditor composes the check and the permit into one finding."),
    _ = seb_agent_fsm:compose(auditor_001, [Check, Permit], <<"verified and authorized">>),
    seb_host_watcher:await(Watcher, trace_complete),

    heading("6. Any agent can ask who reasoned about the entry."),
    Found = seb_agent_fsm:query(auditor_001, symbol, ?ENTRY),
    seb_host_watcher:await(Watcher, query),
    io:format("   => found ~ts~n", [lists:join(", ", [ seb_host_text:short(Id) || Id <- Found ])]).


restart() ->
    heading("7. The application stops and starts again. The traces are read back from disk."),
    ok = application:stop(seb_host),
    ok = application:stop(seb_reasoning),
    {ok, [seb_reasoning, seb_host]} = application:ensure_all_started(seb_host),
    {ok, Traces} = seb_reasoning:find(time_range, {0, os:system_time(microsecond)}),
    row(["trace", "agent", "standing", "steps"]),
    lists:foreach(fun(Id) -> row(describe(Id)) end, Traces),
    io:format("   => ~b traces are still there~n"
              "~nThe agents' code is in examples/seb_host/src/seb_agent_fsm.erl.~n",
              [length(Traces)]).


kernel_steps() ->
    [#{type => retrieve, source => <<"L1::WAL">>, symbol => ?ENTRY, result => #{offset => 101}},
     #{type => verify, target => ?ENTRY, method => <<"prev_hash_chain">>, valid => true},
     #{type => conclude, conclusion => <<"the entry is intact">>, confidence => 0.99}].


policy_steps() ->
    [#{
       type => apply_rule,
       rule_id => <<"commit_if_intact">>,
       premises => [<<"the entry is intact">>],
       conclusion => <<"safe to commit">>
      },
     #{
       type => check_authorization,
       principal => <<"kernel_001">>,
       action => <<"commit">>,
       resource => ?ENTRY,
       allowed => true,
       reason => <<"the kernel owns the log">>
      },
     #{type => conclude, conclusion => <<"the commit is allowed">>, confidence => 0.95}].


describe(Id) ->
    {ok, #{agent_id := Agent, steps := Steps}} = seb_reasoning:get_trace(Id),
    Types = lists:join(", ", [ Type || #{<<"type">> := Type} <- Steps ]),
    [seb_host_text:short(Id), Agent, standing(Id), Types].


standings({Check, Permit}) ->
    io:format("   => the check is ~s, the permit is ~s~n", [standing(Check), standing(Permit)]).


standing(Id) ->
    {ok, Standing} = seb_reasoning:standing(Id),
    atom_to_list(Standing).


row(Cells) ->
    io:format("   ~-9ts ~-12ts ~-13ts ~ts~n", [ seb_host_text:harmless(Cell) || Cell <- Cells ]).


heading(Text) ->
    io:format("~n~s~n", [Text]).
