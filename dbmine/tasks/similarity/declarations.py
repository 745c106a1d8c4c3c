from dbmine.tasks.task import Task

SHAPE_TASKS: tuple[Task, ...] = ()
