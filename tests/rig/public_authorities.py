"""httpx parses every public certificate authority for each new client, and the tests make thousands of clients."""

import ssl

import certifi


def read_once():
    """From now on, clients that trust just the public authorities share one TLS context."""
    create = ssl.create_default_context
    public = {"cafile": certifi.where()}
    shared = create(**public)

    def create_or_share(*args, **options):
        return shared if not args and options == public else create(*args, **options)

    ssl.create_default_context = create_or_share
