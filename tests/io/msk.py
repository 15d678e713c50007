"""A stand-in for Amazon MSK's sign-in, before a real broker. botocore checks the signature."""

import contextlib
import json
import socket
import socketserver
import ssl
import struct
import threading

from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

KEY, SECRET = "dummy-key", "dummy-secret"
API_VERSIONS, HANDSHAKE, AUTHENTICATE = 18, 17, 36


def is_signed(fields):
    signer = SigV4QueryAuth(Credentials(KEY, SECRET), "kafka-cluster", "us-east-1", 900)
    request = AWSRequest("GET", f"https://{fields['host']}/?Action=kafka-cluster%3AConnect")
    request.context["timestamp"] = fields["x-amz-date"]
    signer._modify_request_before_signing(request)
    text = signer.string_to_sign(request, signer.canonical_request(request))
    return signer.signature(text, request) == fields["x-amz-signature"]


def read_frame(file):
    return file.read(int.from_bytes(file.read(4)))


def framed(body):
    return len(body).to_bytes(4) + body


@contextlib.contextmanager
def gate(port, broker_port, certificate):
    """Listens with TLS, and passes on the requests of those who have signed in."""
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate)

    class Connection(socketserver.BaseRequestHandler):
        def handle(self):
            with (
                contextlib.suppress(OSError),
                tls.wrap_socket(self.request, server_side=True) as client,
                socket.create_connection(("127.0.0.1", broker_port)) as self.broker,
            ):
                self.answers, self.is_known = self.broker.makefile("rb"), False
                requests = client.makefile("rb")
                while request := read_frame(requests):
                    client.sendall(framed(self.answer(request)))

        def answer(self, request):
            (kind, version), number = struct.unpack_from(">hh", request), request[4:8]
            if kind == HANDSHAKE:
                return number + struct.pack(">hih", 0, 1, 11) + b"AWS_MSK_IAM"
            if kind == AUTHENTICATE:
                signed = request[request.index(b'{"') : request.rindex(b"}") + 1]
                self.is_known = is_signed(json.loads(signed))
                code = (0 if self.is_known else 58).to_bytes(2)
                if version == 2:
                    return number + b"\0" + code + b"\x0eAccess denied\x03{}" + bytes(9)
                return number + code + b"\0\x0dAccess denied" + framed(b"{}") + bytes(8 * version)
            assert self.is_known or kind == API_VERSIONS
            self.broker.sendall(framed(request))
            return read_frame(self.answers)

    with socketserver.ThreadingTCPServer(("127.0.0.1", port), Connection) as server:
        server.daemon_threads, server.block_on_close = True, False
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield
        server.shutdown()
