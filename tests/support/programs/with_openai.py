import json

from openai import OpenAI

client = OpenAI()
TOOLS = [{"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}]


def reply_to(messages, streamed):
    if not streamed:
        return client.chat.completions.create(model="tiny", messages=messages, tools=TOOLS).choices[0].message
    with client.chat.completions.stream(model="tiny", messages=messages, tools=TOOLS) as stream:
        return stream.get_final_completion().choices[0].message


def ask(streamed):
    messages = [{"role": "user", "content": "What is 1 + 2?"}]
    while (reply := reply_to(messages, streamed)).tool_calls:
        (call,) = reply.tool_calls
        total = sum(json.loads(call.function.arguments).values())
        messages += [reply.to_dict(), {"role": "tool", "tool_call_id": call.id, "content": str(total)}]
    return reply.content


def main():
    for streamed in (False, True, False):
        print(ask(streamed))


if __name__ == "__main__":
    main()
