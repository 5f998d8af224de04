%% @doc Record an agent's reasoning, watch it, dispute it and read it back.
%%
%% Every function runs in the caller's process. A refused call records nothing and returns
%% `{error, {Kind, Details}}'; {@link format_error/1} makes a sentence of that.
-module(seb_reasoning).

-export([identify/1,
         start_trace/0, start_trace/1,
         emit_step/2, emit_step/3,
         add_parent/3,
         finalize/1,
         sync/0,
         record_trace/2,
         record_chat/1, record_chat/2]).
-export([challenge/3, challenge/4, rebut/2, rebut/3, compose/2, compose/3, standing/1, verify_narration/2, verify_narration/3]).
-export([critique/3, critique/4, critiques/1, follow_critiques/1]).
-export([subscribe/2, subscribe/3, unsubscribe/1, grant/2]).
-export([find/2, find/3, get_trace/1, export/2, export/3, stats/0]).
-export([verify/1, import/1, public_key/0, rotate_key/0, checkpoint/0, consistency/2, erase/2]).
-export([canonical_json/1, decode_json/1, encode_event/1, decode_event/1, find_cycle/1, format_error/1]).

-export_type([text/0,
              id/0,
              trace_id/0,
              value/0,
              step/0,
              parent_kind/0,
              start_options/0,
              trace/0,
              level/0,
              mode/0,
              subscribe_options/0,
              event/0,
              query_type/0,
              standing/0,
              format/0,
              narration/0,
              critique/0,
              reason/0,
              error/0]).

-import(seb_reasoning_call, [quick/1, on_cpu/1, on_disk/1, whole_trace/2, caller/0]).

-type text() :: unicode:chardata() | atom().
-type id() :: text().
%% A run id or a trace id.
-type trace_id() :: binary().
-type value() :: atom() | number() | binary() | [value()] | #{atom() | binary() => value()}.
-type step() :: #{atom() | binary() => value()} | unicode:chardata().
%% A map, or JSON text.
-type parent_kind() :: extends | challenges | rebuts | composes | comments.
-type level() :: public_safe | workspace_safe | operator_private | restricted | text().
-type start_options() :: #{
                           agent_id => text(),
                           competency => text(),
                           query => value(),
                           parents => [{parent_kind(), id()}],
                           run_id => text(),
                           owner => pid(),
                           idle_timeout => timeout()
                          }.
-type trace() :: #{
                   trace_id := binary(),
                   run_id := binary(),
                   origin := binary(),
                   agent_id := binary(),
                   competency := binary(),
                   created_at := binary(),
                   status := open | completed | abandoned,
                   sequence_no := pos_integer() | null,
                   duration_ms := non_neg_integer() | null,
                   query := value(),
                   parents := [#{kind := parent_kind(), atom() => value()}],
                   symbols := [binary()],
                   step_count := non_neg_integer(),
                   step_times := [binary()],
                   steps := [#{binary() => value()} | null]
                  }.
-type mode() :: live | replay | summary.
-type subscribe_options() :: #{
                               pid => pid(),
                               from => non_neg_integer(),
                               types => [atom()],
                               step_types => [text()],
                               run_id => id(),
                               batch => pos_integer(),
                               window => pos_integer(),
                               active => non_neg_integer(),
                               scope => local | cluster,
                               stream_position => non_neg_integer(),
                               max_trace_level => level()
                              }.
-type event() :: #{
                   offset := non_neg_integer(),
                   type := atom(),
                   code := pos_integer(),
                   partition := binary(),
                   timestamp := binary(),
                   origin := binary(),
                   payload := #{atom() => value()}
                  }.
-type query_type() :: symbol |
                      agent |
                      competency |
                      step_type |
                      time_range |
                      challenges |
                      ancestors |
                      descendants |
                      standing |
                      open.
-type standing() :: unchallenged | upheld | disputed | undermined.
-type format() :: json | json_ld | sexpr | mermaid | timeline | datalog | reasoning_events.
-type narration() :: #{
                       verdicts := [#{
                                      claim_id := value(),
                                      verdict := pos | zero | neg,
                                      reason := binary(),
                                      step_indexes := [non_neg_integer()]
                                     }],
                       gate := pass | review | fail,
                       anomalies := [#{kind := atom(), step_index := non_neg_integer()}],
                       taint := [#{
                                   step_index := non_neg_integer(),
                                   site := binary(),
                                   arg := binary() | null,
                                   trust_level := binary()
                                  }],
                       attestation := trace_id()
                      }.
-type critique() :: #{
                      severity := seb_reasoning_critic:severity(),
                      summary := binary(),
                      suggestion := binary() | null,
                      tokens_used := non_neg_integer() | null,
                      step_index := non_neg_integer(),
                      mirror := binary(),
                      trace_id := trace_id()
                     }.
-type reason() :: {Kind :: atom(), Details :: map()}.
-type error() :: {error, reason()}.

%%% Recording


%% @doc Names the agent that the calling process acts as from now on.
-spec identify(text()) -> ok | error().
identify(AgentId) ->
    case quick({agent_id, AgentId}) of
        {ok, Checked} -> seb_reasoning_call:set_caller(Checked);
        Error -> Error
    end.


%% @equiv start_trace(#{})
-spec start_trace() -> {ok, RunId :: binary()} | error().
start_trace() -> start_trace(#{}).


%% @doc Opens a trace. Starting an open trace again with the same options records nothing.
-spec start_trace(start_options()) -> {ok, RunId :: binary()} | error().
start_trace(#{owner := Owner} = Options) when is_pid(Owner) ->
    %% Before, in case the caller is killed in the call; after, in case the owner was already gone.
    seb_reasoning_owners:watch(Owner),
    Result = quick({start_trace, Options, caller()}),
    seb_reasoning_owners:watch(Owner),
    Result;
start_trace(Options) ->
    quick({start_trace, Options, caller()}).


%% @doc Adds the next step to an open trace. It is then ordered and queued; see {@link sync/0}.
-spec emit_step(id(), step()) -> {ok, Index :: non_neg_integer()} | error().
emit_step(Id, Step) -> quick({emit_step, Id, Step}).


%% @doc Records a step at an index, so that a retry is harmless. Step 0 under an unknown id opens a
%% trace, which its conclusion seals.
-spec emit_step(id(), non_neg_integer(), step()) -> ok | error().
emit_step(Id, Index, Step) -> quick({emit_step, Id, Index, Step, caller()}).


%% @doc Gives an open trace another parent.
-spec add_parent(id(), parent_kind(), id()) -> ok | error().
add_parent(Id, Kind, ParentId) -> on_disk({add_parent, Id, Kind, ParentId}).


%% @doc Seals a trace and returns once it is on disk. For a sealed trace, the same id again.
-spec finalize(id()) -> {ok, trace_id()} | error().
finalize(Id) -> quick({finalize, Id}).


%% @doc Returns once everything emitted before the call is on disk.
-spec sync() -> ok | error().
sync() -> quick({sync}).


%% @doc Records and seals a whole trace, all or nothing.
-spec record_trace([step()], start_options()) -> {ok, trace_id()} | error().
record_trace(Steps, Options) -> whole_trace({record_trace, Steps, Options, caller(), undefined}, Options).


%% @equiv record_chat(Messages, #{})
-spec record_chat([map()] | unicode:chardata()) -> {ok, trace_id()} | error().
record_chat(Messages) -> record_chat(Messages, #{}).


%% @doc Records OpenAI chat messages, as terms or JSON text, as one sealed trace.
-spec record_chat([map()] | unicode:chardata(), start_options()) -> {ok, trace_id()} | error().
record_chat(Messages, Options) -> whole_trace({record_chat, Messages, Options, caller()}, Options).


%%% Debating


%% @equiv challenge(Target, Evidence, StepIndex, #{})
-spec challenge(id(), value(), non_neg_integer() | undefined) -> {ok, trace_id()} | error().
challenge(Target, Evidence, StepIndex) -> challenge(Target, Evidence, StepIndex, #{}).


%% @doc Disputes a trace, open or sealed, with a one-step trace.
-spec challenge(id(), value(), non_neg_integer() | undefined, start_options()) -> {ok, trace_id()} | error().
challenge(Target, Evidence, StepIndex, Options) ->
    on_disk({challenge, Target, Evidence, StepIndex, Options, caller()}).


%% @equiv rebut(ChallengeId, Response, #{})
-spec rebut(id(), value()) -> {ok, trace_id()} | error().
rebut(ChallengeId, Response) -> rebut(ChallengeId, Response, #{}).


%% @doc Answers a challenge with a one-step trace.
-spec rebut(id(), value(), start_options()) -> {ok, trace_id()} | error().
rebut(ChallengeId, Response, Options) -> on_disk({rebut, ChallengeId, Response, Options, caller()}).


%% @equiv compose(Ids, Rule, #{})
-spec compose([id()], value()) -> {ok, trace_id()} | error().
compose(Ids, Rule) -> compose(Ids, Rule, #{}).


%% @doc Combines sealed traces in a one-step trace.
-spec compose([id()], value(), start_options()) -> {ok, trace_id()} | error().
compose(Ids, Rule, Options) -> on_disk({compose, Ids, Rule, Options, caller()}).


%% @doc Where a trace stands, given all challenges and rebuttals so far.
-spec standing(id()) -> {ok, standing()} | error().
standing(Id) -> on_disk({standing, Id}).


%% @equiv verify_narration(Id, Claims, #{})
-spec verify_narration(id(), [map()] | map() | unicode:chardata()) -> {ok, narration()} | error().
verify_narration(Id, Claims) -> verify_narration(Id, Claims, #{}).


%% @doc Checks what an agent says it did against its trace. The verdicts are recorded as a trace
%% that challenges it if one is `neg', and else comments on it.
-spec verify_narration(id(), [map()] | map() | unicode:chardata(), start_options()) -> {ok, narration()} | error().
verify_narration(Id, Claims, Options) -> on_cpu({verify_narration, Id, Claims, Options, caller()}).


