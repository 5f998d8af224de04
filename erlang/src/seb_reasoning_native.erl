%% @private
%% The NIFs. A NIF library cannot be upgraded, so this module holds nothing else.
-module(seb_reasoning_native).

-export([call/3, call_on_cpu/3, call_on_disk/3, open/2, close/0, subscription_id/0, grant/2, unsubscribe/2]).

-on_load(load/0).

%% After `wait' and `when_woken', `{Ref, ok | {error, _}}' is sent to the caller.
-type reply() :: {done, term()} | {wait, term()} | {retry, on_cpu | on_disk | shortly | when_woken}.


load() ->
    Priv = case code:priv_dir(seb_reasoning) of
               {error, bad_name} -> filename:join([filename:dirname(code:which(?MODULE)), "..", "priv"]);
               Dir -> Dir
           end,
    erlang:load_nif(filename:join(Priv, "seb_reasoning_nif"), 0).


-spec call(tuple(), reference(), non_neg_integer()) -> reply().
call(_Request, _Ref, _WaitedMs) -> erlang:nif_error(not_loaded).


-spec call_on_cpu(tuple(), reference(), non_neg_integer()) -> reply().
call_on_cpu(_Request, _Ref, _WaitedMs) -> erlang:nif_error(not_loaded).


-spec call_on_disk(tuple(), reference(), non_neg_integer()) -> reply().
call_on_disk(_Request, _Ref, _WaitedMs) -> erlang:nif_error(not_loaded).


-spec open(map(), reference()) -> {ok, [{logger:level() | print, binary()}]} | seb_reasoning:error().
open(_Settings, _Ref) -> erlang:nif_error(not_loaded).


-spec close() -> ok | seb_reasoning:error().
close() -> erlang:nif_error(not_loaded).


-spec subscription_id() -> non_neg_integer().
subscription_id() -> erlang:nif_error(not_loaded).


-spec grant(non_neg_integer(), non_neg_integer()) -> boolean().
grant(_Id, _Events) -> erlang:nif_error(not_loaded).


-spec unsubscribe(non_neg_integer(), reference()) -> boolean().
unsubscribe(_Id, _Ref) -> erlang:nif_error(not_loaded).
