%% What the operating system says of a directory and, through Linux's /proc, of a VM.
-module(bench_os).

-export([bytes/1, resident_bytes/0, peak_resident_bytes/1, threads/0, descriptors/0]).


%% The length of a file, or of all files under a directory.
-spec bytes(file:filename()) -> non_neg_integer().
bytes(Path) ->
    case file:list_dir(Path) of
        {ok, Names} -> lists:sum([ bytes(filename:join(Path, Name)) || Name <- Names ]);
        {error, _} -> filelib:file_size(Path)
    end.


-spec resident_bytes() -> non_neg_integer().
resident_bytes() -> 1024 * status("self", "VmRSS").


-spec peak_resident_bytes(string()) -> non_neg_integer().
peak_resident_bytes(OsPid) -> 1024 * status(OsPid, "VmHWM").


-spec threads() -> non_neg_integer().
threads() -> status("self", "Threads").


-spec descriptors() -> non_neg_integer().
descriptors() ->
    {ok, Names} = file:list_dir("/proc/self/fd"),
    length(Names).


status(Process, Field) ->
    {ok, Status} = file:read_file(filename:join(["/proc", Process, "status"])),
    {match, [Digits]} = re:run(Status, ["^", Field, ":\\s*(\\d+)"], [multiline, {capture, all_but_first, binary}]),
    binary_to_integer(Digits).
