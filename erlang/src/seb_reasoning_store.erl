%% @private
%% Keeps the store open while the application runs, logs what happens to it, and tells the owners
%% of traces when it has recovered. No call goes through this process.
-module(seb_reasoning_store).
-behaviour(gen_server).

-export([start_link/0]).
-export([init/1, handle_call/3, handle_cast/2, handle_info/2, terminate/2]).

-include_lib("kernel/include/logger.hrl").


-spec start_link() -> gen_server:start_ret().
start_link() -> gen_server:start_link({local, ?MODULE}, ?MODULE, [], []).


-spec init([]) -> {ok, reference()} | {stop, seb_reasoning:reason()}.
init([]) ->
    process_flag(trap_exit, true),
    Ref = make_ref(),
    case seb_reasoning_native:open(settings(), Ref) of
        {ok, Notices} ->
            lists:foreach(fun tell/1, Notices),
            {ok, Ref};
        {error, Reason} ->
            log_error("cannot start", Reason),
            {stop, Reason}
    end.


-spec handle_call(term(), gen_server:from(), reference()) -> {reply, {error, unknown_call}, reference()}.
handle_call(_Request, _From, Ref) -> {reply, {error, unknown_call}, Ref}.


-spec handle_cast(term(), reference()) -> {noreply, reference()}.
handle_cast(_Request, Ref) -> {noreply, Ref}.


%% The store stays open after a failure: what is on disk can still be read.
-spec handle_info(term(), reference()) -> {noreply, reference()}.
handle_info({Ref, {error, Reason}}, Ref) ->
    log_error("records nothing until this has passed", Reason),
    {noreply, Ref};
handle_info({Ref, {owned, Owner, RunId, Fate}}, Ref) ->
    _ = [ Pid ! {seb_reasoning_trace, RunId, Fate} || Pid <- owner(Owner) ],
    {noreply, Ref};
handle_info({Ref, {log, Level, Text}}, Ref) ->
    ?LOG(Level, "seb_reasoning: ~ts", [Text]),
    {noreply, Ref};
handle_info(_Other, Ref) ->
    {noreply, Ref}.


-spec terminate(term(), reference()) -> ok.
terminate(_Why, _Ref) ->
    case seb_reasoning_native:close() of
        ok -> ok;
        {error, Reason} -> log_error("stopped after a failure", Reason)
    end.


%% The store knows an owner as it prints. One on a node that has since gone cannot be read back.
owner(Printed) ->
    try
        [list_to_pid(binary_to_list(Printed))]
    catch
        error:badarg -> []
    end.


settings() ->
    Default = filename:absname("seb_reasoning." ++ atom_to_list(node())),
    Given = seb_reasoning_call:given(maps:from_list(application:get_all_env(seb_reasoning))),
    maps:merge(#{data_dir => Default}, Given).


%% The link holds a token, which must not reach a log.
tell({print, Text}) -> io:format(user, "seb_reasoning: ~ts~n", [Text]);
tell({Level, Text}) -> ?LOG(Level, "seb_reasoning: ~ts", [Text]).


log_error(What, Reason) -> ?LOG_ERROR("seb_reasoning ~ts: ~ts", [What, seb_reasoning:format_error(Reason)]).
