"""YAML as people write and save it."""

import pytest

from schedules.files.errors import FileError
from schedules.files.progress import Bar
from schedules.files.reading import document, syntax

CLEAN = """\
schedules:
  - name: 日次 отчёт
    cron: "*/5 * * * *"
    agent: helper
    prompt: |
      Første linje.
      שנית
  - name: sync
    cron: 0 8 * * *
    handler_url: https://shop.example/cron
    headers:
      X-Key: abc
"""


def read(content):
    data = content.encode() if isinstance(content, str) else content
    return [entry.fields for entry in document.read(data, "label", Bar()).schedules]


def one(*lines):
    fields = dict.fromkeys(line.partition(":")[0] for line in lines)
    rest = [line for line in ("name: x", "cron: 0 8 * * *") if line.partition(":")[0] not in fields]
    return "schedules:\n  - " + "\n    ".join([*lines, *rest]) + "\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("  ", "\t"),
        CLEAN.replace("  ", "\t").replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(": ", ":\t"),
        "\n\t\n# Jobs\n---\n" + CLEAN.replace("  - name", "\n\t\n  - name") + "\n\t# The end\n---\n",
        CLEAN.rstrip(),
    ],
    ids=["bom", "utf-16", "crlf", "tabs", "windows", "tab-after-colon", "blank-lines", "no-last-newline"],
)
def test_a_file_reads_the_same_however_it_was_saved(saved):
    assert read(saved) == read(CLEAN)
    assert (read(saved)[0]["name"], read(saved)[0]["prompt"]) == ("日次 отчёт", "Første linje.\nשנית\n")  # noqa: RUF001


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("enabled: no", False),
        ("enabled: On", True),
        ("name: no", "no"),
        ("name: 007", "007"),
        ("name: 2030-01-31", "2030-01-31"),
        ("headers: {X-Version: 1.10, X-Debug: true}", {"X-Version": "1.10", "X-Debug": "true"}),
        ("payload: [NO, 12:30, 010, 1e3, 2030-01-31, '5']", ["NO", "12:30", "010", "1e3", "2030-01-31", "5"]),
        ("payload: [true, ~, -5, 1.5, {1: a}, !!str 5]", [True, None, -5, 1.5, {"1": "a"}, "5"]),
        ("max_attempts:", None),
        ("timeout_secs: ${SECONDS}", 45),
        ("payload: ${SECONDS}", "45"),
        ("payload: a${SECONDS}b $SECONDS $$ $${SECONDS} $${a:-b} $", "a45b $SECONDS $$ ${SECONDS} ${a:-b} $"),
        ("payload: ${TRICKY}", "${SECONDS}\n- x: [y"),
    ],
)
def test_each_field_decides_what_its_text_means(monkeypatch, line, value):
    monkeypatch.setenv("SECONDS", "45")
    monkeypatch.setenv("TRICKY", "${SECONDS}\n- x: [y")
    found = read(one(line))[0][line.partition(":")[0]]
    assert repr(found) == repr(value)


def test_a_prompt_may_hold_a_fence_and_no_break_spaces():
    assert read(one("prompt: Note:\xa0this"))[0]["prompt"] == "Note:\xa0this"
    assert read(one("prompt: |", "  ```", "  a:\xa0b", "  ```"))[0]["prompt"] == "```\na:\xa0b\n```\n"


def test_entries_share_fields_through_anchors_and_may_override_them():
    shared = "x-a: &a {timezone: Asia/Tokyo, task: echo}\nx-b: &b {task: other, jitter_secs: 5}\n"
    (fields,) = read(shared + one("timezone: UTC", "<<: [*a, *b]"))
    assert (fields["timezone"], fields["task"], fields["jitter_secs"]) == ("UTC", "echo", 5)


