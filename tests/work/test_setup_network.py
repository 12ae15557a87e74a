"""Where a repository's Setup command can connect. Every connection here is to a listener of the test's own."""

import base64
import hashlib
import io
import json
import socket
import tarfile
import threading
import zipfile
from contextlib import closing, suppress
from ipaddress import ip_network

import pytest

from quietdesk.base.errors import ToolError
from quietdesk.base.http import public_addresses
from quietdesk.base.secrets import Secrets
from quietdesk.desk.tool_grants import Project
from quietdesk.services.code.tools import CodeTools
from quietdesk.work.coding import CodingCheckout, network, proxy
from quietdesk.work.inside.relay import pump
from rig.certificate import Certificate
from rig.listener import Listener, Site, http
from rig.machine import need
from rig.project import buggy_project

pytestmark = pytest.mark.slow

FETCH = "import sys, urllib.request as web\nprint(web.urlopen(sys.argv[1], timeout=5).read().decode())\n"
WHEEL = "tiny-1.0-py3-none-any.whl"


@pytest.fixture
def set_up(desk, hub):
    """Gives a function that runs a Setup line in the real sandbox, and returns what it wrote to `out`."""
    need("bwrap")
    buggy_project(desk, hub, {"fetch.py": FETCH, "package.json": "{}"})

    def run(line, **env):
        tools = CodeTools(Project("acme/api", "CODE_TOKEN", line), desk.env | env, lambda path: None)
        with closing(CodingCheckout(tools, Secrets({}), [], threading.Event())) as workshop:
            return (workshop.root / "out").read_text()

    return run


