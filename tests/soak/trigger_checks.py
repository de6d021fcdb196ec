"""Compares the hooks that were accepted, the leaders' endings and the backfill's range with the tasks."""

STARTING = {"success": {"completed"}, "failure": {"error"}, "always": {"completed", "error", "cancelled"}}


def hooked(history, evidence):
    """Each accepted hook is in exactly one task, in order."""
    if (found := _inputs(history, "webhook")) != (history.hooks or []):
        yield f"{len(history.hooks or ())} hooks became {found}"


def chained(history, evidence):
    """Each ending that should start a follower is in exactly one of its tasks, in order."""
    statuses = STARTING[history.fields.get("after_on", "success")]
    leaders = [other for other in evidence.histories if other.name == history.fields.get("after")]
    ended = [task for leader in leaders for task in leader.tasks if not task.missed_slots]
    expected = [(task.id, task.status) for task in ended if task.status in statuses]
    if (found := [(input["task_id"], input["status"]) for input in _inputs(history, "after")]) != expected:
        yield f"{len(expected)} endings became {len(found)} inputs, apart from {set(found) ^ set(expected)}"


def backfilled(history, evidence):
    """Each slot of the range has exactly one task, in order."""
    if (found := [task.input for task in history.tasks if task.trigger == "backfill"]) != history.backfill:
        yield f"{len(history.backfill)} slots became {found}"


def same_input(history, evidence):
    """Every attempt brings its task's input to the receiver."""
    inputs = {task.id: task.input for task in history.tasks}
    for delivery in history.deliveries:
        if delivery.task in inputs and delivery.input != inputs[delivery.task]:
            yield f"{delivery} should have brought {inputs[delivery.task]}"


def _inputs(history, trigger):
    """Those of its tasks, and then those that came as the soak ended."""
    given = [task.input for task in history.tasks if task.trigger == trigger]
    taken = [input for batch in given for input in batch] if history.fields.get("batch_secs") else given
    return taken + [item.input for item in history.waiting if item.trigger == trigger]
