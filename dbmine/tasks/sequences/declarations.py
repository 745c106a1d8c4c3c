from dbmine.tasks.task import Task

SEQUENCE_TASKS: tuple[Task, ...] = ()