def stock(registry, url):
    """Offer one Python package and one npm package."""
    with zipfile.ZipFile(wheel := io.BytesIO(), "w") as archive:
        archive.writestr("tiny.py", "from pip\n")
        archive.writestr("tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n")
        archive.writestr("tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("tiny-1.0.dist-info/RECORD", "")
    manifest = {"name": "tiny", "version": "1.0.0"}
    with tarfile.open(fileobj=(tarball := io.BytesIO()), mode="w:gz") as archive:
        for name, content in (("package.json", json.dumps(manifest).encode()), ("index.js", b"from npm\n")):
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    dist = {"tarball": f"{url}/tiny.tgz", "shasum": hashlib.sha1(tarball.getvalue()).hexdigest()}
    listing = {"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest | {"dist": dist}}}
    registry.pages = {
        "/simple/tiny/": http(f'<a href="/{WHEEL}">{WHEEL}</a>', "text/html", Connection="close"),
        f"/{WHEEL}": http(wheel.getvalue(), "application/zip", Connection="close"),
        "/tiny": http(json.dumps(listing), "application/json", Connection="close"),
        "/tiny.tgz": http(tarball.getvalue(), "application/gzip", Connection="close"),
    }


class OwnersProxy(Listener):
    """A proxy that records what it is asked for, and leads every tunnel to `site`."""

    def __init__(self, site, certificate=None):
        super().__init__(self._tunnel, certificate)
        self.heads = []
        self._site = site

    def _tunnel(self, connection):
        self.heads.append(connection.recv(65536).decode())
        with socket.create_connection(("127.0.0.1", self._site.port)) as site:
            connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=pump, args=(connection, site), daemon=True).start()
            pump(site, connection)


INSTALL = (
    "python3 -m pip install -q --disable-pip-version-check --retries 0 --target lib tiny"
    " && npm install --no-audit --no-update-notifier --fetch-retries 0 ${PIP_CERT:+--cafile $PIP_CERT} tiny"
    " && cat lib/tiny.py node_modules/tiny/index.js > out && env >> out"
)


def test_setup_cannot_reach_a_server_on_this_machine(set_up):
    with Site() as registry, Site() as private:
        private.pages["/"] = http("private")
        fetch = f"python3 fetch.py {private.url}/ > out"
        with pytest.raises(ToolError) as error:
            set_up(f"no_proxy='*' {fetch} || {fetch}", npm_config_registry=registry.url)
    assert private.requests == []
    assert f"127.0.0.1:{private.port} is neither a public address nor a package registry." in str(error.value)


def test_pip_and_npm_install_from_a_private_registry(set_up):
    need("npm")
    with Site() as registry:
        stock(registry, registry.url)
        out = set_up(INSTALL, PIP_INDEX_URL=f"{registry.url}/simple", npm_config_registry=registry.url)
    assert out.startswith("from pip\nfrom npm\n")


def test_pip_and_npm_install_through_the_owners_proxy_and_never_see_its_sign_in(set_up, tmp_path):
    need("npm")
    certificate = Certificate(tmp_path, "registry.test")
    with Site(certificate) as registry, OwnersProxy(registry) as owners:
        stock(registry, url := "https://registry.test")
        env = dict.fromkeys(("PIP_CERT", "NODE_EXTRA_CA_CERTS"), str(certificate.path))
        env |= {"HTTPS_PROXY": f"http://me:pass%40word@127.0.0.1:{owners.port}"}
        out = set_up(INSTALL, PIP_INDEX_URL=f"{url}/simple", npm_config_registry=url, **env)
    assert out.startswith("from pip\nfrom npm\n") and "pass%40word" not in out
    assert {head.split()[1] for head in owners.heads} == {"registry.test:443"}
    assert all(base64.b64encode(b"me:pass@word").decode() in head for head in owners.heads)


@pytest.fixture
def lookups(monkeypatch):
    """Has each name resolve to loopback, and has that pass for public. Gives the names that were looked up."""
    names = []
    monkeypatch.setattr(public_addresses, "resolve", lambda host: names.append(host) or ["127.0.0.1"])
    monkeypatch.setattr(network, "is_outside", lambda address, local: address == "127.0.0.1")
    return names


@pytest.fixture
def send(tmp_path, monkeypatch):
    """Gives a function that sends text to the proxy, and returns all of the reply."""
    monkeypatch.chdir(tmp_path)

    def exchange(text, **env):
        path = tmp_path / "proxy.sock"
        with proxy.serving(network.Network(env, Secrets({})), path), socket.socket(socket.AF_UNIX) as client:
            client.settimeout(10)
            client.connect(path.name)
            client.sendall(text.encode())
            reply = b""
            with suppress(ConnectionResetError):  # The proxy left some of the text unread.
                while data := client.recv(65536):
                    reply += data
        path.unlink()
        return reply.decode()

    return exchange


def test_a_name_is_resolved_once_and_that_address_is_the_one_connected_to(send, lookups, tmp_path):
    certificate = Certificate(tmp_path)
    with Site() as site, OwnersProxy(site, certificate) as owners:
        site.pages["/a?b"] = http("public")
        tunnel = f"CONNECT public.test:{site.port} HTTP/1.1\r\n\r\nGET /a?b HTTP/1.1\r\n\r\n"
        through = {"https_proxy": f"https://127.0.0.1:{owners.port}", "SSL_CERT_FILE": str(certificate.path)}
        assert send(f"GET http://public.test:{site.port}/a?b HTTP/1.1\r\n\r\n").endswith("public")
        assert send(tunnel, no_proxy="public.test", **through).endswith("public")
        assert send(tunnel, **through).endswith("public")
    assert lookups == ["public.test"] * 3
    assert f"Host: public.test:{site.port}\r\n" in site.requests[0]
    assert [head.split()[1] for head in owners.heads] == [f"127.0.0.1:{site.port}"]


def test_only_one_well_formed_request_reaches_the_owners_proxy(send, lookups):
    received = []

    def owners_proxy(connection):
        received.append(connection.recv(65536))
        connection.sendall(http("public"))
        connection.shutdown(socket.SHUT_WR)
        received.append(connection.recv(65536))

    with Listener(owners_proxy) as owners:
        env = {"http_proxy": f"127.0.0.1:{owners.port}"}
        first, second = "GET http://public.test/ HTTP/1.1\r\n", "GET http://second.test/ HTTP/1.1\r\n\r\n"
        for header in ("Transfer-Encoding: chunked", "Content-Length: some", f"A: b\n\n{second}", "A: " + "b" * 70_000):
            assert send(f"{first}{header}\r\n\r\n", **env).startswith("HTTP/1.1 400")
        assert send(f"{first}\r\n{second}", **env).endswith("Connection: close\r\n\r\npublic")
        assert owners.hung_up.wait(10)
    assert b"".join(received) == b"GET http://127.0.0.1:80/ HTTP/1.1\r\nHost: public.test\r\nConnection: close\r\n\r\n"


def test_only_public_addresses_beyond_this_machines_networks_are_outside():
    local = [ip_network("93.184.216.0/24"), ip_network("2a00:1:2:3::/64")]
    private = ["127.0.0.1", "::1", "10.0.0.1", "192.168.1.1", "100.64.0.1", "169.254.169.254", "168.63.129.16"]
    near = ["93.184.216.7", "::ffff:93.184.216.7", "2a00:1:2:3::9"]
    public = ["93.184.217.7", "2a00:1:2:4::9"]
    assert [address for address in (*private, *near, *public) if network.is_outside(address, local)] == public
    assert ip_network("127.0.0.0/8") in network.local_networks()


def test_a_registrys_address_with_a_sign_in_is_withheld():
    env = {"PIP_INDEX_URL": "https://me:word@registry.test/simple", "npm_config_registry": "https://registry.test"}
    variables = network.Network(env, Secrets({})).variables(1)
    assert env.keys() & variables.keys() == {"npm_config_registry"}
