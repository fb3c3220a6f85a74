"""The only code that talks to the API server: credentials, requests, the watch cache and writes."""
