"""Ways to run a plan. Runners know the kinds of step, and nothing of any task."""
