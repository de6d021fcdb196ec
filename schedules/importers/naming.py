"""Names for crontab lines, which have none."""

import re
from hashlib import sha256
from pathlib import PurePosixPath
from urllib.parse import urlsplit

_PREAMBLE = re.compile(r"^\(?\s*((cd|test|sleep|source|command|\.|\[)\s.*?(&&|\|\||;)[\s({]*)+")
# These say how a job runs, not what it is.
_LAUNCHER = re.compile(
    r"(ba|z|da)?sh|python[0-9.]*|php[0-9.]*|perl|ruby|node|env|exec|(io)?nice|nohup|sudo|timeout|flock|chronic"
)
# Arguments may be secrets, so only what reads as an ordinary word gets into a name.
_WORD = re.compile(r"[^\W\d_]{2,15}([_-][^\W\d_]{2,15})*(\.[a-z]{2,3})?")
_RUNS_SUBCOMMANDS = (
    "manage",
    "django-admin",
    "artisan",
    "rake",
    "rails",
    "git",
    "docker",
    "systemctl",
    "certbot",
)


def name_of(command: str, identity: str) -> str:
    """What runs, and a digest of the job's identity, so that no other line has a bearing on the name."""
    slug = re.sub(r"[\s!-/:-@\[-`{-~\x00-\x1f\x7f-\x9f]+", "-", _subject(command).lower())[:50].strip("-")
    return f"{slug or 'job'}-{sha256(' '.join(identity.split()).encode()).hexdigest()[:6]}"


def _subject(command: str) -> str:
    words = [word.strip("'\"") for word in _PREAMBLE.sub("", command).split()]
    for position, word in enumerate(words):
        path = PurePosixPath(word)
        if re.match(r"[-\d]|\w+=", word) or path.suffix == ".lock" or _LAUNCHER.fullmatch(path.name):
            continue
        arguments = words[position + 1 :]
        if path.name in ("curl", "wget"):
            return next((_site(url) for url in arguments if re.match(r"https?://[\w.-]+", url)), path.name)
        if path.stem in _RUNS_SUBCOMMANDS and arguments and _WORD.fullmatch(arguments[0]):
            return f"{path.stem} {arguments[0]}"
        return path.stem
    return ""


def _site(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        return "curl"
    page = PurePosixPath(parts.path)
    return f"{parts.hostname} {page.stem if _WORD.fullmatch(page.name) else ''}"
