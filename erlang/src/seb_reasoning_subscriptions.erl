%% @private
%% The table of subscriptions, and the calls that change it from the caller's process.
-module(seb_reasoning_subscriptions).

-export([create_table/0, subscribe/3, subscribe_once/2, unsubscribe/1, grant/2, lookup/1, cancel/1, forget/1]).

-export_type([subscription/0]).

-import(seb_reasoning_call, [invalid/2]).

-type subscription() :: #{id := non_neg_integer(), pid := pid(), paced := boolean(), once := tuple() | undefined}.

%% Rows are `{Ref, subscription()}', and `{{Pid, Partition, Mode}, Ref}' for `subscribe_once/2'.
-define(TABLE, ?MODULE).


-spec create_table() -> ok.
create_table() ->
    ?TABLE = ets:new(?TABLE, [named_table, public]),
    ok.


-spec subscribe(term(), term(), term()) -> {ok, reference()} | seb_reasoning:error().
subscribe(Partition, Mode, Options) -> while_started(fun() -> start(Partition, Mode, Options, undefined) end).


-spec subscribe_once(term(), term()) -> {ok, reference()} | seb_reasoning:error().
subscribe_once(Partition, Mode) when Mode =:= live; Mode =:= summary ->
    case seb_reasoning_call:quick({partition, Partition}) of
        {ok, Name} -> while_started(fun() -> find_or_start(Name, Mode) end);
        Error -> Error
    end;
subscribe_once(Partition, Mode) ->
    subscribe(Partition, Mode, #{}).


-spec unsubscribe(term()) -> ok | seb_reasoning:error().
unsubscribe(Ref) when is_reference(Ref) ->
    %% A subscription ends with the application, so there is then nothing to do.
    _ = while_started(fun() ->
                              case seb_reasoning_followers:is_following(Ref) of
                                  true -> seb_reasoning_followers:unfollow(Ref);
                                  false -> cancel_and_wait(Ref)
                              end
                      end),
    ok;
unsubscribe(_) ->
    not_a_reference().


-spec grant(term(), term()) -> ok | seb_reasoning:error().
grant(Ref, _) when not is_reference(Ref) ->
    not_a_reference();
grant(Ref, Events) when is_integer(Events), Events >= 0 ->
    while_started(fun() -> grant_to(lookup(Ref), min(Events, 1 bsl 62)) end);
grant(_, _) ->
    invalid(<<"the credit">>, <<"must be a whole number, from 0">>).


-spec lookup(reference()) -> subscription() | undefined.
lookup(Ref) ->
    case ets:lookup(?TABLE, Ref) of
        [{Ref, Subscription}] -> Subscription;
        [] -> undefined
    end.


%% Ends a subscription. If it returns `{wait, Done}', `{Done, ok}' follows its last message.
-spec cancel(reference()) -> ok | {wait, reference()}.
cancel(Ref) ->
    Done = make_ref(),
    case lookup(Ref) of
        #{id := Id} ->
            case seb_reasoning_native:unsubscribe(Id, Done) of
                true -> {wait, Done};
                false -> ok
            end;
        undefined ->
            ok
    end.


-spec forget(reference()) -> ok.
forget(Ref) ->
    _ = [ ets:delete_object(?TABLE, {Once, Ref}) || {_, #{once := Once}} <- ets:take(?TABLE, Ref) ],
    ok.


find_or_start(Partition, Mode) ->
    Once = {self(), Partition, Mode},
    case ets:lookup(?TABLE, Once) of
        [{Once, Ref}] -> {ok, Ref};
        [] -> start(Partition, Mode, #{}, Once)
    end.


start(Partition, Mode, Options, Once) ->
    %% The id is chosen here so that the row is there before the first message about it.
    {Ref, Id, Pid} = {make_ref(), seb_reasoning_native:subscription_id(), option(pid, Options, self())},
    Paced = option(active, Options, undefined) =:= undefined,
    %% Anything but a pid is refused below, and may be too large to copy into the table.
    Row = {Ref, #{id => Id, pid => if is_pid(Pid) -> Pid; true -> self() end, paced => Paced, once => Once}},
    Pacer = ets:info(?TABLE, owner),
    ets:insert(?TABLE, [Row | [ {Once, Ref} || Once =/= undefined ]]),
    case seb_reasoning_call:on_disk({subscribe, Id, Partition, Mode, Options, Pid, Ref, Pacer}) of
        ok ->
            seb_reasoning_pacer:watch(Ref),
            {ok, Ref};
        Error ->
            forget(Ref),
            Error
    end.


option(Name, #{} = Options, Default) -> maps:get(Name, seb_reasoning_call:given(Options), Default);
option(_Name, _Options, Default) -> Default.


cancel_and_wait(Ref) ->
    case cancel(Ref) of
        {wait, Done} ->
            receive
                {Done, _} -> ok
            end;
        ok ->
            ok
    end,
    forget(Ref),
    seb_reasoning_pacer:unwatch(Ref).


grant_to(#{paced := true}, _) ->
    invalid(<<"the subscription">>, <<"was not made with the option active">>);
grant_to(#{id := Id}, Events) ->
    _ = seb_reasoning_native:grant(Id, Events),
    ok;
%% It may have ended a moment ago, and its `closed' message says so.
grant_to(undefined, _) ->
    ok.


not_a_reference() -> invalid(<<"the subscription">>, <<"must be a reference">>).


%% The table goes with the application.
while_started(Fun) ->
    try
        Fun()
    catch
        error:badarg -> seb_reasoning_call:not_started()
    end.
