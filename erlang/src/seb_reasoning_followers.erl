%% @private
%% Sends critiques to those who follow a trace, from one subscription that lasts while there are any.
-module(seb_reasoning_followers).
-behaviour(gen_server).

-export([start_link/0, follow/1, is_following/1, unfollow/1]).
-export([init/1, handle_call/3, handle_cast/2, handle_info/2]).

-include_lib("kernel/include/logger.hrl").

-import(seb_reasoning_call, [on_disk/1]).

%% Rows are `{Ref, target()}'. A follower's reference is that of its monitor.
-define(TABLE, ?MODULE).

-type target() :: {Origin :: binary(), RunId :: binary()}.

%% `earlier' are the critiques sent at the start, which the subscription may bring again.
-record(follower, {pid :: pid(), id :: seb_reasoning:id(), earlier :: #{binary() => []}}).
-record(state, {subscription :: reference() | undefined, targets = #{} :: #{target() => #{reference() => #follower{}}}}).


-spec start_link() -> gen_server:start_ret().
start_link() -> gen_server:start_link({local, ?MODULE}, ?MODULE, [], []).


-spec follow(term()) -> {ok, reference()} | seb_reasoning:error().
follow(Id) ->
    case on_disk({get_steps, Id, 0, 0}) of
        {ok, {Origin, RunId, []}} -> call({follow, Id, {Origin, RunId}}, seb_reasoning_call:not_started());
        Error -> Error
    end.


-spec is_following(reference()) -> boolean().
is_following(Ref) ->
    try
        ets:member(?TABLE, Ref)
    catch
        error:badarg -> false
    end.


-spec unfollow(reference()) -> ok.
unfollow(Ref) -> call({unfollow, Ref}, ok).


call(Request, IfStopped) ->
    try
        gen_server:call(?MODULE, Request, infinity)
    catch
        exit:_ -> IfStopped
    end.


-spec init([]) -> {ok, #state{}}.
init([]) ->
    ?TABLE = ets:new(?TABLE, [named_table]),
    {ok, #state{}}.


-spec handle_call(term(), gen_server:from(), #state{}) -> {reply, term(), #state{}}.
handle_call({follow, Id, Target}, {Pid, _}, State) ->
    %% The subscription comes first, so that no critique falls between the two.
    case subscribed(State) of
        {ok, Subscribed} -> add(Pid, Id, Target, Subscribed);
        Error -> {reply, Error, State}
    end;
handle_call({unfollow, Ref}, _From, State) ->
    {reply, ok, remove(Ref, State)};
handle_call(_Request, _From, State) ->
    {reply, {error, unknown_call}, State}.


-spec handle_cast(term(), #state{}) -> {noreply, #state{}}.
handle_cast(_Request, State) -> {noreply, State}.


-spec handle_info(term(), #state{}) -> {noreply, #state{}}.
handle_info({seb_reasoning, Ref, #{payload := Payload}}, #state{subscription = Ref, targets = Targets} = State) ->
    maps:foreach(fun(Tag, Follower) -> offer(Payload, Tag, Follower) end, maps:get(target(Payload), Targets, #{})),
    {noreply, State};
handle_info({seb_reasoning, Ref, {closed, Reason}}, #state{subscription = Ref} = State) ->
    ?LOG_ERROR("seb_reasoning can follow critiques no further: ~ts", [seb_reasoning:format_error(Reason)]),
    {noreply, State#state{subscription = undefined}};
handle_info({'DOWN', Ref, process, _Pid, _Reason}, State) ->
    {noreply, remove(Ref, State)};
handle_info(_Other, State) ->
    {noreply, State}.


subscribed(#state{subscription = undefined} = State) ->
    Options = #{types => [step, import_step], step_types => [<<"arcpx.mirror.critique.v1">>]},
    case seb_reasoning:subscribe(<<"reasoning/*">>, live, Options) of
        {ok, Ref} -> {ok, State#state{subscription = Ref}};
        Error -> Error
    end;
subscribed(State) ->
    {ok, State}.


add(Pid, Id, Target, #state{targets = Targets} = State) ->
    case seb_reasoning:critiques(Id) of
        {ok, Critiques} ->
            Ref = monitor(process, Pid),
            ets:insert(?TABLE, {Ref, Target}),
            _ = [ Pid ! {seb_reasoning_critique, Ref, Critique} || Critique <- Critiques ],
            Earlier = maps:from_keys([ TraceId || #{trace_id := TraceId} <- Critiques ], []),
            Others = maps:get(Target, Targets, #{}),
            Followers = Others#{Ref => #follower{pid = Pid, id = Id, earlier = Earlier}},
            {reply, {ok, Ref}, State#state{targets = Targets#{Target => Followers}}};
        Error ->
            {reply, Error, unsubscribe_if_idle(State)}
    end.


remove(Ref, #state{targets = Targets} = State) ->
    case ets:take(?TABLE, Ref) of
        [{Ref, Target}] ->
            demonitor(Ref),
            case maps:remove(Ref, maps:get(Target, Targets)) of
                None when map_size(None) =:= 0 -> unsubscribe_if_idle(State#state{targets = maps:remove(Target, Targets)});
                Others -> State#state{targets = Targets#{Target := Others}}
            end;
        [] ->
            State
    end.


unsubscribe_if_idle(#state{subscription = Ref, targets = Targets}) when is_reference(Ref), map_size(Targets) =:= 0 ->
    ok = seb_reasoning:unsubscribe(Ref),
    #state{};
unsubscribe_if_idle(State) ->
    State.


target(#{step_json := Json}) ->
    case is_binary(Json) andalso seb_reasoning:decode_json(Json) of
        {ok, #{<<"origin">> := Origin, <<"run_id">> := RunId}} -> {Origin, RunId};
        _ -> none
    end.


%% Any agent can emit a step that looks like a critique, so the store has the last word.
offer(#{trace_id := CritiqueId}, Ref, #follower{pid = Pid, id = Id, earlier = Earlier}) ->
    case on_disk({critique_of, Id, CritiqueId}) of
        {ok, #{trace_id := TraceId} = Critique} when not is_map_key(TraceId, Earlier) ->
            Pid ! {seb_reasoning_critique, Ref, Critique};
        _ ->
            ok
    end.
