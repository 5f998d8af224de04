%% A scripted chat endpoint on the loopback interface. It tells its owner of each whole request.
-module(mock_chat).

-export([start/1, start_tls/2, requests/0, completion/1, completion/2, response/3]).


%% Gives the URL. Each reply is bytes to send, `hang', or a fun of the request that gives one of
%% those. The last is repeated. The server ends with the caller.
start(Replies) -> start("http://127.0.0.1", gen_tcp, [], Replies).


start_tls(Certificate, Replies) -> start("https://localhost", ssl, Certificate, Replies).


start(Base, Transport, Options, Replies) ->
    {ok, Listener} = Transport:listen(0, [binary, {ip, loopback}, {active, false}, {packet, http_bin} | Options]),
    {ok, {_, Port}} = (control(Transport)):sockname(Listener),
    Owner = self(),
    spawn_link(fun() -> serve(Transport, Listener, Owner, Replies) end),
    Base ++ ":" ++ integer_to_list(Port) ++ "/v1/chat/completions".


control(gen_tcp) -> inet;
control(ssl) -> ssl.


serve(Transport, Listener, Owner, [Reply | Later] = Replies) ->
    case accept(Transport, Listener) of
        {ok, Socket} ->
            Left = try read(Transport, Socket, #{}) of
                       Request ->
                           Owner ! {?MODULE, Request},
                           reply(Transport, Socket, Request, Reply),
                           Later ++ [ Reply || Later =:= [] ]
                   catch
                       error:{badmatch, {error, _}} -> Replies
                   end,
            Transport:close(Socket),
            serve(Transport, Listener, Owner, Left);
        refused ->
            serve(Transport, Listener, Owner, Replies);
        {error, _} ->
            ok
    end.


accept(gen_tcp, Listener) ->
    gen_tcp:accept(Listener);
accept(ssl, Listener) ->
    case ssl:transport_accept(Listener) of
        {ok, Socket} ->
            case ssl:handshake(Socket) of
                {ok, Secure} -> {ok, Secure};
                {error, _} -> refused
            end;
        Error ->
            Error
    end.


read(Transport, Socket, Headers) ->
    {ok, Packet} = Transport:recv(Socket, 0),
    case Packet of
        {http_request, 'POST', {abs_path, <<"/v1/chat/completions">>}, _} ->
            read(Transport, Socket, Headers);
        {http_header, _, Name, _, Value} ->
            read(Transport, Socket, Headers#{Name => Value});
        http_eoh ->
            ok = (control(Transport)):setopts(Socket, [{packet, raw}]),
            {ok, Body} = Transport:recv(Socket, binary_to_integer(maps:get('Content-Length', Headers))),
            #{headers => Headers, body => jiffy:decode(Body, [return_maps]), at => os:system_time(millisecond)}
    end.


reply(Transport, Socket, Request, Fun) when is_function(Fun) -> reply(Transport, Socket, Request, Fun(Request));
reply(Transport, Socket, _Request, hang) -> Transport:recv(Socket, 0);
reply(Transport, Socket, _Request, Bytes) -> Transport:send(Socket, Bytes).


%% Those that have arrived since the last call.
requests() ->
    receive
        {?MODULE, Request} -> [Request | requests()]
    after
        0 ->
            []
    end.


completion(Content) -> completion(Content, #{usage => #{total_tokens => 42}}).


completion(Content, Fields) ->
    Choice = #{message => #{role => assistant, content => Content}, finish_reason => maps:get(finish_reason, Fields, stop)},
    response(200, [], jiffy:encode((maps:with([usage], Fields))#{choices => [Choice]})).


response(Status, Headers, Body) ->
    Lines = [ [Name, ": ", Value, "\r\n"] || {Name, Value} <- [{"Content-Length", integer_to_list(iolist_size(Body))} | Headers] ],
    iolist_to_binary(["HTTP/1.1 ", integer_to_list(Status), " Mock\r\n", Lines, "\r\n", Body]).
