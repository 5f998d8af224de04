-module(seb_agent_fsm_tests).

-include_lib("eunit/include/eunit.hrl").


critiques_test_() ->
    {setup, fun seb_reasoning_test:start/0, fun seb_reasoning_test:stop/1, {timeout, 60, fun rebuts_only_a_wrong_warning/0}}.


rebuts_only_a_wrong_warning() ->
    {ok, Agent} = seb_agent_fsm:start_link(agent),
    {ok, Ref} = seb_reasoning:subscribe("reasoning/challenges", live),
    Plan = [#{type => verify, target => <<"a">>, method => <<"checksum">>, valid => true},
            #{type => thought, content => <<"drop b">>, symbols => [<<"b">>]},
            #{type => thought, content => <<"drop a">>, symbols => [<<"a">>]}],
    Run = seb_agent_fsm:reason(agent, <<"run">>, [], Plan),
    [{ok, _}, {ok, Right}, {ok, Wrong}] =
        [ seb_reasoning:critique(Run, Index, #{severity => Severity, summary => "unchecked"}, #{agent_id => mirror})
          || {Index, Severity} <- lists:zip([0, 1, 2], [halt, warn, warn]) ],
    receive
        {seb_reasoning, Ref, #{payload := #{kind := rebuts, target_trace := Rebutted}}} -> ?assertEqual(Wrong, Rebutted)
    end,
    ?assertEqual({ok, unchallenged}, seb_reasoning:standing(Right)),
    %% A critique that comes after the run does not keep the agent from new work.
    ?assertMatch(<<_/binary>>, seb_agent_fsm:reason(agent, <<"next">>, [], [hd(Plan)])),
    gen_statem:stop(Agent).
