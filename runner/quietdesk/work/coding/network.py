"""Where Setup may connect: to public addresses, and to the package registries wherever they are."""

import socket
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from pathlib import Path
from urllib.parse import SplitResult, urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import psutil

from quietdesk.base.http import public_addresses
from quietdesk.base.secrets import Secrets

_SYSTEM_FILES = ("/etc/hosts", "/etc/pki/tls/certs", "/etc/pki/ca-trust")
_CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT")
_REGISTRY_VARIABLES = ("npm_config_registry", "pip_index_url", "uv_default_index")
_DEFAULT_REGISTRIES = ("pypi.org", "files.pythonhosted.org", "registry.npmjs.org", "registry.yarnpkg.com")
"""A company's resolver may answer for these with its own mirror."""
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_PORTS = {"http": 80, "https": 443}


class Forbidden(Exception):
    """Setup may not connect there."""


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def endpoint(url: SplitResult) -> Endpoint:
    """Return the host and port of an HTTP or HTTPS address. Raises ValueError for any other."""
    if url.scheme not in _PORTS or not url.hostname:
        raise ValueError("It is not an http:// or https:// address.")
    return Endpoint(url.hostname, url.port or _PORTS[url.scheme])


class Network:
    """The network as Setup gets it, given the runner's environment."""

    def __init__(self, env: Mapping[str, str], secrets: Secrets) -> None:
        self._env = env
        self._registry_variables = {
            name: value
            for name, value in env.items()
            if name.lower() in _REGISTRY_VARIABLES and not _holds_a_secret(value, secrets)
        }
        self._registries = {Endpoint(host, 443) for host in _DEFAULT_REGISTRIES}
        for value in self._registry_variables.values():
            try:
                self._registries.add(endpoint(urlsplit(value)))
            except ValueError:  # A folder, or a mistake of which the installer will tell.
                continue
        self.certificates = {
            name: Path(env[name]).resolve() for name in _CERTIFICATE_VARIABLES if Path(env.get(name, "")).is_file()
        }

    @property
    def files(self) -> list[Path]:
        """What the sandbox must show for TLS and the name localhost to work."""
        return [*map(Path, _SYSTEM_FILES), *self.certificates.values()]

    def variables(self, proxy_port: int) -> dict[str, str]:
        """Return the variables that lead installers to the registries, through the proxy on the sandbox's loopback."""
        registry_hosts = {registry.host for registry in self._registries}
        own_servers = ",".join(host for host in _LOOPBACK if host not in registry_hosts)
        return {
            **self._registry_variables,
            **{name: str(path) for name, path in self.certificates.items()},
            **dict.fromkeys(_PROXY_VARIABLES, f"http://127.0.0.1:{proxy_port}"),
            **dict.fromkeys(("no_proxy", "NO_PROXY"), own_servers),
            "NODE_USE_ENV_PROXY": "1",
        }

    def destinations(self, target: Endpoint) -> list[Endpoint]:
        """Return what to connect to for `target`: a registry's own name, or else addresses that were checked.

        Raises Forbidden, or OSError if the name cannot be resolved.
        """
        if target in self._registries:
            return [target]
        addresses = public_addresses.resolve(target.host)
        local = local_networks()
        if not all(is_outside(address, local) for address in addresses):
            raise Forbidden(f"{target} is neither a public address nor a package registry.")
        return [Endpoint(address, target.port) for address in addresses]

    def owners_proxy(self, scheme: str, target: Endpoint) -> SplitResult | None:
        """Return the proxy through which this machine reaches `target`, if it uses one."""
        proxy = self._setting(f"{scheme}_proxy")
        if not proxy or proxy_bypass_environment(str(target), {"no": self._setting("no_proxy")}):
            return None
        return urlsplit(proxy if "://" in proxy else f"http://{proxy}")

    def _setting(self, name: str) -> str:
        return self._env.get(name) or self._env.get(name.upper(), "")


def is_outside(text: str, local: Iterable[IPv4Network | IPv6Network]) -> bool:
    """Return whether an address is public, and on none of the `local` networks."""
    if not public_addresses.is_public(text):
        return False
    address = ip_address(text)
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        address = address.ipv4_mapped
    return not any(address in network for network in local)


def local_networks() -> list[IPv4Network | IPv6Network]:
    """Return the networks that this machine is on. A server's own address is public, and so is a home's IPv6."""
    networks = []
    for interface in psutil.net_if_addrs().values():
        for assigned in interface:
            if assigned.family in (socket.AF_INET, socket.AF_INET6) and assigned.netmask:
                address = assigned.address.partition("%")[0]
                prefix = int(ip_address(assigned.netmask)).bit_count()
                if assigned.family == socket.AF_INET6:  # DHCPv6 gives a lone address, whose neighbours share its /64.
                    prefix = min(prefix, 64)
                networks.append(ip_network((address, prefix), strict=False))
    return networks


def _holds_a_secret(url: str, secrets: Secrets) -> bool:
    return "@" in url or bool(secrets.found_in(url.encode(errors="replace")))
