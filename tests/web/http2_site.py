"""A scriptable site that speaks only HTTP/2."""

import h2.config
import h2.connection
import h2.events
import h2.exceptions
from hyperframe.frame import GoAwayFrame

from tests.support.site import Hit, Site, tls_context


class Http2Site(Site):
    """`refusal` is what a client of HTTP/1.1 gets: these bytes, or with None, HTTP/2's frames.

    Of a Reply it knows the status, headers, body, `wait`, `cut`, and `drop`, which resets the
    stream. After `requests_per_connection` it sends GOAWAY, before the last answer as nginx does.
    """

    def __init__(self, *, tls=True, refusal=None, requests_per_connection=None):
        context = tls_context("127.0.0.1") if tls is True else tls
        if context:
            context.set_alpn_protocols(["h2"])
        super().__init__(tls=context)
        self.refusal = refusal
        self.refused = 0
        self.requests_per_connection = requests_per_connection

    def serve(self, peer):
        peer.handshake()
        if self.refusal is not None and not self._wants_http2(peer):
            self.refused += 1
            if self.refusal and peer.read_head():
                peer.send(self.refusal)
            return
        config = h2.config.H2Configuration(client_side=False, header_encoding="latin-1")
        http2 = h2.connection.H2Connection(config)
        http2.initiate_connection()
        peer.send(http2.data_to_send())
        try:
            for count, (stream, hit) in enumerate(self._requests(peer, http2), 1):
                if count == self.requests_per_connection:
                    peer.send(GoAwayFrame(last_stream_id=stream).serialize())
                self._respond(peer, http2, stream, self.reply_to(hit))
        except h2.exceptions.ProtocolError:
            self.refused += 1

    def _wants_http2(self, peer):
        if peer.tls:
            return peer.tls.selected_alpn_protocol() == "h2"
        start = peer.read(3)
        peer.unread = start + peer.unread
        return start == b"PRI"

    def _requests(self, peer, http2):
        while data := peer.read_some():
            for event in http2.receive_data(data):
                if isinstance(event, h2.events.RequestReceived):
                    fields = dict(event.headers)
                    method, target = fields[":method"], fields[":path"]
                    hit = Hit(method, target, event.headers, peer.number, peer.port, peer.arrival)
                elif isinstance(event, h2.events.DataReceived):
                    hit.body += event.data
                    http2.acknowledge_received_data(len(event.data), event.stream_id)
                elif isinstance(event, h2.events.StreamEnded):
                    yield event.stream_id, hit
            peer.send(http2.data_to_send())

    def _respond(self, peer, http2, stream, reply):
        if reply.wait:
            self.stopping.wait()
            return
        if reply.drop:
            http2.reset_stream(stream, error_code=2)
            return
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        headers = {"Content-Type": "text/html"} | dict(reply.headers)
        if reply.cut is not None:
            headers["Content-Length"], body = str(len(body)), body[: reply.cut]
        http2.send_headers(stream, [(":status", str(reply.status)), *headers.items()])
        for start in range(0, len(body), 16_384):
            http2.send_data(stream, body[start : start + 16_384])
        http2.end_stream(stream)
