%% @private The LLM critic's POST: verified TLS, a deadline, bounded retries and a bounded reply.
%% httpc's own errors can quote the request, key and all, so each is reduced to atoms.
-module(seb_reasoning_critic_http).

-export([start/0, new_hold/0, post/1]).

%% A release that does not use this critic leaves these out, and relx would warn of each.
-ignore_xref([{httpc, request, 5}, {httpc, cancel_request, 2}, {httpd_util, convert_request_date, 1}, {inets, start, 2}]).
-ignore_xref([{public_key, cacerts_get, 0}, {public_key, pkix_verify_hostname_match_fun, 1}]).

%% The monotonic millisecond before which the server asked for no request. Each step has a process
%% of its own, so this is shared.
-type hold() :: atomics:atomics_ref().
-type request() :: #{
                     url := string(),
                     body := binary(),
                     key := binary() | none,
                     deadline := integer(),
                     hold := hold(),
                     retries := non_neg_integer(),
                     cacertfile => string()
                    }.

-define(PROFILE,         seb_reasoning_critic_llm).
-define(MAX_REPLY_BYTES, 1_048_576).
-define(FIRST_PAUSE_MS,  200).
%% Any number may be sent, and an atomic has 64 bits.
-define(LONGEST_HOLD_MS, (1 bsl 60)).


-spec start() -> ok | {error, {cannot_start, inets | ssl}}.
start() ->
    ok = seb_reasoning_critic_log_filter:install(),
    case [ App || App <- [inets, ssl], element(1, application:ensure_all_started(App)) =/= ok ] of
        [] ->
            case inets:start(httpc, [{profile, ?PROFILE}]) of
                {ok, _} -> ok;
                {error, {already_started, _}} -> ok;
                {error, _} -> {error, {cannot_start, inets}}
            end;
        [App | _] ->
            {error, {cannot_start, App}}
    end.


-spec new_hold() -> hold().
new_hold() ->
    Hold = atomics:new(1, []),
    hold_for(Hold, 0),
    Hold.


hold_for(Hold, Ms) -> atomics:put(Hold, 1, erlang:monotonic_time(millisecond) + max(0, min(Ms, ?LONGEST_HOLD_MS))).


