"""A receiver of notifications on loopback, which can refuse, hang and recover."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Receiver(ThreadingHTTPServer):
    """``answer`` is the status to give, or "hang". ``taken`` has the requests that got a 200."""

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.answer, self.asked, self.taken = 200, 0, []
        self.closing = threading.Event()
        self.address = f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    @property
    def bodies(self):
        return [json.loads(body) for _, _, body in self.taken]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, answer = self.rfile.read(int(self.headers["Content-Length"])), self.server.answer
        if answer == 200:
            self.server.taken.append((self.path, self.headers, body))
        self.server.asked += 1
        if answer == "hang":
            self.server.closing.wait()
            return
        self.send_response(answer)
        self.send_header("Location", "/moved")
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"{}")

    def log_message(self, *_):
        pass
