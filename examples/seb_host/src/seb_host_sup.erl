%% @doc Supervises the kernel, policy and auditor agents.
-module(seb_host_sup).

-behaviour(supervisor).

-export([start_link/0, init/1]).


-spec start_link() -> supervisor:startlink_ret().
start_link() ->
    supervisor:start_link({local, ?MODULE}, ?MODULE, []).


-spec init([]) -> {ok, {supervisor:sup_flags(), [supervisor:child_spec()]}}.
init([]) ->
    Agents = [ #{id => Name, start => {seb_agent_fsm, start_link, [Name]}}
               || Name <- [kernel_001, policy_001, auditor_001] ],
    {ok, {#{strategy => one_for_one}, Agents}}.