%% @doc `unfinished' means that the server got the request and may have worked on it.
-spec post(request()) -> {ok, binary()} | {unfinished, atom()} | {error, term()}.
post(#{hold := Hold} = Request) ->
    Wait = atomics:get(Hold, 1) - erlang:monotonic_time(millisecond),
    case Wait > 0 andalso Wait >= time_left(Request) of
        true ->
            {error, rate_limited};
        false ->
            timer:sleep(max(0, Wait)),
            send(Request)
    end.


send(#{retries := Retries} = Request) ->
    case {start(), tls(Request)} of
        {ok, {ok, Tls}} -> attempts(Request#{tls => Tls}, Retries + 1, ?FIRST_PAUSE_MS);
        {ok, Error} -> Error;
        {Error, _} -> Error
    end.


tls(Request) ->
    try trusted(Request) of
        Trusted ->
            {ok, [Trusted,
                  {verify, verify_peer},
                  {customize_hostname_check, [{match_fun, public_key:pkix_verify_hostname_match_fun(https)}]},
                  %% A resumed session is not verified, and may have been made under other trust.
                  {reuse_sessions, false}]}
    catch
        error:_ -> {error, no_system_certificates}
    end.


trusted(#{url := "http:" ++ _}) -> {cacerts, []};
trusted(#{cacertfile := File}) -> {cacertfile, File};
trusted(#{}) -> {cacerts, public_key:cacerts_get()}.


attempts(#{hold := Hold} = Request, Allowed, Pause) ->
    case attempt(Request, Allowed) of
        {{retry, Reason, Asked}, Sent} ->
            hold_for(Hold, Asked),
            Left = Allowed - max(Sent, 1),
            Wait = max(Asked, Pause div 2 + rand:uniform(Pause div 2)),
            case Left > 0 andalso Wait < time_left(Request) of
                true ->
                    timer:sleep(Wait),
                    attempts(Request, Left, 2 * Pause);
                false ->
                    {error, Reason}
            end;
        {{unfinished, Reason}, 0} ->
            {error, Reason};
        {Result, _Sent} ->
            Result
    end.


%% The outcome, and how many times the body was sent.
attempt(#{url := Url, body := Body, key := Key, tls := Tls} = Request, Allowed) ->
    Alias = alias(),
    Sent = atomics:new(1, []),
    %% No connection is kept: httpc would share it with critics that trust other certificates.
    Headers = [{"connection", "close"}, {"content-length", integer_to_list(byte_size(Body))}] ++
        [ {"authorization", "Bearer " ++ binary_to_list(Key)} || Key =/= none ],
    Post = {Url, Headers, "application/json", {sender(Alias, Sent, Allowed, Request), Body}},
    Http = [{ssl, Tls}, {autoredirect, false}, {timeout, max(1, time_left(Request))}],
    Delivery = [{sync, false}, {stream, self}, {receiver, fun(Message) -> Alias ! {Alias, Message} end}],
    Outcome = try httpc:request(post, Post, Http, Delivery, ?PROFILE) of
                  {ok, Id} -> await(Id, Alias, Request);
                  {error, _} -> {error, request_failed}
              catch
                  _:_ -> {error, request_failed}
              end,
    unalias(Alias),
    flush(Alias),
    {Outcome, atomics:exchange(Sent, 1, Allowed)}.


%% By itself httpc repeats a request for ever while the answer is 503 with a short Retry-After,
%% even one that was cancelled. It calls this for the body each time, so here that can be ended.
sender(Alias, Sent, Allowed, Request) ->
    Caller = self(),
    fun(sent) ->
            eof;
       (Body) ->
            case atomics:add_get(Sent, 1, 1) =< Allowed andalso time_left(Request) > 0 andalso is_process_alive(Caller) of
                true ->
                    {ok, Body, sent};
                false ->
                    Alias ! {Alias, {not_sent, atomics:get(Sent, 1)}},
                    exit(normal)
            end
    end.


await(Id, Alias, Request) ->
    Outcome = collect(Alias, Request, waiting),
    _ = httpc:cancel_request(Id, ?PROFILE),
    Outcome.


%% httpc streams the body of a success, and gives any other reply whole.
collect(_Alias, _Request, Body) when byte_size(Body) > ?MAX_REPLY_BYTES ->
    {unfinished, reply_too_large};
collect(Alias, Request, Body) ->
    receive
        {Alias, {_, stream_start, _}} -> collect(Alias, Request, <<>>);
        {Alias, {_, stream, More}} -> collect(Alias, Request, <<Body/binary, More/binary>>);
        {Alias, {_, stream_end, _}} -> {ok, Body};
        {Alias, {not_sent, 1}} -> {error, timeout};
        {Alias, {not_sent, _}} -> {error, {http_status, 503}};
        {Alias, {_, {error, timeout}}} -> {unfinished, timeout};
        {Alias, {_, {error, _}}} when is_binary(Body) -> {unfinished, cut_off};
        {Alias, {_, {error, Reason}}} -> failure(Reason);
        {Alias, {_, {{_, Status, _}, Headers, _}}} -> refusal(Status, Headers)
    after
        max(0, time_left(Request)) ->
            {unfinished, timeout}
    end.


flush(Alias) ->
    receive
        {Alias, _} -> flush(Alias)
    after
        0 ->
            ok
    end.


failure({failed_connect, Details}) ->
    case lists:last(Details) of
        {_, _, {tls_alert, {Alert, _}}} when is_atom(Alert) -> {error, {tls, Alert}};
        {_, _, Reason} when is_atom(Reason) -> {retry, {connection, Reason}, 0};
        _ -> {error, {connection, failed}}
    end;
failure(_Reason) ->
    {retry, {connection, broken}, 0}.


refusal(Status, Headers) when Status =:= 429; Status >= 500, Status =< 599 ->
    {retry, {http_status, Status}, 1000 * retry_after(proplists:get_value("retry-after", Headers, "0"))};
refusal(Status, _Headers) ->
    {error, {http_status, Status}}.


%% In seconds; 0 if it is neither a number nor a date.
retry_after(Value) ->
    try
        case string:to_integer(Value) of
            {Seconds, ""} ->
                Seconds;
            _ ->
                calendar:datetime_to_gregorian_seconds(httpd_util:convert_request_date(Value)) -
                calendar:datetime_to_gregorian_seconds(calendar:universal_time())
        end
    catch
        _:_ -> 0
    end.


time_left(#{deadline := Deadline}) -> Deadline - erlang:monotonic_time(millisecond).
