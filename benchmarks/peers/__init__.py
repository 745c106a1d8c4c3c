"""The best other way to each method's result: a name, and a function of a session and the number of rows."""
