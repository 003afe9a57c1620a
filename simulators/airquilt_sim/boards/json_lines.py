"""A home-made board that prints checksummed JSON lines, as `firmware_stubs` does."""

import json
from binascii import crc_hqx

from airquilt_agent.protocol.quantities import GASES
from airquilt_sim.boards.device import Device, parts_per_billion


class JsonDevice(Device):
    def stream(self) -> list[bytes]:
        air = self.sense()
        fields = {}
        for quantity, value in air.items():
            if quantity == "co":
                fields["co_ppm"] = round(parts_per_billion(air, "co") / 1000, 3)
            elif quantity in GASES:
                fields[f"{quantity}_ppb"] = round(parts_per_billion(air, quantity), 1)
            else:
                fields[quantity] = round(value, 2)
        body = json.dumps(fields, separators=(",", ":")).encode()
        return [b"%s*%04X\r\n" % (body, crc_hqx(body, 0xFFFF))]

    def spoil(self, message: bytes) -> bytes:
        return message[:-9] + bytes([message[-9] ^ 0x01]) + message[-8:]  # The last value's last digit.
