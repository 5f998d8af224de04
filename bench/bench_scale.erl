%% A log at two sizes: writes, reads, restarts after kill -9, memory and disk. The application runs
%% in another VM, where bench_scale_probe does the measuring. A machine's speed drifts, so each
%% round measures a copy of the small log and then one of the large.
%%
%% BENCH_SMALL, BENCH_LARGE: the sizes, in events. BENCH_WINDOW: the last events before each size,
%% over which writing is timed. BENCH_ROUNDS. BENCH_SAMPLES: reads of each kind.
-module(bench_scale).

-export([run/1]).

-import(bench_figures, [median/1, mib/1]).

%% No call into the other VM may outlast other_vm's time-out.
-define(EVENTS_A_CALL, 250_000).
-define(KILLS,         3).
-define(FIGURES,
        [{rate, "write rate, events/s"},
         {page, "first page of a symbol query, us"},
         {get_trace, "get_trace, us"},
         {proof, "json export with its proof, us"},
         {start, "start after kill -9, ms"},
         {answer, "start and first query after kill -9, ms"},
         {rest, "resident above the bare VM at rest, MiB"},
         {peak, "resident above the bare VM at its peak, MiB"},
         {disk, "directory, MiB"}]).


-spec run(file:filename()) -> ok.
run(Scratch) ->
    ok = file:write_file(runs_file(Scratch), term_to_binary(bench_runs:read())),
    Sizes = [bench:setting("BENCH_SMALL", 1_000_000), bench:setting("BENCH_LARGE", 10_000_000)],
    Window = bench:setting("BENCH_WINDOW", 500_000),
    Logs = [ prepare(Scratch, Size - Window) || Size <- Sizes ],
    Rounds = [ list_to_tuple([ measure(Scratch, Log, Window) || Log <- Logs ])
               || _ <- lists:seq(1, bench:setting("BENCH_ROUNDS", 5)) ],
    {Small, Large} = lists:unzip(Rounds),
    io:format("~-46s~12b~12b~8s~n", ["events" | Sizes] ++ ["ratio"]),
    lists:foreach(fun({Key, Label}) ->
                          [Few, Many] = [ overall(Key, Figures) || Figures <- [Small, Large] ],
                          io:format("~-46s~12.1f~12.1f~8.2f~n", [Label, Few, Many, Many / Few])
                  end,
                  ?FIGURES).


overall(Key, Rounds) ->
    Values = lists:flatten([ maps:get(Key, Figures) || Figures <- Rounds ]),
    case Key of
        peak -> lists:max(Values);
        _ -> median(Values)
    end.


%% Grows a log and stops cleanly, which packs it. Known is an even sample of its traces.
prepare(Scratch, Size) ->
    Dir = filename:join(Scratch, integer_to_list(Size)),
    {Vm, _} = Booted = boot(Scratch, Dir),
    ok = probe(Vm, start, []),
    Known = grow(Vm, Size),
    Peak = peak(Booted),
    ok = other_vm:stop(Vm),
    #{dir => Dir, known => Known, peak => Peak}.


grow(Vm, Size) ->
    case Size - other_vm:call(Vm, bench_app, stat, [next_offset]) of
        Missing when Missing > 0 ->
            {_Rate, Known} = probe(Vm, write, [min(Missing, ?EVENTS_A_CALL)]),
            Known ++ grow(Vm, Size);
        _ ->
            []
    end.


measure(Scratch, #{dir := Original, known := Known, peak := GrowingPeak}, Window) ->
    Dir = filename:join(Scratch, "copy"),
    ok = copy(Original, Dir),
    {Vm, Bare} = Booted = boot(Scratch, Dir),
    ok = probe(Vm, start, []),
    {Rate, _} = probe(Vm, write, [Window]),
    _ = probe(Vm, resident_at_rest, []),
    Reads = probe(Vm, read, [pick(Known), pick(Known)]),
    Rest = probe(Vm, resident_at_rest, []) - Bare,
    Disk = bench_os:bytes(Dir),
    {Restarts, Peaks} = kill_and_restart(Scratch, Dir, Booted, ?KILLS),
    ok = file:del_dir_r(Dir),
    Reads#{
      rate => Rate,
      start => [ Start / 1000 || {Start, _} <- Restarts ],
      answer => [ Answer / 1000 || {_, Answer} <- Restarts ],
      rest => mib(Rest),
      peak => mib(lists:max([GrowingPeak | Peaks])),
      disk => mib(Disk)
     }.


%% A full segment is never written in place, so a link will do for it.
copy(From, To) ->
    ok = filelib:ensure_path(filename:join(To, "log")),
    Full = lists:droplast(filelib:wildcard("log/*.seg", From)),
    Others = filelib:wildcard("**", From) -- ["log" | Full],
    [ ok = file:make_link(filename:join(From, Name), filename:join(To, Name)) || Name <- Full ],
    [ {ok, _} = file:copy(filename:join(From, Name), filename:join(To, Name)) || Name <- Others ],
    "" = os:cmd("sync"),
    ok.


%% The bare VM has neither the NIF nor the runs, so their few MiB count against the application.
boot(Scratch, Dir) ->
    Vm = other_vm:boot(["-kernel", "logger_level", "error"], #{data_dir => Dir}),
    Bare = probe(Vm, resident_at_rest, []),
    ok = probe(Vm, install_runs, [runs_file(Scratch)]),
    {Vm, Bare}.


%% Parsing the runs there, or sending them, would leave garbage in its resident memory.
runs_file(Scratch) -> filename:join(Scratch, "runs").


%% Gives the times of each restart, and the peak memory of each VM.
kill_and_restart(_Scratch, _Dir, {Vm, _} = Booted, 0) ->
    Peak = peak(Booted),
    ok = other_vm:kill(Vm),
    {[], [Peak]};
kill_and_restart(Scratch, Dir, {Vm, _} = Booted, Kills) ->
    Synced = probe(Vm, start_load, []),
    Peak = peak(Booted),
    ok = other_vm:kill(Vm),
    {Next, _} = Rebooted = boot(Scratch, Dir),
    Restart = probe(Next, restart, [Synced]),
    {Restarts, Peaks} = kill_and_restart(Scratch, Dir, Rebooted, Kills - 1),
    {[Restart | Restarts], [Peak | Peaks]}.


pick(Known) ->
    Shuffled = lists:sort([ {rand:uniform(), Trace} || Trace <- Known ]),
    [ Trace || {_, Trace} <- lists:sublist(Shuffled, bench:setting("BENCH_SAMPLES", 500)) ].


peak({#{os_pid := OsPid}, Bare}) -> bench_os:peak_resident_bytes(OsPid) - Bare.


probe(Vm, Function, Args) -> other_vm:call(Vm, bench_scale_probe, Function, Args).
