%% @private
%% Makes a request from the caller's own process. All waiting is a `receive' here, never in a NIF.
-module(seb_reasoning_call).

-export([quick/1, on_cpu/1, on_disk/1, caller/0, set_caller/1, given/1, invalid/2, not_started/0]).

-define(AGENT_KEY, '$seb_reasoning_agent').


%% For what is usually small and in memory. The NIF sends the rest to a dirty scheduler.
-spec quick(tuple()) -> term().
quick(Request) -> run(quick, Request, undefined).


-spec on_cpu(tuple()) -> term().
on_cpu(Request) -> run(on_cpu, Request, undefined).


-spec on_disk(tuple()) -> term().
on_disk(Request) -> run(on_disk, Request, undefined).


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
    case native(Where, Request, Ref, waited(Since)) of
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
        {retry, Dirty} ->
            run(Dirty, Request, Since)
    end.


native(quick, Request, Ref, Waited) -> seb_reasoning_native:call(Request, Ref, Waited);
native(on_cpu, Request, Ref, Waited) -> seb_reasoning_native:call_on_cpu(Request, Ref, Waited);
native(on_disk, Request, Ref, Waited) -> seb_reasoning_native:call_on_disk(Request, Ref, Waited).


since(undefined) -> erlang:monotonic_time(millisecond);
since(Since) -> Since.


waited(undefined) -> 0;
waited(Since) -> erlang:monotonic_time(millisecond) - Since.
