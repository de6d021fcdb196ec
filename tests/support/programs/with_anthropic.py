from anthropic import Anthropic

client = Anthropic()
OPTIONS = {"model": "tiny", "max_tokens": 100, "tools": [{"name": "add", "input_schema": {"type": "object"}}]}


def reply_to(messages, streamed):
    if not streamed:
        return client.messages.create(messages=messages, **OPTIONS)
    with client.messages.stream(messages=messages, **OPTIONS) as stream:
        return stream.get_final_message()


def ask(streamed):
    messages = [{"role": "user", "content": "What is 1 + 2?"}]
    while (reply := reply_to(messages, streamed)).stop_reason == "tool_use":
        (call,) = reply.content
        result = {"type": "tool_result", "tool_use_id": call.id, "content": str(sum(call.input.values()))}
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]
    return reply.content[0].text


def main():
    for streamed in (False, True, False):
        print(ask(streamed))


if __name__ == "__main__":
    main()