%%% Critiques


%% @equiv critique(Target, StepIndex, Critique, #{})
-spec critique(id(), non_neg_integer(), seb_reasoning_critic:critique()) -> {ok, trace_id()} | error().
critique(Target, StepIndex, Critique) -> critique(Target, StepIndex, Critique, #{}).


%% @doc Judges one step of a trace, open or sealed, with a one-step trace. A `nudge' comments on it;
%% a `warn' or a `halt' challenges it.
-spec critique(id(), non_neg_integer(), seb_reasoning_critic:critique(), start_options()) -> {ok, trace_id()} | error().
critique(Target, StepIndex, Critique, Options) ->
    on_disk({critique, Target, StepIndex, Critique, Options, caller(), undefined}).


%% @doc The critiques of a trace: most severe first, and otherwise oldest first.
-spec critiques(id()) -> {ok, [critique()]} | error().
critiques(Id) -> on_disk({critiques, Id}).


%% @doc Sends the caller `{seb_reasoning_critique, Ref, Critique}' once for each critique of a trace,
%% those already made first, until {@link unsubscribe/1}.
-spec follow_critiques(id()) -> {ok, reference()} | error().
follow_critiques(Id) -> seb_reasoning_followers:follow(Id).


%%% Watching


%% @equiv subscribe(Partition, Mode, #{})
-spec subscribe(text(), mode()) -> {ok, reference()} | error().
subscribe(Partition, Mode) -> subscribe(Partition, Mode, #{}).


%% @doc Starts a new subscription, whose messages are `{seb_reasoning, Ref, _}'.
-spec subscribe(text(), mode(), subscribe_options()) -> {ok, reference()} | error().
subscribe(Partition, Mode, Options) -> seb_reasoning_subscriptions:subscribe(Partition, Mode, Options).


%% @doc Ends a subscription, if it has not ended. No message of it arrives after this returns.
-spec unsubscribe(reference()) -> ok | error().
unsubscribe(Ref) -> seb_reasoning_subscriptions:unsubscribe(Ref).


%% @doc Lets a subscription that was made with `active' deliver this many more events.
-spec grant(reference(), non_neg_integer()) -> ok | error().
grant(Ref, Events) -> seb_reasoning_subscriptions:grant(Ref, Events).


%%% Reading


%% @equiv find(Type, Data, #{})
-spec find(query_type(), term()) -> {ok, [binary()]} | error().
find(Type, Data) -> find(Type, Data, #{}).


%% @doc The ids that match, in log order. For the next page, give the last id as <code>'after'</code>.
-spec find(query_type(),
           term(),
           #{limit => non_neg_integer(), 'after' => id(), newest_first => boolean(), max_trace_level => level()}) ->
          {ok, [binary()]} | error().
find(Type, Data, Options) -> on_disk({find, Type, Data, Options}).


%% @doc A trace, open or sealed, with its steps.
-spec get_trace(id()) -> {ok, trace()} | error().
get_trace(Id) -> on_disk({get_trace, Id}).


%% @equiv export(IdOrIds, Format, #{})
-spec export(id() | [id()], format()) -> {ok, binary()} | error().
export(IdOrIds, Format) -> export(IdOrIds, Format, #{}).


%% @doc Writes traces in a format. Several give JSON Lines, or one diagram.
-spec export(id() | [id()], format(), #{max_trace_level => level()}) -> {ok, binary()} | error().
export([Char | _] = Id, Format, Options) when is_integer(Char) -> export([Id], Format, Options);
export(Ids, Format, Options) when is_list(Ids) -> on_disk({export, Ids, Format, Options});
export(Id, Format, Options) -> export([Id], Format, Options).


%% @doc Counters for monitoring.
-spec stats() -> #{atom() => value()} | error().
stats() -> on_disk({stats}).


%%% Evidence


%% @doc Checks a bundle's hashes, signature and proof. It needs no running application. `trusted'
%% says that its keys are this log's or in `trusted_keys'; `withheld' counts the bodies left out.
-spec verify(unicode:chardata()) ->
          {ok, #{trace_id := trace_id(), withheld := non_neg_integer(), trusted := boolean()}} | error().
verify(Bundle) -> on_cpu({verify, Bundle, application:get_env(seb_reasoning, trusted_keys, [])}).


%% @doc Verifies a bundle from a trusted signer and stores it. Importing it again changes nothing.
-spec import(unicode:chardata()) -> {ok, trace_id()} | error().
import(Bundle) -> on_cpu({import, Bundle}).


%% @doc Removes the bodies, salts and symbols of a sealed trace, or of a query, from the disk, and
%% records that it did. Ids and proofs still verify.
-spec erase(id(), value()) -> ok | error().
erase(Id, Reason) -> quick({erase, Id, Reason}).


%% @doc Signs with a new key from now on. The change is recorded, signed by both keys.
-spec rotate_key() -> {ok, NewPublicKey :: binary()} | error().
rotate_key() -> quick({rotate_key}).


%% @doc The key that signs traces and checkpoints, in hex.
-spec public_key() -> {ok, binary()} | error().
public_key() -> quick({public_key}).


%% @doc The signed note of the log's size and root, covering all that was emitted before the call.
-spec checkpoint() -> {ok, binary()} | error().
checkpoint() ->
    %% If writing has failed, what did reach the disk is still worth a checkpoint.
    _ = sync(),
    on_disk({checkpoint}).


%% @doc The RFC 6962 proof, as hashes in base64, that the log only grew between two of its checkpoints.
-spec consistency(unicode:chardata(), unicode:chardata()) -> {ok, [binary()]} | error().
consistency(OldNote, NewNote) -> on_disk({consistency, OldNote, NewNote}).


%%% Values, which need no running application


%% @doc A term as it would be stored: RFC 8785 canonical JSON.
-spec canonical_json(value()) -> {ok, binary()} | error().
canonical_json(Term) -> quick({canonical_json, Term}).


%% @doc JSON text as the term it would be read back as.
-spec decode_json(unicode:chardata()) -> {ok, value()} | error().
decode_json(Json) -> quick({decode_json, Json}).


%% @doc An event as one JSON object.
-spec encode_event(event()) -> {ok, binary()} | error().
encode_event(Event) -> quick({encode_event, Event}).


%% @doc Undoes {@link encode_event/1}.
-spec decode_event(unicode:chardata()) -> {ok, event()} | error().
decode_event(Json) -> quick({decode_event, Json}).


%% @doc A cycle among edges between any terms, as a path that ends where it begins.
-spec find_cycle([{Node, Node}]) -> none | {cycle, [Node, ...]} | error().
find_cycle(Edges) ->
    case quick({find_cycle, Edges, undefined}) of
        %% Only Erlang can look into a fun or a native record.
        {measure, Limit} -> quick({find_cycle, Edges, seb_reasoning_term_size:measure(Edges, Limit)});
        Result -> Result
    end.


%% @doc A sentence for an error or its reason. Users' text in it is escaped, so it is safe to print.
-spec format_error(term()) -> string().
format_error({error, {Kind, Details}}) when is_atom(Kind), is_map(Details) ->
    format_error({Kind, Details});
format_error({_Kind, #{message := Message}}) when is_binary(Message) ->
    lists:flatten(io_lib:format("~ts", [Message]));
format_error(Other) ->
    lists:flatten(io_lib:format("~0tp", [seb_reasoning_term_size:abridge(Other, 1000)], [{chars_limit, 500}])).
