"""Stand-in inference engines: the simulator's model behind vLLM's HTTP surface."""
