"""Learning from rows that lie in parts, by passes whose answers are small."""
