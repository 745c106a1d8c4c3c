from dbmine.tasks.task import Task

TOPIC_TASKS: tuple[Task, ...] = ()
