"""The C core and the sketch, built for this computer."""

import os
import re
import socket
import subprocess
import sys
import time
from binascii import crc_hqx
from contextlib import ExitStack, closing
from pathlib import Path
from random import Random

import pytest

from airquilt_agent.boards import load_driver
from airquilt_agent.cache.file import CACHE_NAME, CacheFile
from airquilt_agent.status import live_status

STUBS = Path(__file__).resolve().parents[2] / "firmware_stubs"
CORE = STUBS / "airquilt_board"
STRICT = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror", "-fstack-protector-all", f"-I{CORE}"]
DECIMALS = {
    "temperature (°C)": 2,
    "humidity (%)": 2,
    "light (lx)": 1,
    "noise (dBA)": 1,
    "co (ppm)": 3,
    "no2 (ppb)": 1,
}


@pytest.fixture(scope="module")
def build(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("firmware")
    c99 = [program("cc"), "-std=c99", *STRICT]
    subprocess.run([*c99, "-c", CORE / "airquilt_line.c", "-o", folder / "core.o"], check=True)

    def link(source):
        compiler = c99 if source.suffix == ".c" else [program("c++"), "-std=c++11", *STRICT]
        subprocess.run([*compiler, source, folder / "core.o", "-o", folder / source.stem], check=True)
        return folder / source.stem

    return link


@pytest.fixture(scope="module")
def host(build):
    return build(STUBS / "host" / "main.c")


def run(binary, text=""):
    return subprocess.run([binary], input=text.encode(), capture_output=True, check=True).stdout


def wait_until(condition):
    deadline_s = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.1)


def decode(lines):
    return [{str(k): v for k, v in event.values.items()} for event in load_driver("json")({}).feed(lines)]


def test_the_line_byte_for_byte(host):
    body = b'{"temperature":-0.05,"humidity":100.00,"light":0.0,"co_ppm":0.004}'
    assert run(host, "-0.05 99.999 -0.01 nan 0.004 inf") == b"%s*%04X\r\n" % (body, crc_hqx(body, 0xFFFF))


def test_values_of_every_size_read_back(host):
    random = Random(0)
    rows = [[random.uniform(-1, 1) * 10 ** random.randint(-3, 8) for _ in DECIMALS] for _ in range(500)]
    rows = [row for row in rows if all(abs(value + 1) > 0.06 for value in row)]  # -1 is a failed read.
    rows.append([-999_999_900.0] * 6)  # The longest line.
    decoded = decode(run(host, "\n".join(" ".join(map(str, row)) for row in rows)))
    for row, values in zip(rows, decoded, strict=True):
        for true, (label, decimals) in zip(row, DECIMALS.items(), strict=True):
            assert abs(values[label] - true) <= 0.501 * 10**-decimals + 1e-7 * abs(true)


def test_a_short_buffer_or_a_bad_field_gives_no_line(build, tmp_path):
    (source := tmp_path / "limits.c").write_text(r"""
        #include <assert.h>
        #include <stdio.h>
        #include <string.h>
        #include "airquilt_line.h"
        int main(void) {
            const airquilt_field good = {"co_raw (kOhm)", 94.5f, 0};
            const airquilt_field quoted = {"a\"", 1, 0}, fine = {"a", 1, 7};
            char line[64];
            size_t needed = airquilt_format_fields(line, sizeof line, &good, 1) + 1;
            fputs(line, stdout);
            for (size_t size = 0; size <= needed; size++) {
                memset(line, '#', sizeof line);
                size_t length = airquilt_format_fields(line, size, &good, 1);
                assert(length == (size == needed ? needed - 1 : 0));
                assert(line[size] == '#' && (size == 0 || line[length] == '\0'));
            }
            assert(airquilt_format_fields(line, sizeof line, &quoted, 1) == 0);
            assert(airquilt_format_fields(line, sizeof line, &fine, 1) == 0);
            return 0;
        }
    """)
    assert decode(run(build(source))) == [{"co_raw (kOhm)": 95}]


def test_the_sketch_sends_only_the_sensors_that_are_filled_in(build, tmp_path):
    sketch = (CORE / "airquilt_board.ino").read_text()
    sketch = re.sub(r"(readLightLux\(\) \{\s*return) NAN", r"\1 350", sketch)
    (source := tmp_path / "sketch.cpp").write_text(
        """
        #include <math.h>
        #include <stdio.h>
        static unsigned long now_ms;
        unsigned long millis() { return now_ms; }
        struct Port {
            void begin(unsigned long) {}
            void print(const char *text) { fputs(text, stdout); }
        } Serial;
        """
        + sketch
        + "int main() { for (setup(); now_ms < 3500; now_ms++) loop(); }\n"
    )
    assert decode(run(build(source))) == [{"light (lx)": 350}] * 3


def test_the_real_agent_caches_what_the_core_prints(host, tmp_path):
    state, config = tmp_path / "state", tmp_path / "node.toml"

    with ExitStack() as stack:
        wire, terminal = os.openpty()
        stack.callback(os.close, wire)
        stack.callback(os.close, terminal)
        no_broker = stack.enter_context(socket.socket())
        no_broker.bind(("127.0.0.1", 0))  # Ours, and never listening: the readings stay in the cache.
        broker = f"mqtt://127.0.0.1:{no_broker.getsockname()[1]}"
        config.write_text(f'name = "bench"\nid = "{"a" * 16}"\nkey = "{"b" * 64}"\nbroker = "{broker}"\n')
        command = [
            Path(sys.executable).with_name("airquilt-agent"),
            "run",
            "--config",
            config,
            "--state",
            state,
        ]
        command += ["--board", f"json:{os.ttyname(terminal)}", "--interval", "0"]
        agent = stack.enter_context(subprocess.Popen(command))
        stack.callback(agent.terminate)

        def chatter_is_heard():  # Opening the port discards what came before.
            os.write(wire, b"booting\r\n")
            return board_count("errors")

        def board_count(name):
            status = live_status(state)
            return status["boards"][0][name] if status else 0

        wait_until(chatter_is_heard)
        subprocess.run(
            [host], input=b"21.4 48 350 55.5 0.4 18\n-3 90 0 41 nan 7.5\n", stdout=wire, check=True
        )
        wait_until(lambda: board_count("samples") == 2)

    with closing(CacheFile(state / CACHE_NAME)) as cache:
        (stream,) = cache.streams()
        readings = [reading for span in stream.kept for _, reading in cache.read(stream, span)]
    assert [reading.values for reading in readings] == [(21.4, 48, 350, 55.5, 0.4, 18), (-3, 90, 0, 41, 7.5)]
    assert readings[0].labels == tuple(DECIMALS)
