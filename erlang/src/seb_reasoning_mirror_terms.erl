%% @private
%% Whether a user's term may go to another process. A copy shares nothing, so a term of forty cells
%% that each hold the next twice would take terabytes, in a call that nothing can interrupt.
-module(seb_reasoning_mirror_terms).

-export([is_copyable/1]).

%% Roughly the words of a copy.
-define(MAX_WORDS, (1 bsl 24)).
%% A longer binary is not copied.
-define(HEAP_BINARY_BYTES, 64).


-spec is_copyable(term()) -> boolean().
is_copyable(Term) -> left(Term, ?MAX_WORDS) >= 0.


left(_, Words) when Words < 0 -> Words;
left([Head | Tail], Words) -> left(Tail, left(Head, Words - 2));
left(Term, Words) when Term =:= []; is_atom(Term); is_float(Term); is_pid(Term); is_port(Term); is_reference(Term) -> Words;
left(Integer, Words) when is_integer(Integer), abs(Integer) < 1 bsl 59 -> Words;
left(Integer, Words) when is_integer(Integer) -> Words - erlang:external_size(Integer) div 8;
left(Bits, Words) when is_bitstring(Bits) -> Words - 2 - min(byte_size(Bits), ?HEAP_BINARY_BYTES) div 8;
left(Tuple, Words) when is_tuple(Tuple) -> elements(Tuple, tuple_size(Tuple), Words - 1);
left(Map, Words) when is_map(Map) -> pairs(maps:next(maps:iterator(Map)), Words - 4);
left(Fun, Words) when is_function(Fun) -> left(element(2, erlang:fun_info(Fun, env)), Words - 4);
left(Other, Words) -> left(fields(records, Other), Words - 2).


elements(_, Index, Words) when Index =:= 0; Words < 0 -> Words;
elements(Tuple, Index, Words) -> elements(Tuple, Index - 1, left(element(Index, Tuple), Words - 1)).


pairs({Key, Value, Rest}, Words) when Words >= 0 -> pairs(maps:next(Rest), left(Value, left(Key, Words - 2)));
pairs(_, Words) -> Words.


%% A native record. The module is an argument because OTP has it only from 29 on.
fields(Records, Record) -> [ Records:get(Name, Record) || Name <- Records:get_field_names(Record) ].
