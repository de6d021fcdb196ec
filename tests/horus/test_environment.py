import os
from ipaddress import ip_network
from pathlib import Path
from unittest import mock

import pytest
from django.core.exceptions import ImproperlyConfigured

from horus import environment as env


@pytest.fixture(autouse=True)
def own_environment():
    with mock.patch.dict(os.environ, clear=True):
        yield


@pytest.mark.parametrize(
    ("read", "value"),
    [
        (env.flag, "maybe"),
        (lambda name: env.whole(name, 1), "1.5"),
        (lambda name: env.whole(name, 1), "-1"),
        (lambda name: env.number(name, 1), "nan"),
        (lambda name: env.number(name, 1), "inf"),
        (lambda name: env.choice(name, "a", "b"), "c"),
        (env.networks, "10.0.0.0/8,intranet"),
        (lambda name: env.url(name, "redis"), "localhost:6379"),
        (lambda name: env.url(name, "redis"), "redis://localhost:port"),
        (lambda name: env.database(name, Path("unused")), "mysql://host/horus"),
        (lambda name: env.database(name, Path("unused")), "postgres://host"),
        (env.link_template, "/automation#{route}"),
        (env.link_template, "https://app.example/{unknown}"),
        (env.link_template, "https://app.example/{}"),
        (env.mail, "smtp://host:port"),
        (env.mail, "smtp+ssl://host?email_use_tls=1"),
    ],
)
def test_a_bad_value_names_its_setting(read, value):
    os.environ["THE_SETTING"] = value
    with pytest.raises(ImproperlyConfigured, match=r"^THE_SETTING must be"):
        read("THE_SETTING")


@pytest.mark.parametrize(
    ("url", "port", "starttls", "tls_at_once"),
    [
        ("smtp://host", 25, False, False),
        ("smtp+tls://host", 587, True, False),
        ("smtp+ssl://host", 465, False, True),
        ("smtps://host", 465, False, True),
        ("smtps://host:2465", 2465, False, True),
        ("smtps://host:587", 587, True, False),
    ],
)
def test_a_mail_url_has_its_usual_meaning(url, port, starttls, tls_at_once):
    os.environ["MAIL"] = url.replace("//", "//me%40shop.example:a+b%2Fc@")
    mail = env.mail("MAIL")
    assert (mail["EMAIL_PORT"], mail["EMAIL_USE_TLS"], mail["EMAIL_USE_SSL"]) == (port, starttls, tls_at_once)
    assert (mail["EMAIL_HOST_USER"], mail["EMAIL_HOST_PASSWORD"]) == ("me@shop.example", "a+b/c")


def test_values_are_read_as_people_type_them():
    os.environ.update(FLAG=" Yes ", NETWORKS="10.1.2.3/8, ::1,", EMPTY="")
    assert env.flag("FLAG") is True
    assert env.networks("NETWORKS") == (ip_network("10.0.0.0/8"), ip_network("::1"))
    assert env.whole("EMPTY", 20) == 20


@pytest.mark.parametrize(
    "content",
    [
        "FIRST=1\nROLES=staff,équipe\n",
        "\ufeffFIRST=1\r\n\r\nROLES=staff,équipe",
        "# Horus\nexport FIRST=1\nROLES='staff,équipe'\n",
        '  FIRST = 1  # how many\n\tROLES="staff,équipe"  \n',
    ],
)
def test_a_settings_file_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    (tmp_path / "settings").write_bytes(content.encode())
    os.environ["HORUS_ENV_FILE"] = str(tmp_path / "settings")
    env.load_files()
    assert (env.whole("FIRST", 0), env.names("ROLES")) == (1, ("staff", "équipe"))


def test_the_environment_wins_and_the_current_folder_is_ignored(tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/.env").write_text("GIVEN=file\nSTORED=a$b${c}\n")
    (tmp_path / ".env").write_text("STRAY=1\n")
    monkeypatch.chdir(tmp_path)
    os.environ.update(HORUS_DATA_DIR=str(tmp_path / "data"), GIVEN="environment")
    env.load_files()
    assert [env.text(name) for name in ("GIVEN", "STORED", "STRAY")] == ["environment", "a$b${c}", ""]


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "cannot be read"), ("A=1\nSECRET hunter2\n", "line 2")]
)
def test_a_settings_file_that_cannot_be_used_stops_the_boot(tmp_path, content, cause):
    os.environ["HORUS_ENV_FILE"] = str(tmp_path / "settings")
    if content:
        (tmp_path / "settings").write_text(content)
    with pytest.raises(ImproperlyConfigured, match=cause) as refusal:
        env.load_files()
    assert "hunter2" not in str(refusal.value)
