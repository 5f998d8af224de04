%% The application on a directory of its own.
-module(bench_app).

-export([with/3, start/2, stop/0, stat/1]).


%% Runs Fun on a new log under Scratch, and then removes the log.
-spec with(file:filename(), map(), fun(() -> Result)) -> Result.
with(Scratch, Settings, Fun) ->
    Dir = filename:join(Scratch, "data"),
    ok = start(Dir, Settings),
    Result = Fun(),
    ok = stop(),
    ok = file:del_dir_r(Dir),
    Result.


-spec start(file:filename(), map()) -> ok.
start(Dir, Settings) ->
    _ = application:load(seb_reasoning),
    ok = application:set_env([{seb_reasoning, maps:to_list(Settings#{data_dir => Dir})}]),
    {ok, _} = application:ensure_all_started(seb_reasoning),
    ok.


-spec stop() -> ok.
stop() -> ok = application:stop(seb_reasoning).


-spec stat(atom()) -> term().
stat(Name) -> maps:get(Name, seb_reasoning:stats()).
