from dbmine.tasks.task import Task

RECOMMENDATION_TASKS: tuple[Task, ...] = ()
