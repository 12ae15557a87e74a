"""Which network addresses belong to the public internet."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# `is_global` passes some of these, depending on the version of Python.
_SPECIAL = [
    ip_network(network)
    for network in (
        "168.63.129.16/32",  # Azure's platform services, which a hosted runner can reach
        "192.0.0.0/24",  # protocol assignments
        "192.88.99.0/24",  # 6to4 relays
        "2001::/23",  # protocol assignments, Teredo among them
        "2002::/16",  # 6to4, which wraps any IPv4 address
        "3fff::/20",  # documentation
    )
]


def is_public(text: str) -> bool:
    """Return whether an IP address is public. An IPv4 address inside an IPv6 one is judged as itself."""
    try:
        address = ip_address(text)
    except ValueError:
        return False
    if isinstance(address, IPv6Address):
        if address.ipv4_mapped or address in _NAT64:
            address = IPv4Address(address.packed[-4:])
        elif address.scope_id or address not in _GLOBAL_UNICAST:
            return False
    return address.is_global and not address.is_multicast and not any(address in network for network in _SPECIAL)


def resolve(host: str) -> list[str]:
    """Return a host's addresses, in the order that the system prefers. Raises OSError if there is none."""
    records = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    addresses = [str(socket_address[0]) for *_, socket_address in records]
    return list(dict.fromkeys(addresses))
