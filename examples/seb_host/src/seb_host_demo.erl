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
    timeline(Decisions),
    restart(),
    mirror(seb_host_watcher:start_link()),
    io:format("~nexamples/seb_host/README.md is a guide to the agents' code and the policy's rules.~n"),
    init:stop().


decide(Watcher) ->
    heading("1. The kernel checks a log entry."),
    Check = seb_agent_fsm:reason(kernel_001, <<"check-101">>, [], kernel_steps()),
    seb_host_watcher:await(Watcher, trace_complete),

    heading("2. The kernel asks to commit the entry, citing that check. The policy agent runs its rules."),
    {Check, ask_to_commit(Watcher, Check)}.


dispute(Watcher, {Check, _Permit} = Decisions) ->
    heading("3. The auditor challenges step 1 of the check. The permit rests on it, and is undermined."),
    _ = seb_agent_fsm:challenge(auditor_001, Check, 1, <<"my copy has another hash">>),
    seb_host_watcher:await(Watcher, trace_complete),
    standings(Decisions),

    heading("4. The kernel asks again. A second rule fires on the disputed check, and a deny wins."),
    _ = ask_to_commit(Watcher, Check),

    heading("5. The kernel rebuts the challenge. The check is upheld: it stood its test."),
    _ = seb_agent_fsm:rebut(kernel_001, <<"that copy predates the last sync">>),
    seb_host_watcher:await(Watcher, trace_complete),
    standings(Decisions),

    heading("6. The kernel asks a third time, under the same rules."),
    _ = ask_to_commit(Watcher, Check),
    ok.


ask_to_commit(Watcher, Check) ->
    Request = #{principal => <<"kernel_001">>, action => <<"commit">>, resource => ?ENTRY, rests_on => [Check]},
    case seb_agent_fsm:authorize(policy_001, Request) of
        {Verdict, #{trace_id := Id, rules := _}} ->
            seb_host_watcher:await(Watcher, trace_complete),
            seb_host_watcher:await(Watcher, query),
            io:format("   => the commit is ~s~n", [maps:get(Verdict, #{allow => "allowed", deny => "denied"})]),
            Id;
        {deny, #{anomaly := Kind}} ->
            io:format("   => the commit is denied, because clingo could not decide: ~s~n", [Kind]),
            halt(1)
    end.


review(Watcher, {Check, Permit}) ->
    heading("7. The auditor composes the check and the permit into one finding."),
    _ = seb_agent_fsm:compose(auditor_001, [Check, Permit], <<"verified and authorized">>),
    seb_host_watcher:await(Watcher, trace_complete),

    heading("8. Any agent can ask who reasoned about the entry."),
    Found = seb_agent_fsm:query(auditor_001, symbol, ?ENTRY),
    seb_host_watcher:await(Watcher, query),
    io:format("   => found ~ts~n", [lists:join(", ", [ seb_host_text:short(Id) || Id <- Found ])]).


timeline({Check, _Permit}) ->
    heading("9. A trace can be drawn. This timeline shows how long each step of the check took."),
    {ok, Timeline} = seb_reasoning:export(Check, timeline),
    lists:foreach(fun(Line) -> io:format("     ~ts~n", [Line]) end, string:lexemes(Timeline, "\n")).


restart() ->
    heading("10. The application stops and starts again. The traces are read back from disk."),
    ok = application:stop(seb_host),
    ok = application:stop(seb_reasoning),
    {ok, [seb_reasoning, seb_host]} = application:ensure_all_started(seb_host),
    {ok, Traces} = seb_reasoning:find(time_range, {0, os:system_time(microsecond)}),
    row(["trace", "agent", "standing", "steps"]),
    lists:foreach(fun(Id) -> row(describe(Id)) end, Traces),
    io:format("   => ~b traces are still there~n", [length(Traces)]).


mirror(Watcher) ->
    heading("11. A mirror reads the kernel's thoughts. The kernel rebuts a wrong warning, and obeys a halt."),
    Critic = {seb_reasoning_critic_rules, #{rules => mirror_rules(), tokens_per_step => 10}},
    {ok, Mirror} = seb_reasoning_mirror:start_link(#{id => safety, watch => kernel_001, critic => Critic, budget => 30}),
    {halted, Tidy} = seb_agent_fsm:reason(kernel_001, <<"tidy-101">>, [], tidying_plan()),
    await_traces(Watcher, 4),
    {ok, #{step_count := Count}} = seb_reasoning:get_trace(Tidy),
    io:format("   => the kernel stopped after ~b steps, before it truncated the log~n", [Count]),

    heading("12. The mirror's budget runs out on the next thought. The kernel goes on without it."),
    Thoughts = [#{type => thought, content => <<"the log can stay">>}, #{type => thought, content => <<"drop my notes">>}],
    Rest = seb_agent_fsm:reason(kernel_001, <<"rest-101">>, [], Thoughts),
    await_traces(Watcher, 2),
    #{state := State, tokens_used := Tokens, critiques := Critiques} = seb_reasoning_mirror:status(Mirror),
    io:format("   => the mirror is ~s after ~b tokens and ~b critiques; the run is ~s~n", [State, Tokens, Critiques, standing(Rest)]),
    seb_reasoning_mirror:stop(Mirror).


await_traces(Watcher, Count) ->
    lists:foreach(fun(_) -> seb_host_watcher:await(Watcher, trace_complete) end, lists:seq(1, Count)).


mirror_rules() ->
    [#{pattern => "\\bdrop\\b", severity => warn, summary => "drops data unchecked"},
     #{pattern => "\\btruncate\\b", severity => halt, summary => "that would destroy the log"}].


tidying_plan() ->
    [#{type => verify, target => <<"backup_101">>, method => <<"checksum">>, valid => true},
     #{type => thought, content => <<"drop the copy that is backed up">>, symbols => [<<"backup_101">>]},
     #{type => thought, content => <<"truncate the whole log, in a minute">>},
     {work, 60000},
     #{type => tool_call, tool => <<"truncate">>, args => #{}}].


kernel_steps() ->
    [#{type => retrieve, source => <<"L1::WAL">>, symbol => ?ENTRY, result => #{offset => 101}},
     #{type => verify, target => ?ENTRY, method => <<"prev_hash_chain">>, valid => true},
     #{type => conclude, conclusion => <<"the entry is intact">>, confidence => 0.99}].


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
