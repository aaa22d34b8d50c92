"""An HTTP proxy on loopback that notes each request, and lets a test change requests and answers."""

import http.client
import sys
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self


@dataclass
class Request:
    method: str
    path: str
    # With names in lower case.
    headers: dict[str, str]
    body: bytes


@dataclass
class Answer:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


class Proxy:
    def __init__(self, target: str) -> None:
        self.target = target.removeprefix("http://")
        self.requests: list[Request] = []
        self.handle: Callable[[Request], Answer] = self.forward
        proxy = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def relay(self) -> None:
                headers = {name.lower(): value for name, value in self.headers.items()}
                request = Request(
                    self.command, self.path, headers, self.rfile.read(int(headers.get("content-length", 0)))
                )
                proxy.requests.append(request)
                answer = proxy.handle(request)
                self.send_response_only(answer.status)
                length = {} if self.command == "HEAD" else {"content-length": str(len(answer.body))}
                for name, value in (answer.headers | length).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answer.body)

            do_DELETE = do_GET = do_HEAD = do_POST = do_PUT = relay

        class Server(ThreadingHTTPServer):
            request_queue_size = 256

            def handle_error(self, request: object, client_address: object) -> None:
                """Veer hangs up on the requests that it no longer needs."""
                if not isinstance(sys.exception(), ConnectionError):
                    traceback.print_exc()

        self.server = Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.server.shutdown()
        self.server.server_close()

    def forward(self, request: Request) -> Answer:
        connection = http.client.HTTPConnection(self.target)
        connection.request(request.method, request.path, request.body or None, request.headers)
        with connection.getresponse() as response:
            headers = {name.lower(): value for name, value in response.getheaders()}
            headers.pop("transfer-encoding", None)
            answer = Answer(response.status, response.read(), headers)
        connection.close()
        return answer

    def take(self) -> list[Request]:
        """Those since the last call."""
        taken, self.requests = self.requests, []
        return taken
