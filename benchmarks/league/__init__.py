"""The policy league: `python -m benchmarks.league`. docs/league.md has the method and the table."""
