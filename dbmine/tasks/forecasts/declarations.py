from dbmine.tasks.task import Task

FORECAST_TASKS: tuple[Task, ...] = ()
