"""Statements about stored models. They are tasks, so they compose as FIND does."""
