import pytest

from horus.sdk import errors


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


def fail(error):
    kept_local = "local-" + "value"  # noqa: F841
    raise error


def answer_for(error):
    with pytest.raises(type(error)) as caught:
        fail(error)
    return errors.answer_for(caught.value, ["hush-hush"])


def test_an_exception_is_told_with_its_frames_and_without_secrets_or_locals():
    answer = answer_for(ValueError("the key hush-hush is wrong"))

    *_, innermost = answer["exceptions"][-1].pop("frames")
    assert answer["exceptions"][-1] == {
        "type": "ValueError",
        "module": "builtins",
        "message": "the key *** is wrong",
    }
    line = fail.__code__.co_firstlineno + 2
    assert innermost == {"file": __file__, "function": "fail", "line": line, "source": "raise error"}
    assert "hush-hush" not in str(answer) and "local-value" not in str(answer)


def test_an_exception_that_cannot_be_printed_is_still_told():
    assert answer_for(Unprintable())["exceptions"][-1]["type"] == "Unprintable"


def test_causes_come_first():
    error = ValueError("late")
    error.__cause__ = KeyError("early")

    assert [each["type"] for each in answer_for(error)["exceptions"]] == ["KeyError", "ValueError"]
