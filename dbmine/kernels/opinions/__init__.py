"""The orientation of words, the features that opinions are about, and key sentences."""
