%% @private
%% Where a mirror's steps come from, and how a critique is tied to one.
-module(seb_reasoning_mirror_source).

-export([subscribe/2, read/2, critique/4]).

-import(seb_reasoning_call, [on_disk/1]).

-type options() :: seb_reasoning_mirror_options:checked().


%% It delivers nothing until it is granted credit.
-spec subscribe(options(), non_neg_integer()) -> {ok, reference()} | seb_reasoning:error().
subscribe(#{watch := Agent, step_types := Types}, From) ->
    Only = maps:from_list([ {step_types, Types} || Types =/= all ]),
    seb_reasoning:subscribe(<<"reasoning/", Agent/binary>>, live, Only#{from => From, types => [step], active => 0}).


%% The event's step and those before it, unless it is not to be judged.
-spec read(seb_reasoning:event(), options()) ->
          {ok, seb_reasoning_critic:step(), [seb_reasoning_critic:step() | null]} | skip | seb_reasoning:error().
read(#{payload := #{step_type := <<"arcpx.mirror.", _/binary>>}}, _) ->
    skip;
read(#{payload := #{step_json := null}}, _) ->
    skip;
read(#{payload := #{run_id := RunId, step_index := Index}}, #{history := History} = Options) ->
    case has_had_enough(RunId, Options) orelse on_disk({get_steps, RunId, max(0, Index - History), Index + 1}) of
        true -> skip;
        {ok, {_, _, Steps}} -> split(lists:reverse(Steps));
        {error, {not_found, _}} -> skip;
        Error -> Error
    end.


-spec critique(seb_reasoning:event(), map(), options(), tuple()) -> {ok, seb_reasoning:trace_id()} | seb_reasoning:error().
critique(#{payload := #{run_id := RunId, step_index := Index}}, Critique, #{id := Id}, Change) ->
    on_disk({critique, RunId, Index, Critique, #{}, Id, Change}).


split([#{} = Step | Earlier]) -> {ok, Step, lists:reverse(Earlier)};
split(_Erased) -> skip.


%% The log is asked, so that the count needs no memory and outlives a restart.
has_had_enough(_, #{max_critiques := infinity}) ->
    false;
has_had_enough(RunId, #{id := Id, max_critiques := Most}) ->
    case seb_reasoning:critiques(RunId) of
        {ok, Critiques} -> length([ ours || #{mirror := Mirror} <- Critiques, Mirror =:= Id ]) >= Most;
        {error, _} -> false
    end.
