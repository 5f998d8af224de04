%% One directory at two sizes: writes, reads, restarts after kill -9, memory and disk. The
%% application runs in another VM, where bench_scale_probe does the measuring.
%%
%% BENCH_SMALL, BENCH_LARGE: the sizes, in events. BENCH_WINDOW: the last events before each size,
%% over which writing is timed. BENCH_SAMPLES: reads of each kind.
-module(bench_scale).

-export([run/1]).

-import(bench_figures, [median/1, mib/1]).

%% No call into the other VM may outlast other_vm's time-out.
-define(EVENTS_A_CALL, 250_000).
-define(KILLS,         3).
-define(FIGURES,
        [{rate, "write rate", "events/s"},
         {page, "first page of a symbol query", "us"},
         {get_trace, "get_trace", "us"},
         {proof, "json export with its proof", "us"},
         {start, "start after kill -9", "ms"},
         {answer, "start and first query after kill -9", "ms"},
         {rest, "resident above the bare VM, at rest", "MiB"},
         {peak, "resident above the bare VM, peak", "MiB"},
         {disk, "directory", "MiB"}]).


-spec run(file:filename()) -> ok.
run(Scratch) ->
    Dir = filename:join(Scratch, "data"),
    ok = file:write_file(runs_file(Dir), term_to_binary(bench_runs:read())),
    {Small, Known} = measure(Dir, bench:setting("BENCH_SMALL", 1_000_000), []),
    {Large, _} = measure(Dir, bench:setting("BENCH_LARGE", 10_000_000), Known),
    io:format("large over small:~n"),
    lists:foreach(fun({Key, Label, _}) -> io:format("  ~s: ~.2f~n", [Label, maps:get(Key, Large) / maps:get(Key, Small)]) end,
                  ?FIGURES).


%% Known is an even sample of the traces so far, each with the number of its run.
measure(Dir, Size, KnownBefore) ->
    {Vm, Bare} = boot(Dir),
    _ = probe(Vm, start, []),
    Window = bench:setting("BENCH_WINDOW", 500_000),
    Grown = grow(Vm, Size - Window),
    From = events(Vm),
    From < Size orelse error({already_holds, From, events}),
    {Rate, Latest} = probe(Vm, write, [Size - From]),
    Events = events(Vm),
    Known = Latest ++ Grown ++ KnownBefore,
    Reads = probe(Vm, read, [pick(Known), pick(Known)]),
    Rest = probe(Vm, resident_at_rest, []) - Bare,
    Disk = bench_os:bytes(Dir),
    {Restarts, Peaks} = kill_and_restart(Dir, {Vm, Bare}, ?KILLS),
    Figures = Reads#{
                rate => Rate,
                start => median([ Start || {Start, _} <- Restarts ]) / 1000,
                answer => median([ Answer || {_, Answer} <- Restarts ]) / 1000,
                rest => mib(Rest),
                peak => mib(lists:max(Peaks)),
                disk => mib(Disk)
               },
    io:format("at ~b events (writes timed over the last ~b):~n", [Events, Events - From]),
    lists:foreach(fun({Key, Label, Unit}) -> io:format("  ~s: ~.1f ~s~n", [Label, maps:get(Key, Figures), Unit]) end, ?FIGURES),
    {Figures, Known}.


%% The bare VM has neither the NIF nor the runs, so their few MiB count against the application.
boot(Dir) ->
    Vm = other_vm:boot(["-kernel", "logger_level", "error"], #{data_dir => Dir}),
    Bare = probe(Vm, resident_at_rest, []),
    ok = probe(Vm, install_runs, [runs_file(Dir)]),
    {Vm, Bare}.


%% Parsing the runs there, or sending them, would leave garbage in its resident memory.
runs_file(Dir) -> Dir ++ ".runs".


grow(Vm, Size) ->
    case Size - events(Vm) of
        Missing when Missing > 0 ->
            {_Rate, Known} = probe(Vm, write, [min(Missing, ?EVENTS_A_CALL)]),
            Known ++ grow(Vm, Size);
        _ ->
            []
    end.


%% Gives the times of each restart, and the peak memory of each VM.
kill_and_restart(_Dir, {Vm, Bare}, 0) ->
    Peak = peak(Vm, Bare),
    ok = other_vm:stop(Vm),
    {[], [Peak]};
kill_and_restart(Dir, {Vm, Bare}, Kills) ->
    Synced = probe(Vm, start_load, []),
    Peak = peak(Vm, Bare),
    ok = other_vm:kill(Vm),
    {Next, _} = Booted = boot(Dir),
    Restart = probe(Next, restart, [Synced]),
    {Restarts, Peaks} = kill_and_restart(Dir, Booted, Kills - 1),
    {[Restart | Restarts], [Peak | Peaks]}.


pick(Known) ->
    Shuffled = lists:sort([ {rand:uniform(), Trace} || Trace <- Known ]),
    [ Trace || {_, Trace} <- lists:sublist(Shuffled, bench:setting("BENCH_SAMPLES", 500)) ].


peak(#{os_pid := OsPid}, Bare) -> bench_os:peak_resident_bytes(OsPid) - Bare.


events(Vm) -> other_vm:call(Vm, bench_app, stat, [next_offset]).


probe(Vm, Function, Args) -> other_vm:call(Vm, bench_scale_probe, Function, Args).
