"""The JSON API: a blueprint for each subject. A view only translates."""

from airquilt.web.api import first

BLUEPRINTS = (first.blueprint,)
