"""The live loop. Start at `loop.py`, where one tick reads from top to bottom."""
