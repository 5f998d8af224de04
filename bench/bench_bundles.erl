%% The peak resident memory of exporting, verifying and importing one large bundle, from Erlang and
%% with the command. Each figure is of a new process, and includes the bundle's own text.
%%
%% BENCH_BUNDLE_MB: the size of each bundle. SEB_REASONING_BIN: the command.
-module(bench_bundles).

-export([run/1]).

%% What a bundle holds around each step.
-define(STEP_OVERHEAD, 193).
-define(LARGE_STEP,    15_000_000).


-spec run(file:filename()) -> ok.
run(Scratch) ->
    Bytes = 1_000_000 * bench:setting("BENCH_BUNDLE_MB", 225),
    lists:foreach(fun(Shape) -> measure(filename:join(Scratch, Shape), Shape, Bytes) end,
                  [small_steps, large_steps, small_values]).


measure(Dir, Shape, Bytes) ->
    [Source, File, Copy] = [ filename:join(Dir, Name) || Name <- ["source", "bundle.json", "copy"] ],
    {Id, Key} = record(Source, step(Shape), Bytes),
    Read = fun() -> {ok, Text} = file:read_file(File), Text end,
    Export = fun() -> {ok, Text} = seb_reasoning:export(Id, json), ok = file:write_file(File, Text, [raw]) end,
    Trusting = #{data_dir => Copy, trusted_keys => [Key]},
    FromErlang = [in_vm(#{data_dir => Source}, Export),
                  in_vm(Trusting, fun() -> {ok, #{trusted := true}} = seb_reasoning:verify(Read()) end),
                  in_vm(Trusting, fun() -> {ok, Id} = seb_reasoning:import(Read()) end)],
    ok = file:del_dir_r(Copy),
    FromCommand = [in_command(["--data-dir", Source, "export", Id]),
                   in_command(["verify", "--key", Key, File]),
                   in_command(["--data-dir", Copy, "import", "--key", Key, File])],
    Size = bench_os:bytes(File),
    [ io:format("~s of ~b MB (~s), ~s: peak ~b MB, ~.2f times the bundle~n",
                [Action, Size div 1_000_000, Shape, Way, Peak div 1_000_000, Peak / Size])
      || {Way, Peaks} <- [{"Erlang", FromErlang}, {"command", FromCommand}],
         {Action, Peak} <- lists:zip([export, verify, import], Peaks) ],
    ok = file:del_dir_r(Dir).


step(small_steps) ->
    <<"{\"content\":\"ab\",\"type\":\"Thought\"}">>;
step(large_steps) ->
    <<"{\"content\":\"", (base64:encode(rand:bytes(?LARGE_STEP * 3 div 4)))/binary, "\",\"type\":\"Thought\"}">>;
step(small_values) ->
    <<"{\"result\":[", (binary:copy(<<"0,">>, ?LARGE_STEP div 2))/binary, "0],\"type\":\"ToolResult\"}">>.


record(Dir, Step, Bytes) ->
    ok = bench_app:start(Dir, #{}),
    {ok, Run} = seb_reasoning:start_trace(#{}),
    Count = max(1, round(Bytes / (byte_size(Step) + ?STEP_OVERHEAD))),
    lists:foreach(fun(_) -> {ok, _} = seb_reasoning:emit_step(Run, Step) end, lists:seq(1, Count)),
    {ok, Id} = seb_reasoning:finalize(Run),
    {ok, Key} = seb_reasoning:public_key(),
    ok = bench_app:stop(),
    {Id, Key}.


in_vm(Settings, Fun) ->
    #{os_pid := OsPid} = Vm = other_vm:start([], Settings),
    _ = other_vm:call(Vm, Fun),
    Peak = bench_os:peak_resident_bytes(OsPid),
    ok = other_vm:stop(Vm),
    Peak.


in_command(Args) ->
    Port = open_port({spawn_executable, "/bin/sh"},
                     [exit_status, {args, ["-c", "exec \"$SEB_REASONING_BIN\" \"$@\" > /dev/null", "sh" | Args]}]),
    {os_pid, OsPid} = erlang:port_info(Port, os_pid),
    watch(Port, integer_to_list(OsPid), 0).


%% The system forgets a peak when its process ends, so it is read every millisecond until then.
watch(Port, OsPid, Peak) ->
    receive
        {Port, {exit_status, Status}} ->
            0 = Status,
            Peak
    after
        1 ->
            watch(Port, OsPid, peak_or(Peak, OsPid))
    end.


peak_or(Earlier, OsPid) ->
    try
        bench_os:peak_resident_bytes(OsPid)
    catch
        error:{badmatch, _} -> Earlier
    end.
