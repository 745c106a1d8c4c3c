from dbmine.tasks.task import Task

SERIES_TASKS: tuple[Task, ...] = ()
