"""Loopback addresses for pods. Each sandbox claims a 127.N.0.0/16 of its own."""

import socket

from simulator.sandbox.errors import SandboxError

_HOSTS_PER_SUBNET = 250
_CAPACITY = 250 * _HOSTS_PER_SUBNET


class AddressBlock:
    def __init__(self) -> None:
        self._claim = socket.socket(socket.AF_UNIX)
        self._handed_out = 0
        self._in_use: set[str] = set()
        for block in range(16, 250):
            try:
                # An abstract socket name is a lock that spans users and dies with its process.
                self._claim.bind(f"\0unitscale-sandbox-127.{block}")
            except OSError:
                continue
            self._block = block
            return
        raise SandboxError("Every block of loopback addresses is taken by another sandbox.")

    def take(self) -> str:
        """The next address. One that was given back is reused as late as possible."""
        for _ in range(_CAPACITY):
            subnet, host = divmod(self._handed_out % _CAPACITY, _HOSTS_PER_SUBNET)
            self._handed_out += 1
            address = f"127.{self._block}.{subnet}.{host + 2}"
            if address not in self._in_use:
                self._in_use.add(address)
                return address
        raise SandboxError(f"The sandbox holds at most {_CAPACITY} pods.")

    def give_back(self, address: str) -> None:
        self._in_use.discard(address)

    def close(self) -> None:
        self._claim.close()
