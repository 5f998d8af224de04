%% @doc An agent that records its reasoning through the five entry points of the protocol.
%%
%% It is `idle', `reasoning' one step at a time, or `challenged': another agent has disputed one
%% of its traces, and it takes no new work until it has answered.
%%
%% It follows the critiques of its latest run, and never waits for one. It stops on `halt', and
%% rebuts a `warn' that it can show to be wrong.
-module(seb_agent_fsm).

-behaviour(gen_statem).

-include_lib("seb_reasoning/include/seb_reasoning.hrl").

-export([start_link/1, reason/4, authorize/2, challenge/4, rebut/2, compose/3, query/3]).
-export([init/1, callback_mode/0, handle_event/4]).

-type agent() :: atom().
-type id() :: binary().
-type state() :: idle | {reasoning, gen_statem:from(), id()} | {challenged, id()}.
-type data() :: #{challenges := reference(), traces := [id()], following => {reference(), id()}}.
%% A step to record, or milliseconds of slow work.
-type action() :: map() | {work, timeout()}.

%% Stands for the time that real work takes, so that a person can watch the steps arrive.
-define(STEP_MS, 200).


-spec start_link(agent()) -> gen_statem:start_ret().
start_link(Agent) ->
    gen_statem:start_link({local, Agent}, ?MODULE, Agent, []).


