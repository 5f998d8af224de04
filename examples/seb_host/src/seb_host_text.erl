%% @doc Puts steps into words that are safe to print on a terminal.
-module(seb_host_text).

-export([step/1, short/1, harmless/1]).


%% @doc One line for a decoded step.
-spec step(#{binary() => term()}) -> string().
step(#{<<"type">> := Type} = Step) ->
    harmless([string:pad(name(Type), 19), $\s, details(Type, Step)]).


name(<<"arcpx.mirror.critique.v1">>) -> "Critique";
name(<<"arcpx.mirror.spent.v1">>) -> "Spent";
name(Type) -> Type.


%% @doc Enough of a trace id to tell traces apart.
-spec short(binary()) -> string().
short(TraceId) ->
    harmless(string:slice(TraceId, 0, 8)).


%% @doc Spells out the characters with which text could move the cursor or reorder a line.
-spec harmless(unicode:chardata()) -> string().
harmless(Text) ->
    lists:flatmap(fun visible/1, unicode:characters_to_list(Text)).


visible(C) when C < 16#20; C >= 16#7F, C =< 16#9F; C >= 16#2028, C =< 16#202E; C >= 16#2066, C =< 16#2069 ->
    lists:flatten(io_lib:format("\\x{~.16B}", [C]));
visible(C) ->
    [C].


details(<<"Retrieve">>, #{<<"symbol">> := Symbol, <<"source">> := Source}) ->
    [text(Symbol), " from ", text(Source)];
details(<<"Verify">>, #{<<"target">> := Target, <<"method">> := Method, <<"valid">> := Valid}) ->
    [text(Target), " by ", text(Method), either(Valid, ": valid", ": invalid")];
details(<<"ApplyRule">>, #{<<"rule_id">> := Rule, <<"conclusion">> := Conclusion}) ->
    [text(Rule), ": ", text(Conclusion)];
details(<<"CheckAuthorization">>, #{<<"principal">> := Who, <<"action">> := Action} = Step) ->
    #{<<"resource">> := Resource, <<"allowed">> := Allowed} = Step,
    [text(Who), either(Allowed, " may ", " may not "), text(Action), $\s, text(Resource)];
details(<<"Conclude">>, #{<<"conclusion">> := Conclusion, <<"confidence">> := Confidence}) ->
    [text(Conclusion), " (confidence ", text(Confidence), ")"];
details(<<"Challenge">>, #{<<"target_trace_id">> := Target, <<"counter_evidence">> := Evidence}) ->
    [short(Target), ": ", text(Evidence)];
details(<<"Rebuttal">>, #{<<"challenge_trace_id">> := Challenge, <<"response">> := Response}) ->
    [short(Challenge), ": ", text(Response)];
details(<<"Compose">>, #{<<"sub_trace_ids">> := Ids, <<"composition_rule">> := Rule}) ->
    [lists:join(" + ", [ short(Id) || Id <- Ids ]), ": ", text(Rule)];
details(<<"Thought">>, #{<<"content">> := Content}) ->
    text(Content);
details(<<"arcpx.mirror.critique.v1">>, #{<<"severity">> := Severity, <<"step_index">> := Index, <<"summary">> := Summary}) ->
    [text(Severity), " on step ", text(Index), ": ", text(Summary)];
details(<<"arcpx.mirror.spent.v1">>, #{<<"tokens_used">> := Used, <<"budget">> := Budget}) ->
    [text(Used), " of ", text(Budget), " tokens"];
details(_Type, Step) ->
    text(maps:remove(<<"type">>, Step)).


either(true, Yes, _No) -> Yes;
either(false, _Yes, No) -> No.


%% A field can hold any JSON value, or bytes that are not UTF-8.
text(Value) ->
    case is_binary(Value) andalso unicode:characters_to_binary(Value) =:= Value of
        true ->
            Value;
        false ->
            {ok, Json} = seb_reasoning:canonical_json(Value),
            Json
    end.
