%% The tau-bench runs as steps. Any positive number names a run: they repeat.
-module(bench_runs).

-export([read/0, install/1, steps/1, all_steps/0, events/1, numbers/2]).

-export_type([step/0]).

-type step() :: #{atom() => term()}.


-spec read() -> [[step()]].
read() ->
    Runs = [ lists:flatmap(fun message_steps/1, Messages) || {_, Messages} <- shared_data:tau_bench_runs() ],
    %% Copied, so that no text is a slice of the whole file.
    binary_to_term(term_to_binary(Runs)).


%% Outside every heap, so that no garbage collection of the input is measured.
-spec install([[step()]]) -> ok.
install(Runs) -> persistent_term:put(?MODULE, list_to_tuple(Runs)).


-spec steps(pos_integer()) -> [step()].
steps(Number) ->
    Runs = persistent_term:get(?MODULE),
    element(Number rem tuple_size(Runs) + 1, Runs).


-spec all_steps() -> [step()].
all_steps() -> lists:append(tuple_to_list(persistent_term:get(?MODULE))).


%% How many events these runs make: a start, the steps and a seal each.
-spec events([pos_integer()]) -> non_neg_integer().
events(Numbers) -> lists:sum([ length(steps(Number)) + 2 || Number <- Numbers ]).


%% The fewest runs from First on that make this many events.
-spec numbers(pos_integer(), integer()) -> [pos_integer()].
numbers(_First, Events) when Events =< 0 -> [];
numbers(First, Events) -> [First | numbers(First + 1, Events - events([First]))].


message_steps(#{<<"role">> := <<"tool">>} = Message) ->
    #{<<"name">> := Tool, <<"tool_call_id">> := Id, <<"content">> := Result} = Message,
    [#{type => <<"ToolResult">>, tool => Tool, call_id => Id, result => Result}];
message_steps(#{<<"role">> := Role, <<"content">> := Content} = Message) ->
    Calls = lists:map(fun call_step/1, maps:get(<<"tool_calls">>, Message, [])),
    case Content of
        null -> Calls;
        _ -> [#{type => <<"Message">>, role => Role, content => Content} | Calls]
    end.


call_step(#{<<"id">> := Id, <<"function">> := #{<<"name">> := Tool, <<"arguments">> := Json}}) ->
    #{type => <<"ToolCall">>, tool => Tool, call_id => Id, args => shared_data:decode(Json)}.
