%% @private
%% A mirror's accounts, as pure functions. Each effect that writes carries the account to write
%% with it, so that a crash between two effects leaves one that `resume/2' can go on from.
-module(seb_reasoning_mirror_budget).

-export([new/2, resume/2, judged/3, tokens_left/1, next_offset/1, status/1]).

-export_type([state/0, account/0, effect/0]).

%% The most that JSON holds as a number.
-define(IS_TOKENS(N), (is_integer(N) andalso N >= 0 andalso N < 1 bsl 53)).

-type account() :: #{
                     tokens_used := non_neg_integer(),
                     critiques := non_neg_integer(),
                     failures := non_neg_integer(),
                     next_offset := non_neg_integer(),
                     spent := boolean()
                    }.
-opaque state() :: {Budget :: non_neg_integer(), account()}.
-type effect() :: {save, account()} |
                  {critique, map(), account()} |
                  {spent, account()} |
                  {failed, Why :: term()} |
                  read_on |
                  unsubscribe.


-spec new(non_neg_integer(), non_neg_integer()) -> {state(), [effect()]}.
new(Budget, Offset) ->
    Account = #{tokens_used => 0, critiques => 0, failures => 0, next_offset => Offset, spent => false},
    settle(Budget, Account, [{save, Account}]).


-spec resume(non_neg_integer(), account()) -> {state(), [effect()]}.
resume(Budget, #{spent := true, tokens_used := Used} = Account) when Used < Budget ->
    Raised = Account#{spent := false},
    settle(Budget, Raised, [{save, Raised}]);
resume(Budget, Account) ->
    settle(Budget, Account, []).


%% Takes whatever the critic answered to the step at this offset.
-spec judged(non_neg_integer(), term(), state()) -> {state(), [effect()]}.
judged(Offset, Answer, {Budget, Before}) ->
    {Verdict, Tokens} = verdict(Answer),
    Charged = add(tokens_used, Tokens, Before#{next_offset := Offset + 1}),
    case Verdict of
        ok ->
            settle(Budget, Charged, [{save, Charged}]);
        {critique, Critique} ->
            Account = add(critiques, 1, Charged),
            settle(Budget, Account, [{critique, Critique#{tokens_used => Tokens}, Account}]);
        {failed, _} ->
            Account = add(failures, 1, Charged),
            settle(Budget, Account, [Verdict, {save, Account}])
    end.


-spec tokens_left(state()) -> non_neg_integer().
tokens_left({Budget, #{tokens_used := Used}}) -> max(0, Budget - Used).


-spec next_offset(state()) -> non_neg_integer().
next_offset({_, #{next_offset := Offset}}) -> Offset.


-spec status(state()) -> seb_reasoning_mirror:status().
status({_, #{spent := Spent, tokens_used := Used, critiques := Critiques, failures := Failures}}) ->
    #{state => state_name(Spent), tokens_used => Used, critiques => Critiques, failures => Failures}.


state_name(true) -> spent;
state_name(false) -> watching.


settle(Budget, #{tokens_used := Used} = Account, Effects) when Used < Budget ->
    {{Budget, Account}, Effects ++ [read_on]};
settle(Budget, #{spent := true} = Account, Effects) ->
    {{Budget, Account}, Effects ++ [unsubscribe]};
settle(Budget, Account, Effects) ->
    Spent = Account#{spent := true},
    {{Budget, Spent}, Effects ++ [{spent, Spent}, unsubscribe]}.


%% Nonsense is described and not quoted, since it could hold the critic's options.
verdict({ok, Tokens}) when ?IS_TOKENS(Tokens) ->
    {ok, Tokens};
verdict({critique, #{severity := Severity, summary := _} = Critique, Tokens})
  when ?IS_TOKENS(Tokens), (Severity =:= nudge orelse Severity =:= warn orelse Severity =:= halt) ->
    {{critique, maps:with([severity, summary, suggestion], Critique)}, Tokens};
verdict({critique, _, Tokens}) when ?IS_TOKENS(Tokens) ->
    {{failed, malformed_critique}, Tokens};
verdict({error, Reason, Tokens}) when ?IS_TOKENS(Tokens) ->
    {{failed, Reason}, Tokens};
verdict({error, Reason}) ->
    {{failed, Reason}, 0};
verdict(_) ->
    {{failed, malformed_answer}, 0}.


add(Counter, More, Account) -> Account#{Counter := maps:get(Counter, Account) + More}.
