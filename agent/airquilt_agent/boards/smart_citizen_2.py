"""Smart Citizen Kit 2.x: a text shell that echoes what is typed, with status messages at any time."""

import re
from collections.abc import Mapping
from typing import Any

from airquilt_agent.boards.base import Event, Fault, Send, WarmingUp
from airquilt_agent.boards.framing import Lines, decode_each
from airquilt_agent.boards.instrument import Instrument, Script
from airquilt_agent.boards.options import choice, switch
from airquilt_agent.protocol.quantities import QUANTITIES, Label, make_label

REPLY_S = 3.0
MAX_SENSORS = 128  # A station with every add-on has under a hundred.
OWN_SENSORS_WITHIN_S = 900.0  # Unasked, a kit gives its own PM only every five minutes.
READY_WITHIN_S = 120.0  # The particle sensor needs 15 to 30 s.

_PARTICLES = {"1.0": "pm1", "2.5": "pm25", "4.0": "pm4", "10.0": "pm10"}
# Title -> our name and the kit's unit. Other titles are stored under their own names.
_BUILT_IN = {
    "Temperature": ("temperature", "C"),
    "Humidity": ("humidity", "%"),
    "Light": ("light", "lux"),
    "Noise dBA": ("noise", "dBA"),
    "Noise dBC": ("noise_dbc", "dBC"),
    "Noise dBZ": ("noise_dbz", "dB"),
    **{f"{chip}Barometric pressure": ("pressure", "kPa") for chip in ("", "MPL ", "LPS33 ")},
    **{
        f"{chip}PM {size}": (name, "ug/m3")
        for chip in ("", "PMS ", "SEN5X ", "SPS30 ")
        for size, name in _PARTICLES.items()
    },
    **{
        f"{chip} {quantity}": (f"{chip} {quantity}".lower().replace(" ", "_"), unit)
        for chip in ("SEN5X", "Ext SHT31", "Ext SHT35")
        for quantity, unit in (("Temperature", "C"), ("Humidity", "%"))
    },
    **dict.fromkeys(("CCS811 VOC Gas", "VOC Gas CCS811"), ("voc", "ppb")),
    **dict.fromkeys(("CCS811 eCO2 Gas", "eCO2 Gas CCS811"), ("eco2", "ppm")),
    **{f"AS7331 {band}": (band.lower(), "uW/cm2") for band in ("UVA", "UVB", "UVC")},
    "Carbon monoxide resistance": ("co_raw", "kOhm"),
    "Nitrogen dioxide resistance": ("no2_raw", "kOhm"),
    "Barometric pressure LPS": ("pressure", "kPa"),
    "Battery": ("battery", "%"),
    "WiFi RSSI": ("wifi_rssi", "dBm"),
    "SD card": ("sd_card", "Present"),
}
_ADD_ONS = {
    **{
        f"Ext PM{slot} {size}": (name, "ug/m3")
        for slot in ("", "_A", "_B")
        for size, name in _PARTICLES.items()
    },
    **{
        f"Gases Board {slot}{electrode}": (f"gases_board_{slot}{electrode.lower()}_raw", "mV")
        for slot in "123"
        for electrode in "AW"
    },
    **{
        f"ADS1x15 ADC 0x{address} Ch{channel}": (f"adc_{address.lower()}_{channel}_raw", "V")
        for address in ("48", "49", "4A", "4B")
        for channel in range(4)
    },
    **dict.fromkeys(("SCD30 CO2", "SCD4X CO2"), ("co2", "ppm")),
    "SFA30 Formaldehyde": ("formaldehyde", "ppb"),
}
_SENSORS = _BUILT_IN | _ADD_ONS
# Chatter can look like a reading, so a title that is neither known nor listed by the kit needs one of these.
_UNITS = {unit.lower() for _, unit in _SENSORS.values()} | {"#/0.1l", "um"}
# Asking for RSSI fails while Wi-Fi is off, and can make the kit rewrite its flash. The others say nothing of air.
_NEVER_ASKED = re.compile(r"RSSI|OLED|FFT|^GPS ")
_EXTRA = re.compile(r"\bPN|Particle Size")
_SPELLINGS = {"C": "°C", "kOhm": "kΩ", "Present": ""}
_NO_BATTERY = (("Battery", -1), ("Battery voltage", -1))

_PROMPTS = re.compile(r"^(?:SCK > ?)+")
_NUMBER = re.compile(r"-?\d{1,9}(?:\.\d+)?")
_TITLE = r"[A-Za-z][\w .-]{1,50}?"
_ENABLED = re.compile(rf"({_TITLE}) (?:\(\d+ sec\)|-> every ).*")
_READING = re.compile(rf"({_TITLE}): ({_NUMBER.pattern})(?: ([!-~]{{1,12}}))?")
_FAILED = re.compile(r"ERROR reading (.+) sensor!!!|(.+) sensor is disabled!!!")


