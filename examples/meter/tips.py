"""An agent written for OpenAI's SDK. It knows nothing of Horus, and runs by itself too."""

import os

from openai import OpenAI

MODEL = os.environ.get("MODEL", "llama3.2")
client = OpenAI()


def ask(question: str) -> str:
    chunks = client.chat.completions.create(
        model=MODEL, messages=[{"role": "user", "content": question}], max_tokens=100, stream=True
    )
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)


if __name__ == "__main__":
    for topic in ("backups", "passwords", "logs"):
        print(ask(f"Give one short tip about {topic}."), flush=True)
