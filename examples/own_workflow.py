"""Run a crawl as a child of your own workflow. Usage: python own_workflow.py URL NAME"""

import asyncio
import os
import sys

from temporalio import workflow
from temporalio.client import Client
from temporalio.worker import Worker

import crawlctl


@workflow.defn
class Ingest:
    @workflow.run
    async def run(self, url: str, name: str, crawl_queue: str) -> str:
        end = await crawlctl.crawl_as_child(url, name=name, task_queue=crawl_queue, delay=0.2)
        return f"{end.name} is {end.state}, with {end.pages} pages"


async def main(url: str, name: str) -> None:
    async with crawlctl.connect() as client:
        crawl_queue = await client.task_queue()
    temporal = await Client.connect(os.environ["TEMPORAL_ADDRESS"])
    async with Worker(temporal, task_queue="ingest", workflows=[Ingest]):
        arguments = [url, name, crawl_queue]
        print(
            await temporal.execute_workflow(
                Ingest.run, args=arguments, id=f"ingest/{name}", task_queue="ingest"
            )
        )


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
