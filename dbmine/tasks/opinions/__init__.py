"""Sentiment, opinions and summaries."""
