"""Methods of clustering, and what is told of their clusters."""
