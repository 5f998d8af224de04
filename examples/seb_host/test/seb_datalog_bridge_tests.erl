%% The bridge against real clingo, and against scripts that stand in for one that fails.
-module(seb_datalog_bridge_tests).

-include_lib("eunit/include/eunit.hrl").

-define(CASE(Name), {??Name, {timeout, 60, fun() -> with_store(fun Name/1) end}}).


bridge_test_() ->
    [?CASE(a_challenge_denies_and_a_rebuttal_allows),
     ?CASE(a_dispute_among_the_ancestors_denies),
     ?CASE(a_rebuttal_is_sound_evidence),
     ?CASE(what_no_rule_allows_is_denied),
     ?CASE(awkward_text_stays_text),
     ?CASE(a_bad_request_is_denied),
     ?CASE(bad_rules_deny),
     ?CASE(a_failing_engine_denies),
     ?CASE(a_runaway_engine_is_ended),
     ?CASE(nothing_is_allowed_without_a_record)].


a_challenge_denies_and_a_rebuttal_allows(Store) ->
    Check = trace(#{run_id => <<"check">>}),
    {allow, #{trace_id := Permit, rules := [<<"granted">>]}} = authorize(request([Check])),
    {ok, Challenge} = seb_reasoning:challenge(Check, <<"wrong">>, 0),
    {deny, #{trace_id := Denial, rules := [<<"evidence_in_doubt">>]}} = authorize(request([Check])),
    ?assertMatch({deny, #{rules := [<<"evidence_in_doubt">>]}}, authorize(request([<<"check">>]))),
    ?assertEqual({ok, undermined}, seb_reasoning:standing(Permit)),
    ?assertEqual({ok, unchallenged}, seb_reasoning:standing(Denial)),
    {ok, _} = seb_reasoning:rebut(Challenge, <<"right">>),
    ?assertMatch({allow, _}, authorize(request([Check]))),

    ok = seb_reasoning_test:restart(Store),
    Doubt = <<"standing(\"", Check/binary, "\",disputed)">>,
    ?assertMatch([#{<<"type">> := <<"ApplyRule">>, <<"rule_id">> := <<"granted">>, <<"conclusion">> := <<"allow">>},
                  #{<<"rule_id">> := <<"evidence_in_doubt">>, <<"premises">> := [Doubt], <<"conclusion">> := <<"deny">>},
                  #{<<"type">> := <<"CheckAuthorization">>, <<"allowed">> := false}],
                 steps(Denial)),
    ?assertMatch([_, #{<<"allowed">> := true, <<"resource">> := <<"offset_1">>}], steps(Permit)).


a_dispute_among_the_ancestors_denies(_Store) ->
    Root = trace(#{}),
    Leaf = trace(#{parents => [{extends, Root}]}),
    {ok, _} = seb_reasoning:challenge(Root, <<"wrong">>, 0),
    {deny, #{trace_id := Denial}} = authorize(request([trace(#{}), Leaf])),
    [_, #{<<"premises">> := Premises}, _] = steps(Denial),
    ?assertEqual(lists:sort([<<"standing(\"", Root/binary, "\",disputed)">>, <<"standing(\"", Leaf/binary, "\",undermined)">>]),
                 Premises).


a_rebuttal_is_sound_evidence(_Store) ->
    {ok, Challenge} = seb_reasoning:challenge(trace(#{}), <<"wrong">>, 0),
    {ok, Rebuttal} = seb_reasoning:rebut(Challenge, <<"right">>),
    ?assertMatch({allow, _}, authorize(request([Rebuttal]))).


what_no_rule_allows_is_denied(Store) ->
    Request = request([trace(#{})]),
    ?assertMatch({deny, #{rules := []}}, authorize(Request#{principal := "stranger"})),
    ?assertMatch({deny, #{rules := []}}, authorize(request([]))),
    ?assertMatch({deny, #{rules := []}}, seb_datalog_bridge:authorize(Request, file(Store, ""))).


%% clingo's own Lua gives the bytes that it read, so the check does not depend on our escaping.
awkward_text_stays_text(Store) ->
    Rules = file(Store,
                 "#script (lua)\n"
                 "function hex(s) return (s.string:gsub('.', function(c) return ('%02X'):format(c:byte()) end)) end\n"
                 "#end.\n"
                 "deny(echo). because(echo, (@hex(P), @hex(A), @hex(R))) :- request(P, A, R).\n"
                 "deny(raw). because(raw, X) :- request(P, A, R), X = (P; A; R).\n"),
    Texts = [<<"\",\"\",\"\"). allow(injected). %">>,
             <<"\",\"\"). allow(injected). %">>,
             <<"\"). allow(injected). %">>,
             <<"\\\"). allow(injected). %">>,
             <<"x\nallow(injected)\nseb_model\nSATISFIABLE\n">>,
             <<"ends in \\">>,
             <<"\t\r\e \\t \\n %* #include \"x\". $(x) é😀"/utf8>>,
             <<"4294967297">>,
             <<>>],
    Plain = request([]),
    [ begin
          #{principal := P, action := A, resource := R} = Request = Plain#{Field := Text},
          {deny, #{trace_id := Id, rules := [<<"echo">>, <<"raw">>]}} = seb_datalog_bridge:authorize(Request, Rules),
          Echo = iolist_to_binary(["(\"", lists:join("\",\"", [ binary:encode_hex(T) || T <- [P, A, R] ]), "\")"]),
          ?assertMatch([#{<<"premises">> := [Echo]},
                        #{<<"premises">> := [_, _, _]},
                        #{<<"principal">> := P, <<"action">> := A, <<"resource">> := R}],
                       steps(Id))
      end
      || Field <- [principal, action, resource], Text <- Texts ],
    [ anomaly(invalid_request, authorize(request([Text]))) || Text <- Texts ],
    [ begin
          Evidence = trace(#{agent_id => Text, run_id => Text}),
          ?assertMatch({deny, #{rules := []}}, authorize((request([Evidence]))#{action := <<"erase">>}))
      end
      || Text <- lists:sublist(Texts, 4) ].


a_bad_request_is_denied(_Store) ->
    Good = request([trace(#{})]),
    {ok, Open} = seb_reasoning:start_trace(),
    [ anomaly(invalid_request, authorize(Bad))
      || Bad <- [not_a_map,
                 maps:remove(rests_on, Good),
                 Good#{principal := <<"kernel_001", 0, "x">>},
                 Good#{resource := <<255>>},
                 Good#{resource := 4294967297},
                 Good#{action := {commit}},
                 Good#{rests_on := <<"not a list">>},
                 Good#{rests_on := [self()]},
                 Good#{rests_on := [Open]}] ].


bad_rules_deny(Store) ->
    [ anomaly(Kind, seb_datalog_bridge:authorize(request([]), file(Store, ["allow(all). ", Rules])))
      || {Kind, Rules} <- [{broken_rules, "deny(x) :-"},
                           {broken_rules, "deny(X)."},
                           {broken_rules, "deny(x) :- standng(_, disputed)."},
                           {broken_rules, "deny."},
                           {broken_rules, "deny(x, y)."},
                           {broken_rules, "deny(\"x\")."},
                           {no_model, ":- allow(all)."},
                           {several_models, "{ unshown }."},
                           {too_much_output, "because(all, 1..100000)."}] ],
    Dir = seb_reasoning_test:data_dir(Store),
    [ anomaly(broken_rules, seb_datalog_bridge:authorize(request([]), Path)) || Path <- [Dir, filename:join(Dir, "absent")] ],
    Detail = anomaly(broken_rules, seb_datalog_bridge:authorize(request([]), file(Store, "?!"))),
    ?assertNotEqual(nomatch, string:find(Detail, "error")).


a_failing_engine_denies(Store) ->
    Model = "printf 'allow(all)\\nseb_model\\nSATISFIABLE\\n'; ",
    engine(Store, [Model, "exit 30"]),
    ?assertMatch({allow, _}, authorize(request([]))),
    [ begin
          engine(Store, Script),
          anomaly(engine_failed, authorize(request([])))
      end
      || Script <- [[Model, "exit 0"], [Model, "kill -KILL $$"], "echo 'allow(all)'; exit 30"] ],
    ok = application:set_env(seb_host, clingo, filename:join(seb_reasoning_test:data_dir(Store), "absent")),
    anomaly(engine_missing, authorize(request([]))).


a_runaway_engine_is_ended(Store) ->
    [ begin
          ok = application:set_env(seb_host, clingo_timeout, Timeout),
          engine(Store, ["echo $$; echo \"$5\"; exec ", Program]),
          [OsPid, Facts | _] = string:split(anomaly(Kind, authorize(request([]))), "\n", all),
          ?assertEqual("gone\n", os:cmd(io_lib:format("kill -0 ~b 2>/dev/null || echo gone", [binary_to_integer(OsPid)]))),
          ?assertEqual(<<"facts.lp">>, filename:basename(Facts)),
          ?assertNot(filelib:is_dir(filename:dirname(Facts)))
      end
      || {Kind, Timeout, Program} <- [{engine_timeout, 1000, "sleep 50"}, {too_much_output, 30000, "yes"}] ].


nothing_is_allowed_without_a_record(Store) ->
    Rules = file(Store, "allow(all)."),
    ?assertMatch({allow, _}, seb_datalog_bridge:authorize(request([]), Rules)),
    ok = application:stop(seb_reasoning),
    ?assertEqual({deny, #{anomaly => store_failed}}, seb_datalog_bridge:authorize(request([]), Rules)).


with_store(Test) ->
    Store = seb_reasoning_test:start(),
    try
        Test(Store)
    after
        [ application:unset_env(seb_host, Key) || Key <- [clingo, clingo_timeout] ],
        seb_reasoning_test:stop(Store)
    end.


authorize(Request) ->
    seb_datalog_bridge:authorize(Request, seb_datalog_bridge:default_rules()).


request(Ids) ->
    #{principal => <<"kernel_001">>, action => <<"commit">>, resource => <<"offset_1">>, rests_on => Ids}.


trace(Options) ->
    {ok, Id} = seb_reasoning:record_trace([#{type => thought, content => <<"intact">>}], Options),
    Id.


steps(Id) ->
    {ok, #{status := completed, steps := Steps}} = seb_reasoning:get_trace(Id),
    Steps.


%% Checks that a decision is a denial with this anomaly on record, and gives the recorded detail.
anomaly(Kind, Decision) ->
    ?assertMatch({deny, #{anomaly := Kind, trace_id := _}}, Decision),
    {deny, #{trace_id := Id}} = Decision,
    Name = atom_to_binary(Kind),
    #{<<"kind">> := Name, <<"details">> := #{<<"detail">> := Detail}} = lists:last(steps(Id)),
    Detail.


engine(Store, Script) ->
    Path = file(Store, ["#!/bin/sh\n", Script, "\n"]),
    ok = file:change_mode(Path, 8#700),
    ok = application:set_env(seb_host, clingo, Path).


file(Store, Content) ->
    Path = filename:join(seb_reasoning_test:data_dir(Store), "a file " ++ integer_to_list(erlang:unique_integer([positive]))),
    ok = file:write_file(Path, Content),
    Path.
