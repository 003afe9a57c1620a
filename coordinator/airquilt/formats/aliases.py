"""What files, devices and feeds call each quantity and unit.

This adds to the few spellings that `protocol.quantities` knows. Stored labels are read by that module alone, so a
name that is added here never changes what is already stored.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from airquilt_agent.protocol.quantities import (
    MAX_LABEL_LENGTH,
    Label,
    make_label,
    quantity_named,
    unit_named,
    units_of,
)

_NAMES = {
    "pm1": "pm01",
    "pm25": "pm02, 微小粒子状物質, fine particles, fine particulate matter, 细颗粒物, 細懸浮微粒, 초미세먼지",
    "pm10": "inhalable particles, 可吸入颗粒物, 懸浮微粒, 미세먼지",
    "co": "kohlenmonoxid, monóxido de carbono, monoxyde de carbone, monossido di carbonio, koolmonoxide, "
    "tlenek węgla, 一氧化碳, 일산화탄소",
    "no2": "stickstoffdioxid, dióxido de nitrógeno, dioxyde d'azote, biossido di azoto, dióxido de azoto, "
    "dióxido de nitrogênio, stikstofdioxide, dwutlenek azotu, 二氧化氮, 二酸化窒素, диоксид азота, kvävedioxid, "
    "typpidioksidi, oxid dusičitý, 이산화질소",
    "o3": "ozon, озон, otsoni, ozono, ozônio, 臭氧, 오존",
    "so2": "schwefeldioxid, dióxido de azufre, dioxyde de soufre, biossido di zolfo, dióxido de enxofre, "
    "zwaveldioxide, dwutlenek siarki, 二氧化硫, 아황산가스",
    "temperature": "air temp, amb temp, ambient temp, ambient temperature, atmp, tmp, temperatur, lufttemperatur, "
    "temperatura, temperatuur, lämpötila, hőmérséklet, teplota, температура, 温度, 溫度, 气温, 気温, 기온",
    "humidity": "rhum, humid, humi, rel hum, rel humid, rel humidity, air humidity, feuchte, feuchtigkeit, "
    "luftfeuchte, luftfeuchtigkeit, relative feuchte, relative luftfeuchte, humedad, humedad relativa, humidité, "
    "humidité relative, umidità, umidità relativa, umidade, umidade relativa, luchtvochtigheid, wilgotność, "
    "vochtigheid, luftfuktighet, kosteus, vlhkost, páratartalom, влажность, 湿度, 相对湿度, 相對濕度, 습도",
    "pressure": "press, pres, baro, barometer, bp, surface pressure, station pressure, druck, luftdruck, presión, "
    "presión atmosférica, pression, pressione, pressão, luchtdruk, pression atmosphérique, lufttryck, ilmanpaine, "
    "tlak, ciśnienie, давление, 气压, 氣壓, 気圧",
    "light": "lux, luminosity, helligkeit, licht, lumière, luz, luminosité, 照度",
    "noise": "leq, laeq, dba, noise leq, noise laeq, sound, sound pressure, spl, lärm, schallpegel, ruido, bruit, "
    "rumore, geluid, hałas, шум, 噪声, 噪音",
    "wind_speed": "ws, wspd, wspm, wind spd, windgeschwindigkeit, velocidad del viento, velocidad viento, "
    "vitesse du vent, velocità del vento, velocidade do vento, windsnelheid, vindhastighet, prędkość wiatru, 风速, "
    "風速, 풍속",
    "wind_direction": "wd, wdir, wind direc, windrichtung, dirección del viento, dirección viento, "
    "direction du vent, direzione del vento, direção do vento, windrichting, vindriktning, kierunek wiatru, 风向, "
    "風向, 풍향",
}
_WITH_UNIT_ONLY = {
    "t": "temperature",
    "at": "temperature",
    "h": "humidity",
    "hr": "humidity",
    "p": "pressure",
}
_AFTER_A_CHIP = {"p0": "pm1", "p1": "pm10", "p2": "pm25"}  # airRohr's names. Alone, P1 and P2 may be counts.
_UNITS = {
    "ug/m3": r"(?:microgram(?:me)?s? ?(?:per )?(?:cubic met(?:er|re)|m3)|[uμ]g m ?3)"
    r"(?: (?:lc|sc|stp|25 c|as \w+))?|[uμ]g n?m ?3|微克 立方米",
    "mg/m3": r"milligrams? (?:per )?cubic met(?:er|re)|毫克 立方米",
    "ppm": "parts per million",
    "ppb": "parts per billion",
    "°C": "degrees? (?:c|centigrade|celsius)",
    "%": "percent relative humidity",
    "degrees": "degrees compass",
    "hPa": "millibars?|hectopascals?",
    "m/s": "met(?:er|re)s (?:per )?second",
    "mph": "miles (?:per )?hour|mp h",
    "dBA": "decibels",
}
_CHIP = re.compile(
    r"\b(?:sds|pms|sps|sen|hpm|npm|ips|bme|bmp|sht|htu|dht|scd|ds18b|dnms)(?:[ax]?\d\w*)?\b", re.ASCII
)
_CHIP_IN_FULL = {"sds": "sds011", "pms": "pms5003"}
_FILLER = re.compile(
    r"\b(?:concentrations?|conc|mass|weight|mean|avg|average|level|hourly|daily|value|measured|"
    r"(?:ein )?(?:stunden ?)?mittel(?:wert)?|rel(?= luft| feu)|env|standard|outdoor|outside|ambient|2 ?m|10m)\b"
)
_PARTICLE_WORDS = re.compile(
    r"particulate matter|particulas|particules|particolato|feinstaub|fijnstof|fijn stof|pył zawieszony|\bmp(?= ?\d)|"
    r"^pm(?=.*[uμ]m$)"
)
_HOUSEKEEPING = re.compile(
    r"(?:index|row|record|nr|unnamed \d+|index level \d|samples|(?:min|max) (?:micro|cycle)|interval|uptime.*|"
    r"mem(?:ory)?|mac address|firmware.*|software.*|hardware|version|boot(?: ?count)?|f ?cnt|objectid|(?:.* )?id|"
    r"(?:dur|ratio)p\d)?"
)
# Measurements that are known for what they are, though nothing here analyses them.
_UNANALYSED = re.compile(
    r"(?:e?co2|no|nox|nh3|h2s|ch4|t?vocs?|benzene|c6h6|batt(?:ery)?|rssi|signal|dew ?point|rain(?:fall)?|"
    r"precipitation|pm4)\b.*"
)


class Alias(NamedTuple):
    """What a name says. `unit` is ours if it is known, else as written, and empty if the name states none."""

    quantity: str
    unit: str = ""
    chip: str = ""


def words(text: str) -> str:
    """A name in lower-case words without accents, as `Presión_(hPa)` becomes `presion hpa`."""
    text = unicodedata.normalize("NFKD", re.sub(r"(?i)</?su[bp]>", "", text).casefold())
    text = unicodedata.normalize("NFC", "".join(char for char in text if not unicodedata.combining(char)))
    return " ".join(re.findall(r"[^\W_]+", text))


@lru_cache(maxsize=4096)
def squashed(text: str) -> str:
    return words(text).replace(" ", "")


def bare(heading: str) -> str:
    """A heading without its remark in brackets."""
    return re.sub(r"[(\[].*", "", heading)


_QUANTITIES = {squashed(name): quantity for quantity, names in _NAMES.items() for name in names.split(",")}


@lru_cache(maxsize=1024)
def unit_for(text: str) -> str | None:
    """The unit that a spelling such as `ug.m-3` or `Parts per billion` stands for."""
    spelt = words(text)
    return unit_named(text) or next(
        (unit for unit, form in _UNITS.items() if re.fullmatch(form, spelt)), None
    )


def _quantity(name: str, unit: str, chip: str) -> str | None:
    name = " ".join(_FILLER.sub(" ", _CHIP.sub(" ", name)).split())
    name = name.removesuffix(" in") if unit else name
    joined = name.replace(" ", "")
    if (weak := _WITH_UNIT_ONLY.get(joined)) and unit in units_of(weak):
        return weak
    if (sized := _PARTICLE_WORDS.sub("pm ", name)) != name:
        name = "pm " + re.sub(r"pm|[uμ]m", "", sized)
    each = {quantity_named(word) or _QUANTITIES.get(word) for word in name.split()}  # As in `ozon o3`.
    return (
        quantity_named(name)
        or _QUANTITIES.get(joined)
        or (_AFTER_A_CHIP.get(joined) if chip else None)
        or (each.pop() if len(each) == 1 else None)
    )


def _readings_of(text: str) -> Iterator[tuple[str, str]]:
    """Each way to take a text as a name and a unit, the surest first."""
    for gap in re.finditer(r"[_\s,/(\[°%℃℉-]|(?<=[a-z])(?=[CF]$)", text):
        if unit := unit_for(text[gap.start() :]):
            yield text[: gap.start()], unit
    yield text, ""
    brackets = r"[(\[]([^()\[\]]*(?:\([^()]*\))?)[)\]]"
    remarks = [remark for remark in re.findall(brackets, text) if _FILLER.sub("", words(remark)).strip()]
    named = [remark for remark in remarks if quantity_named(remark)]  # As in `Feinstaub (PM10)`.
    units = [
        unit_for(one) or one.strip() for one in remarks if one not in named and not _CHIP.match(words(one))
    ]
    if len(units) < 2 and len(named) < 2:
        name = re.sub(brackets, " ", text)
        if named and (_PARTICLE_WORDS.fullmatch(words(name)) or recognise(name) == recognise(named[0])):
            name = named[0]
        yield name, "".join(units)


@lru_cache(maxsize=4096)
def recognise(name: str) -> Alias | None:
    """The quantity that a heading or a key stands for, if it is one that is analysed."""
    if len(name) > 2 * MAX_LABEL_LENGTH:
        return None
    chip = found[0] if (found := _CHIP.search(words(name))) else ""
    for text, unit in _readings_of(name.strip()):
        if quantity := _quantity(words(text), unit, chip):
            return Alias(quantity, unit, _CHIP_IN_FULL.get(chip, chip))
    apart = re.sub(r"(?<=[a-z\d])(?=[A-Z][a-z])", " ", name)  # As `pm25Value`.
    return None if apart == name else recognise(apart)


def label_for(name: str, unit: str = "") -> Label | None:
    """The label of a name, or None if it is unknown. A unit in the name wins over `unit`.

    Raises MissingUnit for a gas that has none, and LabelError for a unit that the quantity cannot have.
    """
    alias = recognise(name) or (recognise(f"{name} ({unit})") if unit else None)
    return alias and make_label(alias.quantity, alias.unit or unit_for(unit) or unit.strip())


def is_housekeeping(name: str) -> bool:
    """Whether a name is that of a counter or an id, which measures nothing."""
    return bool(_HOUSEKEEPING.fullmatch(words(name)))


def is_unanalysed(name: str) -> bool:
    """Whether a name is plainly that of something other than our quantities, such as CO2 or a battery."""
    quantity, _, kind = words(name).rpartition(" ")
    return bool(
        _UNANALYSED.fullmatch(words(name)) or (kind in ("raw", "aqi", "count") and recognise(quantity))
    )
