%% A recorder on disk_log (with an ETS index) or on mnesia (disc_copies). Both are favoured: no
%% validation, canonical JSON, hash chain or order across runs, and nothing waits but a seal, after
%% which the subscriber gets the run's events in one message.
-module(bench_otp_recorder).

-export([open/3, record/3, sealed_runs/1, stored_events/1, close/1]).

-export_type([recorder/0]).

-opaque recorder() :: #{store := disk_log | mnesia, key := binary(), subscriber := pid()}.

-define(LOG,   bench_events).
-define(INDEX, bench_index).


-spec open(disk_log | mnesia, file:filename(), pid()) -> recorder().
open(Store, Dir, Subscriber) ->
    ok = filelib:ensure_path(Dir),
    ok = create(Store, Dir),
    {_Public, Key} = crypto:generate_key(eddsa, ed25519),
    #{store => Store, key => Key, subscriber => Subscriber}.


-spec record(recorder(), binary(), pos_integer()) -> binary().
record(#{store := Store, key := Key, subscriber := Subscriber}, Agent, Number) ->
    Steps = bench_runs:steps(Number),
    Run = #{run_id => integer_to_binary(Number), agent_id => Agent},
    Start = append(Store, {Number, start}, event(trace_start, Run, <<>>)),
    Emitted = [ append(Store, {Number, Index}, step_event(Run, Index, Step)) || {Index, Step} <- lists:enumerate(Steps) ],
    Hashes = [ #{index => Index, timestamp => Time, step_hash => Hash}
               || #{timestamp := Time, payload := #{step_index := Index, step_hash := Hash}} <- Emitted ],
    {Trace, Id} = encode_and_hash(Run#{steps => Hashes}),
    Signature = binary:encode_hex(crypto:sign(eddsa, none, Id, [Key, ed25519])),
    Seal = event(trace_complete, Run#{trace_id => Id, signature => Signature}, Trace),
    Terms = [{agent, Agent}, {competency, <<"support">>} | lists:usort([ {symbol, Tool} || #{tool := Tool} <- Steps ])],
    ok = seal(Store, {Number, seal}, Seal, [ {?INDEX, {Kind, Text, Id}, Number} || {Kind, Text} <- Terms ]),
    Subscriber ! {seb_reasoning, Store, [Start | Emitted] ++ [Seal]},
    Id.


%% Mnesia keeps a table in ETS under its own name.
-spec sealed_runs(recorder()) -> non_neg_integer().
sealed_runs(_Recorder) -> ets:select_count(?INDEX, [{{?INDEX, {competency, <<"support">>, '_'}, '_'}, [], [true]}]).


-spec stored_events(recorder()) -> non_neg_integer().
stored_events(#{store := disk_log}) -> count_logged(start, 0);
stored_events(#{store := mnesia}) -> mnesia:table_info(?LOG, size).


-spec close(recorder()) -> ok.
close(#{store := disk_log}) ->
    true = ets:delete(?INDEX),
    ok = disk_log:close(?LOG);
close(#{store := mnesia}) ->
    stopped = mnesia:stop(),
    ok.


create(disk_log, Dir) ->
    ?INDEX = ets:new(?INDEX, [named_table, ordered_set, public, {keypos, 2}, {write_concurrency, true}]),
    {ok, ?LOG} = disk_log:open([{name, ?LOG}, {file, filename:join(Dir, "log")}]),
    ok;
create(mnesia, Dir) ->
    _ = application:load(mnesia),
    %% At the default threshold mnesia spends its time dumping, and reports overload.
    ok = application:set_env([{mnesia, [{dir, Dir}, {dump_log_write_threshold, 50_000}]}]),
    ok = mnesia:create_schema([node()]),
    ok = mnesia:start(),
    {atomic, ok} = mnesia:create_table(?LOG, [{disc_copies, [node()]}]),
    {atomic, ok} = mnesia:create_table(?INDEX, [{disc_copies, [node()]}, {type, ordered_set}]),
    ok.


append(disk_log, Key, Event) ->
    ok = disk_log:alog(?LOG, {Key, Event}),
    Event;
append(mnesia, Key, Event) ->
    ok = mnesia:dirty_write({?LOG, Key, Event}),
    Event.


seal(disk_log, Key, Seal, Rows) ->
    _ = append(disk_log, Key, Seal),
    true = ets:insert(?INDEX, Rows),
    disk_log:sync(?LOG);
seal(mnesia, Key, Seal, Rows) ->
    {atomic, ok} = mnesia:transaction(fun() -> lists:foreach(fun mnesia:write/1, [{?LOG, Key, Seal} | Rows]) end),
    mnesia:sync_log().


step_event(Run, Index, Step) ->
    {Json, Hash} = encode_and_hash(Step),
    event(step, Run#{step_index => Index, step_hash => Hash}, Json).


event(Type, Payload, Body) -> #{type => Type, timestamp => os:system_time(microsecond), payload => Payload, body => Body}.


encode_and_hash(Term) ->
    Json = iolist_to_binary(jiffy:encode(Term)),
    {Json, binary:encode_hex(crypto:hash(sha256, Json))}.


count_logged(Position, Count) ->
    case disk_log:chunk(?LOG, Position) of
        eof -> Count;
        {Next, Terms} when is_list(Terms) -> count_logged(Next, Count + length(Terms))
    end.
