%% @doc Decides requests by Datalog rules over recorded reasoning, and records how it decided.
-module(seb_datalog_bridge).

-include_lib("seb_reasoning/include/seb_reasoning.hrl").

-export([authorize/2, default_rules/0]).

-export_type([request/0, decision/0]).

-type request() :: #{
                     principal := unicode:chardata(),
                     action := unicode:chardata(),
                     resource := unicode:chardata(),
                     rests_on := [seb_reasoning:id()]
                    }.
-type decision() :: {allow | deny, #{trace_id := binary(), rules := [binary()]}} |
                    {deny, #{anomaly := atom(), trace_id => binary()}}.
%% An anomaly has no trace only if the store could not record it.

%% Any clingo warning is an anomaly, so what may rightly have no fact is declared. A deny of the
%% wrong arity is shown so that it is refused, not overlooked.
-define(PREAMBLE,
        "#defined rests_on/1. #defined trace/2. #defined step/3. #defined symbol/2.\n"
        "#defined parent/3. #defined standing/2.\n"
        "#defined allow/1. #defined because/2. #defined deny/0. #defined deny/1. #defined deny/2.\n"
        "#show allow/1. #show because/2. #show deny/0. #show deny/1. #show deny/2.\n"
        "#defined deny/3. #defined deny/4. #show deny/3. #show deny/4.\n").


%% @doc Allows a request if a rule allows it, none denies it, and the record of that is on disk.
%% Whatever goes wrong, the answer is `deny'. The record is made as the calling process's agent.
-spec authorize(request(), file:filename_all()) -> decision().
authorize(Request, RuleFile) ->
    try
        Checked = check(Request),
        record(Checked, evaluate(Checked, RuleFile))
    catch
        throw:{Kind, Detail} -> anomaly(Kind, Detail, Request);
        error:Reason -> anomaly(store_failed, sentence(Reason), Request)
    end.


%% @doc The rule file that ships with the application.
-spec default_rules() -> file:filename_all().
default_rules() ->
    filename:join(code:priv_dir(seb_host), "policy.lp").


%%% The request


check(#{principal := Principal, action := Action, resource := Resource, rests_on := Ids}) when length(Ids) >= 0 ->
    #{
      principal => text(Principal),
      action => text(Action),
      resource => text(Resource),
      rests_on => lists:usort([ evidence(Id) || Id <- Ids ])
     };
check(_) ->
    throw({invalid_request, <<"a request has a principal, an action, a resource and a list rests_on">>}).


%% clingo cannot hold a NUL, and any spelling of one would make two names equal.
text(Chars) ->
    Text = try
               unicode:characters_to_binary(Chars)
           catch
               error:badarg -> not_text
           end,
    case is_binary(Text) andalso binary:match(Text, <<0>>) =:= nomatch of
        true -> Text;
        false -> throw({invalid_request, <<"principal, action and resource are Unicode text with no NUL">>})
    end.


%% The facts name a trace by its trace id, even if the request gives its run id.
evidence(Id) ->
    case seb_reasoning:get_trace(Id) of
        {ok, #{status := completed, trace_id := TraceId}} ->
            TraceId;
        {ok, #{status := Status}} ->
            throw({invalid_request, <<"it rests on a trace that is ", (atom_to_binary(Status))/binary>>});
        {error, {Kind, _} = Reason} when Kind =:= not_found; Kind =:= ambiguous; Kind =:= invalid_argument ->
            throw({invalid_request, sentence(Reason)});
        {error, Reason} ->
            error(Reason)
    end.


%%% The rules


%% The rules that fired, as `{allow | deny, Rule, Premises}'.
evaluate(Request, RuleFile) ->
    case seb_clingo:solve(RuleFile, facts(Request)) of
        {ok, Lines} ->
            Atoms = lists:sort([ parse(Line) || Line <- Lines ]),
            [ {Effect, Rule, [ Premise || {because, Of, Premise} <- Atoms, Of =:= Rule ]} || {Effect, Rule} <- Atoms ];
        {error, Failure} ->
            throw(Failure)
    end.


facts(#{principal := Principal, action := Action, resource := Resource, rests_on := Ids}) ->
    [?PREAMBLE,
     fact("request", [Principal, Action, Resource]),
     [ fact("rests_on", [Id]) || Id <- Ids ],
     trace_facts(Ids)].


fact(Name, Texts) ->
    [Name, $(, lists:join($,, [ seb_clingo:string(Text) || Text <- Texts ]), ").\n"].


trace_facts([]) ->
    [];
trace_facts(Ids) ->
    Ancestors = lists:append([ value(seb_reasoning:find(ancestors, Id)) || Id <- Ids ]),
    value(seb_reasoning:export(lists:usort(Ids ++ Ancestors), datalog)).


%% A warning fails here too: a misspelt predicate would otherwise switch a deny rule off.
parse(Line) ->
    Pattern = "^(allow|deny|because)\\(([a-z]\\w*)(?:,(.+))?\\)\\z",
    case re:run(Line, Pattern, [dotall, {capture, all_but_first, binary}]) of
        {match, [<<"allow">>, Rule]} -> {allow, Rule};
        {match, [<<"deny">>, Rule]} -> {deny, Rule};
        {match, [<<"because">>, Rule, Premise]} -> {because, Rule, Premise};
        _ -> throw({broken_rules, Line})
    end.


%%% The record


record(#{rests_on := Ids} = Request, Fired) ->
    {Verdict, Rules} = verdict(Fired),
    Parents = [ {relation(Verdict), Id} || Id <- Ids ],
    RunId = value(seb_reasoning:start_trace(#{competency => authorize, parents => Parents, owner => self()})),
    Applied = [ #{type => apply_rule, rule_id => Rule, premises => Premises, conclusion => Effect}
                || {Effect, Rule, Premises} <- Fired ],
    %% The run id is a symbol that finds this decision alone, however many there have been.
    Decision = (decision_step(Request, Verdict, reason(Rules)))#{symbols => [RunId]},
    lists:foreach(fun({Count, Step}) -> ok = seb_reasoning_emit_step(RunId, Count - 1, Step) end,
                  lists:enumerate(Applied ++ [Decision])),
    TraceId = value(seb_reasoning:finalize(RunId)),
    case lists:member(TraceId, seb_reasoning_query(symbol, RunId)) of
        true -> {Verdict, #{trace_id => TraceId, rules => Rules}};
        false -> throw({store_failed, <<"the decision could not be read back">>})
    end.


verdict(Fired) ->
    case {[ Rule || {allow, Rule, _} <- Fired ], [ Rule || {deny, Rule, _} <- Fired ]} of
        {[_ | _] = Allowing, []} -> {allow, Allowing};
        {_, Denying} -> {deny, Denying}
    end.


%% A permit falls with its evidence. A denial must not be undermined by the dispute that caused it.
relation(allow) -> extends;
relation(deny) -> comments.


reason([]) -> <<"no rule allows it">>;
reason(Rules) -> iolist_to_binary(lists:join(", ", Rules)).


decision_step(Request, Verdict, Reason) ->
    (maps:with([principal, action, resource], Request))#{type => check_authorization, allowed => Verdict =:= allow, reason => Reason}.


anomaly(Kind, Detail, Request) ->
    Record = fun(Steps) -> seb_reasoning_policy:on_policy_anomaly(Kind, #{detail => Detail}, #{steps => Steps}) end,
    %% The denial is recorded with it, unless the request is one that no step can hold.
    Result = case is_map(Request) andalso Record([decision_step(Request, deny, Kind)]) of
                 {ok, _} = Recorded -> Recorded;
                 _ -> Record([])
             end,
    case Result of
        {ok, TraceId} ->
            {deny, #{anomaly => Kind, trace_id => TraceId}};
        {error, Reason} ->
            logger:error("A request was denied (~s) with no record: ~ts", [Kind, sentence(Reason)]),
            {deny, #{anomaly => Kind}}
    end.


value({ok, Value}) -> Value;
value({error, Reason}) -> error(Reason).


sentence(Reason) ->
    unicode:characters_to_binary(seb_reasoning:format_error(Reason)).
