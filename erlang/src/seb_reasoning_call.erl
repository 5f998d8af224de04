%% @private
%% Makes a request from the caller's own process. All waiting is a `receive' here, never in a NIF.
-module(seb_reasoning_call).

-export([quick/1, on_cpu/1, on_disk/1, whole_trace/2, caller/0, set_caller/1, given/1, invalid/2, not_started/0]).

-define(AGENT_KEY, '$seb_reasoning_agent').

%% `tries' is how often a call may run out of time in the short lane through no work of its own.
-record(dirty, {wanted :: seb_reasoning_native:scheduler(), lane = short :: short | long, tries = 4 :: pos_integer()}).


%% For what is usually small and in memory. The NIF sends the rest to a dirty scheduler.
-spec quick(tuple()) -> term().
quick(Request) -> run(quick, Request, undefined).


-spec on_cpu(tuple()) -> term().
on_cpu(Request) -> run(#dirty{wanted = on_cpu}, Request, undefined).


-spec on_disk(tuple()) -> term().
on_disk(Request) -> run(#dirty{wanted = on_disk}, Request, undefined).


%% For a trace that is recorded in one call. A run id or a parent has to be looked up on disk.
-spec whole_trace(tuple(), Options :: term()) -> term().
whole_trace(Request, #{run_id := _}) -> on_cpu(Request);
whole_trace(Request, #{parents := [_ | _]}) -> on_cpu(Request);
whole_trace(Request, _) -> quick(Request).


%% The agent that the calling process identified as.
-spec caller() -> binary() | undefined.
caller() -> get(?AGENT_KEY).


-spec set_caller(binary()) -> ok.
set_caller(AgentId) ->
    put(?AGENT_KEY, AgentId),
    ok.


%% The options that have a value, as the library reads them.
-spec given(map()) -> map().
given(Options) -> maps:filter(fun(_, Value) -> not lists:member(Value, [undefined, nil, null]) end, Options).


%% The same error as the library gives for a wrong argument.
-spec invalid(binary(), binary()) -> {error, {invalid_argument, #{argument := binary(), message := binary()}}}.
invalid(Argument, Problem) ->
    {error, {invalid_argument, #{argument => Argument, message => <<Argument/binary, " ", Problem/binary>>}}}.


-spec not_started() -> {error, {not_started, #{message := binary()}}}.
not_started() -> {error, {not_started, #{message => <<"seb_reasoning is not started">>}}}.


%% The reference is made here so that the `receive' skips the messages already in the mailbox.
run(Where, Request, Since) ->
    Ref = make_ref(),
    case native(Where, Request, Ref, Since) of
        {done, Result} ->
            Result;
        {wait, Result} ->
            receive
                {Ref, ok} -> Result;
                {Ref, Error} -> Error
            end;
        {retry, when_woken} ->
            WaitingSince = since(Since),
            receive
                {Ref, ok} -> run(Where, Request, WaitingSince);
                {Ref, Error} -> Error
            end;
        {retry, shortly} ->
            timer:sleep(1),
            run(Where, Request, Since);
        {retry, Why} ->
            run(next(Why, Where), Request, Since)
    end.


next(held_up, #dirty{tries = Tries} = Where) when Tries > 1 -> Where#dirty{tries = Tries - 1};
next(Why, #dirty{} = Where) when Why =:= held_up; Why =:= too_long -> Where#dirty{lane = long};
%% Only a call that needs no store gets further from here.
next(stopped, _) -> quick;
next(Scheduler, _) -> #dirty{wanted = Scheduler}.


native(quick, Request, Ref, Since) ->
    seb_reasoning_native:call(Request, Ref, waited(Since));
native(#dirty{lane = Lane, wanted = Wanted}, Request, Ref, Since) ->
    case take_place(Lane, Wanted) of
        {on_cpu, Ticket} -> seb_reasoning_native:call_on_cpu(Request, Ref, waited(Since), Ticket);
        {on_disk, Ticket} -> seb_reasoning_native:call_on_disk(Request, Ref, waited(Since), Ticket);
        {stopped, _} -> {retry, stopped}
    end.


take_place(Lane, Wanted) ->
    Schedulers = {erlang:system_info(dirty_cpu_schedulers_online), erlang:system_info(dirty_io_schedulers)},
    Ref = make_ref(),
    case seb_reasoning_native:enter_lane(Lane, Wanted, Schedulers, Ref) of
        {wait, Ticket} ->
            receive
                {Ref, Scheduler} -> {Scheduler, Ticket}
            end;
        Place ->
            Place
    end.


since(undefined) -> erlang:monotonic_time(millisecond);
since(Since) -> Since.


waited(undefined) -> 0;
waited(Since) -> erlang:monotonic_time(millisecond) - Since.
