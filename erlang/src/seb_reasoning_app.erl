%% @private
-module(seb_reasoning_app).
-behaviour(application).

-export([start/2, stop/1]).


-spec start(application:start_type(), term()) -> {ok, pid()} | {error, term()}.
start(_Type, _Args) ->
    case seb_reasoning_sup:start_link() of
        {error, {shutdown, {failed_to_start_child, seb_reasoning_store, Reason}}} -> {error, Reason};
        Result -> Result
    end.


-spec stop(term()) -> ok.
stop(_State) -> ok.
