"""Calls every MCP tool. The crawl `job` has run twice, and one of its three records changed in between."""

import asyncio
import os

from mcp import Client, StdioServerParameters

SITE = os.environ["SITE"]


async def use_tools(server):
    async with Client(server) as client:

        async def data_of(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result
            return result.structured_content

        async def text_of(**arguments):
            return [block.text for block in (await client.call_tool("scrape", {"url": SITE, **arguments})).content]

        [whole] = await text_of()
        [start, note] = await text_of(max_chars=40)
        assert "offset = 40" in note
        assert [start, *await text_of(offset=40)] == [whole[:40], whole[40:]]
        assert (await client.call_tool("scrape", {"url": f"{SITE}/gone"})).is_error

        assert (await data_of("extract", url=SITE, fields={"cost": ".price"}))["records"] == [{"cost": "$12.50"}]
        links = await data_of("map", url=SITE, max_chars=1)
        assert (links["links"], links["next_offset"], links["total"]) == ([f"{SITE}/"], 1, 3)

        crawl = await data_of("crawl", url=SITE, max_chars=len(whole) + 1)
        rest = await data_of("crawl_results", id=crawl["id"], offset=crawl["next_offset"])
        urls = sorted(page["url"] for page in crawl["pages"] + rest["pages"])
        assert urls == [f"{SITE}/", f"{SITE}/p/a", f"{SITE}/p/b"]

        learnt = await data_of("learn", url=f"{SITE}/p/a", fields={"name": "Pans /p/a"})
        assert "builtin:select" in learnt["config"]
        assert {"name": "Woks"} in [page["records"][0] for page in learnt["pages"]]

        assert {crawl["name"]: crawl["health"] for crawl in (await data_of("list_crawls"))["crawls"]}["job"] == "ok"
        records = (await data_of("read_records", name="job", run=1))["records"]
        assert sorted(record["name"] for record in records) == ["Home", "Pans /p/a", "Pans /p/b"]
        assert "Woks" in str((await data_of("read_changes", name="job"))["changes"])


arguments = ["mcp", "job.toml", "--set", "http.allow_private=true", "--set", "rate.per_host=0"]
asyncio.run(use_tools(StdioServerParameters(command=os.environ["ENGINE"], args=arguments, env=dict(os.environ))))
asyncio.run(use_tools(f"{os.environ['SERVER']}/mcp"))
