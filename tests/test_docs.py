"""The reference pages name everything that the code offers, and nothing that it does not."""

import re

from django.core.management import get_commands, load_command_class

from horus.cli import COMMANDS
from tests.support.deployment import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text()


def commands():
    """Each command's name, with its options."""
    for name in COMMANDS:
        tree = getattr(load_command_class(get_commands()[name], name), "command_tree", None)
        nodes = {} if tree is None else {f"{name} {child}": node for child, node in tree.children.items()}
        for command, node in (nodes or {name: tree}).items():
            parameters = [each for each in node.click_command.params if not each.hidden] if node else []
            flags = {flag for each in parameters for flag in (*each.opts, *each.secondary_opts)}
            yield command, {flag for flag in flags if flag.startswith("--")}


def test_the_settings_reference_lists_exactly_the_variables_that_are_read():
    source = (ROOT / "horus/settings.py").read_text() + (ROOT / "horus/environment.py").read_text()
    read = set(re.findall(r'(?:env\.\w+|\btext|environ\.get)\(\s*"([A-Z_]+)"', source))
    rows = re.findall(r"^\| `([A-Z_]+)`", page("settings.md") + page("embedding.md"), re.MULTILINE)
    assert set(rows) == read


def test_the_command_reference_has_every_command_and_option_and_no_others():
    reference, offered = page("cli.md"), dict(commands())
    for command in offered:
        name, _, subcommand = command.partition(" ")
        assert f"horus {name}" in reference
        assert re.search(rf"`(horus {name} )?{subcommand}\b", reference), command
    assert set(re.findall(r"--[a-z][a-z-]+", reference)) - {"--help", "--version"} == set().union(
        *offered.values()
    )


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for path in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text()):
            file = path.parent / target if target else path
            headings = (
                re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE) if anchor and file.exists() else []
            )
            anchors = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
            if not file.exists() or (anchor and anchor not in anchors):
                broken.append(f"{path.name}: {target}#{anchor}")
    assert broken == []


def test_the_manual_names_no_hosted_model_that_could_be_retired():
    text = "\n".join(page.read_text() for page in PAGES)
    assert re.findall(r"\b(?:claude|gpt|gemini)-[\w.-]+", text) == []


def test_the_manual_says_how_to_raise_ollamas_window():
    assert "OLLAMA_CONTEXT_LENGTH" in (ROOT / "docs" / "models.md").read_text()
