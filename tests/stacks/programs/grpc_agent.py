"""Opens gRPC channels, as some models' clients do. A channel does not connect before it is used."""

import asyncio

import grpc


async def open_later():
    await grpc.aio.insecure_channel(target="unix:second").close()


grpc.insecure_channel("unix:first").close()
input("opened")
asyncio.run(open_later())
