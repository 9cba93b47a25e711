"""A TCP proxy on loopback that can be cut."""

import contextlib
import socket
import threading
from typing import Self

from harness.process import HOST, free_port


class Proxy:
    def __init__(self, target_port: int):
        self.target = (HOST, target_port)
        self.listener = socket.create_server((HOST, free_port()))
        self.url = f"http://{HOST}:{self.listener.getsockname()[1]}"
        self.connections: set[socket.socket] = set()
        self.is_cut = False

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.cut()
        _end(self.listener)
        self.listener.close()

    def cut(self) -> None:
        """Ends every connection, in the middle of whatever it carries, and each new one until mend."""
        self.is_cut = True
        for connection in list(self.connections):
            _end(connection)

    def mend(self) -> None:
        self.is_cut = False

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self.listener.accept()[0],), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, contextlib.suppress(OSError), socket.create_connection(self.target) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.connections.add(client)
            if not self.is_cut:
                answers = threading.Thread(target=_pump, args=(server, client), daemon=True)
                answers.start()
                _pump(client, server)
                answers.join()
            self.connections.discard(client)


def _pump(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    _end(source)
    _end(sink)


def _end(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
