%% @private
%% The NIFs. A NIF library cannot be upgraded, so this module holds nothing else.
-module(seb_reasoning_native).

-export([call/3, enter_lane/4, call_on_cpu/4, call_on_disk/4]).
-export([open/2, interrupt/0, close/0, finish_closing/0, subscription_id/0, grant/2, unsubscribe/2]).

-export_type([reply/0, scheduler/0]).

-on_load(load/0).

%% After `wait' and `when_woken', `{Ref, ok | {error, _}}' is sent to the caller.
-type reply() :: {done, term()} | {wait, term()} | {retry, scheduler() | too_long | held_up | shortly | when_woken}.
-type scheduler() :: on_cpu | on_disk.
%% A place on a dirty scheduler, for one call.
-type ticket() :: reference().


load() ->
    Priv = case code:priv_dir(seb_reasoning) of
               {error, bad_name} -> filename:join([filename:dirname(code:which(?MODULE)), "..", "priv"]);
               Dir -> Dir
           end,
    erlang:load_nif(filename:join(Priv, "seb_reasoning_nif"), 0).


-spec call(tuple(), reference(), non_neg_integer()) -> reply().
call(_Request, _Ref, _WaitedMs) -> erlang:nif_error(not_loaded).


%% After `wait', `{Ref, scheduler() | stopped}' is sent to the caller.
-spec enter_lane(short | long, scheduler(), {Cpu :: pos_integer(), Io :: pos_integer()}, reference()) -> {scheduler() | wait, ticket()}.
enter_lane(_Lane, _Wanted, _DirtySchedulers, _Ref) -> erlang:nif_error(not_loaded).


-spec call_on_cpu(tuple(), reference(), non_neg_integer(), ticket()) -> reply().
call_on_cpu(_Request, _Ref, _WaitedMs, _Ticket) -> erlang:nif_error(not_loaded).


-spec call_on_disk(tuple(), reference(), non_neg_integer(), ticket()) -> reply().
call_on_disk(_Request, _Ref, _WaitedMs, _Ticket) -> erlang:nif_error(not_loaded).


-spec open(map(), reference()) -> {ok, [{logger:level() | print, binary()}]} | seb_reasoning:error().
open(_Settings, _Ref) -> erlang:nif_error(not_loaded).


%% Interrupting needs no dirty scheduler, and frees those that long reads hold.
-spec close() -> ok | seb_reasoning:error().
close() ->
    ok = interrupt(),
    finish_closing().


-spec interrupt() -> ok.
interrupt() -> erlang:nif_error(not_loaded).


-spec finish_closing() -> ok | seb_reasoning:error().
finish_closing() -> erlang:nif_error(not_loaded).


-spec subscription_id() -> non_neg_integer().
subscription_id() -> erlang:nif_error(not_loaded).


-spec grant(non_neg_integer(), non_neg_integer()) -> boolean().
grant(_Id, _Events) -> erlang:nif_error(not_loaded).


-spec unsubscribe(non_neg_integer(), reference()) -> boolean().
unsubscribe(_Id, _Ref) -> erlang:nif_error(not_loaded).
