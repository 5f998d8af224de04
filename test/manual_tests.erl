%% Runs the manual's `erlang' blocks as one shell session a page, in a new store.
%% A block that is a shape or a setting, or needs an outside server, is fenced as `erl' and is not run.
-module(manual_tests).

-include_lib("eunit/include/eunit.hrl").


sessions_test_() ->
    Sessions = [ {Page, Blocks} || Page <- pages(), [_ | _] = Blocks <- [blocks("erlang", Page)] ],
    [?_assertEqual(7, lists:sum([ length(Blocks) || {_, Blocks} <- Sessions ])),
     [ {Page, in_new_store(?_test(run(Blocks)))} || {Page, Blocks} <- Sessions ]].


settings_are_terms_test() ->
    Settings = [ Block || Page <- pages(),
                          Block <- blocks("erl", Page),
                          re:run(Block, "^ *(\\[{seb_reasoning|{deps),", [multiline, unicode]) =/= nomatch ],
    ?assertEqual(5, length(Settings)),
    [ ?assertMatch({_, {ok, _}}, {Block, erl_parse:parse_term(tokens(Block))}) || Block <- Settings ].


in_new_store(Test) ->
    {setup, fun seb_reasoning_test:start/0, fun seb_reasoning_test:stop/1, {spawn, {timeout, 60, Test}}}.


run(Blocks) ->
    Bindings = lists:foldl(fun evaluate/2, erl_eval:new_bindings(), Blocks),
    [ seb_reasoning_mirror:stop(Mirror) || {'Mirror', Mirror} <- erl_eval:bindings(Bindings) ].


evaluate(Block, Bindings) ->
    {ok, Expressions} = erl_parse:parse_exprs(tokens(Block)),
    {value, Value, NewBindings} = erl_eval:exprs(Expressions, Bindings),
    ?assertNotMatch({error, _}, Value),
    NewBindings.


tokens(Block) ->
    {ok, Tokens, _} = erl_scan:string(Block),
    Tokens.


%% rebar3 runs tests in the project's root.
pages() -> ["README.md" | filelib:wildcard("docs/*.md")].


blocks(Language, Page) ->
    {ok, Text} = file:read_file(Page),
    case re:run(Text, ["^ *```", Language, "\n(.*?)^ *```$"], [global, multiline, dotall, unicode, {capture, [1], list}]) of
        {match, Found} -> lists:append(Found);
        nomatch -> []
    end.
