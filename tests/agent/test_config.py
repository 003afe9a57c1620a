import pytest

from airquilt_agent.config import load_config
from airquilt_agent.protocol.errors import InputError

NODE = f'name = "a"\nid = "{"0" * 16}"\nkey = "{"1" * 64}"\nbroker = "mqtt://127.0.0.1"\n'
BOARD = '[[board]]\ndriver = "json"\nport = "/dev/{}"\n'


@pytest.fixture
def load(tmp_path):
    def read(text, **overrides):
        (tmp_path / "node.toml").write_bytes(text.encode())
        return load_config(tmp_path / "node.toml", **overrides)

    return read


def test_boards_of_one_kind_get_their_own_channels(load):
    config = load(NODE + BOARD.format("a") + BOARD.format("b") + BOARD.format("c") + 'name = "roof"\n')
    assert [board.channel for board in config.boards] == ["json", "json-2", "roof"]
    assert config.interval_s == 60


def test_a_file_saved_on_windows_reads_the_same(load):
    text = NODE + BOARD.format("a")
    assert load("\ufeff" + text.replace("\n", "\r\n")) == load(text)


def test_the_command_line_goes_before_the_file(load):
    config = load(
        NODE + BOARD.format("a"), boards=["sds011:socket://127.0.0.1:1"], interval_s=0, broker="mqtt://[::1]"
    )
    assert [(board.channel, board.port, board.baud) for board in config.boards] == [
        ("sds011", "socket://127.0.0.1:1", 9600)
    ]
    assert (config.interval_s, config.broker.url) == (0, "mqtt://[::1]:1883")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NODE + "intervall = 5", "no setting 'intervall'; use interval"),
        (NODE + 'interval = "60s"', "from 0 to 3600"),
        (NODE + "interval = nan", "from 0 to 3600"),
        (NODE + BOARD.format("a") + "interval = 5", "move it above"),
        (NODE + BOARD.format("a") * 2, "share a name or a port"),
        (NODE + BOARD.format("a").replace("json", "jsno"), "no driver 'jsno'"),
        (NODE.replace("1111", "", 1), "key is damaged"),
        (NODE + "interval = ", "not valid TOML"),
        ('name = "a"', "id is missing"),
        ("", "is empty; get the file again"),
    ],
)
def test_mistakes_name_their_remedy(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)
