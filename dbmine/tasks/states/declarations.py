from dbmine.tasks.task import Task

STATE_TASKS: tuple[Task, ...] = ()
