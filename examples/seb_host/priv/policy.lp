% The rules that seb_datalog_bridge evaluates. README.md lists the facts that they are given.
% An action is allowed if some allow/1 holds and no deny/1 does.

may("kernel_001", "commit").

% What a trace challenges or rebuts is its ancestor too, but it does not depend on that being right.
depends_on(T) :- rests_on(T).
depends_on(P) :- depends_on(T), parent(T, (extends; composes), P).

because(granted, may(Who, Action)) :- request(Who, Action, _), may(Who, Action), rests_on(_).
because(evidence_in_doubt, standing(T, S)) :- depends_on(T), standing(T, S), S = (disputed; undermined).
because(evidence_in_doubt, missing(T)) :- depends_on(T), not trace(T, _).

allow(granted) :- because(granted, _).
deny(evidence_in_doubt) :- because(evidence_in_doubt, _).
