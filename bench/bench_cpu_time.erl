%% How much processor time each turn of a process on a normal scheduler takes. Unlike the wall clock,
%% that leaves out the time for which the operating system runs another thread on the core.
-module(bench_cpu_time).

-export([turns/2]).

-define(FLAGS, [running, scheduler_id, timestamp, cpu_timestamp]).


%% Gives the number of turns while Fun ran, and those that reached the limit, as `system_monitor' would.
-spec turns(fun(() -> term()), pos_integer()) -> {non_neg_integer(), [#{timeout | in | out := term()}]}.
turns(Fun, LimitMs) ->
    Tracer = spawn_opt(fun() -> count(LimitMs, #{}, {0, []}) end, [link, {message_queue_data, off_heap}]),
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
        {trace_ts, Pid, in, In, Scheduler, Time} ->
            count(Limit, Running#{Pid => {Scheduler, In, Time}}, Totals);
        {trace_ts, Pid, out, Out, Scheduler, Time} ->
            case maps:take(Pid, Running) of
                {{Scheduler, In, Since}, Others} ->
                    Turn = #{timeout => timer:now_diff(Time, Since) div 1000, in => In, out => Out},
                    count(Limit, Others, add(Turn, Limit, Totals));
                _ ->
                    count(Limit, Running, Totals)
            end;
        {report, To} ->
            To ! {self(), Totals}
    end.


add(#{timeout := Millis}, Limit, {Count, Long}) when Millis < Limit -> {Count + 1, Long};
add(Turn, _Limit, {Count, Long}) -> {Count + 1, [Turn | Long]}.
