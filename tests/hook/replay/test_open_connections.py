"""A replay judges or names the connections that it did not see being made by the code that uses them."""

import ctypes
import http.client
import http.server
import os
import shutil
import socket
import ssl
import struct
import subprocess
import threading
from pathlib import Path

import pytest

import agent_hook
from agent_hook import testing
from agent_hook.replay.seal_sockets import Address, open_connections

POOLED = (Path(__file__).with_name("programs") / "pooled.py").read_text()
ACT = "import agent_hook; agent_hook.tool(lambda: 1, name='act')()"
act = agent_hook.tool(lambda: 1, name="act")


def make_certificate(path):
    if shutil.which("openssl") is None:
        pytest.skip("there is no openssl to make a certificate")
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=localhost -keyout - -out -"
    path.write_bytes(subprocess.run(["openssl", *options.split()], capture_output=True, check=True).stdout)
    return path


def serve(lab, *, has_tls=False):
    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            server.paths.append(self.path)
            self.send_response(204)
            self.end_headers()

        def log_message(self, *args):
            pass

    server = lab.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
    if has_tls:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(make_certificate(lab.folder / "server.pem"))
        server.socket = context.wrap_socket(server.socket, server_side=True)
    server.paths, server.address = [], f"localhost:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    lab.callback(server.shutdown)
    return server


@pytest.mark.parametrize(("client", "scheme"), [("blocking", "http"), ("blocking", "https"), ("loop", "https")])
def test_only_live_code_may_use_what_a_live_tool_left_open(lab, client, scheme):
    server = serve(lab, has_tls=scheme == "https")
    env = {"CLIENT": client, "URL": f"{scheme}://{server.address}"}
    _, recording = lab.record(POOLED, env=env)
    server.paths.clear()
    assert "cannot watch" not in lab.verify(POOLED, recording, "--live", "fetch", env=env).stderr
    stopped = lab.verify(POOLED, recording, "--live", "fetch", code=1, env=env | {"AFTER": "/pay"})
    assert "(outside)" in stopped.stderr and f"--allow {server.address}" in stopped.stderr
    assert server.paths == ["/tool"] * 4


def test_a_test_may_use_an_earlier_connection_only_if_that_is_allowed(lab, capsys):
    server, file = serve(lab), lab.record(ACT)[1].source.file
    connection = http.client.HTTPConnection(server.address)
    lab.callback(connection.close)

    def get(path):
        connection.request("GET", path)
        connection.getresponse().read()

    get("/before")
    with testing.replay(file, allow=server.address):
        get("/allowed")
        act()
    with testing.replay(file):
        act()
        (thread := threading.Thread(target=get, args=["/heartbeat"])).start()
        thread.join()
    said = capsys.readouterr().err
    assert f"a connection to {server.address}" in said and f"a send to {server.address} in the background" in said
    with pytest.raises(AssertionError, match=f"outside.*{server.address}"), testing.replay(file):
        get("/refused")
    assert server.paths == ["/before", "/allowed", "/heartbeat"]


def connect_from_c(port):
    connection = socket.socket()
    address = struct.pack("=H", socket.AF_INET) + struct.pack("!H4s8x", port, socket.inet_aton("127.0.0.1"))
    assert ctypes.CDLL(None).connect(connection.fileno(), address, len(address)) == 0
    return connection


def test_a_connection_from_c_is_named(lab, capsys):
    file = lab.record(ACT)[1].source.file
    port = lab.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
    with testing.replay(file), connect_from_c(port):
        act()
    assert f"a connection to 127.0.0.1:{port}, which a replay cannot watch" in capsys.readouterr().err


def test_listing_leaves_a_connection_as_it_is_and_leaves_out_those_that_were_accepted(lab):
    before = open_connections()
    listener = lab.enter_context(socket.create_server(("127.0.0.1", 0)))
    connection = lab.enter_context(socket.create_connection(listener.getsockname()))
    for each in (listener.accept()[0], *socket.socketpair()):
        lab.enter_context(each)
    lab.callback(socket.setdefaulttimeout, socket.getdefaulttimeout())
    socket.setdefaulttimeout(5)
    assert open_connections() - before == {Address(*listener.getsockname())}
    assert os.get_blocking(connection.fileno())
