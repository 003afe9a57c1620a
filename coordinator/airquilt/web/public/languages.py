"""The public site's texts. Each file in `languages/` is a language, named by its code."""

import tomllib
from functools import cache
from pathlib import Path

from flask import Request

FILES = {file.stem: file for file in sorted(Path(__file__).with_name("languages").glob("*.toml"))}

Texts = dict[str, dict[str, str]]


@cache
def texts_in(language: str) -> Texts:
    """What a file lacks is in English."""
    english, own = (tomllib.loads(FILES[code].read_text("utf-8")) for code in ("en", language))
    return {section: texts | own.get(section, {}) for section, texts in english.items()}


def language_for(request: Request, default: str) -> str:
    """The one in the address, or else the first that the browser asks for."""
    asked = [
        request.args.get("lang"),
        *(tag.partition("-")[0].lower() for tag in request.accept_languages.values()),
    ]
    return next(code for code in (*asked, default, "en") if code in FILES)
