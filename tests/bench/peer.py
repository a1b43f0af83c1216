"""The peer of the benchmark: the bot that a team would write on Slack Bolt and the OpenAI Agents SDK.

It keeps no audit, sets no limit and checks nothing. It is tuned for load: the tool list is cached, and one
connection pool serves Slack.
"""

import asyncio
import sys
from os import environ

from agents import Agent, OpenAIChatCompletionsModel, Runner, set_tracing_disabled
from agents.mcp import MCPServerStreamableHttp
from aiohttp import ClientSession
from openai import AsyncOpenAI
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient


async def serve(slack_url: str, model_url: str, mcp_url: str) -> None:
    set_tracing_disabled(True)
    server = MCPServerStreamableHttp(
        {"url": mcp_url}, cache_tools_list=True, client_session_timeout_seconds=60
    )
    async with server, ClientSession() as session:
        provider = AsyncOpenAI(base_url=model_url, api_key=environ["MODEL_KEY"])
        agent = Agent(
            name="peer",
            instructions="Answer from the tools, in a sentence or two.",
            model=OpenAIChatCompletionsModel("double-model", provider),
            mcp_servers=[server],
        )
        slack = AsyncWebClient(environ["SLACK_BOT_TOKEN"], base_url=f"{slack_url}/", session=session)
        app = AsyncApp(client=slack)

        @app.event("app_mention")
        async def on_mention(event: dict[str, str]) -> None:
            run = await Runner.run(agent, event["text"])
            await slack.chat_postMessage(
                channel=event["channel"], thread_ts=event["ts"], text=run.final_output
            )

        await AsyncSocketModeHandler(app, environ["SLACK_APP_TOKEN"]).start_async()


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
