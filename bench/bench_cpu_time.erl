%% How much processor time each turn of a process on a normal scheduler takes. Unlike the wall clock,
%% that leaves out the time for which the operating system runs another thread on the core.
-module(bench_cpu_time).

-export([turns/2]).

-define(FLAGS, [running, scheduler_id, timestamp, cpu_timestamp]).


%% Gives the number of turns while Fun ran, the longest in microseconds, and how many passed the limit.
-spec turns(fun(() -> term()), number()) -> #{count | longest | over := non_neg_integer()}.
turns(Fun, LimitMicros) ->
    Tracer = spawn_opt(fun() -> count(LimitMicros, #{}, #{count => 0, longest => 0, over => 0}) end,
                       [link, {message_queue_data, off_heap}]),
    _ = erlang:trace(all, true, [{tracer, Tracer} | ?FLAGS]),
    _ = Fun(),
    _ = erlang:trace(all, false, ?FLAGS),
    Delivered = erlang:trace_delivered(all),
    receive {trace_delivered, all, Delivered} -> Tracer ! {report, self()} end,
    receive {Tracer, Totals} -> Totals end.


%% Each scheduler has a clock of its own. The dirty ones are all number 0.
count(Limit, Running, Totals) ->
    receive
        {trace_ts, _Pid, _InOrOut, _Where, 0, _Time} ->
            count(Limit, Running, Totals);
        {trace_ts, Pid, in, _Where, Scheduler, Time} ->
            count(Limit, Running#{Pid => {Scheduler, Time}}, Totals);
        {trace_ts, Pid, out, _Where, Scheduler, Time} ->
            case maps:take(Pid, Running) of
                {{Scheduler, Since}, Others} -> count(Limit, Others, add(timer:now_diff(Time, Since), Limit, Totals));
                _ -> count(Limit, Running, Totals)
            end;
        {report, To} ->
            To ! {self(), Totals}
    end.


add(Micros, Limit, #{count := Count, longest := Longest, over := Over}) ->
    #{count => Count + 1, longest => max(Micros, Longest), over => Over + length([ over || Micros >= Limit ])}.
