"""The names of sensor models. Channels of one model err alike, so they are corrected together.

A name is the agent's driver (`sds011`), the chip or product that a device or publisher states, or the operator's own.
Where a product gives several workings of one signal, each working is a model.
"""

import re
from functools import lru_cache

from airquilt_agent.protocol.errors import InputError

UNKNOWN = "unknown"
PURPLEAIR_ATM, PURPLEAIR_CF1 = "purpleair-atm", "purpleair-cf1"
FORMULA_MODELS = frozenset({PURPLEAIR_ATM, PURPLEAIR_CF1})  # The EPA's formulas were made for these alone.
MAX_LENGTH = 40

_CORRECTED = "-corrected"
_SAME_INSTRUMENT = {
    "pms1003": "pms5003",
    "pms7003": "pms5003",
    "pmsa003": "pms5003",
    "pmsx003": "pms5003",
    "pms5003t": "pms5003",
    "pms5003st": "pms5003",
    "json": "",  # Protocols, which any sensor may speak.
    "modbus": "",
    "smartcitizen": "sck2",
    "smart-citizen": "sck2",
}
# Channels as publishers and agents name them. A name lasts through an export and an import.
_BY_CHANNEL = {
    r"atm( [ab])?": PURPLEAIR_ATM,
    r"cf1( [ab])?": PURPLEAIR_CF1,
    r"cf3 alt( [ab])?": "purpleair" + _CORRECTED,
    r"file corrected": "airgradient" + _CORRECTED,
    r"((?:sds|pms|sps|sen|hpm|ppd|sck)[a-z]?\d\w*)(?:[ #-]+\d+)?": r"\1",
}


def model_name(text: str) -> str:
    """Spell a chip's, product's or driver's name our way. It is empty if `text` names nothing."""
    name = re.sub(r"[\W_]+", "-", text.casefold())[:MAX_LENGTH].strip("-")
    name = re.sub(r"(?<=[a-z])-(?=\d)", "", name)  # SPS-30 is an SPS30.
    return _SAME_INSTRUMENT.get(name, name)


def stated_model(text: str) -> str:
    """Check the name that an operator gave."""
    if len(text) > MAX_LENGTH or not (name := model_name(text)):
        raise InputError(f"a sensor model's name needs 1 to {MAX_LENGTH} letters or digits, as in sds011")
    return name


def is_corrected_by_maker(model: str) -> bool:
    """Values that a product's maker has corrected take no formula again."""
    return model.endswith(_CORRECTED)


def is_cf1(model: str) -> bool:
    """Whether it gives a Plantower's CF=1 values, as a Smart Citizen kit does, and not its atmospheric ones."""
    return model == "sck2" or model.endswith("-cf1")


def is_plantower(model: str) -> bool:
    return is_cf1(model) or model.startswith(("pms", "purpleair", "airgradient"))


@lru_cache(maxsize=1024)
def model_of(channel: str, stored: str | None) -> str:
    """A channel's model: the one that is stored, or else the one that its name shows."""
    if stored:
        return stored
    for pattern, model in _BY_CHANNEL.items():
        if found := re.fullmatch(pattern, channel.rpartition("/")[2].casefold()):
            return model_name(found.expand(model))
    return UNKNOWN
