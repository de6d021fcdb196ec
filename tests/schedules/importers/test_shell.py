import os
import pwd
import subprocess

import pytest
from django.urls import reverse

from horus.accounts.operations import create_account
from horus.sdk.context import Context
from horus_server.console.admin.schedules.form import ScheduleForm
from schedules.models import Schedule
from tasks_app.models import Run, Step
from tasks_app.targets.handler.built_in import shell
from tests.support.waiting import wait_for

ME = pwd.getpwuid(os.geteuid())
HELLO = {"task": "horus.shell", "payload": {"command": "echo hello"}, "max_attempts": 1}


@pytest.fixture
def log():
    return []


@pytest.fixture
def call(shell_on, log):
    context = Context("task", "run", 1, None, "api", None, "admin", on_log=log.append)
    return lambda **payload: shell.run_command(context, payload)


def test_an_imported_crontab_runs_with_its_variables_shell_and_input(importer, shell_on, move_in, tmp_path):
    imported = importer.crontab(
        f"SHELL=/bin/bash\nHOME={tmp_path}\nWHO='the ${{world}}'\n"
        "@daily echo \"${WHO} $0 $PWD $((7 \\% 4))\" '$${x}' \u202e; cat%one%two\n"
        "@daily echo broken >&2; exit 3\n"
    )
    run = move_in(imported)

    worked, failed = map(run, imported.named)

    assert worked["output"] == f"*** /bin/bash {tmp_path} 3 $${{x}} \u202e\none\ntwo\n"
    assert failed["status"] == "failed"
    assert failed["error"].endswith("The command exited with code 3.\nbroken")


def test_it_is_refused_while_off_and_the_refusal_names_the_setting(api, operator):
    response = api(operator).post("/schedules", {"name": "hello", "cron": "@daily", **HELLO})

    assert response.status_code == 403
    assert "Set HORUS_SHELL_HANDLER=true" in response.content.decode()


@pytest.mark.parametrize("handler", ["horus.shell", "horus.celery"])
def test_only_operators_may_use_the_handlers(api, shell_on, operator, manager, shop, handler):
    answers = [
        api(account).post("/tasks", {"task": handler}).status_code for account in (manager, shop, operator)
    ]

    assert answers == [403, 403, 201]


def test_a_worker_on_which_it_is_off_runs_nothing(api, operator, worker, settings, shell_on, tmp_path):
    api(operator).post("/tasks", {**HELLO, "payload": {"command": f"touch {tmp_path}/ran"}})
    settings.HORUS_SHELL_HANDLER = False

    worker.drain()

    assert "Set HORUS_SHELL_HANDLER=true" in Run.objects.get().error
    assert not (tmp_path / "ran").exists()


def test_a_timeout_kills_the_command_and_keeps_its_first_lines(api, operator, worker, shell_on):
    api(operator).post(
        "/tasks", {**HELLO, "payload": {"command": "sleep 120 & echo $!; wait"}, "timeout_secs": 1}
    )

    worker.drain()

    run = Run.objects.get()
    pid = run.steps.get(type="log").output
    assert run.error == "Timed out after 1 s."
    state = ["ps", "-o", "stat=", "-p", str(int(pid))]
    wait_for(lambda: subprocess.run(state, capture_output=True, text=True).stdout.strip()[:1] in ("", "Z"))


def test_the_command_gets_crons_environment_and_none_of_the_workers(call, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "of-the-worker")

    printed = call(command="env", env={"LOGNAME": "other", "OWN": " 1 "})

    seen = dict(line.split("=", 1) for line in printed.splitlines())
    assert {name: value for name, value in seen.items() if name not in ("PWD", "SHLVL", "_")} == {
        "SHELL": "/bin/sh",
        "PATH": "/usr/bin:/bin",
        "HOME": ME.pw_dir,
        "USER": ME.pw_name,
        "LOGNAME": ME.pw_name,
        "OWN": " 1 ",
    }


def test_output_is_capped_and_its_end_is_kept(call, log):
    output = call(command="yes | head -c 5000000; printf 'end\\377'", stdin="unread" * 40_000)

    assert output.startswith("[cut: 4,984,004 earlier bytes]\ny\n")
    assert output.endswith("y\nend\ufffd")
    assert len(output) < 16_100
    assert log == ["y"] * 100


