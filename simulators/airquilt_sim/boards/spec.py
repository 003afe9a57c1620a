"""SPEC DGS and DGS2 modules for NO2, whose calibration a stray letter destroys."""

from airquilt_sim.boards.device import Device, parts_per_billion

_SERIAL = "042617040460"
_SETTLING_PPB = 400  # The cell reads high after power-up.


class Dgs(Device):
    needs = ("no2", "temperature", "humidity")
    warm_up_s = 3600.0
    asleep = True
    continuous = False
    calibrated = True

    def stream(self) -> list[bytes]:
        return [self._reading()] if self.continuous else []

    def receive(self, data: bytes) -> list[bytes]:
        if self.asleep:
            self.asleep, data = False, data[1:]
        return [reply for letter in data.decode("latin-1") for reply in self.obey(letter)]

    def obey(self, letter: str) -> list[bytes]:
        if letter == "\r":
            return [self._reading()]
        if letter == "e":
            return [f"{line}\r\n".encode() for line in self.settings()]
        if letter in "cC":
            self.continuous = not self.continuous
        elif letter in "ZSB":
            self.calibrated = False
        return []

    def settings(self) -> list[str]:
        return ["nA_per_PPM_x100= -3012", f"Serial_Number= {_SERIAL}", "Gas= NO2"]

    def _reading(self) -> bytes:
        air = self.sense()
        ppb = parts_per_billion(air, "no2") * self.calibrated
        if self.warming_s:
            ppb += _SETTLING_PPB * self.warming_s / self.warm_up_s
        return f"{_SERIAL}, {round(ppb)}, {self.rest(air['temperature'], air['humidity'])}\r\n".encode()

    def rest(self, celsius: float, humidity: float) -> str:
        minutes, seconds = divmod(int(self.age_s), 60)
        uptime = f"{minutes // 1440:02}, {minutes // 60 % 24:02}, {minutes % 60:02}, {seconds:02}"
        return f"{round(celsius)}, {round(humidity)}, 13210, 25336, 27602, {uptime}"


class Dgs2(Dgs):
    def receive(self, data: bytes) -> list[bytes]:
        return self.obey(chr(data[0])) if data else []  # It discards the rest of a burst.

    def settings(self) -> list[str]:
        return [f"Sensor Barcode: {_SERIAL} 110507 NO2 1704 -30.12"]

    def rest(self, celsius: float, humidity: float) -> str:
        return f"{round(celsius * 100)}, {round(humidity * 100)}, 32790, 26090, 27540 "
