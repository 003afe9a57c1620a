"""Which serial port is which on a Raspberry Pi, where a wrong one opens well and stays silent."""

from pathlib import Path

DEVICES = Path("/dev")
MODEL = Path("/proc/device-tree/model")
DEBUG_HEADER = "ttyAMA10"  # Of a Pi 5, where /dev/serial0 leads to it by default.


def port_advice(port: str) -> str:
    """Why a board on the GPIO pins may not be heard on this port, or nothing."""
    try:
        model = MODEL.read_text(errors="replace")
    except OSError:
        return ""
    if not model.startswith("Raspberry Pi"):
        return ""
    device = Path(port).resolve()
    if device.name == DEBUG_HEADER:
        return (
            f"on a Pi 5, {port} is the three-pin debug header; for the GPIO pins use /dev/ttyAMA0, "
            "with dtparam=uart0=on in /boot/firmware/config.txt"
        )
    if device.name not in ("ttyAMA0", "ttyS0", "serial0"):
        return ""
    if (DEVICES / DEBUG_HEADER).exists() or "Pi 5" in model:
        pins, remedy = "ttyAMA0", "add dtparam=uart0=on to /boot/firmware/config.txt and reboot"
    else:
        pins, remedy = "serial0", "turn the serial port on in raspi-config and reboot"
    if device.exists() and device == (DEVICES / pins).resolve():
        return ""
    return f"on this Pi the GPIO pins are /dev/{pins}; if that is missing, {remedy}"
