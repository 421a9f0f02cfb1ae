"""Sends through the openai SDK what the product sent, and keeps nothing. Its work comes on standard input."""

import asyncio
import json
import sys
from typing import Any

from openai import AsyncOpenAI, DefaultAioHttpClient


async def main(work: dict[str, Any]) -> None:
    waiting = iter(work["prompts"])

    async def ask(client: AsyncOpenAI) -> None:
        for prompt in waiting:
            asking = work["target"] | {"messages": [{"role": "user", "content": prompt}]}
            await client.chat.completions.create(**asking)
            await client.chat.completions.create(**work["judge"])

    async with AsyncOpenAI(
        base_url=work["base_url"], api_key="none", http_client=DefaultAioHttpClient()
    ) as client:
        await asyncio.gather(*(ask(client) for _ in range(work["in_flight"])))


if __name__ == "__main__":
    asyncio.run(main(json.load(sys.stdin)))