%% @doc Carries out `Plan' as the run `RunId', which builds on the traces `Extends'.
-spec reason(agent(), id(), [id()], [action(), ...]) -> id() | {halted, id()}.
reason(Agent, RunId, Extends, [#{} | _] = Plan) ->
    gen_statem:call(Agent, {reason, RunId, Extends, Plan}).


%% @doc Decides a request by the rules that ship with the application.
-spec authorize(agent(), seb_datalog_bridge:request()) -> seb_datalog_bridge:decision().
authorize(Agent, Request) ->
    gen_statem:call(Agent, {authorize, Request}).


-spec challenge(agent(), id(), non_neg_integer(), binary()) -> id().
challenge(Agent, Target, StepIndex, Evidence) ->
    gen_statem:call(Agent, {challenge, Target, StepIndex, Evidence}).


%% @doc Answers the challenge that the agent has received, waiting for one to arrive if need be.
-spec rebut(agent(), binary()) -> id().
rebut(Agent, Response) ->
    gen_statem:call(Agent, {rebut, Response}, 30000).


-spec compose(agent(), [id()], binary()) -> id().
compose(Agent, Traces, Rule) ->
    gen_statem:call(Agent, {compose, Traces, Rule}).


-spec query(agent(), atom(), term()) -> [id()].
query(Agent, Type, Data) ->
    gen_statem:call(Agent, {query, Type, Data}).


-spec callback_mode() -> handle_event_function.
callback_mode() ->
    handle_event_function.


-spec init(agent()) -> {ok, idle, data()}.
init(Agent) ->
    AgentId = atom_to_binary(Agent),
    ok = seb_reasoning:identify(AgentId),
    Ref = seb_reasoning_subscribe("reasoning/challenges", live),
    %% What it said before a restart can still be challenged.
    {ok, Traces} = seb_reasoning:find(agent, AgentId),
    {ok, idle, #{challenges => Ref, traces => Traces}}.


-spec handle_event(gen_statem:event_type(), term(), state(), data()) ->
          gen_statem:event_handler_result(state()).
handle_event({call, From}, {reason, RunId, Extends, [First | Rest]}, idle, Data) ->
    %% Step 0 opens the trace.
    ok = seb_reasoning_emit_step(RunId, 0, First),
    lists:foreach(fun(Parent) -> ok = seb_reasoning:add_parent(RunId, extends, Parent) end, Extends),
    {next_state, {reasoning, From, RunId}, follow(RunId, Data), {state_timeout, ?STEP_MS, {1, Rest}}};
handle_event(state_timeout, {Index, [{work, Milliseconds} | Rest]}, {reasoning, _From, _RunId}, _Data) ->
    {keep_state_and_data, {state_timeout, Milliseconds, {Index, Rest}}};
handle_event(state_timeout, {Index, [Step | Rest]}, {reasoning, _From, RunId}, _Data) ->
    ok = seb_reasoning_emit_step(RunId, Index, Step),
    {keep_state_and_data, {state_timeout, ?STEP_MS, {Index + 1, Rest}}};
handle_event(state_timeout, {_Index, []}, {reasoning, From, RunId}, Data) ->
    {ok, TraceId} = seb_reasoning:finalize(RunId),
    sealed(TraceId, From, Data);
handle_event({call, From}, {authorize, Request}, idle, #{traces := Traces} = Data) ->
    {_Verdict, Record} = Decision = seb_datalog_bridge:authorize(Request, seb_datalog_bridge:default_rules()),
    {keep_state, Data#{traces := [ Id || #{trace_id := Id} <- [Record] ] ++ Traces}, {reply, From, Decision}};
handle_event({call, From}, {challenge, Target, StepIndex, Evidence}, idle, Data) ->
    sealed(seb_reasoning_challenge(Target, Evidence, StepIndex), From, Data);
handle_event({call, From}, {compose, Traces, Rule}, idle, Data) ->
    sealed(seb_reasoning_compose(Traces, Rule), From, Data);
handle_event({call, From}, {query, Type, QueryData}, idle, _Data) ->
    {keep_state_and_data, {reply, From, seb_reasoning_query(Type, QueryData)}};
handle_event({call, From}, {rebut, Response}, {challenged, ChallengeId}, Data) ->
    {ok, TraceId} = seb_reasoning:rebut(ChallengeId, Response),
    sealed(TraceId, From, Data);
handle_event(info, {seb_reasoning_critique, Ref, Critique}, State, #{following := {Ref, RunId}} = Data) ->
    criticised(Critique, RunId, State, Data);
handle_event(info, {seb_reasoning_critique, _OfAnEarlierRun, _Critique}, _State, _Data) ->
    keep_state_and_data;
handle_event(info, {seb_reasoning, Ref, {closed, Reason}}, _State, #{challenges := Ref}) ->
    {stop, {shutdown, Reason}};
handle_event(info, {seb_reasoning, Ref, #{payload := Payload}}, idle, #{challenges := Ref} = Data) ->
    #{kind := Kind, challenge_id := ChallengeId, target_trace := Target} = Payload,
    case Kind =:= challenges andalso lists:member(Target, maps:get(traces, Data)) andalso not is_critique(ChallengeId, Target) of
        true -> {next_state, {challenged, ChallengeId}, Data};
        false -> keep_state_and_data
    end;
handle_event(_Type, _Event, _State, _Data) ->
    {keep_state_and_data, postpone}.


follow(RunId, Data) ->
    _ = [ ok = seb_reasoning:unsubscribe(Old) || #{following := {Old, _}} <- [Data] ],
    {ok, Ref} = seb_reasoning:follow_critiques(RunId),
    Data#{following => {Ref, RunId}}.


criticised(#{severity := halt}, RunId, {reasoning, From, RunId}, #{traces := Traces} = Data) ->
    {ok, TraceId} = seb_reasoning:finalize(RunId),
    {next_state, idle, Data#{traces := [TraceId | Traces]}, {reply, From, {halted, TraceId}}};
criticised(#{severity := warn, step_index := Index, trace_id := CritiqueId}, RunId, _State, #{traces := Traces} = Data) ->
    case verification(RunId, Index) of
        {ok, Response} ->
            {ok, Rebuttal} = seb_reasoning:rebut(CritiqueId, Response),
            {keep_state, Data#{traces := [Rebuttal | Traces]}};
        none ->
            keep_state_and_data
    end;
criticised(_Critique, _RunId, _State, _Data) ->
    keep_state_and_data.


%% This agent holds a warning to be wrong if the step is about something it had already verified.
verification(RunId, Index) ->
    {ok, #{steps := Steps}} = seb_reasoning:get_trace(RunId),
    {Earlier, [Judged | _]} = lists:split(Index, Steps),
    Checks = [ {Nth - 1, Target}
               || {Nth, #{<<"type">> := <<"Verify">>, <<"valid">> := true, <<"target">> := Target}} <- lists:enumerate(Earlier),
                  #{<<"symbols">> := [_ | _] = Symbols} <- [Judged],
                  lists:member(Target, Symbols) ],
    case Checks of
        [{Check, Target} | _] -> {ok, io_lib:format("step ~b verified ~ts", [Check, Target])};
        [] -> none
    end.


%% A warning is a challenge too, but no reason to stop taking work.
is_critique(ChallengeId, Target) ->
    {ok, Critiques} = seb_reasoning:critiques(Target),
    lists:any(fun(#{trace_id := Id}) -> Id =:= ChallengeId end, Critiques).


sealed(TraceId, From, #{traces := Traces} = Data) ->
    {next_state, idle, Data#{traces := [TraceId | Traces]}, {reply, From, TraceId}}.
