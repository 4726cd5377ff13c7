"""A loopback server on threads, and connections that know when their bytes arrived."""

import socket
import ssl
import struct
import sys
import threading
import time
from contextlib import suppress

SO_TIMESTAMP = 29 if sys.platform == "linux" else None
TIMEVAL = struct.Struct("ll")


class Peer:
    """One accepted connection. TLS runs in memory, so that the kernel's timestamps survive it."""

    def __init__(self, sock, port, number, tls_context):
        self.sock = sock
        self.port = port  # the client's
        self.number = number
        self.arrival = 0.0
        self.unread = b""
        self._tls = None
        if tls_context:
            self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
            self._tls = tls_context.wrap_bio(self._incoming, self._outgoing, server_side=True)

    @property
    def tls(self):
        """The ssl.SSLObject, if any."""
        return self._tls

    def handshake(self):
        """For a server that acts before the client's first bytes. Reading does it otherwise."""
        if self._tls:
            self._drive(self._tls.do_handshake)
            self.sock.sendall(self._outgoing.read())

    def read_head(self):
        """The next request's head, or None once the client has closed."""
        while b"\r\n\r\n" not in self.unread:
            if not (data := self._receive()):
                return None
            self.unread += data
        head, _, self.unread = self.unread.partition(b"\r\n\r\n")
        return head

    def read(self, size):
        while len(self.unread) < size and (data := self._receive()):
            self.unread += data
        data, self.unread = self.unread[:size], self.unread[size:]
        return data

    def read_some(self):
        data, self.unread = self.unread, b""
        return data or self._receive()

    def send(self, data):
        if self._tls and data:
            self._tls.write(data)
            data = self._outgoing.read()
        self.sock.sendall(data)

    def reset_on_close(self):
        self.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def hang_up(self):
        with suppress(OSError):
            self.sock.shutdown(socket.SHUT_RDWR)

    def _receive(self):
        return self._drive(lambda: self._tls.read(65536)) if self._tls else self._receive_raw()

    def _drive(self, step):
        while True:
            try:
                return step()
            except ssl.SSLWantReadError:
                self.sock.sendall(self._outgoing.read())
                if not (data := self._receive_raw()):
                    return b""
                self._incoming.write(data)
            except ssl.SSLError:
                self.sock.sendall(self._outgoing.read())  # the alert that says why
                raise

    def _receive_raw(self):
        data, ancillary, _, _ = self.sock.recvmsg(65536, 64)
        self.arrival = time.time()
        for _, kind, stamp in ancillary:
            if kind == SO_TIMESTAMP:
                seconds, microseconds = TIMEVAL.unpack(stamp)
                self.arrival = seconds + microseconds / 1e6
        return data


class Server:
    """Runs `serve(peer)` on a thread for each connection. It can be stopped and started again."""

    def __init__(self, address="127.0.0.1", port=0, tls_context=None):
        assert address.startswith("127."), "test servers stay on loopback"
        self.address = address
        self.port = port
        self.connections = 0  # accepted so far
        self._tls_context = tls_context
        self._peers = {}
        self._listener = None
        self._crashes = []

    def serve(self, peer):
        raise NotImplementedError

    def start(self):
        self.stopping = threading.Event()
        self._listener = socket.create_server((self.address, self.port), backlog=1024)
        if SO_TIMESTAMP:
            self._listener.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMP, 1)
        self.port = self._listener.getsockname()[1]
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()
        return self

    def stop(self):
        """Refuse connections from now on. Raises what a test's own handler raised."""
        if self._listener is None:
            return
        self.stopping.set()
        socket.create_connection((self.address, self.port)).close()  # wakes the acceptor
        self._acceptor.join()
        self._listener.close()
        self._listener = None
        threads = list(self._peers.values())
        self.close_connections()
        deadline = time.monotonic() + 2
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
        if self._crashes:
            raise self._crashes.pop(0)

    def close_connections(self):
        for peer in list(self._peers):
            peer.hang_up()

    @property
    def open_connections(self):
        return len(self._peers)

    def wait_for(self, predicate, timeout=30):
        """Block until `predicate()` is true. In an async test, use `asyncio.to_thread`."""
        deadline = time.monotonic() + timeout
        while not (result := predicate()):
            assert time.monotonic() < deadline, f"the condition did not hold within {timeout} s"
            time.sleep(0.005)
        return result

    def __enter__(self):
        return self.start()

    def __exit__(self, *exc_info):
        self.stop()

    def _accept(self):
        while True:
            sock, (_, port) = self._listener.accept()
            if self.stopping.is_set():
                sock.close()
                return
            self.connections += 1
            peer = Peer(sock, port, self.connections, self._tls_context)
            thread = self._peers[peer] = threading.Thread(
                target=self._run, args=[peer], daemon=True
            )
            thread.start()

    def _run(self, peer):
        try:
            peer.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.serve(peer)
        except OSError:
            pass  # the client went away
        except Exception as crash:
            self._crashes.append(crash)
        finally:
            peer.sock.close()
            del self._peers[peer]