BOMB = "x-0: &a0 [x]\n" + "".join(f"x-{n}: &a{n} [{f'*a{n - 1},' * 10}]\n" for n in range(1, 12))
CHAIN = "x-0: &a0 [x]\n" + "".join(f"x-{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 1500))
REFUSALS = [
    (one("cron: */5 * * * *"), "Line 2: YAML gives a leading * a meaning. Put the value in quotes"),
    (one("cron: * * * * *"), "Line 2: YAML gives a leading * a meaning"),
    (one("cron: @daily"), "Line 2: YAML gives a leading @ a meaning"),
    (one("prompt: *urgent"), "Line 2: *urgent names no anchor"),
    (one("prompt: Note: this"), "put a value that holds a colon in quotes"),
    (one("prompt: {{ slot }}"), "Line 2: a key must be text"),
    (one("task: a", "task: b"), "Line 3: the key task is repeated"),
    (one("payload: !!python/name:os.getcwd ''"), "Line 2: tags are not supported"),
    (one("payload: &self [*self]"), "*self names no anchor that ends before it"),
    (one("payload: " + "[" * 100 + "]" * 100), "nested at most 64 deep"),
    (one("payload: " + "[" * 100_000), "nest"),
    (one("payload: \0"), "Line 2: control characters"),
    (one("starts_at: 2030-01-31 09:00:00"), "Line 2, schedule x: starts_at: Give the time with its offset"),
    (one("name:"), "Line 2, schedule number 1: name: "),
    (one("enabled: maybe"), "schedule x: enabled: "),
    (one("<<: 5"), "<< takes a mapping"),
    (one("prompt: é").encode("latin-1"), "Line 2: it is not UTF-8"),
    (one("task: a") + "\tpayload: 1\n", "Line 5: it mixes tabs with spaces"),
    (one("task: a") + "---\nschedules: []", "Line 5: a second document"),
    (one("prompt: 'unended"), "Line 2: it is not valid YAML"),
    (f"```yaml\n{CLEAN}```\n", "Line 1: it is a Markdown code fence"),
    (f"~~~\n{CLEAN}~~~\n", "Line 1: it is a Markdown code fence"),
    (f"Here is your file:\n\n```yaml\n{CLEAN}```\n", "Line 3: it is a Markdown code fence"),
    (f"{CLEAN}```\n", "Line 13: it is a Markdown code fence"),
    (one("name:\xa0x"), "Line 2: it has an invisible character, U+00A0 (no-break space)"),
    (one("task: a", "payload:", "  to:\xa0ops"), "Line 4: it has an invisible character"),
    (one("payload: {to:\u202fops}"), "Line 2: it has an invisible character, U+202F"),
    (CLEAN.replace("  ", "\xa0 "), "Line 2: it has an invisible character"),
    (CLEAN.replace("- ", "-\xa0"), "Line 2: it has an invisible character"),
    (CLEAN.replace("cron: 0", "cron:\xa00"), "Line 9: it has an invisible character"),
    ("\u200b" + CLEAN, "Line 1: it has an invisible character, U+200B (zero width space)"),
    (one("prompt: |", "  ```", "  a:\xa0b", "task: @a"), "Line 5: YAML gives a leading @"),
    (BOMB + one("payload: *a11"), "with its aliases written out"),
    (CHAIN + one("payload: *a1499"), "payload: Values may be nested at most 64 deep"),
    ("", "It must be a mapping with agents, schedules or both"),
    ("name: only", "It must be a mapping with agents, schedules or both"),
    ("schedules: []\nagnets: []", "agnets: Unknown field."),
    ("schedules: {name: x}", "schedules must be a list"),
    ("schedules: [sync]", "The schedule number 1 must be a mapping"),
    (
        "agents: [{name: a, model: b, mcp_servers: [{}]}]",
        "agent a: mcp_servers.0: Give either url or command",
    ),
]


@pytest.mark.parametrize(("content", "cause"), REFUSALS, ids=[cause[:40] for _, cause in REFUSALS])
def test_a_refusal_names_its_cause(content, cause):
    with pytest.raises(FileError) as refusal:
        read(content)
    assert cause in str(refusal.value)


def test_a_file_that_is_missing_or_too_large_is_refused(file):
    assert file.refused() == "No such file or directory."
    with file.path.open("wb") as stream:
        stream.truncate(syntax.MAX_BYTES + 1)
    assert file.refused() == "It is larger than 32 MB."
