-module(seb_host_text_tests).

-include_lib("eunit/include/eunit.hrl").


control_characters_are_spelled_out_test() ->
    ?assertEqual("a\\x{1B}[2J\\x{0}\\x{D}\\x{A}\\x{9B}\\x{202E}é😀",
                 seb_host_text:harmless(<<"a\e[2J\0\r\n", 16#9B/utf8, 16#202E/utf8, "é😀"/utf8>>)).


a_step_cannot_clear_the_screen_test() ->
    ?assertEqual("Conclude            \\x{1B}[2Jdone (confidence 1)", conclusion(<<"\e[2Jdone">>)).


bytes_that_are_not_text_are_shown_as_stored_test() ->
    ?assertEqual("Conclude            {\"$bytes\":\"/xs=\"} (confidence 1)", conclusion(<<255, 27>>)).


other_step_types_are_shown_as_json_test() ->
    ?assertEqual("Message             {\"content\":\"\\u001b\\x{9B}\"}",
                 seb_host_text:step(#{<<"type">> => <<"Message">>, <<"content">> => <<27, 16#9B/utf8>>})).


conclusion(Text) ->
    seb_host_text:step(#{<<"type">> => <<"Conclude">>, <<"conclusion">> => Text, <<"confidence">> => 1}).
