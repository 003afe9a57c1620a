"""The manual's own nginx example, on loopback."""

import re
import ssl
import subprocess
from contextlib import closing
from http.client import HTTPSConnection
from pathlib import Path

from playwright.sync_api import expect

from rig import free_port, listens, wait_for


def test_the_page_works_behind_the_manuals_https_proxy(rig, program, visit, tmp_path):
    nginx, port = program("nginx"), free_port()
    command = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    keys = ["-keyout", tmp_path / "privkey.pem", "-out", tmp_path / "fullchain.pem"]
    subprocess.run([program("openssl"), *command.split(), *keys], check=True, capture_output=True)
    server = re.search("```nginx\n(.*?)```", (Path(__file__).parents[2] / "docs/page.md").read_text(), re.S)[
        1
    ]
    for theirs, ours in (
        ("listen 443", f"listen 127.0.0.1:{port}"),
        ("/etc/letsencrypt/live/air.example.org", tmp_path),
        ("127.0.0.1:8750", f"127.0.0.1:{rig.port}"),
    ):
        assert theirs in server
        server = server.replace(theirs, str(ours))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = "".join(f"{kind}_temp_path {tmp_path}/{kind};" for kind in kinds)
    (config := tmp_path / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {tmp_path}/nginx.pid; events {{}} http {{ {temporary} {server} }}"
    )
    rig.serve("--role", "web", "--public-url", f"https://localhost:{port}")
    rig.run(nginx, "-e", "stderr", "-c", config)
    wait_for(lambda: listens(port))

    trusting = ssl.create_default_context(cafile=tmp_path / "fullchain.pem")
    with closing(HTTPSConnection("localhost", port, context=trusting, timeout=30)) as stranger:
        stranger.request("POST", "/api/v1/imports", headers={"Content-Length": str(2**28)})
        assert stranger.getresponse().status == 401

    def guess(source):
        with closing(
            HTTPSConnection("localhost", port, source_address=(source, 0), context=trusting)
        ) as guesser:
            form = {"Content-Type": "application/x-www-form-urlencoded"}
            guesser.request("POST", "/login", "name=Ada&password=wrong", form)
            return guesser.getresponse().status

    assert [guess(f"127.0.0.{n}") for n in (*[2] * 6, 3)] == [401] * 5 + [429, 401]

    page = visit(rig.link, ignore_https_errors=True)
    page.get_by_role("link", name="Enrol a node").click()
    page.get_by_label("Name", exact=True).fill("afar")
    page.get_by_role("button", name="Enrol").click()
    expect(page.get_by_role("heading", name="afar", level=1)).to_be_visible()
    assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
    page.get_by_role("link", name="Settings").click()
    page.get_by_role("button", name="Log out").click()
    page.get_by_label("Login link or token").fill(rig.link)
    page.get_by_role("button", name="Log in").click()
    expect(page.get_by_text("1 waiting")).to_be_visible()