def test_no_value_of_env_is_stored_with_a_run(api, operator, worker, shell_on):
    env = {
        "TOKEN": "hunter2-token",
        "KEY": "hunter2-first\r\nhunter2-second\n",
        "PIN": "4x2",
        "HOME": "/nowhere",
    }
    command = 'echo "$TOKEN $HOME"; printf %s "$KEY" # hunter2-token'
    client = api(operator)
    for ending in ("true", "false"):
        client.post("/tasks", {**HELLO, "payload": {"command": f"{command}\n{ending}", "env": env}})

    worker.drain()

    worked, failed = Run.objects.get(status="succeeded"), Run.objects.get(status="failed")
    assert worked.output == "*** /nowhere\n***\r\n***\n"
    assert "*** /nowhere" in failed.error
    assert worked.steps.get(type="handler").input["env"] == dict.fromkeys(env, "***")
    assert "hunter2" not in str([*Run.objects.values(), *Step.objects.values()])


def test_only_the_owner_reads_env_and_a_masked_value_sent_back_is_kept(api, operator, client, shell_on):
    payload = {"command": "true", "env": {"TOKEN": "hunter2"}}
    fields = {"name": "job", "cron": "@daily", "task": "horus.shell", "payload": payload}
    id = api(operator).post("/schedules", fields).json()["id"]
    task_id = api(operator).post("/tasks", {**HELLO, "payload": payload}).json()["task_id"]
    client.force_login(operator)

    colleague = create_account({"name": "colleague", "kind": "operator"})
    masked = api(colleague).get(f"/schedules/{id}").json()["payload"]
    assert masked == {"command": "true", "env": {"TOKEN": "***"}}
    for page in (
        reverse("admin:schedules_schedule_change", args=[id]),
        reverse("admin:tasks_app_task_change", args=[task_id]),
    ):
        text = client.get(page).content.decode()
        assert "TOKEN" in text and "hunter2" not in text
    assert "hunter2" not in str(ScheduleForm(None, row=Schedule.objects.get()).initial["payload"])

    edited = api(operator).patch(f"/schedules/{id}", {"payload": masked | {"command": "date"}})
    assert edited.json()["payload"] == payload | {"command": "date"}
    copy = api(operator).post("/schedules", fields | {"name": "copy", "payload": masked})
    assert copy.json()["errors"]["payload"] == ["Give the value of 'TOKEN' in env: none is stored."]


@pytest.mark.parametrize("before", [0, 1993, 2000 * 100 - 7, 2000 * 100 + 65_536 - 7])
@pytest.mark.parametrize("after", [0, 15_993])
def test_a_secret_is_masked_where_the_output_is_split_or_cut(call, log, before, after):
    command = f"printf %{before}s; printf $TOKEN; printf %{after}s"

    output = call(command=command, env={"TOKEN": "XXXXXXXXYYYYYYYY", "PART": "XXXXXX"})

    assert output.endswith("***" + " " * after)
    assert not {"X", "Y"} & set(output + "".join(log))


def test_a_signal_fails_the_run(call):
    with pytest.raises(ChildProcessError, match="killed by signal 15"):
        call(command="kill $$")


def test_a_command_never_runs_as_another_user_than_it_names(call, monkeypatch):
    assert call(command="id -un", user=ME.pw_name) == f"{ME.pw_name}\n"
    if ME.pw_uid == 0:
        assert call(command="id -un; id -G", user="nobody") == f"nobody\n{pwd.getpwnam('nobody').pw_gid}\n"
    with pytest.raises(LookupError, match="no user named no-such-user"):
        call(command="true", user="no-such-user")
    monkeypatch.setattr(os, "geteuid", lambda: 4242)
    with pytest.raises(PermissionError, match="the worker must run as that user or as root"):
        call(command="true", user="nobody")


def test_a_bad_payload_names_the_field(call):
    with pytest.raises(ValueError, match="cmd: Unknown field"):
        call(cmd="true")
