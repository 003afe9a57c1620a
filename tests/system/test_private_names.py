"""What the coordinator overrides in amqtt and waitress is still there. Run it before raising their pins.

An override of a name that has gone is never called, and nothing else would say why.
"""

from importlib.metadata import requires, version
from inspect import signature

import pytest
from amqtt.broker import Broker
from amqtt.mqtt.protocol.broker_handler import BrokerProtocolHandler
from packaging.requirements import Requirement
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import BaseWSGIServer
from waitress.utilities import Error

OVERRIDDEN = {  # With the number of arguments after `self`.
    (Broker, "_authenticate"): 2,
    (Broker, "_initialize_client_session"): 4,
    (Broker, "_publish_retained_messages_for_subscription"): 2,
    (BrokerProtocolHandler, "handle_publish"): 1,
    (BaseWSGIServer, "add_task"): 1,
    (HTTPRequestParser, "received"): 1,
    (Error, "to_response"): 1,
}


@pytest.mark.parametrize(("owner", "name"), OVERRIDDEN)
def test_an_overridden_method_is_still_there(owner, name):
    assert len(signature(getattr(owner, name)).parameters) == 1 + OVERRIDDEN[owner, name]


def test_waitress_still_lets_a_server_choose_its_parser():
    assert BaseWSGIServer.channel_class is HTTPChannel
    assert HTTPChannel.parser_class is HTTPRequestParser


@pytest.mark.parametrize("package", ["amqtt", "paho-mqtt", "waitress"])
def test_the_next_minor_version_is_not_installed_untested(package):
    major, minor, *_ = map(int, version(package).split(".")[:2])
    bounds = [each.specifier for each in map(Requirement, requires("airquilt")) if each.name == package]
    assert not all(f"{major}.{minor + 1}" in each for each in bounds)
