"""`hook.py PORT TOKEN_FILE` puts a CLI's hook event to the broker. Anything but a clear yes denies."""

import socket
import sys


def ask(port: str, token_file: str) -> str:
    """Send the event on standard input to the broker. Return its denial, which is empty for a yes."""
    with open(token_file, "rb") as file:  # noqa: PTH123 (pathlib would double the start-up time)
        token = file.read()
    event = sys.stdin.buffer.read()
    head = b"POST /gate HTTP/1.0\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n" % (token, len(event))
    with socket.create_connection(("127.0.0.1", int(port)), timeout=15) as broker:
        broker.sendall(head + event)
        status, _, reason = broker.makefile("rb").read().partition(b"\r\n\r\n")
    if status.split()[1] == b"204":
        return ""
    return reason.decode() or "Denied."


if __name__ == "__main__":
    try:
        denial = ask(*sys.argv[1:])
    except Exception as error:
        denial = f"Denied, because the gate could not be asked: {error!r}"
    sys.stderr.write(denial)
    sys.exit(2 if denial else 0)
