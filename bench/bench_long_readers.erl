%% How long others wait beside callers that each read for minutes: the VM's own file call, small
%% calls of the library, and `application:stop/1'.
%%
%% BENCH_READERS: the number of long readers.
-module(bench_long_readers).

-export([run/1]).

-import(bench_figures, [timed/1]).

-define(SAMPLES, 200).


-spec run(file:filename()) -> ok.
run(Scratch) ->
    ok = bench_app:start(filename:join(Scratch, "data"), #{}),
    Chat = [#{role => user, content => <<"hello">>}],
    {ok, Small} = seb_reasoning:record_chat(Chat),
    Calls = [{"file:read_file_info", fun() -> file:read_file_info(Scratch) end},
             {"get_trace", fun() -> seb_reasoning:get_trace(Small) end},
             {"record_chat", fun() -> seb_reasoning:record_chat(Chat) end}],
    report("alone", Calls),

    Count = bench:setting("BENCH_READERS", 20),
    Readers = start_readers(Count),
    report(io_lib:format("beside ~b long readers", [Count]), Calls),
    {Micros, ok} = timed(fun bench_app:stop/0),
    io:format("application:stop beside ~b long readers: ~.1f ms~n", [Count, Micros / 1000]),
    lists:foreach(fun(Monitor) -> receive {'DOWN', Monitor, _, _, Why} -> normal = Why end end, Readers).


%% Each reads one large trace over and over, until the stop interrupts it.
start_readers(Count) ->
    {ok, Id} = seb_reasoning:record_trace([#{type => thought, content => binary:copy(<<"x">>, 5 bsl 20)}], #{}),
    Read = fun() ->
                   {error, {not_started, _}} = seb_reasoning:export(lists:duplicate(20_000, Id), timeline, #{max_trace_level => public_safe})
           end,
    [ element(2, spawn_monitor(Read)) || _ <- lists:seq(1, Count) ].


report(Label, Calls) ->
    lists:foreach(fun({Name, Call}) ->
                          Times = [ begin {Micros, {ok, _}} = timed(Call), Micros / 1000 end || _ <- lists:seq(1, ?SAMPLES) ],
                          io:format("~s ~s: median ~.2f ms, worst ~.1f ms~n", [Name, Label, bench_figures:median(Times), lists:max(Times)])
                  end,
                  Calls).
