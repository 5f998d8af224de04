%% @doc Runs clingo as a port, and gives the one model of a program or the reason that there is none.
-module(seb_clingo).

-export([solve/2, string/1]).

-export_type([failure/0]).

-type failure() :: {Kind :: atom(), Detail :: binary()}.

-define(MAX_OUTPUT_BYTES, 1048576).
-define(DETAIL_BYTES,     2000).
-define(REAP_MS,          1000).

%% Text output, one atom a line: clingo 5.4's JSON loses the escapes of quotes and backslashes.
%% A second model is asked for only to learn that there is one.
-define(ARGS, ["--verbose=0", "--out-ifs=\\n", "--models=2"]).

%% Shown once in every model, so that models can be counted.
-define(MARK, "seb_model").


%% @doc The lines that clingo prints for the only model of `RuleFile' and `Facts', warnings included.
-spec solve(file:filename_all(), iodata()) -> {ok, [binary()]} | {error, failure()}.
solve(RuleFile, Facts) ->
    %% A process of its own ends the engine and removes the facts even if the caller is killed.
    Caller = self(),
    {Pid, Ref} = spawn_monitor(fun() -> Caller ! {self(), attempt(RuleFile, Facts)} end),
    receive
        {Pid, Result} ->
            demonitor(Ref, [flush]),
            Result;
        {'DOWN', Ref, process, Pid, Reason} ->
            {error, {engine_failed, describe(Reason)}}
    end.


%% @doc Text, which must have no NUL, as a clingo string. clingo has these three escapes and no other.
-spec string(binary()) -> binary().
string(Text) ->
    <<$", << <<(escape(Byte))/binary>> || <<Byte>> <= Text >>/binary, $">>.


escape($\\) -> <<"\\\\">>;
escape($") -> <<"\\\"">>;
escape($\n) -> <<"\\n">>;
escape(Byte) -> <<Byte>>.


attempt(RuleFile, Facts) ->
    try
        Name = application:get_env(seb_host, clingo, "clingo"),
        %% clingo would read a directory as an empty program.
        case {os:find_executable(Name), filelib:is_regular(RuleFile)} of
            {false, _} -> {error, {engine_missing, describe(Name)}};
            {_, false} -> {error, {broken_rules, <<"no such file: ", (describe(RuleFile))/binary>>}};
            {Engine, true} -> with_file([Facts, "#show " ?MARK ".\n"], fun(File) -> run(Engine, [RuleFile, File]) end)
        end
    catch
        error:Reason -> {error, {engine_failed, describe(Reason)}}
    end.


%% A port cannot close the program's input and still read its output, so the facts go in a file.
with_file(Content, Use) ->
    Name = io_lib:format("seb_clingo-~s-~b-~b", [os:getpid(), os:system_time(), erlang:unique_integer([positive])]),
    Dir = filename:join(os:getenv("TMPDIR", "/tmp"), Name),
    File = filename:join(Dir, "facts.lp"),
    ok = file:make_dir(Dir),
    try
        ok = file:change_mode(Dir, 8#700),
        ok = file:write_file(File, Content, [exclusive]),
        Use(File)
    after
        file:del_dir_r(Dir)
    end.


run(Engine, Files) ->
    Timer = erlang:start_timer(application:get_env(seb_host, clingo_timeout, 5000), self(), engine),
    %% An absolute name cannot be taken for an option.
    Args = ?ARGS ++ [ filename:absname(File) || File <- Files ],
    Port = open_port({spawn_executable, Engine}, [{args, Args}, binary, exit_status, stderr_to_stdout]),
    collect(Port, Timer, <<>>).


collect(Port, _Timer, Output) when byte_size(Output) > ?MAX_OUTPUT_BYTES ->
    kill(Port),
    {error, {too_much_output, excerpt(Output)}};
collect(Port, Timer, Output) ->
    receive
        {Port, {data, Data}} ->
            collect(Port, Timer, <<Output/binary, Data/binary>>);
        {Port, {exit_status, Status}} ->
            outcome(Status, Output);
        {timeout, Timer, engine} ->
            kill(Port),
            {error, {engine_timeout, excerpt(Output)}}
    end.


%% Closing the port would leave a busy engine running.
kill(Port) ->
    case erlang:port_info(Port, os_pid) of
        {os_pid, OsPid} ->
            _ = os:cmd("kill -KILL " ++ integer_to_list(OsPid)),
            receive
                {Port, {exit_status, _}} -> ok
            after
                ?REAP_MS ->
                    ok
            end;
        undefined ->
            ok
    end.


%% 10 is "a model was found", 20 "the search is complete", and 30 both.
outcome(Status, Output) when Status =:= 10; Status =:= 30 ->
    Lines = binary:split(Output, <<"\n">>, [global, trim_all]),
    case lists:partition(fun(Line) -> Line =:= <<?MARK>> orelse Line =:= <<"SATISFIABLE">> end, Lines) of
        {[<<?MARK>>, <<"SATISFIABLE">>], Shown} -> {ok, Shown};
        {[<<?MARK>>, <<?MARK>> | _], _} -> {error, {several_models, excerpt(Output)}};
        _ -> {error, {engine_failed, excerpt(Output)}}
    end;
outcome(20, Output) ->
    {error, {no_model, excerpt(Output)}};
outcome(65, Output) ->
    {error, {broken_rules, excerpt(Output)}};
outcome(Status, Output) ->
    {error, {engine_failed, <<"exit status ", (integer_to_binary(Status))/binary, "\n", (excerpt(Output))/binary>>}}.


excerpt(Output) ->
    binary:part(Output, 0, min(byte_size(Output), ?DETAIL_BYTES)).


describe(Term) ->
    unicode:characters_to_binary(seb_reasoning:format_error(Term)).
