%% @private When one of httpc's own processes crashes, its report quotes the request. This logger
%% filter takes the API key out of such reports, and leaves every other event as it is.
-module(seb_reasoning_critic_log_filter).

-export([install/0, filter/2]).


-spec install() -> ok.
install() ->
    case logger:add_primary_filter(?MODULE, {fun ?MODULE:filter/2, none}) of
        ok -> ok;
        {error, {already_exist, _}} -> ok
    end.


%% A filter runs in the process that logs.
-spec filter(logger:log_event(), none) -> logger:filter_return().
filter(#{msg := {report, _} = Report} = Event, none) ->
    case is_httpc(get('$initial_call')) of
        true -> Event#{msg := hide(Report)};
        false -> ignore
    end;
filter(_Event, none) ->
    ignore.


is_httpc({supervisor, Module, _}) -> lists:member(Module, [httpc_handler_sup, httpc_profile_sup, httpc_sup]);
is_httpc({Module, _, _}) -> lists:member(Module, [httpc_handler, httpc_manager]);
is_httpc(_) -> false.


hide("Bearer " ++ _) -> "Bearer [API key]";
hide([Head | Tail]) -> [hide(Head) | hide(Tail)];
hide(Tuple) when is_tuple(Tuple) -> list_to_tuple(hide(tuple_to_list(Tuple)));
hide(Map) when is_map(Map) -> maps:map(fun(_, Value) -> hide(Value) end, Map);
hide(Other) -> Other.
