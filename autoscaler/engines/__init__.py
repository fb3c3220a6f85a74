"""Inference engines: their metrics pages, and the corrections that those pages need."""
