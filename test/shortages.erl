%% VMs that can really run out of file descriptors or of disk. Every batch of theirs begins a segment.
-module(shortages).

-export([start_vm/2, begin_shortage/2, end_shortage/1]).


%% The data directory is `data' under Dir, which only that VM can see if its disk is the shortage.
start_vm(descriptors, Dir) ->
    start(["sh", "-c", "ulimit -n 256 && exec \"$@\"", "sh"], Dir);
start_vm(disk, Dir) ->
    start(["unshare", "-rm", "sh", "-c", "mount -t tmpfs -o size=24m none \"$0\" && exec \"$@\"", Dir], Dir).


start(Command, Dir) ->
    ok = filelib:ensure_path(Dir),
    Vm = other_vm:start_through(Command, #{data_dir => filename:join(Dir, "data"), segment_bytes => 1}),
    %% With no descriptor, no module can be loaded.
    ok = other_vm:call(Vm, code, ensure_modules_loaded, [[?MODULE, support]]),
    Vm.


%% These two run in that VM, in one process.
begin_shortage(descriptors, _Dir) ->
    {descriptors, open_all([])};
begin_shortage(disk, Dir) ->
    Filler = filename:join(Dir, "filler"),
    {error, enospc} = file:write_file(Filler, binary:copy(<<1>>, 25 bsl 20)),
    {disk, Filler}.


end_shortage({descriptors, Files}) -> lists:foreach(fun(File) -> ok = file:close(File) end, Files);
end_shortage({disk, Filler}) -> ok = file:delete(Filler).


open_all(Files) ->
    case file:open("/dev/null", [read, raw]) of
        {ok, File} -> open_all([File | Files]);
        {error, emfile} -> Files
    end.
