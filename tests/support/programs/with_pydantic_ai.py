import asyncio

from pydantic_ai import Agent

agent = Agent("openai:tiny")


@agent.tool_plain
def add(a: int, b: int) -> int:
    return a + b


async def ask_all():
    print((await agent.run("What is 1 + 2?")).output)
    async with agent.run_stream("What is 1 + 2?") as stream:
        print(await stream.get_output())
    print((await agent.run("What is 1 + 2?")).output)


def main():
    asyncio.run(ask_all())


if __name__ == "__main__":
    main()