class Kit2(Instrument):
    title = "Smart Citizen Kit 2.x"
    baud = 115200
    option_names = ("mode", "every_s", "extras")
    every_s = 10.0

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        self._mode = choice(options, "mode", "poll", ("poll", "monitor", "listen"))
        if self._mode == "listen":
            self.patience_s = float("inf")  # We have nothing to say to it.
        self._extras = switch(options, "extras")
        self._lines = Lines(1024)
        self._echoed = False
        self._enabled: list[str] = []
        self._asked: str | None = None
        self._unready_since_s: dict[str, float] = {}
        self._columns: list[str] = []
        self._owners: dict[str, str] = {}

    def script(self) -> Script:
        if self._mode == "listen":
            return
        # CR alone ends a command: an LF after it would stop `monitor`. The first ends an old stream.
        yield from self.send(b"\r", b"shell -on\r", b"sensor\r", gap_s=0.3)
        yield from self.wait(REPLY_S, until=lambda: self._enabled)
        if self._echoed and not self._enabled:  # Its replies are turned off. The kit saves this setting.
            yield from self.send(b"outlevel 1\r", b"sensor\r")
            yield from self.wait(REPLY_S, until=lambda: self._enabled)
        yield from self.wait(0.5)  # For the rest of the list.
        if not self._enabled:
            yield Fault("the kit lists no sensors; check that it is on and is a Smart Citizen Kit 2.x")
        elif self._mode == "monitor":
            # The kit cuts long rows short, so only the main quantities are asked for.
            known = (title for title in self._enabled if title in _SENSORS)
            titles = [title for title in known if self._label(title).quantity in QUANTITIES]
            yield Send(f"monitor {','.join(titles)}\r".encode())
        else:
            yield from self._poll()

    def _poll(self) -> Script:
        while True:
            next_round_s = self.elapsed_s + self.every_s
            for title in self._enabled:
                self._asked = title
                yield Send(f"read {title}\r".encode())
                yield from self.wait(REPLY_S, until=lambda: self._asked is None)
            self._asked = None
            yield from self.wait(next_round_s - self.elapsed_s)

    def feed(self, chunk: bytes) -> list[Event]:
        return decode_each(self._lines.feed(chunk), self._decode)

    def _decode(self, raw: bytes) -> list[Event]:
        line = _PROMPTS.sub("", raw.decode("ascii", "replace")).rstrip(" ")
        title, colon, rest = line.partition(": ")
        if colon and title in _SENSORS:
            return self._reading(title, rest)
        if other := _READING.fullmatch(line):
            return self._other_reading(other[1], float(other[2]), other[3] or "")
        if "\t" in line:
            return self._row([field for field in line.split("\t") if field])
        if line.startswith("Your reading will be ready in"):
            return self._not_ready()
        if (failed := _FAILED.fullmatch(line)) and (title := failed[1] or failed[2]) in (
            *_SENSORS,
            *self._enabled,
        ):
            self._answered(title)
            return [Fault(f"the kit cannot read {title}; check that sensor")]
        if enabled := _ENABLED.fullmatch(line):
            self._enable(enabled[1])
        self._echoed |= line == "sensor"
        return []

    def _is_wanted(self, title: str) -> bool:
        return not _NEVER_ASKED.search(title) and (self._extras or not _EXTRA.search(title))

    def _enable(self, title: str) -> None:
        if self._is_wanted(title) and title not in self._enabled and len(self._enabled) < MAX_SENSORS:
            self._enabled.append(title)
            if title in _SENSORS:
                self._label(title)

    def _answered(self, title: str) -> None:
        self._unready_since_s.pop(title, None)
        if title == self._asked:
            self._asked = None

    def _not_ready(self) -> list[Event]:
        title, self._asked = self._asked, None
        since_s = self._unready_since_s.setdefault(title, self.elapsed_s) if title else self.elapsed_s
        if self.elapsed_s - since_s > max(READY_WITHIN_S, 2 * self.every_s):
            return [Fault(f"the kit's {title} never becomes ready; check that sensor's cable")]
        return [WarmingUp()]

    def _reading(self, title: str, text: str) -> list[Event]:
        self._answered(title)
        value, _, unit = text.partition(" ")
        if unit.lower() != _SENSORS[title][1].lower():
            return [Fault(f"the kit's {title} line cannot be read; if it never can, try the driver sck11")]
        return self._values({title: value})

    def _other_reading(self, title: str, value: float, unit: str) -> list[Event]:
        overheard = self._mode == "listen" and unit.lower() in _UNITS and self._is_wanted(title)
        if not (overheard or title in self._enabled):
            return []
        self._answered(title)
        if (title, value) in _NO_BATTERY:
            return []
        return self.report({Label(_own_name(title), _SPELLINGS.get(unit, unit)): value})

    def _row(self, fields: list[str]) -> list[Event]:
        """A line of `monitor`, whose header names the columns."""
        if any(field in _SENSORS for field in fields):
            self._columns = fields
            return []
        if len(fields) != len(self._columns):
            return [Fault("a row does not match the kit's header")] if self._columns else []
        return self._values(dict(zip(self._columns, fields, strict=True)))

    def _values(self, texts: Mapping[str, str]) -> list[Event]:
        values = {}
        for title, text in texts.items():
            if title not in _SENSORS or text in ("null", "none"):
                continue
            if not _NUMBER.fullmatch(text):
                return [Fault(f"the kit's {title} is not a number")]
            if (title, float(text)) not in _NO_BATTERY:
                values[self._label(title)] = float(text)
        return self.report(values)

    def _label(self, title: str) -> Label:
        """A second sensor of one quantity goes under its own title, so that the two are never averaged."""
        name, unit = _SENSORS[title]
        owner = self._owners.get(name)
        if title in _ADD_ONS:  # It yields to the kit's own sensor, which may not have been named yet.
            all_named = title in self._enabled or self.elapsed_s > OWN_SENSORS_WITHIN_S
            takes_it = owner is None and (all_named or name not in _PARTICLES.values())
        else:
            takes_it = owner is None or owner in _ADD_ONS
        if takes_it:
            owner = self._owners[name] = title
        return make_label(name if owner == title else _own_name(title), _SPELLINGS.get(unit, unit))


def _own_name(title: str) -> str:
    return "sck_" + re.sub(r"\W", "_", title.lower())
