"""`relay.py PORT SOCKET COMMAND...` runs a command while a loopback port leads to a socket outside the sandbox."""

import contextlib
import os
import signal
import socket
import sys
import threading


def pump(source: socket.socket, sink: socket.socket) -> None:
    """Copy from `source` to `sink` until the source ends, and then pass that end on."""
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def relay(client: socket.socket, path: str) -> None:
    """Connect `client` to the Unix socket at `path`, in both directions."""
    with contextlib.suppress(OSError), client, socket.socket(socket.AF_UNIX) as broker:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        broker.connect(path)
        threading.Thread(target=pump, args=(client, broker), daemon=True).start()
        pump(broker, client)


def main(port: str, path: str, *command: str) -> None:
    listener = socket.create_server(("127.0.0.1", int(port)))
    if os.fork():  # The sandbox ends when the command does, and takes the relay with it.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and a shell would inherit that.
        os.execv(command[0], list(command))
    while True:
        client, _ = listener.accept()
        threading.Thread(target=relay, args=(client, path), daemon=True).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
