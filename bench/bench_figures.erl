%% Clocks and statistics. Times are in microseconds.
-module(bench_figures).

-export([now_us/0, timed/1, per_second/2, median/1, percentile/2, mib/1]).


-spec now_us() -> float().
now_us() -> erlang:monotonic_time(nanosecond) / 1000.


-spec timed(fun(() -> Result)) -> {float(), Result}.
timed(Fun) ->
    Started = erlang:monotonic_time(nanosecond),
    Result = Fun(),
    {(erlang:monotonic_time(nanosecond) - Started) / 1000, Result}.


-spec per_second(number(), number()) -> float().
per_second(Count, Micros) -> Count * 1.0e6 / Micros.


-spec median([number(), ...]) -> number().
median(Values) -> percentile(50, Values).


%% By nearest rank.
-spec percentile(1..100, [number(), ...]) -> number().
percentile(Percent, Values) -> lists:nth(ceil(length(Values) * Percent / 100), lists:sort(Values)).


-spec mib(number()) -> float().
mib(Bytes) -> Bytes / (1 bsl 20).
