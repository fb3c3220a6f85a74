"""A stand-in for the kubelet of every node: it starts, serves, breaks and stops pods."""
