"""The public site's texts. Each file in `languages/` is a language, named by its code."""

import tomllib
from functools import cache
from pathlib import Path

FILES = {file.stem: file for file in sorted(Path(__file__).with_name("languages").glob("*.toml"))}

Texts = dict[str, dict[str, str]]


@cache
def texts_in(language: str) -> Texts:
    """What a file lacks is in English."""
    english, own = (tomllib.loads(FILES[code].read_text("utf-8")) for code in ("en", language))
    return {section: texts | own.get(section, {}) for section, texts in english.items()}


def language_names() -> dict[str, str]:
    """Each in its own words, by its code."""
    return {code: texts_in(code)["language"]["name"] for code in FILES}
