"""What FIND STATES takes and gives."""

from dbmine.language.syntax import Clause
from dbmine.tasks.settings import FLAG, PREFIX, SEED, Setting, whole
from dbmine.tasks.states.hidden import ROUTINES, plan_hidden
from dbmine.tasks.states.markov import BY_STATE, plan_markov
from dbmine.tasks.task import Findings, Request, Task


def _plan(request: Request) -> Findings:
    return plan_hidden(request) if request.algorithm == "hmm" else plan_markov(request)


STATES = Task(
    phrases=("states",),
    help="how likely each state is to follow another, or the hidden state behind each event",
    example="FIND STATES RELATED TO page PER visit OVER clicked_at FROM clicks",
    clauses={
        Clause.RELATED_TO: "what is seen at each time, or a list that is a sequence; hmm takes several columns",
        Clause.PER: "rows with the same key make one sequence; default: all rows",
        Clause.OVER: "time or order; rows with the same time make one event",
        Clause.DISPLAY_AS: "hmm: the model, in place of the rows",
    },
    settings=(
        Setting("ends", FLAG, "count starts and ends as transitions from and to NULL; default: with PER or lists"),
        Setting("states", whole(1, 100), "hmm: how many hidden states; default: the best by BIC, up to 10"),
        Setting("restarts", whole(1, 1000), "hmm: how many random beginnings are tried", 5),
        SEED,
        PREFIX,
    ),
    algorithms={
        "markov": "transition probabilities among the values, in plain SQL",
        "hmm": "a hidden Markov model of categories or numbers, by hmmlearn",
    },
    columns={
        "state": "where a transition begins; NULL is the start of a sequence",
        "next_state": "where it leads; NULL is the end of a sequence",
        "probability": "of the next state, given the state; hmm: of the row's hidden state, or of the emitted value",
        "count": "how often it happened; hmm: the expected number",
        "hidden_state": "hmm: the event's most likely state, from 0",
        "attribute": "emissions: each column of RELATED TO",
        "value": "emissions: each category",
        "mean": "emissions: of a number, in the state",
        "deviation": "emissions: its standard deviation",
    },
    ranking=BY_STATE,
    is_ranked=True,
    routines=tuple(ROUTINES.values()),
    plan=_plan,
    displays={"transitions": "a row for each state and next state", "emissions": "hmm: what each state gives off"},
    keeps_rows=True,
)

STATE_TASKS: tuple[Task, ...] = (STATES,)
