from dbmine.tasks.task import Task

OPINION_TASKS: tuple[Task, ...] = ()
