%% Runs one benchmark: `erl -run bench main NAME SCRATCH_DIR' calls `bench_NAME:run/1' with a new
%% directory there, and exits with 1 if any of its checks fails.
-module(bench).

-export([main/1, setting/2]).


-spec main([string()]) -> no_return().
main([Name, Scratch]) ->
    ok = logger:set_primary_config(level, warning),
    Module = list_to_atom("bench_" ++ Name),
    Dir = filename:absname(filename:join(Scratch, Name ++ "-" ++ os:getpid())),
    ok = filelib:ensure_path(Dir),
    ok = bench_runs:install(bench_runs:read()),
    {Pid, Monitor} = spawn_monitor(fun() -> ok = Module:run(Dir) end),
    receive
        {'DOWN', Monitor, process, Pid, normal} ->
            ok = file:del_dir_r(Dir),
            halt(0);
        {'DOWN', Monitor, process, Pid, Reason} ->
            io:format(standard_error, "~s failed, and left its files in ~ts:~n~tP~n", [Module, Dir, Reason, 40]),
            halt(1)
    end.


%% A size from the environment.
-spec setting(string(), pos_integer()) -> pos_integer().
setting(Variable, Default) ->
    case string:to_integer(os:getenv(Variable, integer_to_list(Default))) of
        {Value, ""} when Value > 0 -> Value;
        _ -> error({not_a_positive_integer, Variable})
    end.
