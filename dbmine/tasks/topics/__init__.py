"""Keywords, topics and hierarchies of terms."""
