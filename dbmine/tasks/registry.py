"""Every task, and finding one by its words."""

from dbmine.errors import StatementError, did_you_mean
from dbmine.language.syntax import Verb, Word
from dbmine.language.words import misspelt_clause
from dbmine.tasks.associations.declarations import CLOSED_ITEMSETS, ITEMSETS, MAXIMAL_ITEMSETS, RULES
from dbmine.tasks.description.declarations import CHARACTERISTICS, COMPARISON, ICEBERG_CUBE
from dbmine.tasks.forecasts.declarations import FORECAST_TASKS
from dbmine.tasks.hierarchies import SHOW_HIERARCHIES
from dbmine.tasks.models.applying import APPLY
from dbmine.tasks.models.evaluating import EVALUATE
from dbmine.tasks.models.listing import DESCRIBE, SHOW
from dbmine.tasks.opinions.declarations import OPINION_TASKS
from dbmine.tasks.prediction.declarations import CLASSIFICATION, PREDICTION, REGRESSION
from dbmine.tasks.recommendations.declarations import RECOMMENDATION_TASKS
from dbmine.tasks.rows.declarations import CLUSTERS, OUTLIERS
from dbmine.tasks.sequences.declarations import SEQUENCE_TASKS
from dbmine.tasks.series.declarations import SERIES_TASKS
from dbmine.tasks.similarity.declarations import SHAPE_TASKS
from dbmine.tasks.states.declarations import STATE_TASKS
from dbmine.tasks.survey.declarations import CORRELATIONS, PROFILE, RELEVANT_ATTRIBUTES
from dbmine.tasks.task import Task
from dbmine.tasks.topics.declarations import TOPIC_TASKS
from dbmine.tasks.transforms.declarations import BINS, COMPONENTS, IMPUTATION, SAMPLE, SCALING, WAVELETS

TASKS = (
    RULES,
    ITEMSETS,
    CLOSED_ITEMSETS,
    MAXIMAL_ITEMSETS,
    CLASSIFICATION,
    REGRESSION,
    PREDICTION,
    CLUSTERS,
    OUTLIERS,
    PROFILE,
    CORRELATIONS,
    RELEVANT_ATTRIBUTES,
    IMPUTATION,
    SCALING,
    BINS,
    COMPONENTS,
    WAVELETS,
    SAMPLE,
    CHARACTERISTICS,
    COMPARISON,
    ICEBERG_CUBE,
    *SEQUENCE_TASKS,
    *STATE_TASKS,
    *SERIES_TASKS,
    *FORECAST_TASKS,
    *SHAPE_TASKS,
    *RECOMMENDATION_TASKS,
    *TOPIC_TASKS,
    *OPINION_TASKS,
)
MODEL_TASKS = {
    Verb.APPLY: APPLY,
    Verb.EVALUATE_MODEL: EVALUATE,
    Verb.DESCRIBE: DESCRIBE,
    Verb.SHOW: SHOW,
    Verb.SHOW_HIERARCHIES: SHOW_HIERARCHIES,
}

_BY_PHRASE = {phrase: task for task in TASKS for phrase in task.phrases}


def task_named(words: tuple[Word, ...], position: int) -> Task:
    """The task that these words name. `position` is where to point if there are none."""
    known = f" dbmine finds {', '.join(task.name for task in TASKS)}."
    if not words:
        raise StatementError(f"Say what to find.{known}", position)
    spoken = [word.text.lower() for word in words[:5]]
    for length in range(len(spoken), 0, -1):
        if task := _BY_PHRASE.get(" ".join(spoken[:length])):
            if rest := words[length:]:
                advice = misspelt_clause(rest) or " A clause such as RELATED TO or FROM comes next."
                raise StatementError(f"Did not expect {rest[0].text} here.{advice}", rest[0].position)
            return task
    phrase = " ".join(spoken[:2])
    advice = did_you_mean(phrase, map(str.upper, _BY_PHRASE), closeness=0.75) or known
    raise StatementError(f"{phrase.upper()} is no kind of knowledge that dbmine has.{advice}", words[0].position)
