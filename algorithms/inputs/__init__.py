"""Turning what users write into checked values, the same way for every command."""
