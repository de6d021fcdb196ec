"""What the service managers' defaults would get wrong. The managers themselves are not run."""

import configparser
import plistlib

from tests.support.deployment import ROOT


def test_systemd_lets_horus_outlive_a_handler_that_is_killed_for_memory():
    unit = configparser.ConfigParser()
    unit.read(ROOT / "deploy/horus.service")
    assert unit["Service"]["OOMPolicy"] == "continue"


def test_launchd_gives_horus_the_folders_of_programs_that_start_mcp_servers():
    agent = plistlib.loads((ROOT / "deploy/horus.plist").read_bytes())
    folders = agent["EnvironmentVariables"]["PATH"].split(":")
    assert {"/Users/YOU/.local/bin", "/opt/homebrew/bin", "/usr/local/bin", "/usr/bin"} <= set(folders)
