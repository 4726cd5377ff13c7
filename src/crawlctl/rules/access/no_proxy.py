"""The hosts that a no_proxy variable exempts.

urllib's `proxy_bypass_environment` knows no address ranges, which curl does.
"""

import re
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import NamedTuple

from crawlctl.rules.urls import host_of, resolve

_HOST_AND_PORT = re.compile(r"(?:\*?\.)?(\[[^\]]+\]|[\w.-]+)(?::([0-9]{1,5}))?")


class Exemption(NamedTuple):
    hosts: str | IPv4Network | IPv6Network  # a name stands for its subdomains too, and * for all
    port: int | None = None


class NoProxy:
    def __init__(self, text: str) -> None:
        """Entries that name no host, such as Windows' `<local>`, are passed over, as by curl."""
        parsed = {entry: _exemption(entry) for entry in text.replace(",", " ").split()}
        self.entries = [entry for entry, exemption in parsed.items() if exemption]
        self._exemptions = set(filter(None, parsed.values()))

    def covers(self, url: str) -> bool:
        """For a normal URL or an origin. A name is not looked up to match it to an address."""
        host = host_of(url)
        written_port = url.split("/", 3)[2][len(host) + 1 :]
        port = int(written_port or (443 if url.startswith("https:") else 80))
        labels = host.rstrip(".").split(".")
        is_address = host.startswith("[") or labels[-1].isdigit()
        names = [] if is_address else [".".join(labels[start:]) for start in range(len(labels))]
        if any((name, on) in self._exemptions for name in ("*", *names) for on in (None, port)):
            return True
        if not is_address:
            return False
        address = ip_address(host.strip("[]"))
        return any(
            not isinstance(hosts, str) and address in hosts and on in (None, port)
            for hosts, on in self._exemptions
        )


def _exemption(entry: str) -> Exemption | None:
    if entry == "*":
        return Exemption(entry)
    if network := _network(entry):
        return Exemption(network)
    if not (match := _HOST_AND_PORT.fullmatch(entry)):
        return None
    host, port = match[1], int(match[2]) if match[2] else None
    if network := _network(host):
        return Exemption(network, port)
    url = resolve(f"http://{host}/")
    return Exemption(host_of(url).rstrip("."), port) if url else None


def _network(text: str) -> IPv4Network | IPv6Network | None:
    with suppress(ValueError):
        if text.isascii():
            return ip_network(re.sub(r"\A\[(.*)\](?!:)", r"\1", text), strict=False)
    return None
